"""The participant's report in Firefox."""

import shutil
import subprocess

import pytest
from support import write

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
PREFERENCES = {
    "browser.dom.window.dump.enabled": "true",
    "network.dns.disabled": "true",
    "network.captive-portal-service.enabled": "false",
    "network.connectivity-service.enabled": "false",
}
LISTENER = """<script>
addEventListener("error", (event) => dump(`PAGE error ${event.message}\\n`));
addEventListener("unhandledrejection", (event) => dump(`PAGE error ${event.reason}\\n`));
addEventListener("load", () => dump(`PAGE status ${document.getElementById("review-status").textContent}\\n`));
</script>"""


@pytest.mark.skipif(not FIREFOX, reason="Firefox is not installed")
def test_the_report_opens_without_errors(study, tmp_path):
    page = write(
        tmp_path / "page.html", (study / "out/sub-01.html").read_text().replace("<title>", LISTENER + "<title>", 1)
    )
    write(
        tmp_path / "profile/user.js", "".join(f'user_pref("{key}", {value});\n' for key, value in PREFERENCES.items())
    )
    command = [FIREFOX, "--headless", "--profile", tmp_path / "profile", "--screenshot", tmp_path / "page.png"]
    command += ["--window-size", "1300,2000", page.as_uri()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, env={"HOME": str(tmp_path)})
    (said,) = [line for line in done.stdout.splitlines() if line.startswith("PAGE")]
    assert said.startswith("PAGE status") and said.endswith("shown, 0 relabelled")
