"""The forms that a focus takes in patients. Each of the two generators makes every form in its own way."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy import ndimage

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import template
from bids_epiloc.anatomy.zones import HYPOTHALAMUS_MM, distance_from, in_lobes, in_regions, positions
from bids_epiloc.preprocess.scan import Scan
from bids_epiloc.simulation import blob_foci, blob_look_alikes, grown_foci, grown_look_alikes
from bids_epiloc.simulation.focus import (
    Dose,
    Focus,
    any_voxel,
    draw_site,
    hemisphere_of,
    log_uniform,
    random_field,
)
from bids_epiloc.simulation.look_alikes import Maker

LARGE_MM3 = (15000, 45000)


@dataclass(frozen=True)
class Generator:
    compact: Callable[[np.random.Generator, np.ndarray, Dose, int], Focus]
    lone: Callable[[np.random.Generator, np.ndarray, Dose, int, bool], Focus]
    mirrored: Callable[[np.random.Generator, Focus, np.ndarray], Focus]
    spreading: Callable[[np.random.Generator, Focus, np.ndarray], Focus]
    look_alikes: Mapping[str, Maker]


TRAINING = Generator(
    blob_foci.blob_focus,
    blob_foci.lone_blob,
    blob_foci.mirrored_blob,
    blob_foci.spreading_blob,
    blob_look_alikes.MAKERS,
)
TESTING = Generator(
    grown_foci.grown_focus,
    grown_foci.lone_patch,
    grown_foci.mirrored_patch,
    grown_foci.spreading_patch,
    grown_look_alikes.MAKERS,
)


@dataclass(frozen=True, eq=False)
class Disease:
    foci: tuple[Focus, ...]  # they discharge independently
    lesion: np.ndarray | None = None  # abnormal tissue, on the grid


@cache
def _sites(form: str) -> np.ndarray:
    """Where a focus of a form may start."""
    anatomy = template()
    x, y, z = positions().T.reshape(3, *grid.SHAPE)
    cortex = (anatomy.grey > 0.5) & (anatomy.depth_mm > grid.VOXEL_MM)
    if form == "mesial-wall":
        return cortex & in_lobes("frontal", "parietal", "cingulate") & (x != 0) & (np.abs(x) <= 9) & (z > 0)
    if form == "sensorimotor":
        return cortex & in_regions("Precentral Gyrus", "Postcentral Gyrus") & (np.abs(x) > 9)
    if form == "hypothalamus":
        return distance_from(HYPOTHALAMUS_MM) <= 6
    if form == "periventricular":
        ventricles = (anatomy.csf > 0.7) & (anatomy.depth_mm > 24) & (np.abs(x) > 6) & (z > 0) & (y > -60)
        return ndimage.binary_dilation(ventricles, iterations=2) & (anatomy.white > 0.6) & (np.abs(x) >= 15)
    cerebrum = ~in_lobes("subcortical", "cerebellum") & (np.abs(x) >= 15)
    return cerebrum & (anatomy.depth_mm > 9) & (anatomy.grey + anatomy.white > 0.8)


def draw_disease(form: str, generator: Generator, rng: np.random.Generator, mask: np.ndarray, dose: Dose) -> Disease:
    """One patient's foci, within the mask. A large focus takes its volume from LARGE_MM3, if the dose's is smaller."""

    def at(site: int, dose: Dose = dose, cortical: bool = True) -> Focus:
        return generator.lone(rng, hemisphere_of(site, mask), dose, site, cortical)

    match form:
        case "compact":
            return Disease((generator.compact(rng, mask, dose, draw_site(rng, mask)),))
        case "mirrored":
            return Disease((generator.mirrored(rng, at(draw_site(rng, mask)), mask),))
        case "spreading":
            return Disease((generator.spreading(rng, at(draw_site(rng, mask)), mask),))
        case "large":
            volume_mm3 = dose.volume_mm3 if dose.volume_mm3 >= LARGE_MM3[0] else log_uniform(rng, *LARGE_MM3)
            return Disease((at(draw_site(rng, mask), replace(dose, volume_mm3=volume_mm3)),))
        case "mesial-wall" | "sensorimotor":
            return Disease((at(any_voxel(rng, _sites(form) & mask)),))
        case "deep" if rng.random() < 0.5:
            return Disease((generator.lone(rng, mask, dose, any_voxel(rng, _sites("hypothalamus") & mask), False),))
        case "deep":
            return Disease((at(any_voxel(rng, _sites("periventricular") & mask), cortical=False),))
        case "lesion":
            site = any_voxel(rng, _sites(form) & mask)
            centre = grid.world(site) + rng.normal(0, 3, 3)
            bent = distance_from(centre) * np.exp(0.15 * random_field(rng, 20))
            return Disease((at(site, cortical=False),), hemisphere_of(site, mask) & (bent < rng.uniform(12, 20)))
        case "bilateral":
            site = draw_site(rng, mask & grid.mirrored(mask))
            weaker = replace(dose, amplitude_percent=dose.amplitude_percent * rng.uniform(0.8, 1))
            return Disease((at(site), at(int(grid.mirror()[site]), weaker)))
    raise ValueError(f"{form} is not a form of focus")


def with_lesion(scan: Scan, lesion: np.ndarray, rng: np.random.Generator) -> Scan:
    """The scan with abnormal tissue and its mask: a little brighter or darker, and with less normal activity."""
    inside = lesion[scan.mask]
    baseline, own = scan.baseline[inside], scan.data[:, inside] - scan.baseline[inside]
    kept, thermal = rng.uniform(0.4, 1), np.median(np.diff(own, axis=0).std(axis=0)) / np.sqrt(2)
    noise = rng.normal(0, thermal * np.sqrt(1 - kept**2), own.shape)
    data = scan.data.copy()
    data[:, inside] = baseline * rng.uniform(0.85, 1.25) + kept * own + noise
    return replace(scan, data=data, lesion=lesion)
