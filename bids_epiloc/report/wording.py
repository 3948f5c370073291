"""The report's plain words: headlines, and a methods paragraph made from what really ran."""

from bids_epiloc.analysis.verdict import Answer, CandidateRecord, Location, Preprocessing, Verdict
from bids_epiloc.features.discharges import Agreement
from bids_epiloc.inputs.names import entities_of
from bids_epiloc.methods.base import Method
from bids_epiloc.methods.card import Figures, FormFigures
from bids_epiloc.methods.registry import methods

_MEANINGS = {
    "localized": "In this place the scan holds activity that looks epileptic and unlike normal networks. Weigh it "
    "against EEG, structural MRI and the seizures themselves. It does not show where seizures start, "
    "or rule out a quieter focus elsewhere, and its outline is not a margin for surgery.",
    "ambiguous": "Something looked epileptic, but it does not point to one place. Take no side or region from it.",
    "none": "This is not evidence against epilepsy, or against a focus anywhere. A focus that was quiet during the "
    "scan, or is small, weak or deep, looks like this too.",
    "unassessable": "The scan was not judged, so this says nothing about whether or where there is a focus.",
    "failed": "The analysis stopped before it had an answer, so this says nothing about the participant.",
}
_SEVERAL_PLACES = (
    "More than one place holds activity that looks epileptic, and none clearly leads. Weigh them against EEG, "
    "structural MRI and the seizures themselves. The scan does not show where seizures start."
)
_LEAD = (
    "A lead is a strong source that was withheld, for the reason by its picture. Look at it before you set it aside."
)
PATTERNS = {
    "focal": "Focal: it keeps to one place",
    "spreading": "Spreading: other places follow it",
    "regional": "Regional: it takes in a large area",
    "deep": "Deep: it lies under the cortex",
    "bilateral": "Bilateral: neither side clearly leads",
    "multifocal": "Multifocal: the places are active apart",
}
_LOBES = {"insula": "insula", "cerebellum": "cerebellum", "cingulate": "cingulate", "subcortical": "deep structures"}
_HEADLINES = {
    "ambiguous": "No answer: the findings do not point to one place",
    "none": "No answer: no place stood out",
    "unassessable": "No answer: the scan could not be assessed",
    "failed": "No answer: the analysis failed",
}
_LOCAL_ACTIVITY = (
    "ALFF, fALFF and ReHo were computed from 0.01 to 0.08 Hz on the unsmoothed runs, and did not enter the verdict."
)
_REFERENCES = {
    "Beckmann and Smith": "Beckmann CF, Smith SM (2004). Probabilistic independent component analysis for functional "
    "magnetic resonance imaging. IEEE Trans Med Imaging 23:137-152.",
    "Hunyadi": "Hunyadi B, et al. (2015). A prospective fMRI-based technique for localising the epileptogenic zone in "
    "presurgical evaluation of epilepsy. NeuroImage 113:329-339.",
    "Banerjee": "Banerjee A, et al. (2022). Automated seizure onset zone locator from resting-state functional MRI in "
    "drug-resistant epilepsy. Front Neuroimaging 1:1007668.",
    "Yushkevich": "Yushkevich PA, et al. (2016). Fast automatic segmentation of hippocampal subfields and medial "
    "temporal lobe subregions in 3 Tesla and 7 Tesla T2-weighted MRI. Alzheimers Dement 12:P126-P127.",
    "Desikan": "Desikan RS, et al. (2006). An automated labeling system for subdividing the human cerebral cortex on "
    "MRI scans into gyral based regions of interest. NeuroImage 31:968-980.",
}


def _lobe(location: Location) -> str:
    return _LOBES.get(location.lobe, f"{location.lobe} lobe")


def place(location: Location) -> str:
    side = "midline," if location.side == "midline" else location.side
    return f"{side} {_lobe(location)} ({location.region})"


def regions(location: Location) -> str:
    """List a place's share in each region."""
    return ", ".join(f"{name} {share:.0%}" for name, share in location.regions.items())


def _several_places(answer: Answer) -> str:
    findings = [candidate for candidate in answer.candidates if candidate.grade == "finding"]
    if answer.pattern != "bilateral":
        return f"Several possible foci: {'; '.join(f'{own.side} {_lobe(own)}' for own in findings)}"
    lobes = {candidate.lobe for candidate in findings}
    return f"Possible foci on both sides{f': bilateral {lobes.pop()}' if len(lobes) == 1 else ''}"


def headline(answer: Answer) -> str:
    """Sum up an answer. It says that no place stood out only if there is no lead and no side."""
    if answer.focus:
        return f"Possible focus: {place(answer.focus)}"
    if answer.pattern:
        return _several_places(answer)
    leads = [candidate for candidate in answer.candidates if candidate.grade == "lead"]
    if side := answer.lateralisation and answer.lateralisation.side:
        return f"No one place, but the evidence points to the {side} side"
    if leads and answer.verdict in ("none", "unassessable"):
        opening = "No focus is named" if answer.verdict == "none" else "The scan could not be assessed"
        return f"{opening}, but there {'is a lead' if len(leads) == 1 else f'are {len(leads)} leads'}"
    return _HEADLINES[answer.verdict]


def meaning(verdict: Verdict) -> str:
    """Say what a verdict does and does not mean."""
    has_side = verdict.lateralisation and verdict.lateralisation.side
    if verdict.verdict == "ambiguous" and (verdict.pattern or has_side):
        text = _SEVERAL_PLACES
    elif verdict.verdict == "unassessable" and verdict.leads:
        text = "The model has not been tested on such a scan, so no focus is named."
    else:
        text = _MEANINGS[verdict.verdict]
    return f"{text} {_LEAD}" if verdict.leads else text


def strength(candidate: CandidateRecord) -> str:
    """Put a candidate's strength in words: against healthy people if the method gives that, else as its score."""
    if candidate.strength:
        return candidate.strength.words
    return "no score" if candidate.score is None else f"score {candidate.score:.2f}"


def ages(verdict: Verdict) -> str:
    known = sorted({run.age_years for run in verdict.runs if run.age_years is not None})
    return f"age {' and '.join(f'{age:.3g}' for age in known)}" if known else "age not known"


def weakest_form(figures: Figures) -> tuple[str, FormFigures] | None:
    """Find the form of focus that a model most often missed."""
    forms = [(name, form) for name, form in figures.forms.items() if form.patients]
    return min(forms, key=lambda item: item[1].correct / item[1].patients, default=None)


def standing(verdict: Verdict, candidate: CandidateRecord) -> str:
    """Say whether a candidate is a finding, since a healthy scan has candidates too."""
    if verdict.focus and candidate.rank == 1:
        return "The focus"
    if candidate in verdict.findings:
        return "One of the foci" if verdict.pattern and not verdict.focus else "Selected, but not the focus"
    return "A lead, not a finding" if candidate.grade == "lead" else "Not a finding"


def agreement(found: Agreement) -> str:
    """Say how a candidate's time course follows the discharges."""
    words = f"It has r = {found.r:.2f} with a response {found.peak_s:g} s after the type '{found.trial_type}'"
    if found.p is None:
        return f"{words}. It was found by these discharges, so that is no further evidence."
    chance = "p < 0.001" if found.p < 0.001 else f"p = {found.p:.2g}"
    more = "more" if found.p < 0.05 else "no more"
    return f"{words}: {more} than chance ({chance}). The method did not see the discharges."


def all_notes(verdict: Verdict) -> list[str]:
    """List a verdict's notes and those of its runs, each once."""
    unused = [f"{run.name} was not used: {run.reason}." for run in verdict.runs if not run.used]
    return list(dict.fromkeys([*unused, *verdict.notes, *(note for run in verdict.runs for note in run.notes)]))


def untested(method: str) -> str:
    """Say what is known of a method whose error rates no card gives."""
    return methods().get(method, Method).untested


def short_name(run: str, report: str) -> str:
    """Give a run's name without what the report's title already says."""
    return " ".join(f"{key}-{value}" for key, value in entities_of(run).items() if key not in entities_of(report))


def _preprocessing(steps: list[Preprocessing]) -> list[str]:
    if not steps:
        return []
    done = ["realigned"] if any(step.realigned for step in steps) else []
    done += ["corrected for slice timing"] if any(step.slice_timed for step in steps) else []
    sentences = ["Echoes were combined with T2* weights."] if any(step.echoes > 1 for step in steps) else []
    routes = " or ".join(sorted({step.route for step in steps}))
    registered = f"registered {routes} with greedy (Yushkevich et al. 2016), in one interpolation and without fieldmaps"
    return [*sentences, f"Runs were {', '.join(done)}{' and ' if done else ''}{registered}."]


def _decomposition(verdict: Verdict) -> list[str]:
    runs, settings = verdict.analysed_runs, verdict.settings
    if not all(run.sources for run in runs):
        return ["The components came from MELODIC (Beckmann and Smith 2004)."]
    counts = sorted({run.dropped_volumes for run in runs})
    dropped = " or ".join(map(str, counts)) if len(counts) < 3 else f"{counts[0]} to {counts[-1]}"
    bridging = "Volumes that moved more, or that the data showed to be faulty, were bridged by interpolation."
    order = f"{settings.n_components} components" if settings.n_components else "the order estimated from the data"
    return [
        f"On a 3 mm grid, {dropped} leading volumes were dropped, and the data were smoothed "
        f"({settings.smoothing_fwhm_mm:g} mm FWHM) and high-pass filtered ({settings.high_pass_hz:g} Hz).",
        f"A run was used if it had {settings.min_minutes:g} minutes of volumes, and most of its volumes, with a "
        f"framewise displacement under {settings.fd_threshold_mm:g} mm"
        + ("; the runs of a session were then joined." if settings.concatenate_runs else "."),
        *([bridging] if any(run.quality.spoilt_volumes for run in runs) else []),
        f"Each was decomposed by probabilistic ICA (Beckmann and Smith 2004), with {order}.",
    ]


def _classification(verdict: Verdict) -> list[str]:
    method = methods().get(verdict.method)
    sentences = [method.wording if method else f"Components were classified by the {verdict.method} method."]
    if model := verdict.models.get(verdict.method):
        sentences.append(f"Its model ({model.id}) was trained on {model.card.training_data}.")
    if verdict.norms and verdict.norms.p is not None:
        sentences.append(f"Its threshold and p were set by the ranks of {verdict.norms.controls} local controls.")
    return sentences + (["A reviewer then changed its labels."] if verdict.overridden else [])


def methods_paragraph(verdicts: list[Verdict]) -> tuple[str, list[str]]:
    """Write the paragraph, and list the references that it cites."""
    verdicts = [verdict for verdict in verdicts if verdict.analysed_runs]
    if not verdicts:
        return "", []
    first = verdicts[0]
    sentences = [
        f"Resting-state fMRI was analysed with bids_epiloc {first.version}, which is research software.",
        *_preprocessing([run.preprocessing for run in first.analysed_runs if run.preprocessing]),
        *_decomposition(first),
        *(sentence for verdict in verdicts for sentence in _classification(verdict)),
        *([_LOCAL_ACTIVITY] if first.local_activity else []),
        "Regions were named from the Harvard-Oxford atlas (Desikan et al. 2006).",
    ]
    text = " ".join(sentences)
    return text, references_in(text)


def references_in(text: str) -> list[str]:
    """List the references that a text cites."""
    return [reference for author, reference in _REFERENCES.items() if author in text]
