"""Which T1ws and masks are found, by their names, and what is said of the rest."""

import pytest
from support import add_run, dataset, write

from bids_epiloc.inputs.dataset import Dataset
from bids_epiloc.inputs.discovery import find_sessions
from bids_epiloc.inputs.selection import Filters


def anatomy_of(root, *names, session=None):
    add_run(dataset(root, "raw"), stem=f"sub-01{f'_ses-{session}' if session else ''}_task-rest", space=None)
    for name in names:
        write(root / (name if "/" in name else f"sub-01/anat/{name}"))
    return find_sessions(Dataset.open(root), Filters())[0].anatomy[session]


TISSUE = [
    *("T1w_label-lesion_roi", "roi", "acq-mprage_run-2_roi", "label-L_mask", "desc-lesion_mask", "desc-tumor_mask"),
    *("label-FCD_roi", "desc-FCDIIb_mask", "label-Lesion2_mask", "label-tumour_dseg", "FLAIR_desc-dysplasia_mask"),
    *("lesion", "T1w_lesionmask", "space-T1w_desc-brain_label-lesion_mask", "label-cavernoma_probseg"),
]
RESECTION = [
    *("label-resection_roi", "desc-cavity_mask", "label-lesion_desc-resected_mask", "desc-ResectionCavity_mask"),
    *("label-amygdalohippocampectomy_roi", "resection_mask"),
]
UNCLEAR = ["mask", "label-hippocampus_roi", "desc-manual_mask", "desc-nolesion_mask", "label-R_mask", "desc-x_dseg"]
ROUTINE = ["desc-brain_mask", "desc-ribbon_mask", "defacemask", "dseg", "desc-aseg_dseg", "label-GM_probseg", "FLAIR"]


def test_masks_are_known_by_their_names_and_all_are_kept(tmp_path):
    def named(endings):
        return {f"sub-01_{ending}.nii.gz" for ending in endings}

    files = anatomy_of(tmp_path, *named([*TISSUE, *RESECTION, *UNCLEAR, *ROUTINE, "desc-lesionfilled_T1w"]))
    assert {mask.path.name for mask in files.masks if not mask.is_resection} == named(TISSUE)
    assert {mask.path.name for mask in files.masks if mask.is_resection} == named(RESECTION)
    assert {note.split()[2] for note in files.notes} == named(UNCLEAR)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("lesion.nii.gz", "does not begin with sub-01_"),
        ("sub-02_label-lesion_roi.nii", "does not begin with sub-01_"),
        ("sub-01_label-lesion_roi.nrrd", "not a NIfTI file"),
        ("sub-01/ses-post/anat/sub-01_ses-post_label-resection_roi.nii.gz", "belongs to session post"),
        ("derivatives/manual/sub-01/anat/sub-01_desc-tumor_mask.nii.gz", "copy it to anat/"),
        ("sub-01_T1.nii.gz", "a T1w is named like"),
        ("sub-01_run2_T1w.nii.gz", "a T1w is named like"),
        ("MPRAGE.nii", "a T1w is named like"),
        ("sub-01_T1w.mgz", "a T1w is named like"),
        ("sub-01/sub-01_T1w.nii.gz", "belongs in anat/"),
        ("sub-01_space-MNI305_T1w.nii.gz", "own space"),
    ],
)
def test_what_looks_like_a_mask_or_a_t1w_and_is_not_used_is_named(tmp_path, name, reason):
    files = anatomy_of(tmp_path, name, session="pre")
    (note,) = files.notes
    assert not files.paths and name.rpartition("/")[2] in note and reason in note
