"""All measures of a run's sources, as one table."""

import pandas as pd

from bids_epiloc.features import spatial
from bids_epiloc.features.patches import activity, tissue
from bids_epiloc.features.patches.catalogue import FEATURES
from bids_epiloc.features.patches.mimicry import mimicry
from bids_epiloc.features.patches.partners import describe_partners
from bids_epiloc.features.patches.signals import Signals


def patch_features(signals: Signals) -> pd.DataFrame:
    """Make a row for each source, with the columns of FEATURES, `cavity` and `partners`."""
    measures = (activity.prominence, tissue.place, activity.coupling, activity.timing)
    table = pd.DataFrame({name: values for measure in measures for name, values in measure(signals).items()})
    table = table.assign(**mimicry(signals, table))[list(FEATURES)].astype(float)
    cavity = [spatial.cavity_share(cluster, signals.scan) for cluster in signals.clusters]
    return table.assign(cavity=cavity, partners=describe_partners(signals))
