"""The cohort's figures, as SVG that stands alone. The templates in templates/figures draw what is worked out here."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from markupsafe import Markup

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import template
from bids_epiloc.derivatives.group import MethodTables
from bids_epiloc.evaluation.outcomes import CORRECT, FALSE_ALARM, MISLEADING
from bids_epiloc.evaluation.rates import Rate
from bids_epiloc.report.pages import render
from bids_epiloc.report.pictures import PLANES

PAPER = {"Sensitivity": Rate(4, 18), "Specificity": Rate(12, 13)}  # Hunyadi 2015, Table 1 and its controls
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito
DASHES = ("none", "8 3", "2 3", "8 3 2 3")
_MARKS = {CORRECT: "disc", MISLEADING: "cross", FALSE_ALARM: "square"}


@dataclass(frozen=True)
class Curve:
    """One line of a ROC figure."""

    label: str
    false: Sequence[float]
    true: Sequence[float]
    colour: str = COLOURS[0]
    dashes: str = DASHES[0]


@dataclass(frozen=True)
class View:
    """The brain seen through one plane. Positions are in mm, to the right and upwards."""

    outline: list[list[float]]
    letters: str  # at its left and right
    peaks: list[tuple[int, int, str]]  # each with its mark


@cache
def _outline(across: int, up: int) -> list[list[float]]:
    """Trace the top of the brain's shadow from left to right, and its bottom back."""
    shadow = np.asarray(template().brain.any(axis=3 - across - up))
    columns = [(index, np.flatnonzero(column)) for index, column in enumerate(shadow) if column.any()]
    top = [(index, rows[-1] + 0.5) for index, rows in columns]
    bottom = [(index, rows[0] - 0.5) for index, rows in reversed(columns)]
    corners = np.array([*top, *bottom]) * grid.VOXEL_MM + grid.ORIGIN_MM[[across, up]]
    return ((np.roll(corners, 1, axis=0) + 2 * corners + np.roll(corners, -1, axis=0)) / 4).round(1).tolist()


def _views(own: MethodTables) -> list[View]:
    peaks = [
        ((row.x, row.y, row.z), _MARKS.get(row.reading or "", "ring"))
        for row in own.results
        if row.x is not None and row.y is not None and row.z is not None
    ]
    views = [
        View(_outline(across, up), letters, [(peak[across], peak[up], mark) for peak, mark in peaks])
        for across, up, letters in PLANES.values()
    ]
    return views if peaks else []


def _patient_curves(methods: Sequence[MethodTables]) -> tuple[list[Curve], list[Curve]]:
    """Give each method's curve, and the one that needs the right place too."""
    plain, placed = [], []
    for index, own in enumerate(own for own in methods if not own.is_reviewed):
        if roc := own.performance and own.performance.roc:
            style = COLOURS[index % len(COLOURS)], DASHES[index % len(DASHES)]
            bounds = " ({:.2f} to {:.2f})".format(*roc.area_interval) if roc.area_interval else ""
            label = f"{own.title}: area {roc.area:.2f}{bounds}"
            plain.append(Curve(label, roc.false_positive_rate, roc.true_positive_rate, *style))
            people = f"{own.title}: {roc.patients} patients, {roc.controls} controls"
            placed.append(Curve(people, roc.false_positive_rate, roc.right_place_rate, *style))
    return plain, placed


def draw_figures(methods: Sequence[MethodTables]) -> dict[tuple[str, str], Markup]:
    """Draw every figure that the tables allow, by the two parts of its file's name."""
    figures = {}

    def draw(desc: str, what: str, kind: str, **content: object) -> None:
        figures[desc, what] = Markup(render(f"figures/{kind}.svg", content | {"planted": methods[0].about.planted}))

    if judged := [own for own in methods if own.performance and any(row.is_judged for row in own.results)]:
        draw("methods", "rates", "rates", methods=judged, paper=PAPER)
    plain, placed = _patient_curves(methods)
    if plain:
        draw("methods", "roc", "roc", title="Patients against controls", upwards="Patients flagged", curves=plain)
        draw(
            "methods",
            "placeroc",
            "roc",
            title="With the right place",
            upwards="Patients flagged, and right",
            curves=placed,
        )
    for own in methods:
        if own.performance:
            draw(own.desc, "flow", "flow", title=own.title, p=own.performance)
        if views := _views(own):
            draw(own.desc, "foci", "foci", title=own.title, views=views)
        if roc := own.objectives and own.objectives.roc:
            curve = Curve(f"{own.title}: area {roc['Area']:.2f}", roc["FalsePositiveRate"], roc["TruePositiveRate"])
            title = "ROC for epileptic components"
            draw(own.desc, "componentroc", "roc", title=title, upwards="Sensitivity", curves=[curve])
    return figures
