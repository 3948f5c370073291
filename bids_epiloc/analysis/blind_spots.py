"""Saying where none of a person's runs could have shown a focus."""

from collections.abc import Sequence

from bids_epiloc.preprocess.quality import Quality
from bids_epiloc.preprocess.weak_signal import SideSignal

MOST_NAMED = 4  # regions on each side; the verdict file has all


def _weak_regions(runs: Sequence[SideSignal]) -> str:
    """Name the regions of one side that are weak in every run, each with its share in the best one."""
    shares = {name: min(run.regions.get(name, 0) for run in runs) for name in runs[0].regions}
    weak = sorted((name for name in shares if shares[name]), key=lambda name: -shares[name])
    named = [f"{name} ({shares[name]:.0%})" for name in weak[:MOST_NAMED]]
    more = [f"and {len(weak) - MOST_NAMED} more"] if len(weak) > MOST_NAMED else []
    return ", ".join(named + more)


def blind_spots(runs: Sequence[Quality]) -> list[str]:
    """Write the notes on what the runs do not cover, and on where their signal is too weak."""
    notes = []
    if unseen := sorted(set.intersection(*(set(run.not_covered) for run in runs))) if runs else []:
        notes.append(f"Not covered by the scan, so a focus there would be missed: {', '.join(unseen)}.")
    if signals := [run.weak_signal for run in runs if run.weak_signal]:
        sides = {"left": [own.left for own in signals], "right": [own.right for own in signals]}
        left, right = (min(own.mesial_temporal for own in side) for side in sides.values())
        weak = f"the signal is too weak to find a focus in {left:.0%} of the left and {right:.0%} of the right"
        notes.append(f"Mesial temporal lobe: {weak if left or right else 'the signal is bright enough on both sides'}.")
        for name, side in sides.items():
            if regions := _weak_regions(side):
                notes.append(f"Too weak to find a focus, on the {name}: {regions}.")
    return notes
