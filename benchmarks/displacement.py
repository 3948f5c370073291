"""How well the local displacement is measured: a real raw run is bent by known amounts, at random places in the cortex.

    python benchmarks/displacement.py RAW_DIR OUTPUT_DIR

RAW_DIR holds one raw run and its T1w, and OUTPUT_DIR the app's results for it. The run's own distortion is not known,
so an error is the change in what is measured, less the bend.
"""

import sys
from pathlib import Path

import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import template
from bids_epiloc.anatomy.warp import Volume, Warp, grid_points, move
from bids_epiloc.derivatives.t1w import read_t1w
from bids_epiloc.inputs.images import open_series, read_volume, stream_volumes
from bids_epiloc.inputs.transforms import read_matrix
from bids_epiloc.preprocess.displacement import local_shift
from bids_epiloc.preprocess.head import prepare

PLACES = 40
BEND_SD_MM = 40.0


def main(raw: Path, output: Path, seed: int = 1) -> None:
    path = next(raw.rglob("*_bold.nii.gz"))
    bold = Volume(np.mean(list(stream_volumes(path)), axis=0), open_series(path).affine)
    t1w = prepare(Volume(*read_volume(next(raw.rglob("*_T1w.nii.gz"))))).image
    warp = read_t1w(output, path.name).warp
    to_bold = np.linalg.inv(read_matrix(next(output.rglob("*_from-boldref_to-T1w_*.txt"))))
    seen = read_volume(next(output.rglob("*_boldref.nii.gz")))[0] > 0
    rng = np.random.default_rng(seed)
    places = grid.world(rng.choice(np.flatnonzero(seen & (template().grey > 0.6)), PLACES))

    def measure(place: np.ndarray, positions: np.ndarray) -> np.ndarray:
        found = local_shift(Warp(move(to_bold, positions)).pull(bold) * seen, t1w, warp, place)
        return np.full(3, np.nan) if found.vector_mm is None else found.vector_mm

    def report(case: str, vectors: np.ndarray) -> None:
        sizes = np.linalg.norm(vectors, axis=1)
        sizes = sizes[np.isfinite(sizes)]
        figures = f"median {np.median(sizes):.1f} mm, largest {sizes.max():.1f} mm" if len(sizes) else ""
        print(f"{case}: measured at {len(sizes)} of {PLACES} places; {figures}")

    before = np.array([measure(place, warp.positions) for place in places])
    report("As scanned", before)
    for size_mm in (4, 8):
        errors = []
        for place, own in zip(places, before, strict=True):
            distances = np.linalg.norm(warp.positions - warp(place[None]), axis=1, keepdims=True)
            bend = np.array([0, size_mm * rng.choice([-1, 1]), 0])
            bent = warp.positions - bend * np.exp(-0.5 * (distances / BEND_SD_MM) ** 2)
            errors.append(measure(place, bent) - own - bend)
        report(f"Error of a bend of {size_mm} mm", np.array(errors))
    mirrored = warp(grid_points() * [-1, 1, 1])
    report("The other hemisphere's folds", np.array([measure(place, mirrored) for place in places]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
