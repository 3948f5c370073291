"""The cohort's methods paragraph, made from what really ran."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from bids_epiloc.analysis.verdict import Verdict
from bids_epiloc.derivatives.group import MethodTables
from bids_epiloc.evaluation.outcomes import NEAR_MM
from bids_epiloc.report.wording import methods_paragraph, references_in
from bids_epiloc.settings import Settings

_RULES = {
    "mask": f"its peak lay within {NEAR_MM:g} mm of the reference mask",
    "lobe": "it had the reference's side and lobe",
    "side": "it had the reference's side",
}


def _analysis(cohort: Mapping[str, Sequence[Verdict]]) -> list[str]:
    """Describe the participant level, once for each set of settings. Every person's runs are taken into account."""
    by_settings: dict[Settings, list[Verdict]] = {}
    for verdicts in cohort.values():
        if analysed := [verdict for verdict in verdicts if verdict.analysed_runs]:
            runs = tuple(run for verdict in analysed for run in verdict.runs)
            first = max(analysed, key=lambda verdict: verdict.norms.controls if verdict.norms else 0)
            by_settings.setdefault(first.settings, []).append(replace(first, runs=runs, overridden=False))
    return [methods_paragraph(verdicts)[0] for verdicts in by_settings.values()]


def _judging(methods: Sequence[MethodTables]) -> list[str]:
    summaries = [own.performance for own in methods if own.performance and not own.is_reviewed]
    levels = {row.judged_by for own in methods for row in own.results if row.is_judged}
    if not levels:
        return []
    rules = " or, where that was not given, if ".join(rule for level, rule in _RULES.items() if level in levels)
    sentences = {
        "Each person counted once, and verdicts were read after Hunyadi et al. (2015).": True,
        f"A patient's focus was correct if {rules}.": rules,
        "A bilateral patient's verdict was correct if it named foci on both sides.": "bilateral" in levels,
        "A wrong place or no place was a false negative, and any selection in a control was a false positive.": True,
        "People whose scans could not be assessed, or who had no usable reference, were excluded.": True,
        "Rates have exact (Clopper-Pearson) 95% intervals.": True,
        "ROC curves are of each person's best score, with DeLong's interval on the logit scale.": any(
            own.roc for own in summaries
        ),
        "Methods were compared by McNemar's exact test, two-sided and uncorrected.": len(summaries) > 1,
        "Seizure freedom was compared between concordant and discordant patients by Fisher's exact test.": any(
            own.surgery and own.surgery.p is not None for own in summaries
        ),
    }
    return [sentence for sentence, applies in sentences.items() if applies]


def cohort_paragraph(cohort: Mapping[str, Sequence[Verdict]], methods: Sequence[MethodTables]) -> tuple[str, list[str]]:
    """Write the paragraph, and list the references that it cites."""
    sentences = [*_analysis(cohort), *_judging(methods)]
    if any(own.about.in_norms for own in methods):
        sentences.append("Each control in the norms was left out of them when their own scan was judged.")
    if any(own.objectives for own in methods):
        sentences.append("Components were judged against labels on the two objectives of Banerjee et al. (2022).")
    if any(own.is_reviewed for own in methods):
        sentences.append("Verdicts that a reviewer changed are counted apart from the automatic ones.")
    if methods[0].about.planted:
        sentences.append("The foci in this cohort were planted by a program; its figures say nothing about patients.")
    text = " ".join(sentences)
    return text, references_in(text)
