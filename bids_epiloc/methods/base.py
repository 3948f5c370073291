"""The interface of a method: measure each run, classify its components, and conclude from all runs."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import ClassVar

import pandas as pd

from bids_epiloc.features.discharges import Discharges
from bids_epiloc.ica.components import WHOLE_BRAIN, Components
from bids_epiloc.methods import copies
from bids_epiloc.methods.conclusion import Conclusion
from bids_epiloc.methods.concordance import read_selections
from bids_epiloc.methods.evidence import Evidence
from bids_epiloc.methods.findings import NOISE, RSN, SOZ, Findings
from bids_epiloc.methods.model import Model, ModelKind
from bids_epiloc.settings import Settings

Columns = Mapping[str, str]  # each column's name, and what it means
CAVITY = {"cavity": "Share of the main cluster in or opposite a resection or other cavity; 1 if its peak is in one"}
LESION = {"in_lesion": "Share of the main cluster in the lesion mask, if there is one"}  # measured for every method


class Search(ABC):
    """A decomposition of a method's own, beside the whole-brain ICA."""

    kind: ClassVar[str]  # lower-case letters, which no other search has; it names the components and their files
    features: ClassVar[Columns]  # what `find` measures
    decisions: ClassVar[Columns] = {}  # what `classify` adds, beyond `score`, `class` and `reason`
    revision: ClassVar[int] = 1  # raise it when `find` gives other values, so that stored ones are not reused
    goes_with_copy: ClassVar[bool] = False  # if true, a reviewer who rejects a whole-brain copy rejects its source
    statistic: ClassVar[str] = "z"  # what its maps hold

    @abstractmethod
    def find(self, evidence: Evidence) -> tuple[Components, pd.DataFrame]:
        """Find a run's components, and measure their features, in a table indexed by their names."""

    @abstractmethod
    def classify(self, features: pd.DataFrame, models: Mapping[str, Model]) -> pd.DataFrame:
        """Add `score`, `class` and `reason` to the features."""


class PooledSearch[Prepared](Search):
    """A search of all of a person's runs together. Its results are found anew with each verdict."""

    @abstractmethod
    def prepare(self, evidence: Evidence, discharges: Sequence[Discharges]) -> Prepared:
        """Take from a run what must stay in memory. Only a method that `needs_discharges` is given any."""

    @abstractmethod
    def pool(self, runs: Sequence[Prepared], settings: Settings) -> Sequence[tuple[Components, pd.DataFrame]]:
        """Give each run's components and features, as `find` does; or none for any run."""

    def find(self, evidence: Evidence) -> tuple[Components, pd.DataFrame]:
        return self.pool([self.prepare(evidence, ())], evidence.settings)[0]


class Method(ABC):
    """A way from a person's runs to a conclusion. docs/architecture.md shows how to add one."""

    name: ClassVar[str]  # lower-case letters
    wording: ClassVar[str]  # its sentence in a report's methods paragraph
    untested: ClassVar[str] = "Its error rates have not been measured."  # shown where no model's card gives any
    model_kinds: ClassVar[tuple[ModelKind, ...]] = ()  # one with the method's name is its own
    features: ClassVar[Columns]  # what `measure` measures
    decisions: ClassVar[Columns] = {}  # what `classify` adds, beyond `score`, `class` and `reason`
    revision: ClassVar[int] = 1  # raise it when `measure` gives other values, so that stored ones are not reused
    measures_with_model: ClassVar[bool] = False  # true if another model gives other features
    decides_from_whole_brain: ClassVar[bool] = True  # false if its searches alone give the verdict
    needs_discharges: ClassVar[bool] = False  # if true, only runs with discharges vote; others never see them
    max_candidates: ClassVar[int] = 5
    log_odds: ClassVar[float] = 1.0  # the rise in its score that is worth about one log odds, for a site's norms
    searches: Sequence[Search] = ()

    def __init__(self, models: Mapping[str, Model]) -> None:
        self.models = models

    @abstractmethod
    def measure(self, evidence: Evidence) -> pd.DataFrame:
        """Measure the features of a run's whole-brain components, in a table indexed by their names."""

    @abstractmethod
    def classify(self, features: pd.DataFrame) -> pd.DataFrame:
        """Add `score`, `class` and `reason` to the features of whole-brain components."""

    def for_given_components(self) -> Method:
        """Give the method as it runs on MELODIC's output, with no scans. One that keeps a search is refused."""
        return self

    def classify_run(self, found: Findings) -> Findings:
        """Classify every table of a run. A whole-brain copy of an epileptic source is epileptic too."""
        own = [search for search in self.searches if search.kind in found.tables]
        tables = {search.kind: search.classify(found.tables[search.kind], self.models) for search in own}
        if WHOLE_BRAIN in found.tables:
            whole = self.classify(found.tables[WHOLE_BRAIN])
            tables[WHOLE_BRAIN] = copies.follow_sources(whole, list(tables.values())) if tables else whole
        return replace(found, tables=tables)

    def conclude(self, runs: Sequence[Findings]) -> Conclusion:
        """Reach a verdict from classified runs; by default as Hunyadi et al. read their selections."""
        runs = [found.without(copies.redundant(found)) for found in runs]
        kept = [found.named(SOZ, RSN) for found in runs]
        listed = kept if any(kept) else [found.named(NOISE) for found in runs]
        return read_selections(runs, listed, self.max_candidates)

    def settle(self, found: Findings, selected: Sequence[str]) -> Findings:
        """Revise a run's classes, now that the conclusion has selected some of its components."""
        return found

    def reasons(self, found: Findings, component: str) -> tuple[str, ...]:
        """Say what speaks for and against one component."""
        return (found.row(component)["reason"],)

    @property
    def model(self) -> Model | None:
        """The method's own model, whose card holds its error rates."""
        return self.models.get(self.name)

    @property
    def deciding_models(self) -> list[Model]:
        """The models that the verdict depends on, its own first. A scan must be within the range of each."""
        return sorted(self.models.values(), key=lambda model: model is not self.model)

    @property
    def threshold(self) -> float:
        """The score above which a component looks epileptic."""
        return self.model.threshold if self.model else 0.0

    @property
    def lowest_threshold(self) -> float:
        """How far a site's norms may lower the threshold, without passing what a rule rejected."""
        return -math.inf if self.model else self.threshold

    def with_threshold(self, threshold: float) -> Method:
        """Give the method with another threshold, as a site's norms set one. One without a model stays as it is."""
        if self.model is None:
            return self
        moved = copy(self)
        moved.models = {**self.models, self.name: replace(self.model, threshold=threshold)}
        return moved

    @property
    def revisions(self) -> tuple[int, ...]:
        """The revisions of the code that measures."""
        return (self.revision, *(search.revision for search in self.searches))

    @property
    def measured_columns(self) -> dict[str, Columns]:
        """The features of each decomposition, by its kind."""
        whole = {**self.features, **LESION, **(copies.COLUMN if self.searches else {})}
        return {search.kind: {**search.features, **LESION} for search in self.searches} | {WHOLE_BRAIN: whole}

    @property
    def columns(self) -> dict[str, str]:
        """Every column that the method adds to a run's metrics."""
        parts = [part for search in self.searches for part in (search.features, search.decisions)]
        parts += [self.measured_columns[WHOLE_BRAIN], self.decisions]
        return {name: meaning for part in parts for name, meaning in part.items()}
