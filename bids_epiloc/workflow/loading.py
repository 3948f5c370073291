"""A session's runs as scans, whatever space they came in. No image is read until it is asked for."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from bids_epiloc.analysis.joining import joined
from bids_epiloc.analysis.runs import LoadedRun, Run
from bids_epiloc.derivatives.outputs import name_of, sidecar_of
from bids_epiloc.derivatives.preprocessed import PreprocessedRecord
from bids_epiloc.errors import DataError, MissingInputError, UnreadableRunError
from bids_epiloc.inputs.ages import Age, find_age
from bids_epiloc.inputs.dataset import RunFiles, Session
from bids_epiloc.inputs.events import find_discharges
from bids_epiloc.inputs.files import digest
from bids_epiloc.inputs.images import open_series
from bids_epiloc.inputs.names import OUR_SPACE, entities_of, is_adult_mni, is_child_template, session_stem
from bids_epiloc.inputs.protocols import read_protocol
from bids_epiloc.inputs.sidecars import metadata, start_time
from bids_epiloc.inputs.templates import age_in_template, with_cohort
from bids_epiloc.settings import Settings
from bids_epiloc.workflow.reading import read_preprocessed, read_scan
from bids_epiloc.workflow.reuse import StoredResults, anatomy_digest, run_digest
from bids_epiloc.workflow.tracking import Tracked, track

if TYPE_CHECKING:
    from bids_epiloc.workflow.anatomy import Anatomy


def visit_of(run: str) -> str | None:
    """Give the BIDS session in which a run was scanned. Pooled sessions have runs from several visits."""
    return entities_of(run).get("ses")


def _joined_name(runs: list[RunFiles]) -> str:
    """Name runs by the entities that all of them share, with the first one's task."""
    first, *others = (entities_of(run.name) for run in runs)
    shared = [key for key in first if key == "task" or all(other.get(key) == first[key] for other in others)]
    return "_".join(f"{key}-{first[key]}" for key in shared)


@contextmanager
def _blaming(run: RunFiles) -> Iterator[None]:
    """Mark a fault in the input as one run's own, so that the others can go on without it."""
    try:
        yield
    except UnreadableRunError:
        raise
    except (DataError, MissingInputError) as error:
        raise UnreadableRunError(str(error), run.name, error.exit_code) from error


class Loader:
    """Loads one session. Without a `store` nothing is written, and only runs in an adult MNI space can be loaded."""

    def __init__(self, session: Session, settings: Settings, store: StoredResults | None = None) -> None:
        self.session, self.settings, self.store = session, settings, store
        self.tracked: dict[str, Tracked] = {}  # the runs whose motion other processes have found, by name
        self._anatomies: dict[str | None, Anatomy | None] = {}

    @cached_property
    def _stated_ages(self) -> dict[str | None, Age]:
        roots, participant = self.session.dataset.roots, self.session.participant
        return {visit: find_age(roots, participant, visit) for visit in self.session.anatomy}

    def _runs_at(self, visit: str | None) -> list[RunFiles]:
        return [run for run in self.session.runs if visit_of(run.name) == visit]

    def child_space(self, visit: str | None) -> str | None:
        """Name the children's template that a visit's runs are in, or are to be registered through."""
        runs, age = self._runs_at(visit), self._stated_ages[visit]
        if given := next((run.space for run in runs if is_child_template(run.space)), None):
            years = None if age.years is None else age_in_template(age, given).years
            return with_cohort(given, years, self.session.name)
        if self.settings.template and not all(is_adult_mni(run.space) for run in runs):
            return with_cohort(self.settings.template, age.years, self.session.name)
        return None

    def age(self, visit: str | None) -> Age:
        """Give the age at a visit. A children's template outranks the tables, even if only a copy of a run is in it."""
        of_copy = next((run.child_space for run in self._runs_at(visit) if run.child_space), None)
        return age_in_template(self._stated_ages[visit], self.child_space(visit) or of_copy)

    def age_notes(self) -> list[str]:
        """List what the user should hear of how the ages were found."""
        return list(dict.fromkeys(note for visit in self.session.anatomy for note in self.age(visit).notes))

    @cached_property
    def digests(self) -> dict[str, str]:
        """A digest of each run's input, by name. Every header is checked before any file is read through."""
        for run in self.session.runs:
            with _blaming(run):
                for path in run.bolds:
                    open_series(path)
        anatomy = {
            visit: anatomy_digest(self.session, visit, self.child_space(visit)) for visit in self.session.anatomy
        }
        digests = {}
        for run in self.session.runs:
            with _blaming(run):
                digests[run.name] = run_digest(self.session, run, anatomy[visit_of(run.name)])
        return digests

    def anatomy_of(self, run: str) -> Anatomy | None:
        """Load the anatomy of a run's visit, once."""
        visit = visit_of(run)
        if visit not in self._anatomies:
            self._anatomies[visit] = self._load_anatomy(visit)
        return self._anatomies[visit]

    def _load_anatomy(self, visit: str | None) -> Anatomy | None:
        """Load and stage a visit's anatomy. None, where there is none and none is needed, spares importing greedy."""
        files, runs = self.session.anatomy[visit], self._runs_at(visit)
        if not (files.t1ws or files.masks or files.tissues) and all(is_adult_mni(run.space) for run in runs):
            return None
        from bids_epiloc.workflow.anatomy import load_anatomy, stage_anatomy

        if self.store is None:
            return load_anatomy(self.session.dataset, files, runs, self.child_space(visit))
        stem = session_stem(self.session.participant, visit)
        fingerprint = self.store.fingerprint([self.digests[run.name] for run in runs])
        stored = self.store.recall_t1w(stem, fingerprint) if len(files.t1ws) == 1 else None
        anatomy = load_anatomy(self.session.dataset, files, runs, self.child_space(visit), stored)
        if stored is None:
            stage_anatomy(self.store.stage, stem, anatomy, fingerprint)
        return anatomy

    def _registered(self, run: RunFiles, anatomy: Anatomy) -> LoadedRun:
        """Read a run from our own preprocessed copy, which is made first if it is not there."""
        from bids_epiloc.workflow.preprocessing import preprocess

        assert self.store
        stage, fingerprint = self.store.stage, self.store.fingerprint(self.digests[run.name])
        bold, mask = (name_of(kind, run.name, space=OUR_SPACE) for kind in ("bold", "brain_mask"))
        run = replace(run, space=anatomy.child) if is_child_template(run.space) else run
        record = self.store.recall(sidecar_of(bold), PreprocessedRecord, fingerprint)
        if record is None:
            tracked = self.tracked.get(run.name) or track(self.session.dataset, run, self.settings)
            record = preprocess(self.session.dataset, run, anatomy, tracked, stage, fingerprint)
        confounds = stage.find(name_of("confounds", run.name)) if run.raw else run.confounds
        loaded = read_scan(stage.find(bold), stage.find(mask), confounds, record.repetition_time, self.settings)
        notes = (*record.notes, *loaded.notes)
        return replace(loaded, notes=notes, faults=record.faults, preprocessing=record.preprocessing)

    def load(self, run: RunFiles) -> LoadedRun:
        anatomy, files = self.anatomy_of(run.name), self.session.anatomy[visit_of(run.name)]
        with _blaming(run):
            if anatomy is None or is_adult_mni(run.space):
                loaded = read_preprocessed(self.session.dataset, run, self.settings)
            else:
                loaded = self._registered(run, anatomy)
        loaded = replace(loaded, notes=(*(anatomy or files).notes, *loaded.notes))
        if anatomy is None:
            return loaded
        scan = replace(loaded.scan, lesion=anatomy.lesion, cavity=anatomy.resection)
        return replace(loaded, scan=scan, faults=(*loaded.faults, *anatomy.faults), tissues=anatomy.tissues)

    def _run(self, files: RunFiles) -> Run:
        sources = tuple(self.session.dataset.uri(path) for path in files.bolds)
        age = self.age(visit_of(files.name))
        protocol = read_protocol(self.session.dataset, files)
        return Run(files.name, partial(self.load, files), age.years, files.output_space, sources, protocol)

    def _with_events(self, run: Run, files: RunFiles, trial_types: Sequence[str]) -> Run:
        """Add a run's discharges, on the clock of its first volume."""
        dataset = self.session.dataset
        if (events := find_discharges(dataset.roots, files.name, trial_types)) is None:
            return run
        with _blaming(files):
            start_s = start_time(metadata(dataset.root, files.bolds[0]), files.bolds[0], files.raw)
        onsets_s = tuple(onset - start_s for onset in events.onsets_s)
        return replace(run, events={files.name: replace(events, onsets_s=onsets_s)})

    def runs(self, trial_types: Sequence[str] = ()) -> list[Run]:
        """List the runs to analyse: each alone, or those of one visit joined."""
        groups: dict[str | None, list[RunFiles]] = {}
        for run in self.session.runs:
            groups.setdefault(visit_of(run.name) if self.settings.concatenate_runs else run.name, []).append(run)
        runs = []
        for group in groups.values():
            alone = [self._with_events(self._run(files), files, trial_types) for files in group]
            runs.append(joined(_joined_name(group), alone, self.settings))
            if self.store:
                self.store.inputs[runs[-1].name] = digest([self.digests[files.name] for files in group])
        return runs
