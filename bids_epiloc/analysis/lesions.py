"""Which parts of a brain are closed to the search."""

from dataclasses import replace

import numpy as np

from bids_epiloc.analysis.runs import LoadedRun
from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.clusters import find_clusters
from bids_epiloc.methods.concordance import where
from bids_epiloc.preprocess.gaps import MIN_GAP_MM3, find_fluid


def with_damage(loaded: LoadedRun) -> LoadedRun:
    """Count a cavity that the T1w shows as a lesion, as a gap in the run's own mean image is."""
    nothing = np.zeros(grid.SHAPE, bool)
    masked = nothing if loaded.scan.lesion is None else loaded.scan.lesion
    scan = replace(loaded.scan, lesion=masked | (find_fluid(loaded.tissues.csf) if loaded.tissues else nothing))
    notes = ["No focus is named in the lesion mask, or opposite it."] if masked.any() else []
    unmasked = scan.damaged & ~masked & ~grid.mirrored(masked)
    notes += [
        f"A gap of about {gap.volume_mm3 / 1000:.0f} cm3 ({where(gap)}) has no lesion mask. "
        "It was treated as a lesion: no focus is named in it or opposite it."
        for gap in find_clusters(grid.blur(unmasked.astype(np.float32), 6), 0.5, MIN_GAP_MM3)
    ]
    return replace(loaded, scan=scan).noting(*notes)
