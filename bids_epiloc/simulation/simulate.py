"""`epiloc simulate`: a BIDS dataset of made-up patients and controls, with its reference table."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_epiloc import __version__
from bids_epiloc.anatomy import grid
from bids_epiloc.derivatives.description import BIDS_VERSION, SIMULATOR, check_outside
from bids_epiloc.derivatives.images import as_image, write_image, write_series
from bids_epiloc.derivatives.outputs import name_of, sidecar_of
from bids_epiloc.derivatives.staging import replacing
from bids_epiloc.errors import UsageError
from bids_epiloc.inputs.confounds import FD_COLUMN, MOTION_COLUMNS
from bids_epiloc.inputs.files import write_json
from bids_epiloc.inputs.names import OUR_SPACE
from bids_epiloc.inputs.selection import Filters
from bids_epiloc.inputs.tables import write_table
from bids_epiloc.simulation.cases import PlantedRun, patient, with_look_alike
from bids_epiloc.simulation.controls import Person, find_people, scans_of
from bids_epiloc.simulation.focus import Focus, draw_dose
from bids_epiloc.simulation.kinds import FORMS
from bids_epiloc.simulation.synthetic import synthetic_scan
from bids_epiloc.workflow.progress import progress

_COLUMNS = {
    "group": "patient if a focus was planted, else control",
    "form": "The planted focus's form",
    "look_alike": "What was planted in a control that only looks like a focus",
    "side": "The planted focus's side, or bilateral if there are two",
    "lobe": "The planted focus's lobe",
    "mask": "The planted patch, relative to this table",
    "volume_mm3": "Its volume",
    "amplitude_percent": "The response to one discharge",
    "rate_per_min": "Discharges a minute",
    "source_participant": "Whose real scan was used",
}


@dataclass(frozen=True)
class Simulation:
    source: Path | None = None  # None: synthetic scans
    filters: Filters = field(default_factory=Filters)
    patients: int = 4
    controls: int | None = None  # None: 4 synthetic ones, or each real person once
    runs: int = 2  # these three are for synthetic scans
    volumes: int = 150
    tr_s: float = 2.0
    dose: dict[str, float] = field(default_factory=dict)  # fields of Dose that are fixed, and not drawn
    seed: int = 0
    raw_dir: Path | None = None  # the raw dataset behind the source
    forms: Sequence[str] = FORMS[:1]  # the patients have these in turn
    look_alikes: Sequence[str] = ()  # and the controls these


def write_run(root: Path, stem: str, run: PlantedRun) -> None:
    scan = run.scan
    bold, mask, confounds = (
        root / name_of(kind, stem, space=OUR_SPACE) for kind in ("bold", "brain_mask", "confounds")
    )
    bold.parent.mkdir(parents=True, exist_ok=True)
    write_series(bold, scan.data, scan.mask, scan.tr_s)
    write_json(sidecar_of(bold), {"TaskName": "rest", "RepetitionTime": scan.tr_s, "SkullStripped": True})
    write_image(mask, as_image(scan.mask.astype(np.uint8), grid.AFFINE))
    write_json(sidecar_of(mask), {"Type": "Brain"})
    if scan.fd_mm is not None:
        table = pd.DataFrame() if scan.motion is None else pd.DataFrame(scan.motion, columns=list(MOTION_COLUMNS))
        table[FD_COLUMN] = np.where(np.isfinite(scan.fd_mm), scan.fd_mm, np.nan)
        write_table(confounds, table.round(6))
    if run.active:
        events = [pd.DataFrame({"onset": own.onsets_s, "duration": own.durations_s}) for _, own in run.active]
        table = pd.concat(events).sort_values("onset", kind="stable").assign(trial_type="discharge")
        write_table(bold.with_name(f"{stem}_events.tsv"), table.round(2))


def _write_mask(path: Path, mask: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_image(path, as_image(mask.astype(np.uint8), grid.AFFINE))


def _write_truth(root: Path, label: str, foci: list[Focus]) -> dict[str, object]:
    """Write a patient's planted patches, and give their cells of the reference table."""
    mask = Path("sourcedata", "foci", f"{label}_space-{OUR_SPACE}_mask.nii.gz")
    _write_mask(root / mask, np.any([focus.weight >= 0.5 for focus in foci], axis=0))
    side = "bilateral" if len(foci) > 1 else foci[0].patch.side
    return {"side": side, "lobe": foci[0].patch.lobe, "mask": mask.as_posix(), **vars(foci[0].dose)}


def _participant(
    root: Path, number: int, is_patient: bool, person: Person | None, simulation: Simulation
) -> dict[str, object]:
    label = f"sub-{'planted' if is_patient else 'control'}{number:02}"
    rng = np.random.default_rng([4, simulation.seed, is_patient, number])
    maker = int(rng.integers(2**31))
    scans = (
        list(scans_of(person).values())
        if person
        else [synthetic_scan(maker, run, simulation.volumes, simulation.tr_s) for run in range(simulation.runs)]
    )
    row: dict[str, object] = {"participant_id": label, "group": "patient" if is_patient else "control"}
    row |= {"age": person.age, "source_participant": f"sub-{person.label}"} if person else {}
    runs = list(map(PlantedRun, scans))
    if is_patient:
        form = simulation.forms[(number - 1) % len(simulation.forms)]
        runs = patient(scans, rng, replace(draw_dose(rng), **simulation.dose), form=form)
        foci = next([focus for focus, _ in run.active] for run in runs if run.active)
        row |= {"form": form, **_write_truth(root, label, foci)}
        if form == "lesion" and (lesion := runs[0].scan.lesion) is not None:
            _write_mask(root / label / "anat" / f"{label}_space-{OUR_SPACE}_label-lesion_mask.nii.gz", lesion)
    elif simulation.look_alikes:
        kind = simulation.look_alikes[(number - 1) % len(simulation.look_alikes)]
        runs, row["look_alike"] = with_look_alike(scans, kind, rng), kind
    for index, run in enumerate(runs, 1):
        write_run(root, f"{label}_task-rest_run-{index}", run)
    return row


def simulate(target: Path, simulation: Simulation) -> None:
    if target.exists() and not (target.is_dir() and not any(target.iterdir())):
        raise UsageError(f"{target} is not empty. Give a new folder: nothing is ever overwritten.")
    people: list[Any] = [None]
    if simulation.source:
        for folder in filter(None, [simulation.source, simulation.raw_dir]):
            check_outside(folder, target)
        people = find_people(simulation.source, simulation.filters, simulation.raw_dir)
    controls = simulation.controls if simulation.controls is not None else len(people) if simulation.source else 4
    if simulation.source and controls > len(people):
        raise UsageError(f"{simulation.source} has {len(people)} usable people, and a control must not count twice.")
    if not simulation.patients + controls:
        raise UsageError("Ask for at least one patient or control.")
    plan = [
        (index, is_patient)
        for is_patient, count in ((True, simulation.patients), (False, controls))
        for index in range(count)
    ]
    plan.sort(key=lambda item: item[0] % len(people))  # each real person's scans are read once
    about = f"Made-up foci planted in {'real' if simulation.source else 'synthetic'} scans. Nobody here is a patient."
    with replacing(target.absolute()) as root:
        root.mkdir()
        rows = [
            _participant(root, index + 1, is_patient, people[index % len(people)], simulation)
            for index, is_patient in progress(plan, len(plan), "participants")
        ]
        table = pd.DataFrame(rows).sort_values("participant_id").dropna(axis=1, how="all")
        write_table(root / "participants.tsv", table.round(2))
        write_json(
            root / "participants.json", {key: {"Description": text} for key, text in _COLUMNS.items() if key in table}
        )
        origin = people[0].session.dataset.description if simulation.source else {}
        description = {
            "Name": about,
            "BIDSVersion": BIDS_VERSION,
            "DatasetType": "derivative",
            "GeneratedBy": [
                {"Name": SIMULATOR, "Version": __version__, "Description": f"{about} Seed {simulation.seed}."}
            ],
            **{key: origin[key] for key in ("License", "Authors", "HowToAcknowledge") if key in origin},
        }
        write_json(root / "dataset_description.json", description)
        (root / "README").write_text(f"{about}\nparticipants.tsv is the reference for the group level.\n")
        (root / ".bidsignore").write_text("*_timeseries.*\n")
