"""The CNN's trainer. The search itself needs the `cnn` extra."""

from collections.abc import Sequence
from dataclasses import replace

from bids_epiloc.analysis.run_measures import MeasuredRun
from bids_epiloc.errors import optional_module
from bids_epiloc.ica.components import WHOLE_BRAIN
from bids_epiloc.methods.base import Method
from bids_epiloc.methods.cnn import Cnn, apply_networks
from bids_epiloc.training.examples import Example
from bids_epiloc.training.request import Training
from bids_epiloc.training.trainer import Models, Trainer


class CnnTrainer(Trainer):
    method = Cnn
    description = "Convolutional networks on montages of whole-brain components"
    most_folds = 5
    needs_montages = True

    def __init__(self, request: Training) -> None:
        super().__init__(request)
        self.search = optional_module("bids_epiloc.training.cnn_search", "cnn")

    def fit(self, examples: Sequence[Example]) -> Models:
        return {"cnn": self.search.fit_cnn(examples, self.request.search)}

    def can_learn_from(self, method: type[Method]) -> bool:
        return True  # it needs only the maps

    def measured_with(self, models: Models, example: Example) -> Example:
        def with_logits(run: MeasuredRun) -> MeasuredRun:
            found = run.findings[Cnn.name]
            table = found.tables[WHOLE_BRAIN].filter(["cavity"])
            table = table.assign(**apply_networks(models["cnn"], example.montages[run.name]))
            return replace(run, findings={Cnn.name: replace(found, tables={WHOLE_BRAIN: table})})

        return replace(example, runs=[with_logits(run) for run in example.usable_runs])
