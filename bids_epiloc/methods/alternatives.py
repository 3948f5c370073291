"""What else a source of `epiloc` could be, given its place and its measures, and how a reader can check."""

import pandas as pd

from bids_epiloc.anatomy.clusters import Cluster
from bids_epiloc.anatomy.zones import zones
from bids_epiloc.methods.conclusion import Alternative

MALFORMATION = Alternative(
    name="A vascular malformation or a tumour",
    check="Nothing in the fMRI tells its own slow activity from a focus. Look at the T2, FLAIR and SWI images there.",
)
LATE_BLOOD = Alternative(
    name="Late perfusion, or a large vein",
    check="Look for a stenosis or an old infarct, and for a vein on SWI. A perfusion or delay map shows either.",
)
CYST = Alternative(name="A cyst or a cavity", check="See whether the T1w and FLAIR images show fluid there.")
VOID = Alternative(
    name="The rim of a signal void",
    check="Look for a dark spot beside it in the mean image, such as blood, calcium, a clip or air.",
)
SCANNER = Alternative(
    name="Head motion, pulsation or a fault of the scanner",
    check="Hold its time course against the motion trace, and see whether its map follows a slice or a vessel.",
)
JAW = Alternative(
    name="Jaw clenching or swallowing",
    check="See whether the change is strongest outside the brain, and complete within one volume.",
)
MOVEMENT = Alternative(
    name="Movement of the opposite hand, foot or face",
    check="Ask whether they moved or held a button, and look for the supplementary motor area under Spread.",
)
HEARING = Alternative(name="Hearing on one side", check="Ask about a loose earplug or headphone, or a deaf ear.")
VISION = Alternative(
    name="Vision on one side", check="Ask whether their eyes were open, what they could see, and about a field defect."
)
DEEP_FLUID = Alternative(
    name="Pulsation of fluid or of deep vessels",
    check="A focus here needs a hamartoma or a heterotopic nodule. Look for one on the T1w.",
)
PASSING = Alternative(
    name="Normal activity that was one-sided for a while", check="It was seen in one run. See whether another shows it."
)


def share_in(cluster: Cluster, *names: str) -> float:
    """Give the share of a cluster in some zones, which do not overlap."""
    return float(sum(getattr(zones(), name).flat[cluster.voxels].mean() for name in names))


def alternatives_of(cluster: Cluster, row: pd.Series, runs: int) -> tuple[Alternative, ...]:
    """List the alternatives. The cut-offs are ours, and about half of those at which a rule rejects a source."""

    def over(name: str, value: float) -> bool:
        return bool(row.get(name, 0) > value)

    x, y, _ = cluster.peak_mm
    applies = {
        LATE_BLOOD: over("late_copy", 0.12) or over("late_common", 0.25) or over("sinus", 0.25),
        CYST: over("excess_brightness", 0.09) or over("cavity", 0.25),
        VOID: over("opposite_sign", 0.3),
        SCANNER: over("motion_fit", 0.3) or over("fast_excess", 0.06) or over("suddenness", 2),
        JAW: cluster.lobe == "temporal" and over("edge", 0.2) and abs(x) > 36 and y > -21,
        MOVEMENT: share_in(cluster, "sensorimotor") > 0.3 or over("hand_network", 1.2),
        HEARING: share_in(cluster, "auditory") > 0.3,
        VISION: share_in(cluster, "occipital") > 0.3,
        DEEP_FLUID: share_in(cluster, "hypothalamic", "periventricular") > 0.5,
        MALFORMATION: True,
        PASSING: runs == 1,
    }
    return tuple(alternative for alternative, holds in applies.items() if holds)
