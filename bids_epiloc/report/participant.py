"""A session's report, from the written outputs alone."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from bids_epiloc.anatomy.warp import Volume
from bids_epiloc.derivatives.description import is_planted
from bids_epiloc.derivatives.outputs import name_of, sidecar_of
from bids_epiloc.derivatives.results import read_verdict
from bids_epiloc.inputs.files import read_json, require
from bids_epiloc.inputs.images import read_volume
from bids_epiloc.inputs.names import OUR_SPACE, entities_of, session_stem
from bids_epiloc.inputs.tables import read_written_table
from bids_epiloc.methods.base import COLUMNS
from bids_epiloc.methods.registry import METHODS
from bids_epiloc.report import charts, pictures, wording
from bids_epiloc.report.components import RunComponents, embedded_image
from bids_epiloc.report.pages import write_page
from bids_epiloc.report.pictures import Backdrop, data_uri

Verdict = dict[str, Any]
OPEN_CANDIDATES = 5  # of a longer list, the rest are found in the table


def _anatomy_stem(run: str) -> str:
    return session_stem(entities_of(run)["sub"], entities_of(run).get("ses"))


def _registration(output: Path, stem: str) -> dict[str, Any] | None:
    sidecar = output / sidecar_of(name_of("transform", stem, space=OUR_SPACE))
    if not sidecar.exists():
        return None
    volume = Volume(*read_volume(output / name_of("t1w_in_template", stem, space=OUR_SPACE)))
    return read_json(sidecar) | {"volume": volume, "picture": data_uri(pictures.alignment_picture(volume), 82)}


def _place_pictures(output: Path, verdict: Verdict, backdrop: Backdrop) -> list[dict[str, Any]]:
    """The focus, or the first two places if they are rivals; on the participant's T1w if there is one."""
    shown = verdict["Candidates"][: {"localized": 1, "ambiguous": 2}.get(verdict["Verdict"], 0)]
    selected = {(run["Name"], component) for run in verdict["Runs"] for component in run["Selected"]}
    shown = [place for place in shown if tuple(place["Components"][0].values()) in selected]
    if not shown:
        return []
    native = "PeakT1w" in shown[0]
    names = [name for name in verdict["Files"] if name.endswith("_dseg.nii.gz")]
    ranks = Volume(*read_volume(output / next(name for name in names if ("_space-T1w_" in name) == native)))
    if native:
        backdrop = Backdrop.centred(Volume(*read_volume(output / name_of("t1w", _anatomy_stem(verdict["ShownOn"])))))
    places = []
    for place in shown:
        mask = Volume((ranks.data == place["Rank"]).astype(np.float32), ranks.affine)
        picture = pictures.focus_picture(backdrop, mask, place["PeakT1w" if native else "PeakMNI"], place["PeakMNI"][0])
        places.append(place | {"picture": data_uri(picture), "native": native})
    return places


def _quality(output: Path, run: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    series = read_written_table(output / name_of("quality", run["Name"]))
    minutes = np.arange(len(series)) * run["Quality"]["RepetitionTime"] / 60
    fd_mm, limit = series["framewise_displacement"].to_numpy(float), settings["fd_threshold_mm"]
    signal = series["global_signal"].to_numpy(float)
    percent = 100 * (signal / max(signal.mean(), 1e-9) - 1)
    reach = max(1.0, round(float(np.abs(percent).max()), 1))
    mean = Volume(*read_volume(output / name_of("boldref", run["Name"], space=run["Space"])))
    with Image.open(require(output / name_of("carpet", run["Name"]))) as carpet:
        carpet_uri = data_uri(carpet, 70)
    motion = charts.line(minutes, fd_mm, (0, 2 * limit), minutes[fd_mm >= limit], limit)
    return {
        "motion": motion if np.isfinite(fd_mm).any() else None,
        "signal": charts.line(minutes, percent, (-reach, reach)),
        "carpet": carpet_uri,
        "coverage": data_uri(pictures.alignment_picture(mean), 82),
    }


def _components(output: Path, verdicts: list[Verdict], backdrop: Backdrop) -> list[dict[str, Any]]:
    """The table's rows. Candidates get their pictures on the way, so that one run is in memory at a time."""
    entries: dict[str, dict[str, Any]] = {}
    for verdict in verdicts:
        for run in filter(lambda run: run["Decomposition"], verdict["Runs"]):
            entries.setdefault(run["Name"], {})[verdict["Method"]] = run
    rows = []
    for name, by_method in entries.items():
        run = RunComponents.read(output, by_method)
        rows += run.rows(backdrop)
        for candidate in (c for verdict in verdicts for c in verdict["Candidates"][:OPEN_CANDIDATES]):
            if (best := candidate["Components"][0])["Run"] == name:
                candidate["shown"] = run.candidate(best["Component"], candidate["PeakMNI"], backdrop)
    return rows


def _disagree(verdicts: list[Verdict]) -> bool:
    foci = [verdict["Focus"] for verdict in verdicts if verdict["Focus"]]
    apart = (math.dist(focus["PeakMNI"], foci[0]["PeakMNI"]) for focus in foci)
    return len({focus["Side"] for focus in foci}) > 1 or max(apart, default=0) > 20


def write_report(output: Path, stem: str) -> Path:
    paths = [output / name_of("verdict", stem, desc=method) for method in METHODS]
    verdicts = [read_verdict(path) for path in paths if path.exists()]
    main = min(verdicts, key=lambda verdict: not verdict["Overridden"])
    runs = {run["Name"]: run for verdict in [*verdicts, main] for run in verdict["Runs"]}
    anatomies = {own: _registration(output, own) for own in dict.fromkeys(map(_anatomy_stem, runs))}
    fitting = [anatomy for anatomy in anatomies.values() if anatomy and anatomy["Fit"] >= anatomy["FitNeeded"]]
    backdrop = Backdrop(fitting[0]["volume"]) if len(fitting) == len(anatomies) == 1 else pictures.template_backdrop()
    rows = _components(output, verdicts, backdrop)
    shown = [c for verdict in verdicts for c in verdict["Candidates"] if "shown" in c]
    for index, candidate in enumerate(shown):
        candidate["overlay"] = index
    measured = {name for row in rows for name in row["features"]}
    described = COLUMNS | {k: v for verdict in verdicts for k, v in METHODS[verdict["Method"]].descriptions.items()}
    background = (backdrop.volume.data * (240 / backdrop.white)).clip(0, 255).astype(np.uint8)
    script_data = {
        "stem": stem,
        "rows": [
            {key: row[key] for key in ("run", "component", "decomposition", "features", "series", "step_s")}
            for row in rows
        ],
        "features": {name: text for name, text in described.items() if name in measured},
        "background": embedded_image(background, backdrop.volume.affine) if shown else None,
        "overlays": [{"image": c["shown"]["overlay"], "peak": c["PeakMNI"]} for c in shown],
    }
    content = {
        "stem": stem,
        "planted": is_planted(output),
        "main": main,
        "verdicts": verdicts,
        "places": _place_pictures(output, main, backdrop),
        "disagree": _disagree(verdicts),
        "runs": [run | _quality(output, run, main["Settings"]) for run in runs.values()],
        "anatomies": {own: anatomy for own, anatomy in anatomies.items() if anatomy},
        "own_backdrop": backdrop is not pictures.template_backdrop(),
        "rows": rows,
        "script_data": script_data,
        "paragraph": wording.methods_paragraph(verdicts),
        "wording": wording,
    }
    write_page(path := output / name_of("report", stem), "participant.html", content)
    return path
