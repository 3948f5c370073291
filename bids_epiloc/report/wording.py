"""The report's plain words: headlines, and a methods paragraph made from what really ran."""

from bids_epiloc.analysis.verdict import Answer, CandidateRecord, Location, Preprocessing, Verdict
from bids_epiloc.inputs.names import entities_of
from bids_epiloc.methods.base import Method
from bids_epiloc.methods.registry import methods

MEANINGS = {
    "localized": "In this place the scan holds activity that looks epileptic and unlike normal networks. It is a lead "
    "to weigh against EEG, structural MRI and the seizures themselves. It does not show where seizures start, "
    "or rule out a quieter focus elsewhere, and its outline is not a margin for surgery.",
    "ambiguous": "Something looked epileptic, but it does not point to one place. Take no side or region from it.",
    "none": "This is not evidence against epilepsy, or against a focus anywhere. A focus that was quiet during the "
    "scan, or is small, weak or deep, looks like this too.",
    "unassessable": "The scan was not judged, so this says nothing about whether or where there is a focus.",
    "failed": "The analysis stopped before it had an answer, so this says nothing about the participant.",
}
_HEADLINES = {
    "ambiguous": "No answer: the findings do not point to one place",
    "none": "No answer: no place stood out",
    "unassessable": "No answer: the scan could not be assessed",
    "failed": "No answer: the analysis failed",
}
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


def place(location: Location) -> str:
    lobe = {"insula": "insula", "cerebellum": "cerebellum", "cingulate": "cingulate", "subcortical": "deep structures"}
    side = "midline," if location.side == "midline" else location.side
    return f"{side} {lobe.get(location.lobe, location.lobe + ' lobe')} ({location.region})"


def headline(answer: Answer) -> str:
    return f"Possible focus: {place(answer.focus)}" if answer.focus else _HEADLINES[answer.verdict]


def standing(verdict: Verdict, candidate: CandidateRecord) -> str:
    """Say whether a candidate is a finding, since a healthy scan has candidates too."""
    if verdict.focus and candidate.rank == 1:
        return "The focus"
    if candidate in verdict.findings:
        return "Selected, but not the focus"
    return "A lead, not a finding" if candidate.grade == "lead" else "Not a finding"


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
    dropped = " or ".join(map(str, sorted({run.dropped_volumes for run in runs})))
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
        "Regions were named from the Harvard-Oxford atlas (Desikan et al. 2006).",
    ]
    text = " ".join(sentences)
    return text, [reference for author, reference in _REFERENCES.items() if author in text]
