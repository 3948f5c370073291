"""The one table of output names. Paths are relative to the output folder."""

from pathlib import Path

from bids_epiloc.inputs.names import entities_of

NAMES = {
    # of a run
    "bold": "{folder}/func/{stem}_space-{space}_desc-preproc_bold.nii.gz",
    "brain_mask": "{folder}/func/{stem}_space-{space}_desc-brain_mask.nii.gz",
    "confounds": "{folder}/func/{stem}_desc-confounds_timeseries.tsv",
    "boldref": "{folder}/func/{stem}_space-{space}_boldref.nii.gz",
    "damage": "{folder}/func/{stem}_space-{space}_desc-damage_dseg.nii.gz",
    "quality": "{folder}/func/{stem}_desc-quality_timeseries.tsv",
    "carpet": "{subject}/figures/{stem}_desc-carpet_bold.png",
    "components": "{folder}/func/{stem}_space-{space}_desc-{desc}_components.nii.gz",
    "mixing": "{folder}/func/{stem}_desc-{desc}_mixing.tsv",
    "decomposition": "{folder}/func/{stem}_desc-{desc}_decomposition.json",
    "metrics": "{folder}/func/{stem}_desc-{desc}_metrics.tsv",
    "chosen_mask": "{folder}/func/{stem}_space-{space}_label-{label}_desc-{desc}_mask.nii.gz",
    "bold_to_t1w": "{folder}/func/{stem}_from-boldref_to-T1w_mode-image_xfm.txt",
    "bold_to_template": "{folder}/func/{stem}_from-boldref_to-{space}_mode-image_xfm.nii.gz",
    "local_map": "{folder}/func/{stem}_space-{space}_stat-{stat}_boldmap.nii.gz",
    "local": "{folder}/func/{stem}_desc-local_boldmap.json",
    "melodic": "melodic/{stem}_desc-{desc}.ica",
    "retired": "{subject}/retired/{stem}_id-{id}.json",
    # of a session
    "verdict": "{folder}/func/{stem}_desc-{desc}_verdict.json",
    "mask": "{folder}/func/{stem}_task-{task}_space-{space}_desc-{desc}_mask.nii.gz",
    "dseg": "{folder}/func/{stem}_task-{task}_space-{space}_desc-{desc}_dseg.nii.gz",
    "place_mask": "{folder}/func/{stem}_task-{task}_space-T1w_label-{label}_desc-{desc}_mask.nii.gz",
    "place_map": "{folder}/func/{stem}_task-{task}_space-T1w_label-{label}_desc-{desc}_stat-{stat}_statmap.nii.gz",
    "markups": "{folder}/func/{stem}_space-T1w_desc-{desc}_{what}.mrk.json",
    "contacts": "{folder}/func/{stem}_desc-{desc}_contacts.tsv",
    "z_map": "{folder}/func/{stem}_task-{task}_space-{space}_stat-{stat}z_desc-{desc}_boldmap.nii.gz",
    "hypotheses": "{folder}/func/{stem}_task-{task}_space-{space}_desc-{desc}_hypotheses.nii.gz",
    "prominence": "{folder}/func/{stem}_task-{task}_space-{space}_desc-{desc}_prominence.nii.gz",
    "t1w": "{folder}/anat/{stem}_desc-brain_T1w.nii.gz",
    "t1w_in_template": "{folder}/anat/{stem}_space-{space}_desc-brain_T1w.nii.gz",
    "transform": "{folder}/anat/{stem}_from-T1w_to-{space}_mode-image_xfm.nii.gz",
    "inverse_transform": "{folder}/anat/{stem}_from-{space}_to-T1w_mode-image_xfm.nii.gz",
    "report": "{stem}.html",
    # of a participant
    "review": "{subject}/{stem}_review.json",
    # of the group
    "group_report": "group/report.html",
    "group_table": "group/desc-{desc}_{what}.tsv",
    "group_summary": "group/desc-{desc}_{what}.json",
    "group_record": "group/cohort.json",
    "group_results": "group/results.tsv",
    "group_figure": "group/figures/desc-{desc}_{what}.svg",
    "group_methods": "group/methods.txt",
    "group_bibtex": "group/references.bib",
}
# The validator knows none of these; the ICA's names are from a draft of the standard (BEP012).
BIDSIGNORE = (
    *("*.html", "figures", "log", "group", "melodic", "*_verdict.json", "*_boldref.*", "*_xfm.*"),
    *("*_components.*", "*_mixing.*", "*_decomposition.json", "*_metrics.*", "*_timeseries.*"),
    *("*_review.json", "retired", "*_boldmap.*"),
    *("*_statmap.*", "*.mrk.json", "*_contacts.*", "*_hypotheses.*", "*_prominence.*"),
)


def name_of(kind: str, stem: str = "", **parts: str) -> Path:
    entities = entities_of(stem)
    subject = f"sub-{entities.get('sub')}"
    folder = f"{subject}/ses-{entities['ses']}" if "ses" in entities else subject
    return Path(NAMES[kind].format(stem=stem, subject=subject, folder=folder, **parts))


def sidecar_of(path: Path) -> Path:
    return path.with_name(path.name.partition(".")[0] + ".json")


def verdict_paths(output: Path, participant: str = "*") -> list[Path]:
    patterns = (f"sub-{participant}/{folder}func/sub-*_verdict.json" for folder in ("", "ses-*/"))
    return sorted(path for pattern in patterns for path in output.glob(pattern))
