"""`epiloc norms`: a site's norms from the app's outputs for its controls. No scan is read."""

import logging
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from bids_epiloc import RESEARCH_NOTICE, __version__
from bids_epiloc.analysis.local import LocalSession
from bids_epiloc.analysis.norms import zscores
from bids_epiloc.analysis.norms.choosing import label_digest, other_settings
from bids_epiloc.analysis.norms.protocol import Protocol
from bids_epiloc.analysis.norms.site import Cohort, Control, LocalSums, Norms, Recipe
from bids_epiloc.analysis.verdict import Verdict
from bids_epiloc.derivatives.local_maps import read_maps
from bids_epiloc.derivatives.norms import with_id
from bids_epiloc.derivatives.traces import stored_traces
from bids_epiloc.errors import DataError, NoMatchError
from bids_epiloc.methods.registry import report_order
from bids_epiloc.settings import FORMAT_VERSION
from bids_epiloc.workflow.controls import StoredControl
from bids_epiloc.workflow.progress import progress

log = logging.getLogger(__name__)
DESCRIPTION = f"A site's norms for bids-epiloc --norms. {RESEARCH_NOTICE}"
AGAIN = "Run the participant level again on all of the controls, in one way."


def _shared_methods(people: Sequence[StoredControl]) -> list[str]:
    """List the methods that every control has."""
    found = sorted({method for person in people for method in person.verdicts}, key=report_order)
    lacking = {method: [person.participant for person in people if method not in person.verdicts] for method in found}
    for method, labels in lacking.items():
        if labels:
            log.warning("The norms leave out %s: %d controls lack it, such as sub-%s.", method, len(labels), labels[0])
    if all(lacking.values()):
        raise DataError(f"No method was run on every control. {AGAIN}")
    return [method for method in found if not lacking[method]]


def _recipe_of(verdict: Verdict) -> Recipe:
    models = {kind: model.id for kind, model in verdict.models.items()}
    own = verdict.unadjusted
    return Recipe(models, own.revisions, own.lowest_margin) if own else Recipe(models, None, 0.0)


def _recipe(method: str, people: Sequence[StoredControl]) -> Recipe:
    """Say what a method's scores were made with, and refuse controls that were analysed in different ways."""
    first, settings = people[0].verdicts[method], people[0].latest.settings
    for other in (person.verdicts[method] for person in people):
        unlike = other_settings(settings, other.settings)
        if unlike or _recipe_of(other) != _recipe_of(first):
            what = ", ".join(unlike) or "the model or the release"
            raise DataError(f"sub-{first.participant} and sub-{other.participant} differ for {method}: {what}. {AGAIN}")
    trained = {label for model in first.models.values() for label in model.card.participants}
    both = sorted(trained & {person.participant for person in people})
    if both:
        log.warning(
            "%s was trained on people labelled %s, so its threshold will only be raised.", method, ", ".join(both)
        )
    return replace(_recipe_of(first), lowest_margin=0.0) if both else _recipe_of(first)


def _control(output: Path, person: StoredControl, methods: Sequence[str]) -> Control:
    minutes, motion_mm = LocalSession.extent([run.quality for run in person.runs])
    traces = tuple(stored_traces(output, person.participant))
    return Control(
        age_years=person.age_years,
        motion_mm=motion_mm,
        minutes=minutes,
        methods={method: person.scored(method) for method in methods},
        traces=traces,
        label_digest=None if traces else label_digest(person.participant, minutes),
    )


def _by_protocol(people: Sequence[StoredControl]) -> list[tuple[Protocol, list[StoredControl]]]:
    """Group the controls by protocol, the largest group first."""
    groups: list[tuple[Protocol, list[StoredControl]]] = []
    for person in people:
        index = next((i for i, (known, _) in enumerate(groups) if not person.protocol.differences(known)), len(groups))
        known, members = groups.pop(index) if index < len(groups) else (Protocol(), [])
        groups.insert(index, (known.completed_by(person.protocol), [*members, person]))
    return sorted(groups, key=lambda group: -len(group[1]))


def _add_maps(output: Path, controls: dict[StoredControl, Control]) -> LocalSums | None:
    """Sum the controls' local activity, one at a time, and note in `controls` whose is in the sums."""
    mapped = [person for person in controls if person.mapped_runs]
    if len(mapped) < len(controls):
        log.warning("%d controls have no ALFF, fALFF or ReHo maps. %s", len(controls) - len(mapped), AGAIN)
    if len(mapped) < zscores.MIN_CONTROLS:
        return None
    design, sums = zscores.Design([controls[person] for person in mapped]), zscores.Sums.empty()
    for person in progress(mapped, len(mapped), "controls"):
        runs = [(read_maps(output.joinpath, run.name, run.space), run.quality) for run in person.mapped_runs]
        maps, control = LocalSession.of(runs).maps, controls[person]
        sums.add(design.row(control.age_years, control.motion_mm), zscores.compared_values(maps))
        controls[person] = replace(control, maps_digest=zscores.maps_digest(maps))
    return sums.packed(len(mapped))


def _without_copies(controls: dict[StoredControl, Control]) -> dict[StoredControl, Control]:
    """Count a scan that lies under two labels once."""
    kept: dict[StoredControl, Control] = {}
    owners: dict[bytes, str] = {}
    for person, control in controls.items():
        if twin := next((owners[trace] for trace in control.traces if trace in owners), None):
            log.warning("sub-%s is left out: they share a run with sub-%s.", person.participant, twin)
        else:
            kept[person] = control
            owners |= dict.fromkeys(control.traces, person.participant)
    return kept


def make_norms(output: Path, people: Sequence[StoredControl]) -> tuple[Norms, list[list[str]]]:
    """Make norms. Also give the labels of each cohort's controls, which the norms do not hold."""
    if len(people) < 2:
        raise NoMatchError(f"{output} holds {len(people)} usable controls, and norms need at least 2. Analyse more.")
    methods = _shared_methods(people)
    recipes = {method: _recipe(method, people) for method in methods}
    everyone = _without_copies({person: _control(output, person, methods) for person in people})
    cohorts, labels = [], []
    for protocol, members in _by_protocol(list(everyone)):
        members.sort(key=lambda person: (everyone[person].traces, everyone[person].label_digest))  # not by label
        controls = {person: everyone[person] for person in members}
        sums = _add_maps(output, controls)
        cohorts.append(Cohort(protocol, tuple(controls.values()), sums))
        labels.append([person.participant for person in members])
    norms = Norms(
        format_version=FORMAT_VERSION,
        description=DESCRIPTION,
        id="",
        made_with=__version__,
        settings=people[0].latest.settings,
        methods=recipes,
        cohorts=tuple(cohorts),
    )
    return with_id(norms), labels
