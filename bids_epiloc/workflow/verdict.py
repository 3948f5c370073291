"""One method's verdict for one session, and the files that go with it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bids_epiloc import RESEARCH_NOTICE, __version__
from bids_epiloc.derivatives.outputs import name_of, sidecar_of
from bids_epiloc.derivatives.results import decomposition_names
from bids_epiloc.derivatives.staging import Stage
from bids_epiloc.errors import LabelError
from bids_epiloc.inputs.files import digest
from bids_epiloc.inputs.names import entities_of
from bids_epiloc.inputs.tables import write_table
from bids_epiloc.methods.base import COLUMNS, Method
from bids_epiloc.methods.concordance import concordance
from bids_epiloc.methods.findings import LOCALIZED, UNASSESSABLE, Candidate, Conclusion, Findings, shown_score
from bids_epiloc.methods.review import conclude_reviewed, relabel
from bids_epiloc.settings import FORMAT_VERSION, Settings
from bids_epiloc.workflow.masks import stage_chosen, stage_masks
from bids_epiloc.workflow.run import RunResult

if TYPE_CHECKING:
    from bids_epiloc.workflow.anatomy import Anatomy


def models_of(method: Method) -> dict[str, Any]:
    return {kind: {"Id": digest(model.to_json()), "Card": model.card} for kind, model in method.models.items()}


def blank_verdict(stem: str, method: Method, settings: Settings, verdict: str, reason: str) -> dict[str, Any]:
    return {
        "FormatVersion": FORMAT_VERSION,
        "Method": method.name,
        "Verdict": verdict,
        "Reason": reason,
        "Focus": None,
        "Candidates": [],
        "Runs": [],
        "Concordance": None,
        "Overridden": False,
        "Participant": entities_of(stem)["sub"],
        "Session": entities_of(stem).get("ses"),
        "Notes": [],
        "Notice": RESEARCH_NOTICE,
        "Settings": settings.to_json(),
        "Models": models_of(method),
        "Version": __version__,
    }


def _outside(method: Method, run: RunResult) -> list[str]:
    scan = (run.source.age, run.record["Quality"]["RepetitionTime"], run.record["Quality"]["Minutes"])
    models = [method.models[method.name]] if method.name == "epiloc" else list(method.models.values())[::-1]
    return next((found for model in models if (found := model.outside(*scan))), [])


def _conclude(method: Method, runs: Sequence[RunResult]) -> tuple[Conclusion, list[str]]:
    """The conclusion, and the names of the runs that voted. Runs outside the card vote only on the candidates."""
    usable = [run for run in runs if run.measured]
    if not usable:
        faults = "; ".join(f"{run.source.name}: {', and '.join(run.record['Faults'])}" for run in runs)
        return Conclusion(UNASSESSABLE, f"No run is usable. {faults}." if runs else "No resting run was found."), []
    covered = [run for run in usable if not _outside(method, run)]
    conclusion = method.conclude([run.measured[method.name].findings for run in covered or usable])
    if not covered:
        why = "; ".join(dict.fromkeys(reason for run in usable for reason in _outside(method, run)))
        reason = f"The scan is outside what the model covers: {why}. Candidates are listed, but none is named."
        conclusion = Conclusion(UNASSESSABLE, reason, conclusion.candidates)
    figures = method.models[method.name].card.get("Figures", {}) if method.models else {}
    if conclusion.verdict == LOCALIZED and figures.get("Misleading", 0) > figures.get("Correct", 0):
        caution = "In its own tests, this model named a wrong place more often than the right one."
        conclusion = replace(conclusion, reason=f"{conclusion.reason} {caution}")
    return conclusion, [run.source.name for run in covered or usable]


def _candidate_json(
    rank: int, candidate: Candidate, method: Method, voters: int, anatomy: "Anatomy | None"
) -> dict[str, Any]:
    cluster = candidate.cluster
    native = {"PeakT1w": anatomy.warp(cluster.peak_mm[None])[0].round(1).tolist()} if anatomy and anatomy.warp else {}
    return {
        "Rank": rank,
        "Score": round(float(shown_score(candidate.score, method.threshold)), 4),
        "PeakMNI": cluster.peak_mm.astype(int).tolist(),
        **native,
        "Side": cluster.side,
        "Lobe": cluster.lobe,
        "Region": cluster.region,
        "VolumeMM3": round(cluster.volume_mm3),
        "Components": [{"Run": run, "Component": component} for run, component in candidate.members],
        "Repeatability": {"Seeds": candidate.repeatability, "Runs": len(candidate.members), "OfRuns": voters},
        "Reasons": list(candidate.reasons),
    }


def _answer(
    conclusion: Conclusion, voters: list[Findings], method: Method, anatomy: "Anatomy | None"
) -> dict[str, Any]:
    ranked = enumerate(conclusion.candidates, 1)
    candidates = [_candidate_json(rank, candidate, method, len(voters), anatomy) for rank, candidate in ranked]
    agreement = concordance(voters, conclusion.selected)
    place = ("PeakMNI", "PeakT1w", "Side", "Lobe", "Region", "VolumeMM3")
    return {
        "Verdict": conclusion.verdict,
        "Reason": conclusion.reason,
        "Focus": {k: v for k, v in candidates[0].items() if k in place} if conclusion.verdict == LOCALIZED else None,
        "Candidates": candidates,
        "Concordance": {
            "RunsUsed": agreement.used,
            "RunsSelected": agreement.selecting,
            "RunsAgreeing": list(agreement.agreeing),
            "Dice": agreement.dice,
        },
    }


def _marked(method: Method, found: Findings, conclusion: Conclusion) -> Findings:
    selected = [component for run, component in conclusion.selected if run == found.run]
    return replace(found, table=method.mark(found.table, selected))


def _ids(run: RunResult, method: Method, components: pd.Index) -> np.ndarray:
    own = str(run.measured[method.name].own)
    return np.where(components.str.startswith("ica_"), run.record["Decomposition"], own)


def _reviewed(found: Findings, run: RunResult, method: Method, labels: pd.DataFrame) -> Findings:
    rows = labels[(labels["run"] == found.run) & labels["component"].isin(found.table.index)].set_index("component")
    if (rows["decomposition"].str.lower() != _ids(run, method, rows.index)).any():
        raise LabelError(f"The input of {found.run} has changed since it was labelled. Run without --labels first.")
    return relabel(found, rows["label"].to_dict())


def _stage_metrics(stage: Stage, run: RunResult, method: Method, found: Findings) -> list[Path]:
    measured, name = run.measured[method.name], name_of("metrics", found.run, desc=method.name)
    table = found.table.assign(
        component=found.table.index,
        raw_score=found.table["score"],
        score=shown_score(found.table["score"], method.threshold),
        decomposition=_ids(run, method, found.table.index),
    )
    descriptions = COLUMNS | method.descriptions | {"decomposition": "The id of the component's decomposition"}
    columns = [column for column in descriptions if column in table]
    write_table(stage.new(name), table[columns].round(6))
    files = [name, *(decomposition_names(found.run, run.source.space, method.name) if measured.own else [])]
    ids = {"Decomposition": run.record["Decomposition"], "OwnDecomposition": measured.own}
    described = {column: {"Description": descriptions[column]} for column in columns}
    stage.seal(sidecar_of(name), {"FormatVersion": FORMAT_VERSION} | ids | described, measured.fingerprint, files)
    return [*files, sidecar_of(name)]


def _run_json(run: RunResult, method: Method, conclusion: Conclusion, voted: bool) -> dict[str, Any]:
    record, name = run.record, run.source.name
    faults = record["Faults"] or _outside(method, run)
    return {
        "Name": name,
        "Used": voted,
        "Reason": None if voted else "; ".join(faults),
        "Selected": [component for own, component in conclusion.selected if own == name],
        "Space": run.source.space,
        "Decomposition": record["Decomposition"],
        "OwnDecomposition": run.measured[method.name].own if run.measured else None,
        "AgeYears": run.source.age,
        **{key: record[key] for key in ("DroppedVolumes", "Quality", "Preprocessing", "Notes", "Sources")},
    }


def _notes(method: Method, runs: Sequence[RunResult], voters: list[str]) -> list[str]:
    voting = [run for run in runs if run.source.name in voters]
    gaps = [set(run.record["Quality"]["NotCovered"]) for run in voting]
    unseen = sorted(set.intersection(*gaps)) if gaps else []
    notes = [f"Not covered by the scan, so a focus there would be missed: {', '.join(unseen)}."] if unseen else []
    if method.models and any(run.source.age is None for run in voting):
        low, high = method.models[method.name].card["Covers"]["AgeYears"]
        notes.append(f"No age was given. It was taken to be within the model's {low:g} to {high:g} years.")
    return notes


def stage_verdict(
    stage: Stage,
    stem: str,
    method: Method,
    runs: Sequence[RunResult],
    settings: Settings,
    labels: pd.DataFrame | None,
    anatomy_of: Callable[[str], "Anatomy | None"],
) -> tuple[dict[str, Any], list[Path]]:
    """The verdict's content, and the names of the files that were staged for it."""
    conclusion, voters = _conclude(method, runs)
    usable = {run.source.name: run for run in runs if run.measured}
    found = {name: _marked(method, run.measured[method.name].findings, conclusion) for name, run in usable.items()}
    shown = next((candidate.members[0][0] for candidate in conclusion.candidates), next(iter(usable), None))
    anatomy = anatomy_of(shown) if shown else None
    verdict = blank_verdict(stem, method, settings, "", "")
    verdict |= _answer(conclusion, [found[name] for name in voters], method, anatomy)
    files: list[Path] = []
    if labels is not None:
        found = {name: _reviewed(own, usable[name], method, labels) for name, own in found.items()}
        if any((own.table["class"] != own.table["automatic_class"]).any() for own in found.values()):
            automatic = {key: verdict[key] for key in ("Verdict", "Reason", "Focus", "Candidates", "Concordance")}
            conclusion, voters = conclude_reviewed(list(found.values()), method.max_candidates), list(found)
            verdict |= _answer(conclusion, list(found.values()), method, anatomy)
            verdict |= {"Overridden": True, "Automatic": automatic}
            found = {name: replace(f, table=Method.mark(method, f.table, f.named("soz"))) for name, f in found.items()}
        for name, own in found.items():
            files += stage_chosen(stage, own, usable[name].source.space, method.name)
    for name, own in found.items():
        files += _stage_metrics(stage, usable[name], method, own)
    if shown and conclusion.candidates:
        task = entities_of(runs[0].source.name)["task"]
        parts = {"task": task, "space": usable[shown].source.space, "desc": method.name}
        sources = [uri for name in voters for uri in usable[name].source.uris]
        masks, named = stage_masks(stage, stem, parts, conclusion, sources, anatomy, shown)
        files += masks
        verdict["Focus"] = verdict["Focus"] and verdict["Focus"] | named
        verdict["ShownOn"] = shown
    verdict["Runs"] = [_run_json(run, method, conclusion, run.source.name in voters) for run in runs]
    return verdict | {"Notes": _notes(method, runs, voters)}, files
