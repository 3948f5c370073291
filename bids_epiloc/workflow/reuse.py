"""What may be reused. The outputs are the cache, and this module alone decides when a stored result still holds.

Each set of files has a record with a fingerprint of everything that it was made from:

    a run's check, preprocessing and ICA    its input files' contents, the settings, and the code's version
    a T1w's registration                    the same, of all the runs of its visit
    a method's features                     those, the ICA's id, and the method's list of features
    a verdict                               its runs, their ages and events, and all else in its `Context`
    a verdict's contacts                    that verdict's, and the electrodes' files
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import msgspec

from bids_epiloc import __version__
from bids_epiloc.analysis.checks import RunCheck
from bids_epiloc.analysis.pipeline import Context
from bids_epiloc.analysis.runs import Run
from bids_epiloc.analysis.store import Measures, Store
from bids_epiloc.analysis.verdict import Verdict
from bids_epiloc.derivatives import decompositions
from bids_epiloc.derivatives.decompositions import DecompositionRecord
from bids_epiloc.derivatives.local_maps import LocalRecord, read_maps, stage_maps
from bids_epiloc.derivatives.metrics import MetricsRecord, features_in
from bids_epiloc.derivatives.outputs import name_of, sidecar_of, verdict_paths
from bids_epiloc.derivatives.records import read_record
from bids_epiloc.derivatives.staging import Stage
from bids_epiloc.derivatives.t1w import StoredT1w
from bids_epiloc.derivatives.transforms import RegistrationRecord, read_displacement_field
from bids_epiloc.derivatives.verdicts import read_verdict
from bids_epiloc.errors import EpilocError, UsageError
from bids_epiloc.features import local_activity
from bids_epiloc.features.local_activity import LocalMaps
from bids_epiloc.ica.components import WHOLE_BRAIN, Components, Decomposition
from bids_epiloc.inputs.dataset import RunFiles, Session
from bids_epiloc.inputs.electrodes import ElectrodeFiles, read_electrodes
from bids_epiloc.inputs.files import checksum, digest
from bids_epiloc.inputs.images import open_image
from bids_epiloc.inputs.names import OUR_SPACE, entities_of, session_stem
from bids_epiloc.inputs.sidecars import metadata
from bids_epiloc.inputs.tables import read_written_table
from bids_epiloc.inputs.templates import template_files
from bids_epiloc.methods.base import Method, PooledSearch
from bids_epiloc.methods.registry import methods
from bids_epiloc.preprocess.scan import Scan
from bids_epiloc.settings import FORMAT_VERSION, Settings
from bids_epiloc.workflow.quality_files import stage_quality

REVISION = 7  # raise it when reading, preprocessing, the checks or the ICA change between two versions
_SIDECAR_KEYS = ("RepetitionTime", "SliceTiming", "SliceEncodingDirection", "EchoTime", "StartTime")


def _digest_if_there(path: Path | None) -> str | None:
    try:
        return checksum(path) if path else None
    except EpilocError:
        return "unreadable"


def anatomy_digest(session: Session, visit: str | None, child_space: str | None) -> str:
    """Digest the anatomical files of one visit, with their names, which say what a mask marks."""
    files = session.anatomy[visit]
    paths = [*files.paths, *(template_files(child_space) if child_space else ())]
    return digest(child_space, files.notes, [(path.name, _digest_if_there(path)) for path in paths])


def run_digest(session: Session, run: RunFiles, anatomy: str) -> str:
    """Digest everything that a run's scan is made from. `anatomy` is the digest of its visit."""
    sidecars = [metadata(session.dataset.root, path) for path in run.bolds]
    timing = [[sidecar.get(key) for key in _SIDECAR_KEYS] for sidecar in sidecars]
    return digest(run.space, [checksum(path) for path in run.paths], timing, anatomy)


def electrodes_digest(tables: Sequence[ElectrodeFiles]) -> str:
    """Digest tables of electrodes with the images that they were placed on, or else why they cannot be read."""
    parts: list[object] = []
    for files in tables:
        try:
            own = read_electrodes(files)
            parts += [
                files.table.name,
                checksum(files.table),
                checksum(files.system),
                _digest_if_there(own.image),
            ]
        except EpilocError as error:
            parts.append(str(error))
    return digest(parts)


def _features_of(method: Method) -> list[object]:
    """List what a method's features depend on, beside the run."""
    models = [model.identity for model in method.models.values()] if method.measures_with_model else []
    return [{kind: dict(columns) for kind, columns in method.measured_columns.items()}, method.revisions, models]


def _events_of(run: Run) -> object:
    return {name: asdict(events) for name, events in run.events.items()}


def code_fingerprint() -> str:
    """Digest what the measures of any scan depend on, for training's cache of planted cases."""
    return digest(__version__, REVISION, [_features_of(method({})) for method in methods().values()])


class StoredResults(Store):
    """One session's results in the output folder. New ones are staged."""

    def __init__(self, stage: Stage, settings: Settings, overwrite: bool) -> None:
        self.stage, self.settings, self.overwrite = stage, settings, overwrite
        self.inputs: dict[str, str] = {}  # whoever makes the runs gives a digest of each one's input here, by name

    def fingerprint(self, *made_from: object) -> str:
        return digest(__version__, REVISION, asdict(self.settings), made_from)

    def features_fingerprint(self, run: str, method: Method, ica: str | None) -> str:
        return self.fingerprint(self.inputs[run], ica, _features_of(method))

    def verdict_fingerprint(self, runs: Sequence[Run], method: Method, context: Context) -> str:
        labels = msgspec.to_builtins([label for label in context.labels if label.method == method.name])
        models = {kind: model.identity for kind, model in method.models.items()}
        inputs = [(run.name, self.inputs[run.name], run.age_years, str(run.protocol), _events_of(run)) for run in runs]
        norms = [local_activity.REVISION, context.norms and context.norms.id]
        asked = [(own.name, own.digest) for own in context.hypotheses]
        return self.fingerprint(inputs, _features_of(method), models, labels, context.notes, norms, asked)

    def recall[Kind](self, name: Path, kind: type[Kind], fingerprint: str) -> Kind | None:
        """Read a set's record, if it was made from the same things and none of its files is missing."""
        seal = self.stage.seal_of(name)
        being_dropped = name in self.stage.obsolete and name not in self.stage.written
        if self.overwrite or being_dropped or seal.fingerprint != fingerprint:
            return None
        if not all(self.stage.find(Path(member)).exists() for member in (*seal.files, *seal.needs)):
            return None
        try:
            return read_record(self.stage.find(name), kind)
        except EpilocError:
            return None

    def recall_t1w(self, stem: str, fingerprint: str) -> StoredT1w | None:
        """Read the registration of a visit's T1w, if that T1w was used."""
        transform, brain = name_of("transform", stem, space=OUR_SPACE), name_of("t1w", stem)
        record = self.recall(sidecar_of(transform), RegistrationRecord, fingerprint)
        if record is None or brain.as_posix() not in self.stage.seal_of(sidecar_of(transform)).files:
            return None
        warp = read_displacement_field(open_image(self.stage.find(transform)))
        return StoredT1w(self.stage.find(brain), warp, record)

    def recall_check(self, run: Run) -> RunCheck | None:
        name = sidecar_of(name_of("quality", run.name))
        return self.recall(name, RunCheck, self.fingerprint(self.inputs[run.name]))

    def recall_ica(self, run: Run) -> Decomposition | None:
        ica = self._recall_components(run, WHOLE_BRAIN)
        return ica if isinstance(ica, Decomposition) else None

    def _recall_components(self, run: Run, kind: str) -> Components | None:
        name = name_of("decomposition", run.name, desc=kind)
        record = self.recall(name, DecompositionRecord, self.fingerprint(self.inputs[run.name]))
        return decompositions.read_arrays(self.stage.find, run.name, kind, record) if record else None

    def recall_measures(self, run: Run, method: Method, ica: Decomposition) -> Measures | None:
        if any(isinstance(search, PooledSearch) for search in method.searches):
            return None  # what it finds in one run depends on the others
        name = name_of("metrics", run.name, desc=method.name)
        if not self.recall(sidecar_of(name), MetricsRecord, self.features_fingerprint(run.name, method, ica.identity)):
            return None
        own = [found for search in method.searches if (found := self._recall_components(run, search.kind))]
        table = read_written_table(self.stage.find(name)).set_index("component")
        return Measures(features_in(table, method.measured_columns), own) if len(own) == len(method.searches) else None

    def recall_local(self, run: Run) -> LocalMaps | None:
        fingerprint = self.fingerprint(self.inputs[run.name], local_activity.REVISION)
        stored = self.recall(name_of("local", run.name), LocalRecord, fingerprint)
        return read_maps(self.stage.find, run.name, run.space) if stored else None

    def keep_local(self, run: Run, maps: LocalMaps) -> None:
        record = LocalRecord(FORMAT_VERSION, local_activity.REVISION, local_activity.MEASURES, run.sources)
        fingerprint = self.fingerprint(self.inputs[run.name], local_activity.REVISION)
        self.stage.seal(
            name_of("local", run.name), record, fingerprint, stage_maps(self.stage, run.name, run.space, maps)
        )

    def keep_check(self, run: Run, check: RunCheck, scan: Scan) -> None:
        files = stage_quality(self.stage, run, scan)
        record = {"Sources": run.sources} | msgspec.to_builtins(check)
        self.stage.seal(sidecar_of(files[0]), record, self.fingerprint(self.inputs[run.name]), files)
        self.stage.drop(name_of("decomposition", run.name, desc=WHOLE_BRAIN))  # a run that is used gets a new one
        self.stage.drop(name_of("local", run.name))

    def keep_components(self, run: Run, check: RunCheck, components: Components) -> None:
        record = DecompositionRecord(
            format_version=FORMAT_VERSION,
            id=components.identity,
            space=run.space,
            sources=run.sources,
            dropped_volumes=check.dropped_volumes,
            quality=check.quality,
            settings=self.settings,
            order=len(components.maps),
            thresholds=components.thresholds.tolist(),
        )
        record = decompositions.with_particulars(record, components)
        files = decompositions.stage_arrays(self.stage, run.name, run.space, components)
        name = name_of("decomposition", run.name, desc=components.kind)
        self.stage.seal(name, record, self.fingerprint(self.inputs[run.name]), files)


def _stored_verdicts(output: Path, participant: str) -> Iterator[tuple[Path, Verdict | None]]:
    """Read a participant's verdicts. One that is damaged is None."""
    for path in verdict_paths(output, participant):
        try:
            yield path, read_verdict(path)
        except EpilocError:
            yield path, None


def _overlap(first: str | None, second: str | None) -> bool:
    """Say whether two sessions share runs. None stands for all sessions."""
    return first == second or None in (first, second)


def refuse_other_settings(output: Path, settings: Settings, sessions: Iterable[tuple[str, str | None]]) -> None:
    """Refuse to replace results, or their ICA, that were made with other settings."""
    now = asdict(settings)
    for participant, session in sessions:
        for path, old in _stored_verdicts(output, participant):
            if old and old.runs and _overlap(old.session, session) and old.settings != settings:
                changed = [(key, value) for key, value in asdict(old.settings).items() if value != now[key]]
                was = ", ".join(f"{key} {value} (now {now[key]})" for key, value in changed)
                raise UsageError(f"{path} was made with {was}. Use another OUTPUT_DIR, or --overwrite to replace it.")


def refuse_losing_norms(output: Path, names: Sequence[str], sessions: Iterable[tuple[str, str | None]]) -> None:
    """Refuse to replace a verdict of some methods that was held to norms with one that is not, as by an oversight."""
    for participant, session in sessions:
        for path, old in _stored_verdicts(output, participant):
            if old and old.norms and old.session == session and old.method in names:
                raise UsageError(f"{path} was made with --norms. Give them again, or --overwrite to do without.")


def _is_outdated(old: Verdict, new: Verdict) -> bool:
    now = {run.name: (run.decomposition, run.age_years) for run in new.runs}
    if any(run.name in now and now[run.name] != (run.decomposition, run.age_years) for run in old.runs):
        return True
    events = {run.name: run.events_digest for run in new.runs}
    marked = [run for run in old.runs if run.discharges or methods().get(old.method, Method).needs_discharges]
    if any(events.get(run.name, run.events_digest) != run.events_digest for run in marked):
        return True
    empty_and_regrouped = old.session != new.session and not old.runs
    return _overlap(old.session, new.session) and (old.settings != new.settings or empty_and_regrouped)


def drop_outdated(stage: Stage, new: Verdict) -> list[str]:
    """Remove the participant's other verdicts that rest on what a new one replaces, and give the warnings."""
    warnings = []
    for path, old in _stored_verdicts(stage.output, new.participant):
        name, session = path.relative_to(stage.output), entities_of(path.name).get("ses")
        if name not in stage.written and (_is_outdated(old, new) if old else _overlap(session, new.session)):
            stage.drop(name)
            stage.obsolete.append(name_of("report", session_stem(new.participant, session)))
            warnings.append(f"{path.name} was removed: it rested on other settings or input. Run its method again.")
    return warnings
