import runpy
import subprocess
from pathlib import Path

from support import BIN, read_json

DOCKER = Path(__file__).parents[1] / "docker"


def test_the_boutiques_descriptor_is_current_and_valid(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert runpy.run_path(DOCKER / "descriptor.py")["descriptor"]() == read_json(DOCKER / "bids-epiloc.json")
    checked = subprocess.run([BIN / "bosh", "validate", DOCKER / "bids-epiloc.json"], capture_output=True, text=True)
    assert (checked.returncode, checked.stdout.strip()) == (0, "OK"), checked.stdout + checked.stderr
