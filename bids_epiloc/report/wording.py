"""The report's plain words: headlines, and a methods paragraph made from what really ran."""

from typing import Any

from bids_epiloc.inputs.names import entities_of

Verdict = dict[str, Any]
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
_METHODS = {
    "epiloc": "The epiloc method searched the whitened 0.01 to 0.1 Hz band of each run, smoothed by 6 mm, for regional "
    "sources, scored them with a sign-constrained logistic classifier, and weighed the evidence over runs.",
    "hunyadi": "Following Hunyadi et al. (2015), noise components were removed, and an LS-SVM on cluster count, "
    "asymmetry, and activelet and sine sparsity selected at most one component in each run.",
    "epik": "Following Banerjee et al. (2022), EPIK's rules removed noise components, and unsupervised clustering "
    "sorted the rest into networks and epileptic components.",
    "cnn": "Following Banerjee et al. (2022), a convolutional network classified a montage of each component.",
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


def place(focus: dict[str, Any]) -> str:
    lobe = {"insula": "insula", "cerebellum": "cerebellum", "cingulate": "cingulate", "subcortical": "deep structures"}
    side = "midline," if focus["Side"] == "midline" else focus["Side"]
    return f"{side} {lobe.get(focus['Lobe'], focus['Lobe'] + ' lobe')} ({focus['Region']})"


def headline(verdict: Verdict) -> str:
    return f"Possible focus: {place(verdict['Focus'])}" if verdict["Focus"] else _HEADLINES[verdict["Verdict"]]


def short_name(run: str, report: str) -> str:
    """A run's name without what the report's title already says."""
    return " ".join(f"{key}-{value}" for key, value in entities_of(run).items() if key not in entities_of(report))


def _preprocessing(steps: list[dict[str, Any]]) -> list[str]:
    done = [
        text
        for key, text in (("Realigned", "realigned"), ("SliceTimed", "corrected for slice timing"))
        if any(step[key] for step in steps)
    ]
    sentences = ["Echoes were combined with T2* weights."] if any(step["Echoes"] > 1 for step in steps) else []
    routes = " or ".join(sorted({step["Route"] for step in steps}))
    registered = f"registered {routes} with greedy (Yushkevich et al. 2016), in one interpolation and without fieldmaps"
    return [*sentences, f"Runs were {', '.join(done)}{' and ' if done else ''}{registered}."] if steps else []


def methods_paragraph(verdicts: list[Verdict]) -> tuple[str, list[str]]:
    """The paragraph, and the references that it cites."""
    verdicts = [verdict for verdict in verdicts if any(run["Decomposition"] for run in verdict["Runs"])]
    if not verdicts:
        return "", []
    first, settings = verdicts[0], verdicts[0]["Settings"]
    runs = [run for run in first["Runs"] if run["Decomposition"]]
    dropped = " or ".join(map(str, sorted({run["DroppedVolumes"] for run in runs})))
    order = (
        f"{settings['n_components']} components" if settings["n_components"] else "the order estimated from the data"
    )
    sentences = [f"Resting-state fMRI was analysed with bids_epiloc {first['Version']}, which is research software."]
    sentences += _preprocessing([run["Preprocessing"] for run in runs if run["Preprocessing"]])
    if all(run["Sources"] for run in runs):
        sentences += [
            f"On a 3 mm grid, {dropped} leading volumes were dropped, and the data were smoothed "
            f"({settings['smoothing_fwhm_mm']:g} mm FWHM) and high-pass filtered ({settings['high_pass_hz']:g} Hz).",
            f"A run was used if it had {settings['min_minutes']:g} minutes of volumes, and most of its volumes, with a "
            f"framewise displacement under {settings['fd_threshold_mm']:g} mm"
            + ("; the runs of a session were then joined." if settings["concatenate_runs"] else "."),
            f"Each was decomposed by probabilistic ICA (Beckmann and Smith 2004), with {order}.",
        ]
    else:
        sentences.append("The components came from MELODIC (Beckmann and Smith 2004).")
    for verdict in verdicts:
        sentences.append(_METHODS[verdict["Method"]])
        if model := verdict["Models"].get(verdict["Method"]):
            sentences.append(f"Its model ({model['Id']}) was trained on {model['Card']['TrainingData']}.")
        sentences += ["A reviewer then changed its labels."] if verdict["Overridden"] else []
    text = " ".join([*sentences, "Regions were named from the Harvard-Oxford atlas (Desikan et al. 2006)."])
    return text, [reference for author, reference in _REFERENCES.items() if author in text]
