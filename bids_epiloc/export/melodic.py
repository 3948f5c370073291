"""Components as a MELODIC folder, which FSLeyes opens."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bids_epiloc.analysis.verdict import Verdict
from bids_epiloc.anatomy import grid
from bids_epiloc.derivatives.decompositions import read_components
from bids_epiloc.derivatives.images import as_image, write_image, write_series
from bids_epiloc.derivatives.metrics import read_metrics
from bids_epiloc.derivatives.outputs import name_of
from bids_epiloc.derivatives.staging import replacing
from bids_epiloc.inputs.files import digest_file


def fix_label_text(folder: str, classes: Sequence[str]) -> str:
    words = {"noise": "Unclassified noise, True", "rsn": "Signal, False", "soz": "Signal, Epileptic, False"}
    rows = [f"{number}, {words[label]}" for number, label in enumerate(classes, 1)]
    noisy = [number for number, label in enumerate(classes, 1) if label == "noise"]
    return "\n".join([folder, *rows, str(noisy)]) + "\n"


def export_melodic(output: Path, verdict: Verdict) -> None:
    """Write a folder for each run. A method's own components follow the whole-brain ones, as components.txt says."""
    for run in verdict.analysed_runs:
        sets = list(read_components(output, verdict, run).values())
        names, mask = [name for part in sets for name in part.names], sets[0].mask
        maps = np.vstack([grid.unmask(part.maps, part.mask)[:, mask] for part in sets])
        mixing = np.hstack([part.mixing for part in sets])
        classes = read_metrics(output, run, verdict.method).loc[names, "class"]
        target = output / name_of("melodic", run.name, desc=verdict.method)
        with replacing(target) as folder:
            folder.mkdir()
            write_series(folder / "melodic_IC.nii.gz", maps, mask)
            write_image(folder / "mask.nii.gz", as_image(mask.astype(np.uint8), grid.AFFINE))
            shutil.copy(output / name_of("boldref", run.name, space=run.space), folder / "mean.nii.gz")
            np.savetxt(folder / "melodic_mix", mixing, "%.6g")
            np.savetxt(folder / "melodic_FTmix", np.abs(np.fft.rfft(mixing, axis=0)[1:]) ** 2, "%.6g")
            (folder / "components.txt").write_text(
                "".join(f"{name} {part.identity}\n" for part in sets for name in part.names)
            )
            for path in target.glob("*"):  # what a reviewer saved there stays
                if not (folder / path.name).exists() and path.is_file():
                    shutil.copy(path, folder)
            text, old = fix_label_text(".", list(classes)), folder / "labels.txt"
            if old.exists() and old.read_text() != text:
                old.rename(folder / f"labels-{digest_file(old)[:8]}.txt")
            old.write_text(text)
            shutil.rmtree(target, ignore_errors=True)
