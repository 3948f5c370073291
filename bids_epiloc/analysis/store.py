"""Where an analysis asks for the results of its costly steps before it computes them, and hands them in after."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from bids_epiloc.analysis.checks import RunCheck
from bids_epiloc.analysis.runs import Run
from bids_epiloc.features.local_activity import LocalMaps
from bids_epiloc.ica.components import Components, Decomposition
from bids_epiloc.methods.base import Method
from bids_epiloc.preprocess.scan import Scan


@dataclass(frozen=True, eq=False)
class Measures:
    """What one method measured in one run."""

    tables: Mapping[str, pd.DataFrame]  # features, by the kind of decomposition
    own: Sequence[Components]  # what its searches found


class Store:
    """A store that remembers nothing. The app's, `workflow.reuse.StoredResults`, uses the output folder."""

    def work_ahead[Result](self, runs: Sequence[Run], step: Callable[[Run, Store], Result]) -> dict[str, Result]:
        """Take some runs through a step in other processes, if there are any, and give the results by name."""
        return {}

    def adopt(self, run: Run) -> None:
        """Keep what was handed in for a run while working ahead."""

    def recall_check(self, run: Run) -> RunCheck | None:
        return None

    def recall_ica(self, run: Run) -> Decomposition | None:
        return None

    def recall_measures(self, run: Run, method: Method, ica: Decomposition) -> Measures | None:
        return None

    def recall_local(self, run: Run) -> LocalMaps | None:
        return None

    def keep_local(self, run: Run, maps: LocalMaps) -> None:
        pass

    def keep_check(self, run: Run, check: RunCheck, scan: Scan) -> None:
        pass

    def keep_components(self, run: Run, check: RunCheck, components: Components) -> None:
        pass
