"""What `epiloc norms` tells its user: what the norms will do, and which controls look like patients."""

from collections.abc import Iterator, Sequence

import numpy as np

from bids_epiloc.analysis.local import ADULT_YEARS
from bids_epiloc.analysis.norms import zscores
from bids_epiloc.analysis.norms.records import Source
from bids_epiloc.analysis.norms.site import Cohort, Norms, Recipe
from bids_epiloc.analysis.norms.yardstick import ENOUGH, FALSE_ALARMS, Yardstick
from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.atlas import atlas


def _place(source: Source) -> str:
    region = atlas().names[atlas().region[grid.nearest(np.array(source.peak_mni))]]
    return f"{source.side} {region} at {source.peak_mni}"


def _like_patients(yardstick: Yardstick, labels: Sequence[str]) -> Iterator[str]:
    """List the controls in whom the method alone has a finding, the strongest first."""
    best = {
        label: max(control.sources, key=lambda source: source.margin)
        for label, control in zip(labels, yardstick.controls, strict=True)
        if control.sources
    }
    found = sorted((pair for pair in best.items() if pair[1].margin > 0), key=lambda pair: -pair[1].margin)
    yield f"    {len(found)} of {len(labels)} look like patients to the method alone{':' if found else '.'}"
    for label, source in found:
        others = yardstick.controls_at(source) - 1
        shared = f"{others} more have a source there" if others else "NO OTHER CONTROL HAS A SOURCE THERE"
        yield f"      sub-{label}: {_place(source)}, {source.margin:.1f} over the threshold; {shared}"
    if found:
        yield "    Read their reports. Leave one out, with --exclude, only for a reason beyond this score."


def _method(name: str, recipe: Recipe, cohort: Cohort, labels: Sequence[str]) -> Iterator[str]:
    yardstick = Yardstick([control.methods[name] for control in cohort.controls], lowest=recipe.lowest_margin)
    yield f"  {name}: over all of these controls, the threshold moves by {yardstick.needed():+.1f} log odds."
    yield from _like_patients(yardstick, labels)


def _cohort(cohort: Cohort) -> Iterator[str]:
    count, ages = len(cohort.controls), [own.age_years for own in cohort.controls if own.age_years is not None]
    aged = f", aged {min(ages):.3g} to {max(ages):.3g}" if ages else ", of unknown age"
    yield f"{count} control{'s' * (count > 1)}{aged}: {cohort.protocol}."
    takes = f"  It takes {ENOUGH} to hold false alarms at {FALSE_ALARMS:.0%} or less"
    yield f"{takes}." if count >= ENOUGH else f"{takes}. With {count}, the threshold is only ever raised."
    if children := sum(age < ADULT_YEARS for age in ages):
        yield f"  {children} are children. The age limit is lifted for a child who has {ENOUGH} of about their age."
    if cohort.local_sums is None:
        yield f"  There will be no z-scores of ALFF, fALFF and ReHo: those need the maps of {zscores.MIN_CONTROLS}."


def summary(norms: Norms, labels: Sequence[Sequence[str]]) -> Iterator[str]:
    """Describe norms, line by line. `labels` are those of each cohort's controls."""
    if len(norms.cohorts) > 1:
        yield f"The controls have {len(norms.cohorts)} protocols. A person is compared only with those of their own."
    for cohort, own in zip(norms.cohorts, labels, strict=True):
        yield from _cohort(cohort)
        for name, recipe in norms.methods.items():
            yield from _method(name, recipe, cohort, own)
