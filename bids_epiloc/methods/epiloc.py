"""Our own method: regional ICA, a cascade of limits and a monotone classifier, and evidence summed over runs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from bids_epiloc.ica.components import WHOLE_BRAIN, kind_of
from bids_epiloc.methods import concluding, copies, noise, weighing
from bids_epiloc.methods.base import Method
from bids_epiloc.methods.cascade import SILENT
from bids_epiloc.methods.conclusion import Conclusion
from bids_epiloc.methods.evidence import Evidence
from bids_epiloc.methods.findings import RSN, SOZ, Findings
from bids_epiloc.methods.model import SHIPPED, Model, ModelKind, check_classifier
from bids_epiloc.methods.regional_search import IsolatedSearch, PatchSearch, search_for

SUPPORTS = "Under the threshold alone, but it supports a place that is over it"
OUTWEIGHED = "Over the threshold alone, but not once all places were weighed"


def _check(model: Model) -> None:
    check_classifier(model)
    search = search_for(model.features)
    search.classify(pd.DataFrame(0.0, index=[0], columns=list(search.features)), {"epiloc": model})


KIND = ModelKind(
    "epiloc",
    tuple({**PatchSearch.cascade.features, **IsolatedSearch.cascade.features}),
    "bids_epiloc.training.epiloc:EpilocTrainer",
    SHIPPED / "epiloc.json",
    _check,
)


class Epiloc(Method):
    name = "epiloc"
    wording = (
        "The epiloc method searched the whitened 0.01 to 0.1 Hz band of each run for regional sources, rejected "
        "look-alikes by rules, scored the rest with a sign-constrained classifier, and weighed the evidence over runs."
    )
    model_kinds = (noise.KIND, KIND)
    features = noise.FEATURES
    decisions = noise.DECISIONS
    decides_from_whole_brain = False

    def __init__(self, models: Mapping[str, Model]) -> None:
        super().__init__(models)
        self.search = search_for(self.model.features) if self.model else PatchSearch()
        self.searches = (self.search,)

    def measure(self, evidence: Evidence) -> pd.DataFrame:
        return evidence.artefacts

    def classify(self, features: pd.DataFrame) -> pd.DataFrame:
        return noise.for_the_reader(features, self.models["noise"])

    def conclude(self, runs: Sequence[Findings]) -> Conclusion:
        return concluding.conclude(weighing.searches_in(runs), self.models["epiloc"], self.max_candidates)

    def settle(self, found: Findings, selected: Sequence[str]) -> Findings:
        """Let the verdict have the last word on which sources look epileptic, since runs are weighed together."""
        chosen = {*selected, *(copy for copy, source in copies.originals(found).items() if source in selected)}
        tables = {kind: table.copy() for kind, table in found.tables.items()}
        for table in tables.values():
            is_chosen, epileptic = table.index.isin(chosen), table["class"] == SOZ
            table.loc[is_chosen & ~epileptic, ["class", "reason"]] = SOZ, SUPPORTS
            table.loc[epileptic & ~is_chosen, ["class", "reason"]] = RSN, OUTWEIGHED
        return replace(found, tables=tables)

    def reasons(self, found: Findings, component: str) -> tuple[str, ...]:
        """Explain a source by its features, and a whole-brain copy by those of its source."""
        source = copies.originals(found).get(component, component)
        if kind_of(source) == WHOLE_BRAIN:
            return super().reasons(found, component)
        return self.search.cascade.reasons(found.row(source), self.models["epiloc"])

    @property
    def lowest_threshold(self) -> float:
        """The score at which a rejected source is held."""
        return min(SILENT, self.threshold)

    @property
    def deciding_models(self) -> list[Model]:
        return [self.models["epiloc"]]
