"""What a verdict says of the norms, as a record and in words."""

from collections.abc import Sequence

from bids_epiloc.analysis.norms.choosing import Peers
from bids_epiloc.analysis.norms.records import Source, Standing
from bids_epiloc.analysis.norms.yardstick import ENOUGH, FALSE_ALARMS, Yardstick
from bids_epiloc.analysis.run_measures import MeasuredRun


def standing_of(
    peers: Peers, yardstick: Yardstick | None, sources: Sequence[Source], voters: Sequence[MeasuredRun]
) -> Standing:
    """Record a comparison. There is no `yardstick` for a scan that is not judged."""
    return Standing(
        id=peers.norms.id,
        controls=len(peers.controls),
        p=yardstick.p(sources) if yardstick else None,
        threshold=round(yardstick.needed(), 3) if yardstick else None,
        data_ratio=yardstick.data_ratio if yardstick else None,
        left_out=peers.left_out,
        age_limit_lifted=yardstick is not None and any(run.age_in_norms for run in voters),
    )


def rank_in_words(standing: Standing) -> str:
    """Say where the best place stands among the controls. Empty if the scan was not judged."""
    if standing.p is None:
        return ""
    count, other = standing.controls, "other " * standing.left_out
    as_high, p = round(standing.p * (count + 1)) - 1, f"(p = {standing.p:.2g})"
    if count == 1:
        return f"The best place scores {'no ' * as_high}higher than your one {other}control {p}."
    if as_high == 0:
        return (
            f"The best place scores higher than {'both' if count == 2 else f'all {count}'} of your {other}controls {p}."
        )
    return f"With the norms applied, {as_high} of your {count} {other}controls score{'s' * (as_high == 1)} as high {p}."


def notes_on(standing: Standing, peers: Peers) -> list[str]:
    """Write a verdict's notes on its norms."""
    if standing.age_limit_lifted:
        return [
            f"The model's age limit was lifted by {standing.controls} controls of about this age. They limit false "
            "alarms. How often a focus is found at this age has not been measured."
        ]
    if standing.p is None and peers.by_age:
        return [f"The norms have {standing.controls} controls near this age. {ENOUGH} around it would lift the limit."]
    if standing.p is not None and standing.controls < ENOUGH:
        return [
            f"It takes {ENOUGH} controls to hold false alarms at {FALSE_ALARMS:.0%}. With {standing.controls}, "
            "the norms can only raise the threshold."
        ]
    return []
