"""EPIK (Banerjee et al. 2022): expert rules purge noise, and unsupervised clustering sorts the rest.

US patent applications 20240099602 and 20240415443 concern this method; it runs only when asked for.
docs/methods.md lists each departure from the paper.
"""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.special import expit, logit

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.atlas import networks
from bids_epiloc.anatomy.template import template
from bids_epiloc.features import slices, sparsity, spatial, temporal
from bids_epiloc.ica.components import Decomposition
from bids_epiloc.ica.decomposition import decompose
from bids_epiloc.methods import copies, noise
from bids_epiloc.methods.base import CAVITY, Method, Search
from bids_epiloc.methods.evidence import Evidence
from bids_epiloc.methods.findings import NOISE, RSN, SOZ, Findings
from bids_epiloc.methods.model import Model

MIN_INSIDE, MAX_CSF, MAX_WHITE = 0.6, 0.4, 0.4  # the authors' values
SPARSE_GINI, SINE_QUANTILE, FAST_HZ = 0.75, 0.9, 0.073
PERIPHERY_MM = 3.0  # ours: the outermost voxels are the contour, since masked maps have nothing beyond it
MAX_LISTED = 22  # the paper's mean
OUTRANKED = f"Looks epileptic, but {MAX_LISTED} components look more so"
PAPER_ORDER = 110  # its patients had over 100 components, five times as many as were listed
MAX_RANK_SHARE = 0.6  # ours: a shorter run gets this share of the components that it could hold
VOTING_SHARE = 0.25  # ours: of the largest cluster's area, so that specks cannot outvote a small focus
# Each marker's sign is the paper's. The weights, for one unit of each, are ours: a marker of place and shape
# moves the sum by 1 to 2 over its usual spread, and one that the paper says a focus "may" show by about a quarter.
MARKERS = {
    "grey": 15.0,
    "network_overlap": -4.0,
    "log_clusters": -1.0,
    "laterality": 9.0,
    "fast_power": 1.0,
    "activelet_gini": 5.0,
    "bullseye": 1.0,
    "deactivation": 3.0,
    "ventricle": 0.5,
}
DESCRIPTIONS = {
    "slices": "Slices that vote: of the ten with the largest clusters, those that are not specks",
    "noise_slices": "Voting slices whose largest cluster is noise for any reason",
    "periphery_slices": "Voting slices whose largest cluster has 60% or less inside the brain",
    "csf_slices": "Voting slices whose largest cluster has over 40% in CSF or vessels",
    "white_slices": "Voting slices whose largest cluster is noise only for having over 40% in white matter",
    "grey": "Grey matter under the active voxels, as a fraction",
    "network_overlap": "The largest share of a known network's nodes that is active",
    "log_clusters": "Log of the effective number of active clusters",
    "laterality": "Left minus right activity, over their sum, without its sign",
    "fast_power": "Share of the power above 0.073 Hz",
    "activelet_gini": "The highest Gini index of squared 4-level activelet coefficients in a window of 256 volumes",
    "sine_gini": "Gini index of the coefficients of sines from 0.01 to 0.1 Hz",
    "bullseye": "The highest Dice overlap with the main cluster of another one-sided component",
    "deactivation": "Share of the voxels within 9 mm of the main cluster that are deactivated",
    "ventricle": "1 if the main cluster reaches from grey matter to a ventricle",
}


def _votes(clusters: pd.DataFrame) -> dict[str, int]:
    voting = clusters[clusters["area_mm2"] >= VOTING_SHARE * clusters["area_mm2"].max()]
    periphery, csf = voting["inside"] <= MIN_INSIDE, voting["csf"] > MAX_CSF
    white = (voting["white"] > MAX_WHITE) & ~periphery & ~csf
    return {
        "slices": len(voting),
        "noise_slices": int((periphery | csf | white).sum()),
        "periphery_slices": int(periphery.sum()),
        "csf_slices": int(csf.sum()),
        "white_slices": int(white.sum()),
    }


def above_likeliest_split(sums: np.ndarray) -> np.ndarray:
    """Fit two Gaussian clusters of equal variance by EM, and give how far each sum lies on the higher one's side.

    The result keeps the unit of the sums, so that components of different runs can be ranked together. Clustered in
    all the markers' dimensions at once, components split on whichever is most bimodal, epileptic or not.
    """
    if np.ptp(sums) < 1e-9:
        return np.ones(len(sums))  # there is nothing to split, and nothing is kept from the reader
    odds = 2 * temporal.standardise(sums)
    for _ in range(50):
        share = expit(odds).clip(1e-3, 1 - 1e-3)
        high, low = np.average(sums, weights=share), np.average(sums, weights=1 - share)
        variance = np.mean(share * (sums - high) ** 2 + (1 - share) * (sums - low) ** 2)
        slope = (high - low) / max(variance, 0.05 * sums.var())
        odds = (sums - (high + low) / 2) * slope + logit(share.mean())
    return odds / slope


def _measure(evidence: Evidence) -> pd.DataFrame:
    """Measure the slices' votes and the markers of each component."""
    ica, scan, tissues = evidence.ica, evidence.scan, evidence.tissues
    sound = ~scan.damaged
    images = {
        "inside": (grid.depth_mm((tissues.brain & ica.mask) | ~sound) > PERIPHERY_MM) | ~sound,
        "csf": (tissues.csf > 0.5) & sound,
        "white": (tissues.white > 0.5) & sound,
    }
    ventricles = ndimage.binary_dilation(images["csf"] & (template().depth_mm > 20))
    nodes = [grid.nearest(points) for points in networks().values()]
    mains = [place.main for place in evidence.places.values()]
    rows = []
    for index, (main, (low, high)) in enumerate(zip(mains, ica.thresholds, strict=True)):
        volume = ica.volume(index)
        low, high = min(low, -spatial.ACTIVE_Z), max(high, spatial.ACTIVE_Z)
        around = spatial.within_mm(main, 9)
        others = [other for other in mains if other is not main and other.side == main.side != "midline"]
        markers = {
            "network_overlap": max(np.mean(volume.flat[network] > high) for network in nodes),
            "log_clusters": np.log(spatial.effective_clusters(volume, high)),
            "bullseye": max((main.dice(other) for other in others), default=0),
            "deactivation": np.mean(volume.flat[around] < low),
            "ventricle": ventricles.flat[main.voxels].any() and tissues.grey.flat[main.peak] > 0.5,
            "cavity": spatial.cavity_share(main, scan),
        }
        rows.append(_votes(slices.largest_clusters(volume, low, high, images)) | markers)
    weights = spatial.activity(ica)
    table = pd.DataFrame(rows, index=ica.names).assign(
        **spatial.average_under(weights, {"grey": np.where(sound, tissues.grey, 1)[ica.mask]}),
        laterality=spatial.one_sidedness(spatial.laterality, weights, scan),
        fast_power=temporal.power_above(ica.mixing, scan.tr_s, FAST_HZ),
        activelet_gini=sparsity.windowed_activelet_sparsity(ica.mixing, scan.tr_s),
        sine_gini=sparsity.sine_sparsity(ica.mixing, scan.tr_s),
    )
    if evidence.given_noise is not None:
        table["given_noise"] = evidence.given_noise
    return table.astype(float)


def _classify(features: pd.DataFrame) -> pd.DataFrame:
    """Purge the noise, and sort the rest of one decomposition into networks and epileptic components."""
    f = features
    voted = f["noise_slices"] > f["slices"] / 2
    white = voted & (f["white_slices"] >= f[["periphery_slices", "csf_slices"]].max(axis=1))
    transient = f["activelet_gini"] > SPARSE_GINI
    sparse = transient | (f["sine_gini"] > f["sine_gini"].quantile(SINE_QUANTILE))
    purges = {
        "The label file calls it noise": f.get("given_noise", 0 * f["slices"]) > 0,
        "Noise: no cluster in any slice": f["slices"] == 0,
        "Noise: most slices' largest clusters lie in white matter": white & ~sparse,
        "Noise: most slices' largest clusters lie on the brain's edge": (
            voted & ~white & (f["periphery_slices"] >= f["csf_slices"])
        ),
        "Noise: most slices' largest clusters lie in CSF or vessels": voted & ~white,
    }
    noisy = np.any(list(purges.values()), axis=0)
    score = pd.Series(np.nan, index=f.index)
    if not noisy.all():
        score[~noisy] = above_likeliest_split(f.loc[~noisy, list(MARKERS)].to_numpy() @ list(MARKERS.values()))
    likely = (score > 1e-9) | (white & ~noisy)
    listed = likely & (score.where(likely).rank(ascending=False, method="first") <= MAX_LISTED)
    sorts = {
        "White-matter noise, rescued by a time course that is sparse in activelets": listed & white & transient,
        "White-matter noise, rescued by a time course that is sparse in sines": listed & white,
        "Its markers put it in the epileptic cluster": listed,
        OUTRANKED: likely,
    }
    rules = purges | sorts
    reason = np.select(list(rules.values()), list(rules), "Its markers put it in the network cluster")
    return f.assign(score=score, reason=reason, **{"class": np.select([noisy, listed], [NOISE, SOZ], RSN)})


class FineIca(Search):
    """A whole-brain ICA with as many components as the paper's. At the estimated order, small foci have none."""

    kind = "epik"
    goes_with_copy = True
    features = CAVITY | DESCRIPTIONS

    def find(self, evidence: Evidence) -> tuple[Decomposition, pd.DataFrame]:
        order = min(PAPER_ORDER, int(MAX_RANK_SHARE * evidence.run.rank))
        ica = replace(decompose(evidence.run, order, evidence.settings.random_seed), kind=self.kind)
        return ica, _measure(replace(evidence, known_ica=ica))

    def classify(self, features: pd.DataFrame, models: Mapping[str, Model]) -> pd.DataFrame:
        return _classify(features)


class Epik(Method):
    name = "epik"
    wording = (
        "Following Banerjee et al. (2022), EPIK's rules removed noise components, and unsupervised clustering "
        "sorted the rest into networks and epileptic components. Where the scans were at hand, it also sorted a "
        "second ICA of up to 110 components."
    )
    untested = (
        "It needs no training, and gives a list to read rather than one place. This implementation has not been "
        "tested on patients, and it lists components in healthy people too."
    )
    features = CAVITY | DESCRIPTIONS | noise.GIVEN
    revision = 2
    max_candidates = MAX_LISTED
    searches: Sequence[Search] = (FineIca(),)

    def for_given_components(self) -> Method:
        plain = copy(self)
        plain.searches = ()
        return plain

    def measure(self, evidence: Evidence) -> pd.DataFrame:
        return _measure(evidence)

    def classify(self, features: pd.DataFrame) -> pd.DataFrame:
        return _classify(features)

    def classify_run(self, found: Findings) -> Findings:
        """Classify both decompositions, and cut their joint list. A copy goes with the component that it copies."""
        found = super().classify_run(found)
        surplus = found.without(copies.redundant(found)).named(SOZ)[MAX_LISTED:]
        surplus += [name for name, source in copies.originals(found).items() if source in surplus]
        tables = {kind: table.copy() for kind, table in found.tables.items()}
        for table in tables.values():
            table.loc[table.index.isin(surplus), ["class", "reason"]] = RSN, OUTRANKED
        return replace(found, tables=tables)
