"""A new model against the shipped one, on the same cases."""

import logging
from collections.abc import Sequence

from msgspec.structs import replace

from bids_epiloc.derivatives.models import load_methods
from bids_epiloc.methods.card import Card, Figures
from bids_epiloc.methods.registry import model_kinds
from bids_epiloc.training.examples import Example, people_in
from bids_epiloc.training.trainer import Trainer

log = logging.getLogger(__name__)
# For each count of a card: its words, and whether more is better.
_COUNTS = {
    "correct": ("right places", True),
    "misleading": ("wrong places", False),
    "false_alarms": ("false alarms", False),
    "agreeing": ("components classed as labelled", True),
    "epileptic_kept": ("epileptic components kept", True),
}


def _contrasts(new: Figures, shipped: Figures) -> dict[str, bool]:
    """Put into words each count that both models have, and say whether the new one is worse in it."""
    pairs = {name: (getattr(new, name), getattr(shipped, name)) for name in _COUNTS}
    if not new.controls:
        del pairs["false_alarms"]
    return {
        f"{_COUNTS[name][0]} {ours} against {theirs}": ours < theirs if _COUNTS[name][1] else ours > theirs
        for name, (ours, theirs) in pairs.items()
        if ours is not None and theirs is not None
    }


def with_comparison(card: Card, trainer: Trainer, tests: Sequence[Example]) -> Card:
    """Try the shipped model on a new card's cases. Say how the two compare, and put that on the card."""
    kind, people = trainer.request.kind, people_in(tests)
    if card.figures.controls == 0:
        log.warning("No control has labels, so this model's false alarms were not measured. Add controls.")
    if model_kinds()[kind].shipped is None:
        return card
    shipped = load_methods([trainer.method.name], [])[0].models
    if seen := sorted(set(people) & set(shipped[kind].card.participants)):
        log.warning("The shipped model was trained on people labelled %s, so it is not compared.", ", ".join(seen))
        return card
    if not trainer.can_try(shipped, tests):
        log.warning("These runs lack the features that the shipped model needs, so it is not compared.")
        return card
    figures = trainer.figures(dict.fromkeys(people, shipped), tests)
    counts, limits = _contrasts(card.figures, figures), card.limits
    log.info("The new model against the shipped one, on the same cases: %s.", ", ".join(counts))
    if worse := [words for words, is_worse in counts.items() if is_worse]:
        finding = f"On the same cases it did worse than the shipped model in: {', '.join(worse)}."
        log.warning("Check the new model before you use it. %s", finding)
        limits = f"{limits} {finding}"
    return replace(card, shipped_figures=figures, limits=limits)
