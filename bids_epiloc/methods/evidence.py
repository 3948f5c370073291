"""What a method is given to measure."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from bids_epiloc.anatomy.tissues import Tissues, template_tissues
from bids_epiloc.features.artefact import artefact_features
from bids_epiloc.ica.components import Decomposition
from bids_epiloc.ica.decomposition import decompose
from bids_epiloc.methods.findings import Place, places_of
from bids_epiloc.preprocess.clean import clean
from bids_epiloc.preprocess.scan import CleanRun, Scan
from bids_epiloc.settings import Settings


@dataclass(frozen=True, eq=False)
class Evidence:
    """One run. What several methods need is computed once, and only if one asks for it."""

    scan: Scan
    settings: Settings = field(default_factory=Settings)
    tissues: Tissues = field(default_factory=template_tissues)
    known_ica: Decomposition | None = None  # from MELODIC, or from an earlier analysis
    given_noise: np.ndarray | None = None  # FIX's labels, in place of our noise stage
    brief: bool = False  # true if only the verdict is wanted: measures that merely inform a reader may be skipped

    @cached_property
    def run(self) -> CleanRun:
        return clean(self.scan, self.settings)

    @cached_property
    def ica(self) -> Decomposition:
        return self.known_ica or decompose(self.run, self.settings.n_components, self.settings.random_seed)

    @cached_property
    def places(self) -> dict[str, Place]:
        return places_of(self.ica)

    @cached_property
    def artefacts(self) -> pd.DataFrame:
        """The noise stage's features of the whole-brain components."""
        table = artefact_features(self.run, self.ica).set_axis(self.ica.names)
        return table if self.given_noise is None else table.assign(given_noise=self.given_noise * 1.0)
