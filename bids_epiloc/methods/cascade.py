"""How `epiloc` classifies a search's sources: limits first, and then the score."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bids_epiloc.features.focality import Feature
from bids_epiloc.methods.findings import NOISE, RSN, SOZ
from bids_epiloc.methods.model import Model

SILENT = -1.0  # ours. A run whose source scores under this adds nothing, and takes nothing away
IN_CAVITY = "It lies in or opposite a resection or other cavity"
DECISIONS = {
    "rejected": "1 if a rule rejected the source before its score was considered",
    "prominence": "The raw score without the rules, and without the measures that mark a source as something else",
}


@dataclass(frozen=True)
class Cascade:
    features: Mapping[str, Feature]
    limits: Mapping[str, str]  # beyond the model's limit on one of these, a source gets this class, however it scores
    excused: tuple[str, ...] = ()  # features that cannot lower a source's prominence
    never_for: tuple[str, ...] = ()  # features that are given as reasons only when they speak against a source
    rejection_cost: float = 0.0  # taken off a rejected source's score, which is SILENT at most
    # Limits that mark what every brain has, so that it is not even prominent. Each is waived for a source that
    # passes the model's value of the feature that is given with it.
    ordinary: Mapping[str, str] = field(default_factory=dict)

    def broken(self, table: pd.DataFrame, limits: Mapping[str, float]) -> pd.DataFrame:
        """Mark, for each source and limit, whether the source is beyond it."""
        signs = {name: self.features[name].sign for name in self.limits}
        broken = pd.DataFrame({name: sign * table[name] < sign * limits[name] for name, sign in signs.items()})
        for name, waiver in self.ordinary.items():
            broken[name] &= table[waiver] <= limits[waiver]
        return broken

    def classify(self, table: pd.DataFrame, model: Model) -> pd.DataFrame:
        """Classify sources by the first rule that applies: a gap, then the limits, then the score."""
        rules = [table["cavity"].to_numpy() > 0.5]
        classes, reasons = [NOISE], [[IN_CAVITY] * len(table)]
        broken = self.broken(table, model.parameters)
        for name, label in self.limits.items():
            rules.append(broken[name].to_numpy())
            classes.append(label)
            reasons.append([f"Rejected: {lower(self.features[name].describe(value))}" for value in table[name]])
        rejected, score = np.any(rules, axis=0), model.score(table)
        sure = score > model.threshold
        otherwise = np.where(sure, "Its score is over the threshold", "Its score is under the threshold")
        prominence, ordinary = self._prominence(table, model), broken[list(self.ordinary)].any(axis=1)
        return table.assign(
            score=np.where(rejected, np.minimum(score - self.rejection_cost, SILENT), score),
            rejected=rejected * 1.0,
            prominence=np.where(ordinary, np.minimum(prominence, SILENT), prominence),
            reason=np.select(rules, reasons, otherwise),
            **{"class": np.select(rules, classes, np.where(sure, SOZ, RSN))},
        )

    def _prominence(self, table: pd.DataFrame, model: Model) -> np.ndarray:
        """Score the sources as if none were worse than an average source on any excused feature."""
        values, average = table[list(model.features)].to_numpy(float), model.classifier.scaler.mean
        signs = np.array([self.features[name].sign for name in model.features])
        worse = np.isin(model.features, self.excused) & (signs * values < signs * average)
        return model.classifier(np.where(worse, average, values))

    def _effects(self, row: pd.Series, model: Model) -> pd.Series:
        """Measure how far each feature moves a source's score, against an average value of it."""
        values = row[list(model.features)].to_numpy(float)
        averaged = np.where(np.eye(len(values)), np.nan, values)
        return pd.Series(model.classifier(values[None]) - model.classifier(averaged), model.features)

    def strongest_doubt(self, row: pd.Series, model: Model) -> str:
        """Describe the excused feature that costs a source most."""
        effects = self._effects(row, model)
        name = min(effects.index, key=lambda name: (name not in self.excused, effects[name]))
        return self.features[name].describe(row[name])

    def reasons(self, row: pd.Series, model: Model) -> tuple[str, ...]:
        """Name the measures that move the score most: four for the source, and two against."""
        effects = self._effects(row, model)
        telling = effects.drop(list(self.never_for), errors="ignore")
        strongest = {"For": telling[telling > 0.3].nlargest(4), "Against": effects[effects < -0.3].nsmallest(2)}
        return (
            *([row["reason"]] if row["rejected"] else []),
            *(
                f"{side}: {self.features[name].describe(row[name])}"
                for side, chosen in strongest.items()
                for name in chosen.index
            ),
        )


def lower(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]
