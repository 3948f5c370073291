"""Training Hunyadi's LS-SVM, with its settings chosen leave-one-patient-out (section 2.4)."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from bids_epiloc.derivatives.models import load_methods
from bids_epiloc.features.sparsity import transient_sparsity
from bids_epiloc.ica.components import WHOLE_BRAIN
from bids_epiloc.methods import classifiers, noise
from bids_epiloc.methods.findings import SOZ
from bids_epiloc.methods.hunyadi import FEATURES, MIN_CLUSTERS, Hunyadi
from bids_epiloc.methods.lssvm import fit_lssvm
from bids_epiloc.methods.model import Model
from bids_epiloc.training.examples import Example, folds, require_both, stack
from bids_epiloc.training.noise import fit_noise
from bids_epiloc.training.plain_foci import plain_example
from bids_epiloc.training.trainer import Models, Trainer

NOISE_THRESHOLDS = (0.6, 0.4, 0.8)  # the paper's first, so that it wins a tie
MAX_SUPPORT = 2000
MARGIN = 0.25  # ours: over the most accurate cut, which counts a wrong place as no worse than a miss
# Outputs of version 0.1 hold the spatial features only as it measured them. Their time courses give the third.
STORED_FEATURES = ("clusters", "asymmetry", "transient_sparsity", "sine_sparsity")


class Choice(NamedTuple):
    kernel: str
    noise_threshold: float


class Cut(NamedTuple):
    accuracy: float
    score: float


def _completed(example: Example) -> Example:
    """Add the activelet feature to runs that version 0.1 measured."""
    runs = []
    for run in example.runs:
        found = run.findings.get(Hunyadi.name)
        if found is None or "transient_sparsity" in found.tables[WHOLE_BRAIN]:
            runs.append(run)
            continue
        values = transient_sparsity(found.outlines[WHOLE_BRAIN].mixing, run.check.quality.tr_s)
        tables = {WHOLE_BRAIN: found.tables[WHOLE_BRAIN].assign(transient_sparsity=values)}
        runs.append(replace(run, findings={Hunyadi.name: replace(found, tables=tables)}))
    return replace(example, runs=runs)


def _all_hold(examples: Sequence[Example], names: Sequence[str]) -> bool:
    tables = [run.findings[Hunyadi.name].tables[WHOLE_BRAIN] for own in examples for run in own.usable_runs]
    return all(name in table for table in tables for name in names)


def _components(examples: Sequence[Example], stage: Model) -> pd.DataFrame:
    """Gather labelled components, with their `noise_probability` and the number of their `case`."""
    cases = [
        stack([own], Hunyadi.name, WHOLE_BRAIN).assign(case=n) for n, own in enumerate(examples) if own.usable_runs
    ]
    return pd.concat([own.assign(noise_probability=noise.noise_probability(own, stage)) for own in cases])


def _passing(rows: pd.DataFrame, choice: Choice) -> np.ndarray:
    return ((rows["noise_probability"] <= choice.noise_threshold) & (rows["clusters"] > 0)).to_numpy()


def _fit_machine(
    rows: pd.DataFrame, names: Sequence[str], choice: Choice
) -> classifiers.Linear | classifiers.KernelMachine:
    """Fit the components that reach the second stage. The rare class counts by the root of its rarity."""
    require_both(rows["label"] == SOZ, "soz", "other")
    rows = rows[_passing(rows, choice) | (rows["label"] == SOZ).to_numpy()]
    if choice.kernel == "rbf" and len(rows) > MAX_SUPPORT:
        rows = rows.sample(MAX_SUPPORT, random_state=0)
    epileptic = (rows["label"] == SOZ).to_numpy()
    weight = np.sqrt(max(np.sum(~epileptic), 1) / max(np.sum(epileptic), 1))
    return fit_lssvm(rows[list(names)].to_numpy(float), epileptic, np.where(epileptic, weight, 1.0), choice.kernel)


def best_cut(foci: np.ndarray, false: np.ndarray) -> Cut:
    """Find the cut with the best mean of sensitivity and specificity, midway between two scores.

    `foci` holds each focus's score, and `false` each case's best score that is no focus; -inf where there is none.
    """
    scores = np.unique(np.concatenate([foci, false]))
    scores = scores[np.isfinite(scores)]
    if len(scores) < 2:
        return Cut(0.0, 0.0)
    cuts = (scores[:-1] + scores[1:])[::-1] / 2  # the highest first, so that it wins a tie
    accuracy = (np.mean(foci > cuts[:, None], axis=1) + np.mean(false <= cuts[:, None], axis=1)) / 2
    return Cut(float(accuracy.max()), float(cuts[accuracy.argmax()]))


def _cut_when_left_out(
    splits: Sequence[tuple[pd.DataFrame, pd.DataFrame]], names: Sequence[str], choice: Choice
) -> Cut:
    """Score each person with a machine that never saw them. Every case also stands for a control, without its foci."""
    foci, false = [], []
    for train, test in splits:
        scores = _fit_machine(train, names, choice)(test[list(names)].to_numpy(float))
        scores, epileptic = np.where(_passing(test, choice), scores, -np.inf), (test["label"] == SOZ).to_numpy()
        foci.append(scores[epileptic])
        false.append(pd.Series(np.where(epileptic, -np.inf, scores)).groupby(test["case"].to_numpy()).max())
    return best_cut(np.concatenate(foci), np.concatenate(false))


class HunyadiTrainer(Trainer):
    method = Hunyadi
    description = "An LS-SVM on the four features of Hunyadi et al. (2015)"
    default_cases = 40
    make_example = staticmethod(plain_example)

    def _noise_stage(self, examples: Sequence[Example]) -> Model:
        """Give the first stage. With labelled controls it is fitted anew, so that it has not seen the test person."""
        request = self.request
        if request.controls and request.labels:
            return fit_noise(examples)
        return load_methods([Hunyadi.name], [request.noise_model] if request.noise_model else [])[0].models["noise"]

    def measured_with(self, models: Models, example: Example) -> Example:
        return _completed(example)

    def can_try(self, models: Models, tests: Sequence[Example]) -> bool:
        return _all_hold(tests, models["hunyadi"].features)

    def fit(self, examples: Sequence[Example]) -> Models:
        """Choose the kernel, the noise threshold and the bias by their accuracy in people who are left out."""
        names = FEATURES if _all_hold(examples, FEATURES) else STORED_FEATURES
        examples, splits = [_completed(example) for example in examples], []
        for train, test in folds(examples):
            stage = self._noise_stage(train)
            splits.append((_components(train, stage), _components(test, stage)))
        choices = [Choice(*own) for own in product(self.request.kernels, NOISE_THRESHOLDS)]
        cuts = {choice: _cut_when_left_out(splits, names, choice) for choice in choices}
        choice, stage = max(choices, key=lambda own: cuts[own].accuracy), self._noise_stage(examples)
        machine = _fit_machine(_components(examples, stage), names, choice)
        weights = classifiers.to_json(replace(machine, bias=machine.bias - cuts[choice].score - MARGIN))
        parameters = {"NoiseThreshold": choice.noise_threshold, MIN_CLUSTERS: 1}
        return {"noise": stage, "hunyadi": Model("hunyadi", names, weights, 0.0, parameters)}
