"""Lesions. Tissue is searched, whether it is masked or not. Fluid and resections are closed to the search."""

from dataclasses import replace

import numpy as np

from bids_epiloc.analysis.runs import LoadedRun
from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.clusters import find_clusters
from bids_epiloc.methods.concordance import where
from bids_epiloc.preprocess.gaps import MIN_GAP_MM3, bright_within, find_fluid, fluid_within

CLOSED = "no focus is named in it, nor opposite it without EEG"


def _or_nothing(mask: np.ndarray | None) -> np.ndarray:
    return np.zeros(grid.SHAPE, bool) if mask is None else mask


def _fluid(loaded: LoadedRun, lesion: np.ndarray) -> np.ndarray:
    """Find fluid that makes no gap in the mean image. A mask shows where to look for smaller and fainter pools."""
    if loaded.tissues:
        return find_fluid(loaded.tissues.csf) | fluid_within(lesion, loaded.tissues.csf)
    return bright_within(lesion, loaded.scan.baseline, loaded.scan.mask)


def _lesion_note(lesion: np.ndarray, closed: np.ndarray) -> str:
    share = closed[lesion].mean()
    if share == 0:
        return "The lesion mask was searched as tissue."
    return f"{share:.0%} of the lesion mask looks like fluid or a void: {CLOSED}. The rest was searched as tissue."


def with_cavities(loaded: LoadedRun) -> LoadedRun:
    """Add the fluid that the images show to a scan's resection mask, and say what is closed."""
    lesion, resection = _or_nothing(loaded.scan.lesion), _or_nothing(loaded.scan.cavity)
    scan = replace(loaded.scan, cavity=resection | _fluid(loaded, lesion))
    notes = [f"There is a resection mask: {CLOSED}."] if resection.any() else []
    notes += [_lesion_note(lesion, scan.closed)] if lesion.any() else []
    masked = lesion | resection
    unmasked = scan.closed & ~masked & ~grid.mirrored(masked)
    notes += [
        f"A gap of about {gap.volume_mm3 / 1000:.0f} cm3 ({where(gap)}) has no lesion mask. "
        f"It was treated as a cavity: {CLOSED}."
        for gap in find_clusters(grid.blur(unmasked.astype(np.float32), 6), 0.5, MIN_GAP_MM3)
    ]
    return replace(loaded, scan=scan).noting(*notes)
