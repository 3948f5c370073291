"""Look for the epileptic focus in resting-state fMRI. Research software.

`analyse` takes images in memory or in files, and `load` reads the app's output folder. Both give `Result`s.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bids_epiloc.api.analysing import analyse
    from bids_epiloc.api.loading import load
    from bids_epiloc.api.result import Result
    from bids_epiloc.errors import EpilocError
    from bids_epiloc.settings import Settings

__version__ = "0.2.0"
__all__ = ["EpilocError", "Result", "Settings", "analyse", "load"]

RESEARCH_NOTICE = (
    "This is research software, not a medical device. The shipped models were trained on foci planted in "
    "the scans of five volunteers and have not been validated on patients."
)
_MODULES = {
    "analyse": "api.analysing",
    "load": "api.loading",
    "Result": "api.result",
    "EpilocError": "errors",
    "Settings": "settings",
}


def __getattr__(name: str) -> object:
    """Import a public name when it is first used, so that `--help` loads no NumPy."""
    if name not in _MODULES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
