"""Training Hunyadi's LS-SVM, with its settings chosen leave-one-patient-out (section 2.4)."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from bids_epiloc.derivatives.models import load_methods
from bids_epiloc.ica.components import WHOLE_BRAIN
from bids_epiloc.methods import classifiers, noise
from bids_epiloc.methods.findings import SOZ
from bids_epiloc.methods.hunyadi import FEATURES, Hunyadi
from bids_epiloc.methods.lssvm import fit_lssvm
from bids_epiloc.methods.model import Model
from bids_epiloc.training.examples import Example, folds, require_both, stack
from bids_epiloc.training.noise import fit_noise
from bids_epiloc.training.trainer import Models, Trainer

NOISE_THRESHOLDS = (0.6, 0.4, 0.8)  # the paper's first, so that it wins a tie
EPILEPTIC_WEIGHTS = (1, 2, 3, 3.5, 4, 6)  # the paper gives none
MAX_SUPPORT = 2000


class Choice(NamedTuple):
    kernel: str
    noise_threshold: float
    epileptic_weight: float


def _fit_machine(examples: Sequence[Example], stage: Model, choice: Choice) -> Model:
    rows = stack(examples, Hunyadi.name, WHOLE_BRAIN)
    require_both(rows["label"] == SOZ, "soz", "other")
    rows = rows[(noise.noise_probability(rows, stage) <= choice.noise_threshold) | (rows["label"] == SOZ)]
    if choice.kernel == "rbf" and len(rows) > MAX_SUPPORT:
        rows = rows.sample(MAX_SUPPORT, random_state=0)
    epileptic = (rows["label"] == SOZ).to_numpy()
    weights = np.where(epileptic, choice.epileptic_weight, 1.0)
    machine = fit_lssvm(rows[list(FEATURES)].to_numpy(float), epileptic, weights, choice.kernel)
    parameters = {"NoiseThreshold": choice.noise_threshold, "EpilepticWeight": choice.epileptic_weight}
    return Model("hunyadi", tuple(FEATURES), classifiers.to_json(machine), 0.0, parameters)


def _selects_rightly(method: Hunyadi, example: Example) -> bool:
    chosen = set()
    for run in example.usable_runs:
        table = method.classify(run.findings[method.name].tables[WHOLE_BRAIN])
        chosen |= set(example.labels[run.name][table.index[table["class"] == SOZ]])
    return chosen == ({SOZ} if example.is_patient else set())


class HunyadiTrainer(Trainer):
    method = Hunyadi
    description = "An LS-SVM on the four features of Hunyadi et al. (2015)"

    def _noise_stage(self, examples: Sequence[Example]) -> Model:
        """Give the first stage. With labelled controls it is fitted anew, so that it has not seen the test person."""
        request = self.request
        if request.controls and request.labels:
            return fit_noise(examples)
        return load_methods([Hunyadi.name], [request.noise_model] if request.noise_model else [])[0].models["noise"]

    def fit(self, examples: Sequence[Example]) -> Models:
        """Choose by accuracy, with patients and controls counting equally. A machine that finds no focus comes last."""
        splits = [(train, test, self._noise_stage(train)) for train, test in folds(examples)]

        def accuracy(choice: Choice) -> tuple[bool, float]:
            right: dict[bool, list[bool]] = {}
            for train, test, stage in splits:
                method = Hunyadi({"noise": stage, "hunyadi": _fit_machine(train, stage, choice)})
                for example in test:
                    right.setdefault(example.is_patient, []).append(_selects_rightly(method, example))
            return any(right[True]), float(np.mean([np.mean(outcomes) for outcomes in right.values()]))

        choices = [Choice(*own) for own in product(self.request.kernels, NOISE_THRESHOLDS, EPILEPTIC_WEIGHTS)]
        stage = self._noise_stage(examples)
        return {"noise": stage, "hunyadi": _fit_machine(examples, stage, max(choices, key=accuracy))}
