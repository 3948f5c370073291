"""The interface of a trainer. Each kind of model names its own in its `ModelKind`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pkgutil import resolve_name
from typing import ClassVar

from bids_epiloc.errors import UsageError
from bids_epiloc.ica.components import WHOLE_BRAIN
from bids_epiloc.inputs.labels import read_labels
from bids_epiloc.methods.base import Method
from bids_epiloc.methods.card import Figures
from bids_epiloc.methods.findings import SOZ
from bids_epiloc.methods.model import Model
from bids_epiloc.methods.registry import model_kinds
from bids_epiloc.simulation.controls import Person
from bids_epiloc.training import planting, testing, validation
from bids_epiloc.training.examples import Example
from bids_epiloc.training.request import Training

Models = Mapping[str, Model]  # by kind


class Trainer(ABC):
    method: ClassVar[type[Method]]  # whose features the model learns from
    description: ClassVar[str]  # for the card
    target: ClassVar[str] = SOZ  # the label that the model tells from the others
    default_cases: ClassVar[int] = 120  # planted runs, in all
    most_folds: ClassVar[int] = 10
    needs_montages: ClassVar[bool] = False
    make_example = staticmethod(planting.component_example)  # makes one case from a healthy person

    def __init__(self, request: Training) -> None:
        self.request = request

    @abstractmethod
    def fit(self, examples: Sequence[Example]) -> Models:
        """Fit the model, and give it with any others that its method needs in order to be tried."""

    def can_learn_from(self, method: type[Method]) -> bool:
        """Say whether a method's stored results hold what this trainer needs."""
        return any(kind.name == self.request.kind for kind in method.model_kinds)

    def stored_columns(self) -> dict[str, list[str]]:
        """Name the features to read from stored results, by the kind of component."""
        columns = self.method({}).measured_columns
        kinds = [kind for kind in columns if kind != WHOLE_BRAIN or self.method.decides_from_whole_brain]
        return {kind: [name for name in columns[kind] if name != "given_noise"] for kind in kinds}

    def cases_each(self, people: Sequence[Person]) -> range:
        return range(self.request.cases or max(self.default_cases // len(people), 4))

    def planted_examples(self, people: Sequence[Person]) -> list[Example]:
        """Make examples from healthy people. Given labels apply to the whole-brain components of their own runs."""
        request, cases = self.request, self.cases_each(people)
        examples = planting.draw(self.make_example, people, cases, request.workers, (self.method,))
        if not request.labels:
            return examples
        labels = read_labels(request.labels, ["run", "component", "label", "signature"])
        return [planting.with_labels(example, labels) for example in examples]

    def planted_tests(self, people: Sequence[Person], examples: list[Example]) -> list[Example]:
        """Make the cases from which the card's figures come."""
        request = self.request
        count = -(-request.test_patients // len(people))
        indices = [testing.CONTROL, *range(testing.FIRST_PATIENT, testing.FIRST_PATIENT + count)]
        return planting.draw(testing.test_case, people, indices, request.workers, request.draw, (self.method,))

    def measured_with(self, models: Models, example: Example) -> Example:
        """Add to an example the features that only a fitted model can give."""
        return example

    def can_try(self, models: Models, tests: Sequence[Example]) -> bool:
        """Say whether some cases hold the features that given models need."""
        return True

    def figures(self, models: Mapping[str, Models], tests: Sequence[Example]) -> Figures:
        """Try on each case the models that were fitted without its person."""
        pairs = [(models[test.person], test) for test in tests]
        trials = [validation.try_on(self.method(own), self.measured_with(own, test)) for own, test in pairs]
        return validation.method_figures(trials)


def trainer_for(request: Training) -> Trainer:
    kinds = model_kinds()
    if request.kind not in kinds:
        raise UsageError(f"'{request.kind}' is not a kind of model. Use one of: {', '.join(kinds)}.")
    return resolve_name(kinds[request.kind].trainer)(request)
