"""The ICA alone, as a whole process: the usual tools, and ours.

python benchmarks/contenders.py baseline|ours BOLD MASK TR MAPS
"""

import sys
from pathlib import Path


def baseline(bold: Path, mask: Path, tr_s: float, maps: Path) -> None:
    from nilearn.maskers import NiftiMasker
    from sklearn.decomposition import FastICA

    masker = NiftiMasker(mask, smoothing_fwhm=6, standardize="zscore_sample", high_pass=0.01, t_r=tr_s)
    sources = FastICA(61, random_state=0).fit_transform(masker.fit_transform(bold).T)
    masker.inverse_transform(sources.T).to_filename(maps)


def ours(bold: Path, mask: Path, tr_s: float, maps: Path) -> None:
    """The order is estimated, and the maps get their z-scores and thresholds, as in the app."""
    from bids_epiloc.derivatives.images import write_series
    from bids_epiloc.ica.decomposition import decompose
    from bids_epiloc.preprocess.clean import clean
    from bids_epiloc.settings import Settings
    from bids_epiloc.workflow.reading import read_scan

    ica = decompose(clean(read_scan(bold, mask, None, tr_s, Settings()).scan, Settings()), None, 0)
    write_series(maps, ica.maps, ica.mask)


if __name__ == "__main__":
    name, bold, mask, tr_s, maps = sys.argv[1:]
    {"baseline": baseline, "ours": ours}[name](Path(bold), Path(mask), float(tr_s), Path(maps))
