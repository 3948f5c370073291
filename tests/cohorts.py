"""Made-up verdicts and cohorts for the group level. No scan is analysed."""

import nibabel as nib
import numpy as np
from support import LEFT, ball, dataset, points_of, write

from bids_epiloc.analysis.verdict import CandidateRecord, ComponentName, Focus, Repeatability, RunRecord, Verdict
from bids_epiloc.anatomy import grid
from bids_epiloc.derivatives.outputs import name_of
from bids_epiloc.inputs.names import session_stem
from bids_epiloc.methods.conclusion import Lateralisation
from bids_epiloc.methods.concordance import Concordance
from bids_epiloc.preprocess.quality import Quality
from bids_epiloc.records import to_text
from bids_epiloc.settings import FORMAT_VERSION, Settings

RIGHT, FRONTAL = (57, -18, -12), (-39, 30, 27)
QUALITY = Quality(150, 2.0, 5.0, 5.0, 1.0, 0.1, 1.0, ())


def _where(peak):
    side, lobe = "left" if peak[0] < 0 else "right", "frontal" if peak[1] > 10 else "temporal"
    return {"peak_mni": tuple(peak), "side": side, "lobe": lobe, "region": f"Middle {lobe} Gyrus", "volume_mm3": 4000}


def _run(name, used):
    empty = dict.fromkeys(["reason", "own_decomposition", "age_years", "preprocessing"])
    return RunRecord(
        **empty,
        name=name,
        used=used,
        selected=(),
        space="MNI",
        decomposition="made-up" if used else None,
        dropped_volumes=0,
        quality=QUALITY,
        notes=(),
        sources=("bids:source:x",),
    )


def made_up(person, verdict="localized", peaks=(LEFT,), *, method="epiloc", session=None, score=None, **others):
    """A verdict with a candidate at each peak. `others` may hold `pattern`, `side`, `runs` and `agreeing`."""
    selected, used = verdict in ("localized", "ambiguous"), verdict not in ("unassessable", "failed")
    names = [f"{session_stem(person, session)}_task-rest_run-{n + 1}" for n in range(others.get("runs", 1))]
    agreeing = tuple(names[: others.get("agreeing", 1) if selected else 0])
    candidates = tuple(
        CandidateRecord(
            **_where(peak),
            rank=rank,
            score=score or (0.9 if selected else 0.1),
            grade="finding" if selected else "background",
            components=(ComponentName(names[0], f"ica_{rank:03}"),),
            repeatability=Repeatability(None, 1, len(names)),
            reasons=(),
        )
        for rank, peak in enumerate(peaks if used else (), 1)
    )
    return Verdict(
        verdict=verdict,
        reason=f"It is {verdict}.",
        pattern=others.get("pattern"),
        lateralisation=Lateralisation(others["side"], "") if "side" in others else None,
        focus=Focus(**_where(peaks[0]), mask=f"{method}.nii.gz") if verdict == "localized" else None,
        candidates=candidates,
        concordance=Concordance(len(names) * used, len(agreeing), agreeing, 0.5 if len(agreeing) > 1 else None),
        format_version=FORMAT_VERSION,
        method=method,
        participant=person,
        session=session,
        notes=(),
        runs=tuple(_run(name, used) for name in names),
        overridden=False,
        notice="",
        settings=Settings(),
        models={},
        version="0.1.0",
        files=(f"sub-{person}/{method}.nii.gz",) if others.get("with_mask") else (),
    )


def ball_image(centre, radius_mm=10):
    inside = ball(points_of(grid.SHAPE, grid.AFFINE), centre, radius_mm) > 0.5
    return nib.Nifti1Image(inside.astype(np.uint8), grid.AFFINE)


def write_cohort(folder, verdicts, reference=None):
    """Write verdicts as the participant level would, and a participants.tsv with commas for tabs."""
    data, out = dataset(folder / "data"), folder / "out"
    (data / "sub-a").mkdir(exist_ok=True)
    for verdict in verdicts:
        stem = session_stem(verdict.participant, verdict.session)
        write(out / name_of("verdict", stem, desc=verdict.method), to_text(verdict))
        for name in verdict.files:
            write(out / name, ball_image(verdict.focus.peak_mni))
        for run in verdict.analysed_runs:
            record = {"FormatVersion": 1, "Id": "made-up", "Space": "MNI", "Sources": [], "DroppedVolumes": 0}
            write(out / name_of("decomposition", run.name, desc="ica"), record | {"Order": 9, "Thresholds": []})
    if reference:
        write(data / "participants.tsv", "\n".join(reference).replace(",", "\t"))
    return data, out


def drawn_cohort(count, methods, masks=True):
    """Draw verdicts of every kind, and their reference. Two in three are patients; with `masks`, some have one."""
    rng, verdicts = np.random.default_rng(1), []
    rows = ["participant_id,group,side,lobe,mask,age,sex,outcome,procedure"]
    for number in range(count):
        person, is_patient, runs = f"{number + 1:03}", number % 3 < 2, int(rng.integers(1, 4))
        side = rng.choice(["left", "right", "bilateral", "unknown"], p=[0.45, 0.41, 0.09, 0.05])
        site, mask = RIGHT if side == "right" else LEFT, masks and side in ("left", "right") and number % 2 == 0
        surgery = (
            f"{rng.choice(['Engel IA', 'Engel I', 'Engel II', 'Engel III', 'n/a'])},{rng.choice(['ATL', 'laser'])}"
        )
        known = f"patient,{side},temporal,{side + '.nii.gz' if mask else ''}" if is_patient else "control,,,"
        rows.append(f"sub-{person},{known},{rng.integers(18, 70)},{rng.choice(['F', 'M'])},{surgery * is_patient}")
        moved = rng.random() < 0.05
        for rank, method in enumerate(methods):
            score = float(np.clip(rng.normal(0.62 - 0.1 * rank if is_patient else 0.27, 0.17), 0.01, 1).round(4))
            named = rng.choice(["localized", "ambiguous"], p=[0.85, 0.15]) if score > 0.5 else "none"
            first = [site, np.multiply(site, [-1, 1, 1]), FRONTAL][rng.choice(3, p=[0.75, 0.1, 0.15])]
            peaks = [np.add(peak, rng.integers(-3, 4, 3) * 3).tolist() for peak in (first, site)]
            others = {"runs": runs, "agreeing": int(rng.integers(1, runs + 1))}
            if is_patient and side == "bilateral" and score > 0.6 and rank == 0:
                named, others["pattern"] = "ambiguous", "bilateral"
            others["with_mask"] = mask and named == "localized" and not moved
            verdict = "unassessable" if moved else str(named)
            verdicts.append(made_up(person, verdict, peaks, method=method, score=score, **others))
    return verdicts, rows
