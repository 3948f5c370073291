"""Methods of another package, written from docs/architecture.md."""

import numpy as np
import pandas as pd

from bids_epiloc.ica.components import Decomposition
from bids_epiloc.methods import noise
from bids_epiloc.methods.base import Method, Search
from bids_epiloc.methods.model import Model, ModelKind
from bids_epiloc.training.examples import stack
from bids_epiloc.training.logistic import fit_logistic
from bids_epiloc.training.trainer import Trainer


def classified(features, score):
    return features.assign(score=score, reason="By its height", **{"class": np.where(score > 0, "soz", "rsn")})


class SlowSearch(Search):
    kind = "slow"
    features = {"skewness": "Of the time course"}

    def find(self, evidence):
        """One component: the fit of the voxel with the most slow activity."""
        data = evidence.run.data / evidence.run.data.std(axis=0)
        course = data[:, np.argmax(np.sum(evidence.run.data[1:] * evidence.run.data[:-1], axis=0))]
        maps = (course @ evidence.run.data)[None].clip(0) ** 2
        found = Decomposition(maps, course[:, None], evidence.run.mask, np.array([[-3, 3]]), kind=self.kind)
        return found, pd.DataFrame({"skewness": np.mean(course**3)}, found.names)

    def classify(self, features, models):
        return classified(features, features["skewness"] * 0 + 1)


class Searching(Method):
    """It has components of its own, and no model."""

    name = "searching"
    wording = "The searching method looked for a slow voxel."
    features = {}
    searches = (SlowSearch(),)

    def measure(self, evidence):
        return pd.DataFrame(index=evidence.ica.names)

    def classify(self, features):
        return classified(features, np.full(len(features), -1.0))


class Quiet(Method):
    """It has only the noise model."""

    name = "quiet"
    wording = "The quiet method took the highest peak that was not noise."
    model_kinds = (noise.KIND,)
    features = noise.FEATURES

    def measure(self, evidence):
        return evidence.artefacts

    def classify(self, features):
        height = features["peak_z"].where(noise.noise_probability(features, self.models["noise"]) < 0.5, 0)
        return classified(features, height - height.max() + 1e-3)


class Learning(Quiet):
    """It has a model and a trainer of its own."""

    name = "learning"
    model_kinds = (ModelKind("learning", ("peak_z", "grey"), "toy_methods:LearningTrainer"),)

    def classify(self, features):
        return classified(features, self.model.score(features))


class LearningTrainer(Trainer):
    method = Learning
    description = "A toy"

    def can_learn_from(self, method):
        return "peak_z" in method.features

    def fit(self, examples):
        rows, features = stack(examples, "learning", "ica"), Learning.model_kinds[0].features
        weights = fit_logistic(rows[list(features)], (rows["label"] == "soz").to_numpy(), 0.01)
        return {"learning": Model("learning", features, weights, 0.0)}
