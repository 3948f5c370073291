"""`bids_epiloc.analyse`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from bids_epiloc.analysis.checks import RunCheck
from bids_epiloc.analysis.hypotheses import Hypothesis
from bids_epiloc.analysis.joining import joined
from bids_epiloc.analysis.metrics import candidate_ranks, metrics_table
from bids_epiloc.analysis.norms.choosing import refuse_other_recipe
from bids_epiloc.analysis.norms.protocol import Protocol
from bids_epiloc.analysis.pipeline import Context, analyse_runs
from bids_epiloc.analysis.runs import LoadedRun, Run
from bids_epiloc.analysis.store import Store
from bids_epiloc.anatomy.resample import to_grid
from bids_epiloc.anatomy.template import template
from bids_epiloc.api.given import (
    FileName,
    ImageOrFile,
    TableOrFile,
    events_of,
    image_source,
    one_for_each,
    refuse_unregistered,
    table_source,
)
from bids_epiloc.api.result import Details, Result
from bids_epiloc.derivatives.models import load_methods
from bids_epiloc.derivatives.norms import read_norms
from bids_epiloc.errors import DataError, UsageError
from bids_epiloc.features.local_activity import LocalMaps
from bids_epiloc.ica.components import Components
from bids_epiloc.inputs.hypotheses import IMAGES
from bids_epiloc.inputs.images import read_volume
from bids_epiloc.inputs.region_names import region_named
from bids_epiloc.inputs.sidecars import TR_RANGE_S
from bids_epiloc.methods.registry import DEFAULT
from bids_epiloc.settings import Settings, check_limits
from bids_epiloc.workflow.reading import read_scan


class _InMemory(Store):
    """Holds each run's components and maps, so that the result can show them."""

    def __init__(self) -> None:
        self.components: dict[str, dict[str, Components]] = defaultdict(dict)
        self.local: dict[str, LocalMaps] = {}

    def keep_local(self, run: Run, maps: LocalMaps) -> None:
        self.local[run.name] = maps

    def keep_components(self, run: Run, check: RunCheck, components: Components) -> None:
        self.components[run.name][components.kind] = components


def _mask_on_grid(image: ImageOrFile | None, name: str) -> np.ndarray | None:
    if image is None:
        return None
    data, affine = read_volume(image_source(image, name))
    return to_grid(data > 0, affine) > 0.25


def _hypothesis(given: ImageOrFile, number: int) -> Hypothesis:
    if isinstance(given, str) and not given.lower().endswith(IMAGES):
        region = region_named(given, "`hypotheses`")
        return Hypothesis(region.name, region.mask)
    mask = _mask_on_grid(given, f"the mask of hypothesis {number}")
    if mask is None or not (mask & template().brain).any():
        raise DataError(f"The mask of hypothesis {number} marks nothing in the brain. Give it in MNI space.")
    return Hypothesis(f"mask {number}", lambda: mask)


def _hypotheses(given: ImageOrFile | Sequence[ImageOrFile]) -> list[Hypothesis]:
    listed = given if isinstance(given, list | tuple) else [given]
    return [_hypothesis(own, number) for number, own in enumerate(listed, 1)]


def _check_numbers(trs: Sequence[float], age_years: float | None) -> None:
    for tr_s in trs:
        if not TR_RANGE_S[0] <= tr_s <= TR_RANGE_S[1]:
            raise UsageError(f"`tr_s` is {tr_s}. Give it in seconds, from {TR_RANGE_S[0]:g} to {TR_RANGE_S[1]:g}.")
    if age_years is not None and not 0 <= age_years <= 125:
        raise UsageError(f"`age_years` is {age_years}. Give it in years, or None if it is not known.")


def analyse(
    runs: ImageOrFile | Sequence[ImageOrFile],
    tr_s: float | Sequence[float],
    mask: ImageOrFile | Sequence[ImageOrFile | None] | None = None,
    confounds: TableOrFile | Sequence[TableOrFile | None] | None = None,
    age_years: float | None = None,
    method: str = DEFAULT,
    *,
    lesion: ImageOrFile | None = None,
    resection: ImageOrFile | None = None,
    hypotheses: ImageOrFile | Sequence[ImageOrFile] = (),
    events: TableOrFile | Sequence[TableOrFile | None] | None = None,
    trial_types: str | Sequence[str] = (),
    models: FileName | Sequence[FileName] = (),
    norms: FileName | None = None,
    settings: Settings | None = None,
    participant: str = "01",
) -> Result:
    """Look for the epileptic focus in one person's runs, as the app does. Nothing is written.

    runs         4D images or their paths: realigned and in an adult MNI space, but not denoised
    tr_s         the repetition time in seconds; one for all runs, or one for each
    mask         a brain mask for all runs, or one for each; by default the template's
    confounds    for each run, fMRIPrep's table as a path or a DataFrame; without it, motion is not known
    age_years    if None, the person is taken to be an adult, and the result says so
    lesion       a mask of abnormal tissue, in the same space; it is searched
    resection    a mask of a resection or other cavity; no focus is named in it or opposite it
    hypotheses   places to ask about: names such as "left-temporal", or masks in the same space
    events       for each run, its events.tsv as a path or a DataFrame, with onsets from the image's first volume
    trial_types  the events that are discharges; by default, those with discharge, ied, spike or sharp in their name
    models       files of your own models, in place of the shipped ones
    norms        a file from `epiloc norms`: your site's controls, to compare the person with
    participant  a label for the result
    """
    images = list(runs) if isinstance(runs, list | tuple) else [runs]
    if not images:
        raise UsageError("`runs` is empty. Give one image or path, or a list of them.")
    for name, given_tables in (("confounds", confounds), ("events", events)):
        if len(images) > 1 and not isinstance(given_tables, list | tuple | None):
            raise UsageError(f"There are {len(images)} runs, so `{name}` must be a list with a table for each.")
    trs, masks = one_for_each(tr_s, len(images), "tr_s"), one_for_each(mask, len(images), "mask")
    tables = one_for_each(confounds, len(images), "confounds")
    _check_numbers(trs, age_years)
    settings = check_limits(settings or Settings())
    files = [models] if isinstance(models, str | PathLike) else models
    methods = load_methods([method], [Path(file) for file in files])
    site = None if norms is None else read_norms(Path(norms))
    if site:
        refuse_other_recipe(site, methods, settings)
    lesion_on_grid = _mask_on_grid(lesion, "the lesion mask")
    cavity = _mask_on_grid(resection, "the resection mask")

    asked = _hypotheses(hypotheses)

    def load(index: int) -> LoadedRun:
        bold = image_source(images[index], f"run {index + 1}")
        brain = None if masks[index] is None else image_source(masks[index], f"the mask of run {index + 1}")
        loaded = read_scan(bold, brain, table_source(tables[index]), float(trs[index]), settings)
        refuse_unregistered(loaded.scan, bold)
        return replace(loaded, scan=replace(loaded.scan, lesion=lesion_on_grid, cavity=cavity))

    age = None if age_years is None else float(age_years)
    given = [
        Run(f"run-{index + 1}", partial(load, index), age, protocol=Protocol(float(tr))) for index, tr in enumerate(trs)
    ]
    marked = zip(given, one_for_each(events, len(images), "events"), strict=True)
    given = [replace(run, events=events_of(table, run.name, trial_types)) for run, table in marked]
    given = [joined("run-all", given, settings)] if settings.concatenate_runs else given
    store = _InMemory()
    with threadpool_limits(1):  # as in the app: more threads round differently, and ICA magnifies that
        (analysis,) = analyse_runs(
            given, methods, Context(participant, None, settings, norms=site, hypotheses=asked), store
        )
    details = Details(
        metrics=lambda run: metrics_table(analysis, run.name).reset_index(drop=True),
        components=lambda run: store.components[run.name],
        ranks=partial(candidate_ranks, analysis),
        local=lambda run: store.local.get(run.name),
    )
    return Result(analysis.verdict, details)
