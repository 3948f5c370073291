"""Everything a user can set that changes a result."""

import math
from dataclasses import dataclass

from bids_epiloc.errors import UsageError

FORMAT_VERSION = 1  # of the derivatives and of model files
# Each number's type, and its least and greatest value.
LIMITS: dict[str, tuple[type, float, float]] = {
    "n_components": (int, 2, 500),
    "smoothing_fwhm_mm": (float, 0, 20),
    "high_pass_hz": (float, 0, 0.05),
    "dummy_scans": (int, 0, math.inf),
    "max_volumes": (int, 1, math.inf),
    "random_seed": (int, 0, math.inf),
    "fd_threshold_mm": (float, 0.01, math.inf),
    "min_minutes": (float, 0, math.inf),
}


@dataclass(frozen=True)
class Settings:
    n_components: int | None = None  # None: estimated
    smoothing_fwhm_mm: float = 6.0  # Hunyadi 2015, section 2.1
    high_pass_hz: float = 0.01
    dummy_scans: int | None = None  # None: detected
    max_volumes: int | None = None
    random_seed: int = 0
    fd_threshold_mm: float = 0.9
    min_minutes: float = 3.0
    pool_sessions: bool = False
    concatenate_runs: bool = False
    template: str | None = None  # a children's template for raw scans; None: the embedded adult one


def check_limits(settings: Settings) -> Settings:
    """Refuse settings that the command line would refuse."""
    for name, (kind, low, high) in LIMITS.items():
        value = getattr(settings, name)
        if value is not None and not (low <= value <= high and math.isfinite(value) and kind(value) == value):
            raise UsageError(f"The setting {name} is {value}. Give it as {kind.__name__}, from {low:g} to {high:g}.")
    return settings
