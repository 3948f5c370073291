"""Everything a user can set that changes a result."""

from dataclasses import asdict, dataclass
from typing import Any

FORMAT_VERSION = 1  # of the derivatives and of model files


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

    def to_json(self) -> dict[str, Any]:
        return asdict(self)
