"""Searching a long run in parts, and giving each source a time course for the whole of it."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.clusters import Cluster
from bids_epiloc.anatomy.template import template
from bids_epiloc.features import spatial
from bids_epiloc.features.temporal import standardise
from bids_epiloc.ica.components import RegionalSources
from bids_epiloc.ica.patches import slow_cosines
from bids_epiloc.preprocess.scan import Scan

SEGMENT_MINUTES = 10.0  # a longer run is cut into equal parts, which are weighed as runs are
COLUMNS = {
    "segment": "The part of a long run, from 1, in which the source was found",
    "repeatability": "Share of random starts near the peak that find the source again",
}


@dataclass(frozen=True, eq=False)
class SegmentSources:
    """What a search found in one part of a run."""

    table: pd.DataFrame
    clusters: list[Cluster]
    maps: np.ndarray  # (sources, voxels)
    series: np.ndarray  # (volumes of the part, sources)


def segments(scan: Scan) -> list[slice]:
    """Cut a run into the parts that are searched apart."""
    parts = []
    for part in scan.parts:
        count = int(np.ceil((part.stop - part.start) * scan.tr_s / 60 / SEGMENT_MINUTES - 0.05))
        edges = np.linspace(part.start, part.stop, max(count, 1) + 1).astype(int)
        parts += [slice(start, stop) for start, stop in pairwise(edges.tolist())]
    return parts


def _cluster_means(scan: Scan, clusters: list[Cluster]) -> np.ndarray:
    """Give the (volumes, clusters) slow signals of some clusters, without the one that all grey matter shares."""
    columns, cosines = grid.columns(scan.mask), slow_cosines(len(scan.data), scan.tr_s)[1]
    means = np.array([scan.data.take(columns[cluster.voxels], axis=1).mean(axis=1) for cluster in clusters]).T
    slow, common = cosines.T @ means, cosines.T @ (scan.data @ template().grey[scan.mask])
    return cosines @ (slow - np.outer(common, common @ slow) / (common @ common))


def _whole_run(scan: Scan, parts: list[slice], own: slice, found: SegmentSources) -> np.ndarray:
    """Continue the sources' time courses through the other parts, as their clusters' means on the same scale."""
    if len(parts) == 1:
        return standardise(found.series)
    series = np.vstack([_cluster_means(scan.volumes(part), found.clusters) for part in parts])
    series[own] = standardise(found.series) * series[own].std(axis=0)
    return standardise(series)


def search_segments(
    scan: Scan, kind: str, search: Callable[[Scan], SegmentSources]
) -> tuple[RegionalSources, pd.DataFrame]:
    """Search each part of a run within the template's brain, and put together what was found."""
    scan, parts = scan.within(template().brain), segments(scan)
    found = [search(scan.volumes(part) if len(parts) > 1 else scan) for part in parts]
    mixing = [_whole_run(scan, parts, part, own) for part, own in zip(parts, found, strict=True)]
    peaks = np.array([cluster.peak for own in found for cluster in own.clusters])
    sources = RegionalSources(
        np.vstack([own.maps for own in found]),
        np.hstack(mixing).astype(np.float32),
        scan.mask,
        np.tile([-spatial.ACTIVE_Z, spatial.ACTIVE_Z], (len(peaks), 1)),
        peaks,
        tuple((part.start, part.stop) for part in parts),
        kind=kind,
    )
    tables = [own.table.assign(segment=number) for number, own in enumerate(found, 1)]
    return sources, pd.concat(tables).set_axis(sources.names)
