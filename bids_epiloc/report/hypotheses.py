"""A session's hypotheses as the report shows them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bids_epiloc.analysis.verdict import HypothesisRecord, Verdict
from bids_epiloc.anatomy.warp import Volume
from bids_epiloc.derivatives.verdicts import hypothesis_names
from bids_epiloc.inputs.images import open_image
from bids_epiloc.report import pictures
from bids_epiloc.report.pictures import Backdrop

COLOURED = (2.0, 4.0)  # the span of the colours, in SDs


@dataclass(frozen=True)
class HypothesisView:
    record: HypothesisRecord
    pictures: tuple[str, str] | None  # in neurological and radiological orientation

    @property
    def line(self) -> str:
        """Its evidence in brief, for the first page."""
        first = f"{self.record.evidence.partition('. ')[0].removesuffix('.')}."
        if self.record.support == "elsewhere" and self.record.search:
            return "It has no support, and a finding lies outside it."
        return self.record.evidence if self.record.support == "neutral" else first


def _pictures(output: Path, verdict: Verdict, index: int, backdrop: Backdrop) -> tuple[str, str] | None:
    if (search := verdict.hypotheses[index].search) is None:
        return None
    regions, heights = (open_image(output / name) for name in hypothesis_names(verdict))
    region = Volume(np.asarray(regions.dataobj[..., index], np.float32), regions.affine)
    values = Volume(np.asarray(heights.dataobj).clip(0), heights.affine)
    return pictures.region_slices(backdrop, region, values, search.peak_mni, COLOURED).both_ways(80)


def hypothesis_views(output: Path, verdicts: Sequence[Verdict], backdrop: Backdrop) -> list[HypothesisView]:
    """Show each hypothesis once, beside the first method that was asked about it."""
    views: dict[str, HypothesisView] = {}
    for verdict in verdicts:
        for index, record in enumerate(verdict.hypotheses):
            if record.name not in views:
                views[record.name] = HypothesisView(record, _pictures(output, verdict, index, backdrop))
    return list(views.values())
