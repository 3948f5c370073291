"""Training the noise stage."""

from collections.abc import Mapping, Sequence

import pandas as pd

from bids_epiloc.errors import UsageError
from bids_epiloc.ica.components import WHOLE_BRAIN
from bids_epiloc.methods import noise
from bids_epiloc.methods.card import Figures
from bids_epiloc.methods.findings import NOISE, OTHER, RSN, SOZ
from bids_epiloc.methods.hunyadi import Hunyadi
from bids_epiloc.methods.model import Model
from bids_epiloc.simulation.controls import Person
from bids_epiloc.training.examples import Example, require_both, stack
from bids_epiloc.training.logistic import fit_logistic
from bids_epiloc.training.trainer import Models, Trainer


def fit_noise(examples: Sequence[Example]) -> Model:
    rows, features = stack(examples, Hunyadi.name, WHOLE_BRAIN), noise.KIND.features
    rows = rows[rows["label"].isin([NOISE, RSN, SOZ])]
    require_both(rows["label"] == NOISE, "noise", "rsn or soz")
    weights = fit_logistic(rows[list(features)], (rows["label"] == NOISE).to_numpy(), penalty=5)
    return Model("noise", features, weights, 0.5)


def _called(model: Model, example: Example) -> pd.DataFrame:
    rows = stack([example], Hunyadi.name, WHOLE_BRAIN)
    return rows[["label", "planted"]].assign(noisy=noise.noise_probability(rows, model) > model.threshold)


class NoiseTrainer(Trainer):
    method = Hunyadi
    description = "Ridge logistic regression on spatial and temporal features of whole-brain components"
    target = NOISE

    def fit(self, examples: Sequence[Example]) -> Models:
        return {"noise": fit_noise(examples)}

    def planted_examples(self, people: Sequence[Person]) -> list[Example]:
        if not self.request.labels:
            raise UsageError("The noise stage needs --labels for the controls' own components, or use --derivatives.")
        return super().planted_examples(people)

    def planted_tests(self, people: Sequence[Person], examples: list[Example]) -> list[Example]:
        return examples

    def figures(self, models: Mapping[str, Models], tests: Sequence[Example]) -> Figures:
        """Count agreement on the real components alone, since planted artefacts are easier."""
        calls = pd.concat([_called(models[test.person]["noise"], test) for test in tests if test.usable_runs])
        real, foci = calls[~calls["planted"] & (calls["label"] != OTHER)], calls[calls["label"] == SOZ]
        return Figures(
            labelled=len(real),
            agreeing=int((real["noisy"] == (real["label"] == NOISE)).sum()),
            epileptic=len(foci),
            epileptic_kept=int((~foci["noisy"]).sum()),
        )
