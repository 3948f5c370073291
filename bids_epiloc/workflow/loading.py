"""A session's runs as scans, whatever space they came in. Nothing is opened until it is asked for."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bids_epiloc import __version__
from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.clusters import find_clusters
from bids_epiloc.derivatives.outputs import name_of, sidecar_of
from bids_epiloc.derivatives.staging import Stage
from bids_epiloc.errors import DataError, EpilocError
from bids_epiloc.inputs.ages import read_age
from bids_epiloc.inputs.dataset import RunFiles, Session
from bids_epiloc.inputs.files import digest, digest_file
from bids_epiloc.inputs.images import open_series
from bids_epiloc.inputs.names import OUR_SPACE, entities_of, is_adult_mni, is_child_template, session_stem
from bids_epiloc.inputs.sidecars import metadata
from bids_epiloc.inputs.templates import ages_of, template_files, with_cohort
from bids_epiloc.methods.concordance import where
from bids_epiloc.preprocess.gaps import MIN_GAP_MM3, find_fluid
from bids_epiloc.preprocess.quality import judge
from bids_epiloc.preprocess.scan import join
from bids_epiloc.settings import Settings
from bids_epiloc.workflow.reading import Reading, read_preprocessed, read_scan

if TYPE_CHECKING:
    from bids_epiloc.workflow.anatomy import Anatomy

_SIDECAR_KEYS = ("RepetitionTime", "SliceTiming", "SliceEncodingDirection", "EchoTime")


def visit_of(run: str) -> str | None:
    return entities_of(run).get("ses")


def _digest_if_there(path: Path | None) -> str | None:
    try:
        return path and digest_file(path)  # type: ignore[return-value]
    except EpilocError:
        return "unreadable"


def _with_damage(reading: Reading, anatomy: "Anatomy | None") -> Reading:
    """A cavity that the T1w shows counts as a lesion, as a gap in the run's own mean image does."""
    nothing = np.zeros(grid.SHAPE, bool)
    masked = anatomy.lesion if anatomy and anatomy.lesion is not None else nothing
    scan = replace(reading.scan, lesion=masked | (find_fluid(anatomy.tissues.csf) if anatomy else nothing))
    notes = ["No focus is named in the lesion mask, or opposite it."] if masked.any() else []
    unmasked = scan.damaged & ~masked & ~grid.mirrored(masked)
    notes += [
        f"A gap of about {gap.volume_mm3 / 1000:.0f} cm3 ({where(gap)}) has no lesion mask. "
        "It was treated as a lesion: no focus is named in it or opposite it."
        for gap in find_clusters(grid.blur(unmasked.astype(np.float32), 6), 0.5, MIN_GAP_MM3)
    ]
    return replace(reading, scan=scan, notes=(*reading.notes, *notes))


class Loader:
    def __init__(self, session: Session, settings: Settings, stage: Stage) -> None:
        self.session, self.settings, self.stage = session, settings, stage
        self._anatomies: dict[str | None, Anatomy | None] = {}

    @cached_property
    def ages(self) -> dict[str | None, float | None]:
        roots, participant = self.session.dataset.roots, self.session.participant
        return {visit: read_age(roots, participant, visit) for visit in self.session.anatomy}

    def child_space(self, visit: str | None) -> str | None:
        runs = [run for run in self.session.runs if visit_of(run.name) == visit]
        given = next((run.space for run in runs if is_child_template(run.space)), None)
        asked = None if all(is_adult_mni(run.space) for run in runs) else self.settings.template
        name = given or asked
        return name and with_cohort(name, self.ages[visit], self.session.name)

    def age(self, run: str) -> float | None:
        """Where the tables give none, a children's template gives the youngest that it holds."""
        age, child = self.ages[visit_of(run)], self.child_space(visit_of(run))
        return ages_of(child)[0] if age is None and child else age

    @cached_property
    def contents(self) -> dict[str, list[str]]:
        """Every header is checked before any file is read through."""
        for run in self.session.runs:
            for path in run.bolds:
                open_series(path)
        return {run.name: [digest_file(path) for path in run.paths] for run in self.session.runs}

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        """For each run, a digest of everything that its scan is made from."""
        anatomies = {}
        for visit, files in self.session.anatomy.items():
            child = self.child_space(visit)
            paths = [files.t1w, files.brain_mask, files.lesion, *files.transforms.values(), *files.tissues]
            anatomies[visit] = [child, *map(_digest_if_there, [*paths, *(template_files(child) if child else ())])]
        prints = {}
        for run in self.session.runs:
            sidecars = [metadata(self.session.dataset.root, path) for path in run.bolds]
            timing = [[sidecar.get(key) for key in _SIDECAR_KEYS] for sidecar in sidecars]
            own = (run.space, self.contents[run.name], timing, anatomies[visit_of(run.name)])
            prints[run.name] = digest(__version__, self.settings.to_json(), self.original(run), own)
        return prints

    def original(self, run: RunFiles) -> str:
        """The first run whose image is the same file. A copy must not count as a run that agrees."""
        return next(name for name, hashes in self.contents.items() if hashes[0] == self.contents[run.name][0])

    def anatomy(self, visit: str | None) -> "Anatomy | None":
        """None where the runs need no registration and there is no anatomy: that spares importing greedy."""
        if visit not in self._anatomies:
            files = self.session.anatomy[visit]
            spaces = [run.space for run in self.session.runs if visit_of(run.name) == visit]
            self._anatomies[visit] = None
            if files.t1w or files.lesion or files.tissues or not all(map(is_adult_mni, spaces)):
                from bids_epiloc.workflow.anatomy import load_anatomy, stage_anatomy

                essential = not all(is_adult_mni(space) or is_child_template(space) for space in spaces)
                self._anatomies[visit] = anatomy = load_anatomy(files, spaces[0], self.child_space(visit), essential)
                stage_anatomy(self.stage, session_stem(self.session.participant, visit), anatomy)
        return self._anatomies[visit]

    def _registered(self, run: RunFiles, anatomy: "Anatomy") -> Reading:
        from bids_epiloc.workflow.preprocessing import preprocess

        stage, fingerprint = self.stage, self.fingerprints[run.name]
        bold, mask = (name_of(kind, run.name, space=OUR_SPACE) for kind in ("bold", "brain_mask"))
        run = replace(run, space=anatomy.child) if is_child_template(run.space) else run
        record = stage.current(sidecar_of(bold), fingerprint) or preprocess(
            self.session.dataset, run, anatomy, self.settings, stage, fingerprint
        )
        confounds = stage.find(name_of("confounds", run.name)) if run.raw else run.confounds
        reading = read_scan(stage.find(bold), stage.find(mask), confounds, record["RepetitionTime"], self.settings)
        notes = (*record["Notes"], *reading.notes)
        return replace(reading, notes=notes, faults=tuple(record["Faults"]), preprocessing=record["Preprocessing"])

    def _read_one(self, run: RunFiles) -> Reading:
        anatomy, files = self.anatomy(visit_of(run.name)), self.session.anatomy[visit_of(run.name)]
        if anatomy is None or is_adult_mni(run.space):
            reading = read_preprocessed(self.session.dataset, run, self.settings)
        else:
            reading = self._registered(run, anatomy)
        notes, faults = [*(anatomy or files).notes, *reading.notes], list(reading.faults)
        if anatomy and files.lesion and anatomy.lesion is None:
            faults.append("its lesion mask is in T1w space, and there is no T1w that fits the template")
        if self.original(run) != run.name:
            faults.append(f"it is a copy of {self.original(run)}")
        return _with_damage(replace(reading, notes=tuple(notes), faults=tuple(faults)), anatomy)

    def read(self, runs: tuple[RunFiles, ...]) -> Reading:
        """One run, or several joined. Only those that pass are joined, whatever their length."""
        if len(runs) == 1:
            return self._read_one(runs[0])
        readings, lenient = [self._read_one(run) for run in runs], replace(self.settings, min_minutes=0)
        faults = [(*reading.faults, *judge(reading.scan, lenient).faults) for reading in readings]
        good = [reading for reading, found in zip(readings, faults, strict=True) if not found]
        if not good:
            return readings[0]
        if len({round(reading.scan.tr_s, 3) for reading in good}) > 1:
            raise DataError(f"The runs of {self.session.name} differ in TR. Leave out --concatenate-runs.")
        left_out = [f"{run.name} was not joined: {f[0]}." for run, f in zip(runs, faults, strict=True) if f]
        notes = dict.fromkeys([*left_out, *(note for reading in good for note in reading.notes)])
        return replace(good[0], scan=join([reading.scan for reading in good]), notes=tuple(notes))
