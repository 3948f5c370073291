"""Points as a markups file of 3D Slicer."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bids_epiloc.anatomy.warp import LPS
from bids_epiloc.inputs.files import write_json

SCHEMA = (
    "https://raw.githubusercontent.com/Slicer/Slicer/main/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)


@dataclass(frozen=True)
class Point:
    label: str
    position: Sequence[float]  # in RAS, as everywhere else here
    description: str


def write_markups(path: Path, points: Sequence[Point]) -> None:
    """Write a list of points, which is locked so that a click cannot move one."""
    control_points = [
        {
            "label": point.label,
            "description": point.description,
            "position": (np.array(point.position) * LPS).tolist(),
            "positionStatus": "defined",
        }
        for point in points
    ]
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "coordinateUnits": "mm", "locked": True}
    write_json(path, {"@schema": SCHEMA, "markups": [markup | {"controlPoints": control_points}]})
