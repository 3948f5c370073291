"""The interface of a method: measure each run, classify its components, and conclude from all runs."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

import pandas as pd

from bids_epiloc.ica.decomposition import Decomposition
from bids_epiloc.methods.concordance import read_selections
from bids_epiloc.methods.findings import NOISE, Conclusion, Evidence, Findings
from bids_epiloc.methods.model import Model

COLUMNS = {
    "component": "The component's name, as in the mixing table. Its number is its volume in the maps, from 1",
    "class": "noise (artefact), rsn (normal activity) or soz (looks epileptic)",
    "score": "How epileptic it looks to this method, from 0 to 1, with the threshold at 0.5. Not a probability",
    "raw_score": "The classifier's own output, before it is put on that scale",
    "reason": "The rule that decided the class",
    "selected": "Whether the verdict rests on this component",
    "automatic_class": "The class before a reviewer's labels were applied",
    "cavity": "Share of the main cluster in or opposite a lesion or a gap in the brain; 1 if its peak is in one",
}


class Method(ABC):
    name: ClassVar[str]
    model_kinds: ClassVar[tuple[str, ...]] = ()
    descriptions: ClassVar[dict[str, str]]  # of the columns that it adds to the metrics table
    trainable: ClassVar[tuple[str, ...]] = ()  # the features that its model may name
    needs_voxels: ClassVar[bool] = False  # false if components are enough
    measures_with_model: ClassVar[bool] = False
    max_candidates: ClassVar[int] = 5

    def __init__(self, models: Mapping[str, Model]) -> None:
        self.models = models

    @abstractmethod
    def measure(self, evidence: Evidence) -> tuple[pd.DataFrame, Decomposition | None]:
        """Features by component name, and the method's own further components if it has any."""

    @abstractmethod
    def classify(self, features: pd.DataFrame) -> pd.DataFrame:
        """The features with `score`, `class` and `reason`."""

    def conclude(self, runs: Sequence[Findings]) -> Conclusion:
        """By default the published reading. Noise is listed only where a run has nothing else."""
        kept = [list(found.table.index[found.table["class"] != NOISE]) for found in runs]
        return read_selections(runs, kept if any(kept) else [list(f.table.index) for f in runs], self.max_candidates)

    def mark(self, table: pd.DataFrame, selected: Sequence[str]) -> pd.DataFrame:
        """A run's table, once the verdict has said which of its components it rests on."""
        return table.assign(selected=table.index.isin(selected))

    @property
    def threshold(self) -> float:
        return self.models[self.name].threshold if self.model_kinds else 0.0

    @classmethod
    def check(cls, model: Model) -> None:
        """Raise KeyError, TypeError or ValueError if the model cannot be applied."""
        if model.classifier.scaler.mean.shape != (len(model.features),):
            raise ValueError("its weights are not for the features that it names")
        model.score(pd.DataFrame(0.0, index=[0], columns=list(model.features)))
