"""One method's result for one person, as an object to hold, print and plot."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import nibabel as nib
import numpy as np
import pandas as pd
from PIL import Image

from bids_epiloc.analysis.verdict import CandidateRecord, Focus, HypothesisRecord, RunRecord, Verdict
from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.warp import Volume
from bids_epiloc.derivatives.images import as_image
from bids_epiloc.errors import UsageError
from bids_epiloc.features.local_activity import MEASURES, LocalMaps
from bids_epiloc.ica.components import Components, index_of, kind_of
from bids_epiloc.records import to_text
from bids_epiloc.report import pictures, wording
from bids_epiloc.report.pages import render
from bids_epiloc.report.places import place_slices


@dataclass(frozen=True)
class Details:
    """How to get what lies behind a verdict, from memory or from an output folder."""

    metrics: Callable[[RunRecord], pd.DataFrame]
    components: Callable[[RunRecord], Mapping[str, Components]]
    ranks: Callable[[], np.ndarray]
    local: Callable[[RunRecord], LocalMaps | None]


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """One method's answer for one person or session. All images are on the 3 mm grid, in MNI space."""

    record: Verdict  # everything that the verdict file holds
    details: Details

    @property
    def participant(self) -> str:
        return self.record.participant

    @property
    def session(self) -> str | None:
        return self.record.session

    @property
    def method(self) -> str:
        return self.record.method

    @property
    def verdict(self) -> str:
        """`localized`, `ambiguous`, `none`, `unassessable` or `failed`."""
        return self.record.verdict

    @property
    def reason(self) -> str:
        return self.record.reason

    @property
    def focus(self) -> Focus | None:
        """The place, if the verdict is `localized`."""
        return self.record.focus

    @property
    def candidates(self) -> tuple[CandidateRecord, ...]:
        """The best places, in order. A healthy scan has candidates too."""
        return self.record.candidates

    @property
    def hypotheses(self) -> tuple[HypothesisRecord, ...]:
        """The places that were asked about, and any lesion mask, each with its `support`."""
        return self.record.hypotheses

    @cached_property
    def components(self) -> pd.DataFrame:
        """A row for each component of each run, with its class, score and features."""
        tables = [self.details.metrics(run).assign(run=run.name) for run in self.record.analysed_runs]
        table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=["run", "component", "class"])
        return table[["run", *table.columns.drop("run")]]

    @cached_property
    def candidate_map(self) -> nib.Nifti1Image:
        """The candidates, with each voxel numbered by rank."""
        return as_image(self.details.ranks() if self.candidates else np.zeros(grid.SHAPE, np.uint8), grid.AFFINE)

    @property
    def focus_mask(self) -> nib.Nifti1Image | None:
        """The focus as a mask, if the verdict is `localized`."""
        first = np.asarray(self.candidate_map.dataobj) == 1
        return as_image(first.astype(np.uint8), grid.AFFINE) if self.focus else None

    @cached_property
    def maps(self) -> dict[tuple[str, str], nib.Nifti1Image]:
        """The components' z-maps as 4D images, by run and kind, as in `maps["run-1", "ica"]`."""
        return {
            (run.name, kind): as_image(np.moveaxis(grid.unmask(own.maps, own.mask), 0, -1), grid.AFFINE)
            for run in self.record.analysed_runs
            for kind, own in self.details.components(run).items()
        }

    @cached_property
    def local_maps(self) -> dict[tuple[str, str], nib.Nifti1Image]:
        """ALFF, fALFF and ReHo, by run and measure, as in `local_maps["run-1", "reho"]`."""
        return {
            (run.name, measure): as_image(volume, grid.AFFINE)
            for run in self.record.analysed_runs
            if (maps := self.details.local(run))
            for measure, volume in zip(MEASURES, maps.volumes, strict=True)
        }

    def _candidate(self, rank: int) -> CandidateRecord:
        if not 1 <= rank <= len(self.candidates):
            raise UsageError(f"There is no candidate {rank}: this result has {len(self.candidates)}, ranked from 1.")
        return self.candidates[rank - 1]

    def _component(self, rank: int) -> tuple[Components, int]:
        best = self._candidate(rank).components[0]
        run = next(run for run in self.record.runs if run.name == best.run)
        return self.details.components(run)[kind_of(best.component)], index_of(best.component)

    def z_map(self, rank: int = 1) -> nib.Nifti1Image:
        """Give the map of a candidate's strongest component."""
        components, index = self._component(rank)
        return as_image(components.volume(index), grid.AFFINE)

    def time_course(self, rank: int = 1) -> np.ndarray:
        """Give the time course of a candidate's strongest component: (analysed volumes,), with SD 1."""
        components, index = self._component(rank)
        return components.mixing[:, index]

    def plot(self, rank: int = 1) -> Image.Image:
        """Draw a candidate in three slices of the template, under a line that says whether it is a finding."""
        candidate = self._candidate(rank)
        ranks = Volume(np.asarray(self.candidate_map.dataobj), grid.AFFINE)
        picture = place_slices(candidate, ranks, pictures.template_backdrop()).image()
        return pictures.titled(picture, f"{wording.standing(self.record, candidate)}: {wording.place(candidate)}")

    def to_json(self) -> str:
        """Give the text of the verdict file."""
        return to_text(self.record)

    def __repr__(self) -> str:
        who = " ".join(filter(None, [f"sub-{self.participant}", self.session and f"ses-{self.session}"]))
        return f"<Result of {self.method} for {who}: {self.verdict}. {wording.headline(self.record)}>"

    def __str__(self) -> str:
        lines = [wording.headline(self.record), f"{self.method}: {self.verdict}. {self.reason}"]
        lines += [
            f"  {own.rank}. {wording.place(own)} at MNI {own.peak_mni}. {wording.standing(self.record, own)}"
            for own in self.candidates
        ]
        lines += [f"Hypothesis, {own.name}: {own.support}. {own.evidence}" for own in self.hypotheses]
        return "\n".join([*lines, *wording.all_notes(self.record), self.record.notice])

    def _repr_html_(self) -> str:
        """Show the result in a notebook."""
        images = [pictures.data_uri(self.plot(candidate.rank)) for candidate in self.record.headline_places]
        return render("result.html", {"verdict": self.record, "images": images, "wording": wording})
