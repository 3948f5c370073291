"""Where a scan is too dark to show a focus. Air in the skull does that to the temporal and orbital cortex."""

import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.atlas import LOBES, MESIAL_TEMPORAL, atlas
from bids_epiloc.anatomy.template import template
from bids_epiloc.preprocess.scan import Scan
from bids_epiloc.records import Record

WEAK_BRIGHTNESS = 0.5  # both ours: of the brain's median
NAMED_SHARE = 1 / 3  # a region is named if this much of its grey matter is weak or missing


class SideSignal(Record, frozen=True):
    """For one hemisphere, the shares of grey matter whose signal is weak or missing."""

    mesial_temporal: float  # hippocampus, amygdala and parahippocampal gyrus
    regions: dict[str, float]  # the other regions that are much affected, the worst first


class WeakSignal(Record, frozen=True):
    cortex: float  # the share of all of the cerebrum's grey matter
    left: SideSignal
    right: SideSignal


def _side(weak: np.ndarray, region: np.ndarray) -> SideSignal:
    names = np.array(atlas().names)[region]
    mesial = np.isin(names, MESIAL_TEMPORAL)
    shares = {str(name): round(float(weak[names == name].mean()), 2) for name in np.unique(names[~mesial])}
    worst_first = sorted(shares.items(), key=lambda item: -item[1])
    named = {name: share for name, share in worst_first if share >= NAMED_SHARE}
    return SideSignal(round(float(weak[mesial].mean()), 2), named)


def weak_signal(scan: Scan) -> WeakSignal:
    cerebrum = (atlas().lobe != LOBES.index("cerebellum")) & (atlas().region != atlas().names.index("Brain-Stem"))
    grey = np.flatnonzero((template().grey.ravel() > 0.5) & cerebrum)
    image = grid.unmask(scan.baseline, scan.mask)
    in_brain = image[scan.mask & template().brain]
    weak = image.flat[grey] <= WEAK_BRIGHTNESS * (np.median(in_brain) if in_brain.size else 0)
    x, region = grid.world(grey)[:, 0], atlas().region[grey]
    left, right = (_side(weak[half], region[half]) for half in (x < 0, x > 0))
    return WeakSignal(round(float(weak.mean()), 3), left, right)
