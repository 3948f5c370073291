"""How a regional source differs from normal activity: is it compact, alone, one-sided, and slow like blood flow?"""

import numpy as np
import pandas as pd

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.atlas import LOBES, atlas, networks
from bids_epiloc.anatomy.clusters import Cluster, cluster_around
from bids_epiloc.features import spatial, temporal
from bids_epiloc.ica.regional import BAND_HZ, Band, Sources
from bids_epiloc.ica.whitening import sum_of_squares
from bids_epiloc.preprocess.clean import drift_basis
from bids_epiloc.preprocess.scan import CleanRun

FAR_MM = 30.0
FAST_HZ = 0.25


def _log(value):
    return np.log(np.maximum(value, 1e-6))


def focality_features(run: CleanRun, band: Band, sources: Sources):
    mask, tr_s = run.mask, run.tr_s
    voxels = np.flatnonzero(mask)
    xyz, column, opposite = (
        grid.world(voxels).astype(np.float32),
        grid.columns(mask),
        grid.mirror_columns(mask),
    )
    courses = sources.directions @ band.colouring.T
    courses /= np.linalg.norm(courses, axis=1, keepdims=True)
    power = sum_of_squares(band.amplitudes)
    betas = courses @ band.amplitudes
    norm = np.sqrt(power) + 1e-12
    n = band.cosines.shape[1]
    fast_cosines = drift_basis(len(run.data), tr_s, FAST_HZ)[:, run.drifts.shape[1] + n :]
    fast = fast_cosines.T @ run.data
    fast_power = sum_of_squares(fast) / len(fast)
    baseline = run.scan.baseline
    slowness = _log(power / n / fast_power)
    fast_level = _log(np.sqrt(fast_power) / baseline)
    slow_level = _log(norm / baseline)
    region = atlas().region[voxels]
    images = spatial.surroundings(run) | {
        "slowness": slowness - np.median(slowness),
        "fast_level": fast_level - np.median(fast_level),
        "slow_level": slow_level - np.median(slow_level),
        "cerebellum": atlas().lobe[voxels] == LOBES.index("cerebellum"),
        "occipital": atlas().lobe[voxels] == LOBES.index("occipital"),
        "sensorimotor": np.isin(region, [atlas().names.index(f"P{p}central Gyrus") for p in ("re", "ost")]),
        "midline": np.abs(xyz[:, 0]) <= 4,
    }
    nodes = [column[grid.nearest(points)] for points in networks().values()]
    nodes = [c[c >= 0] for c in nodes]
    top = np.sort(band.energy[sources.peaks])[::-1]
    rows, clusters = [], []
    weights = np.zeros_like(sources.maps)
    series = []
    thin = slice(None, None, 3)
    for index, (y, peak, beta) in enumerate(zip(sources.maps, sources.peaks, betas, strict=True)):
        volume = grid.unmask(y, mask)
        cluster = cluster_around(volume, int(voxels[peak]))
        inside = column[cluster.voxels]
        clusters.append(cluster)
        w = y[inside] / y[inside].sum()
        weights[index, inside] = w
        offset = xyz - xyz[peak]
        distance = np.sqrt(np.einsum("vi,vi->v", offset, offset))
        far, near = distance > FAR_MM, np.flatnonzero(distance <= FAR_MM)
        ring = near[distance[near] > 18]
        r = beta / norm
        percent = beta / baseline
        height = y[inside].max()
        twin = opposite[inside]
        has_twin = twin >= 0
        twin_w = w * has_twin / max((w * has_twin).sum(), 1e-6)
        around_twin = opposite[near[distance[near] <= 12]]
        around_twin = np.append(around_twin[around_twin >= 0], twin[0])
        patch = band.amplitudes[:, inside] @ w
        twin_patch = band.amplitudes[:, twin] @ twin_w
        fast_patch = fast[:, inside] @ w
        far_r, far_y = r[far], y[far]
        cube = np.maximum(y, 0) ** 2
        cube *= cube
        extents = spatial.extents_mm(cluster)
        r_in = r[inside] @ w
        other_z = np.abs(patch @ band.amplitudes[:, thin]) / norm[thin] / np.linalg.norm(patch)
        other = other_z[far[thin]]
        strong = far & (y > max(0.3 * height, 3.5))
        cos_far = np.abs(sources.directions @ sources.directions[index])[distance[sources.peaks] > FAR_MM]
        local = band.white[:, inside]
        rows.append(
            {
                "height": _log(height),
                "mean_height": _log(y[inside].mean()),
                "energy": _log(band.energy[peak]),
                "energy_in_run": _log(band.energy[peak] / top[min(12, len(top) - 1)]),
                "energy_over_mirror": _log(band.energy[peak] / band.energy[around_twin].max()),
                "energy_over_ring": _log(band.energy[peak] / band.energy[ring].mean()),
                "patch_height": _log(sources.directions[index] @ band.patches[:, peak]),
                "purity": np.sum(y[inside] ** 2) / np.sum(local**2),
                "volume": _log(cluster.volume_mm3),
                "core_share": np.mean(y[inside] > 0.75 * height),
                "skirt": _log(np.sum(y[near] > 0.25 * height) / len(inside)),
                "own_variance": _log(np.sum(y[inside] ** 2) / len(y)),
                "concentration": cube[inside].sum() / cube.sum(),
                "near_concentration": cube[near].sum() / cube.sum(),
                "thin": _log(extents[0]),
                "long": _log(extents[2] / extents[0]),
                "z_extent": _log(np.std(xyz[inside, 2]) + 1),
                "second_peak": far_y.max() / height,
                "far_height": far_y.max(),
                "far_dip": -far_y.min(),
                "near_dip": -y[near].min() / height,
                "mirror_height": y[twin] @ twin_w / height,
                "mirror_peak": y[around_twin].max() / height,
                "shared_source": cos_far.max(initial=0),
                "coherence": r_in,
                "patch_match": patch @ courses[index] / np.linalg.norm(patch),
                "mirror_r": r[twin] @ twin_w,
                "mirror_r_peak": r[around_twin].max(),
                "mirror_patch_r": patch
                @ twin_patch
                / (np.linalg.norm(patch) * np.linalg.norm(twin_patch) + 1e-12),
                "ring_r": r[ring].mean(),
                "far_r_peak": far_r.max(),
                "far_r_spread": _log(np.sqrt(np.mean(far_r**2) * n)),
                "far_r_share": _log(np.mean(far_r > 0.6 * r_in) + 1e-4),
                "far_patch_peak": other.max(),
                "far_patch_spread": _log(np.sqrt(np.mean(other**2) * n)),
                "network_r": max(r[c[far[c]]].sum() / np.sqrt(far[c].sum() + 1) for c in nodes),
                "stronger_elsewhere": percent[strong].max(initial=0) / max(percent[inside].max(), 1e-9),
                "amplitude": _log(100 * (percent[inside] @ w) / np.sqrt(len(run.data))),
                "over_mirror": (slow_level[inside] - slow_level[twin]) @ twin_w,
                "fast_over_mirror": (fast_level[inside] - fast_level[twin]) @ twin_w,
                "over_ring": slow_level[inside] @ w - slow_level[ring].mean(),
                "fast_over_ring": fast_level[inside] @ w - fast_level[ring].mean(),
                "fast_coherence": np.mean(fast_patch**2) / (np.sqrt(fast_power[inside]) @ w) ** 2,
                "patch_slowness": _log(np.mean(patch**2) / np.mean(fast_patch**2)),
                "follows_noise": np.corrcoef(percent[near], np.exp(fast_level[near]))[0, 1],
            }
        )
        series.append(band.cosines @ courses[index] * (patch @ courses[index]) + fast_cosines @ fast_patch)
    slow = band.cosines @ courses.T
    full = np.array(series).T
    hz = (np.arange(n) + run.drifts.shape[1]) / (2 * len(run.data) * tr_s)
    spectrum = courses**2
    steps = np.diff(slow, axis=0)
    table = pd.DataFrame(rows).assign(
        **spatial.average_under(weights, images),
        band_low=spectrum[:, hz < 0.03].sum(axis=1),
        band_high=spectrum[:, hz > 0.07].sum(axis=1),
        rhythm=_log(n * np.sum(((spectrum[:, 1:] + spectrum[:, :-1]) / 2) ** 2, axis=1)),
        skewness=temporal.moment(slow, 3),
        kurtosis=_log(temporal.moment(slow, 4)),
        rise=temporal.moment(steps, 3),
        jump=_log(temporal.largest_jump(full)),
        motion_fit=temporal.motion_fit(slow, run),
        dvars_fit=temporal.dvars_fit(full, run),
        length=np.log(n),
        run_energy=_log(top[min(12, len(top) - 1)]),
    )
    return table.astype(float), clusters, slow
