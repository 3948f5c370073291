"""How far apart the fit measures put sound and failed registrations, and how the two routes of a raw run differ.

    python benchmarks/registration.py --bold RUN... --t1w T1W...

The first run and the first T1w must be one person's, and all others must be other people's. Whether a registration
is sound is judged without the measure: by its distance from the same head's registration before it was altered.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import altered_heads as alter
import nibabel as nib
import numpy as np
from tables import show

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.atlas import LOBES, atlas
from bids_epiloc.anatomy.template import t1_image, template
from bids_epiloc.anatomy.warp import Volume, Warp, grid_points, move
from bids_epiloc.preprocess import registration as reg
from bids_epiloc.preprocess import series
from bids_epiloc.preprocess.head import Head, prepare

SOUND_MM, FAILED_MM = 5, 10  # the mean error over the brain that is in view
MESIAL = ("Hippocampus", "Amygdala", "Parahippocampal")
BRAIN = template().brain.ravel()


@dataclass(frozen=True)
class Trial:
    alteration: str
    error_mm: float
    registration: reg.Registration


def read_head(path: Path) -> Volume:
    """A T1w at 2 mm, or a run's reference image; stored RAS, so that the third axis is the axial one."""
    image = nib.load(path)
    if image.ndim == 4:
        volumes = np.moveaxis(np.asarray(image.dataobj[..., : series.LEADING_VOLUMES], np.float32), -1, 0)
        image = nib.Nifti1Image(series.make_reference(volumes, image.affine).image.data, image.affine)
    image = nib.as_closest_canonical(image)
    head = Volume(np.asarray(image.dataobj, np.float32), image.affine)
    return alter.coarse(2)(head, None)[0] if head.voxel_mm.max() < 1.5 else head


def trials(path: Path, is_t1w: bool) -> list[Trial]:
    image, register = read_head(path), reg.t1w_to_template if is_t1w else reg.bold_to_template
    brain = register(prepare(image)).warp.positions[BRAIN]
    contrast = {"White matter darker than grey": alter.folded(0.9)} if is_t1w else {"Dark fluid": alter.folded(1.1)}
    found = []
    for name, alteration in (alter.ALTERATIONS | contrast).items():
        altered, matrix = alteration(image, brain)
        head, truth = prepare(altered), move(matrix, brain)
        registration = register(head)
        errors = np.linalg.norm(registration.warp.positions[BRAIN] - truth, axis=1)
        found.append(Trial(name, float(errors[head.shows(truth)].mean()), registration))
    return found


def _span(found: list[Trial]) -> str:
    fits = [trial.registration.fit for trial in found]
    return f"{min(fits):.2f} to {max(fits):.2f} ({len(fits)})" if fits else ""


def summary(found: list[Trial]) -> dict[str, object]:
    sound = [trial for trial in found if trial.error_mm < SOUND_MM]
    failed = [trial for trial in found if trial.error_mm > FAILED_MM]
    wrong = sum(not trial.registration.good for trial in sound) + sum(trial.registration.good for trial in failed)
    between = [trial for trial in found if SOUND_MM <= trial.error_mm <= FAILED_MM]
    return {"Sound": _span(sound), "Between": _span(between), "Failed": _span(failed), "Misjudged": wrong}


def show_fits(bolds: list[Path], t1ws: list[Path]) -> None:
    by_head = {path.name: trials(path, path in t1ws) for path in (*bolds, *t1ws)}
    show("Fit to the template, by head", {name: summary(found) for name, found in by_head.items()})
    every = [trial for found in by_head.values() for trial in found]
    names = dict.fromkeys(trial.alteration for trial in every)
    show("By alteration", {name: summary([t for t in every if t.alteration == name]) for name in names})


def _registered(t1w: Volume) -> tuple[Head, Warp]:
    head = prepare(t1w)
    return head, reg.t1w_to_template(head).warp


def _through(bold: Volume, t1w: tuple[Head, Warp]) -> reg.Registration:
    return reg.bold_to_t1w(prepare(bold), *t1w, aligned=False)


def show_matches(bolds: list[Volume], t1ws: list[Volume]) -> None:
    bold, own = bolds[0], _registered(t1ws[0])
    brain = _through(bold, own).warp.positions[BRAIN]
    changes = {name: change for name, change in alter.ALTERATIONS.items() if not name.startswith(("Header", "Wide"))}
    changes |= {"Dark fluid": alter.folded(1.1), "Distorted by up to 8 mm": alter.distorted}
    runs = {name: change(bold, brain)[0] for name, change in changes.items()}
    worst = alter.coarse(4)(runs["Distorted by up to 8 mm"], brain)[0]
    runs["Distorted, 4 mm voxels and a third of the contrast"] = alter.flat(worst, brain)[0]
    mirrored, others = _registered(t1ws[0].mirrored()), [_registered(t1w) for t1w in (*t1ws[1:], Volume(*t1_image()))]
    rows = {
        name: {"Own T1w": f"{_through(run, own).fit:.2f}", "Mirrored": f"{_through(run, mirrored).fit:.2f}"}
        for name, run in runs.items()
    }
    show("Match of a run with a T1w", rows)
    pairs = [(run, t1w) for run in bolds for t1w in (own, *others) if not (run is bold and t1w is own)]
    fits = [_through(run, t1w).fit for run, t1w in pairs]
    print(f"\n{len(fits)} pairs of different heads: {min(fits):.2f} to {max(fits):.2f}")


def show_routes(bold: Volume, t1w: Volume) -> None:
    """Where the direct route puts the tissue that the route through the T1w puts at each place."""
    direct, through = reg.bold_to_template(prepare(bold)), _through(bold, _registered(t1w))
    grey = (template().grey > 0.5).ravel() & prepare(bold).covers(through.warp.positions)
    xyz = grid_points()[grey]
    apart = np.linalg.norm(direct.warp.inverse(through.warp.positions[grey]) - xyz, axis=1)
    temporal = atlas().lobe[grey] == LOBES.index("temporal")
    inner = [index for index, name in enumerate(atlas().names) if name.startswith(MESIAL)]
    mesial = np.isin(atlas().region[grey], inner)
    parts = {}
    for side, on_side in (("Left", xyz[:, 0] < -grid.VOXEL_MM), ("Right", xyz[:, 0] > grid.VOXEL_MM)):
        parts |= {f"{side} temporal lobe": temporal & on_side, f"{side} mesial temporal lobe": mesial & on_side}
    rows = {
        name: {"Mean, mm": f"{apart[part].mean():.1f}", "95th percentile": f"{np.quantile(apart[part], 0.95):.1f}"}
        | {"Most": f"{apart[part].max():.1f}"}
        for name, part in (parts | {"Other grey matter": ~temporal}).items()
    }
    show("The direct route against the route through the T1w", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bold", type=Path, nargs="+", required=True)
    parser.add_argument("--t1w", type=Path, nargs="+", required=True)
    given = parser.parse_args()
    bolds, t1ws = [read_head(path) for path in given.bold], [read_head(path) for path in given.t1w]
    show_routes(bolds[0], t1ws[0])
    show_matches(bolds, t1ws)
    show_fits(given.bold, given.t1w)


if __name__ == "__main__":
    main()
