"""`epiloc export`, read back by other people's programs."""

import shutil
import subprocess
import tarfile

import nibabel as nib
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from heads import LPS, SITES, T1W, read, turn
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import EnhancedMRImageStorage, ExplicitVRLittleEndian, JPEGLSLossless, MRImageStorage, generate_uid
from scipy import ndimage
from scipy.spatial import KDTree
from support import BIN, SHARED, contents, needs_data, read_json, tool, verdict, write

from bids_epiloc.anatomy.warp import move
from bids_epiloc.export.dicom.burning import WHITE
from bids_epiloc.export.dicom.series import read_series

pytestmark = [needs_data, pytest.mark.filterwarnings("ignore::UserWarning:pydicom")]  # the real series has faults
NAME = "Müller^Zoë"


@pytest.fixture
def real_series(once):
    def unpack(folder):
        with tarfile.open(SHARED / "t1w-dicom.tar.xz") as archive:
            archive.extractall(folder, filter="data")

    return once("dicom", unpack)


def export(out, series, target, *more, expect=0):
    said = tool("export", out, "--participant-label", "sub-01", "--dicom", series, "-o", target, *more, expect=expect)
    assert not any(secret in said.out + said.err for secret in ("Jane", "Doe", "ller", "19660101"))
    return said


def errors_of(path):
    said = subprocess.run(["dciodvfy", path], capture_output=True, text=True).stderr
    return {line for line in said.splitlines() if line.startswith("Error")}


def apart_mm(first, second):
    """The farthest that a voxel of either of two (mask, affine) lies from the other."""
    one, other = (move(affine, np.argwhere(mask)) for mask, affine in (first, second))
    return max(KDTree(one).query(other)[0].max(), KDTree(other).query(one)[0].max())


def read_back(target):
    """The first segment as dcmqi reads it, and the burned series as dcm2niix does."""
    back = target.with_name("back")
    back.mkdir()
    words = [BIN / "segimage2itkimage", "--inputDICOM", target / "seg.dcm", "--outputDirectory", back, "-t", "nifti"]
    subprocess.run(words, check=True, capture_output=True)
    words = [BIN / "dcm2niix", "-g", "i", "-f", "burned", "-z", "n", "-o", back, target / "burned"]
    subprocess.run(words, check=True, capture_output=True)
    return read(back / "1.nii.gz"), read(back / "burned.nii")


def t1w_mask(out):
    return read(out / "sub-01/func" / verdict(out)["Focus"]["MaskT1w"])


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="dicom3tools is not installed")
@pytest.mark.parametrize("side", SITES)
def test_the_real_series_gets_a_valid_seg_and_outline_within_a_voxel(raw_focus, real_series, tmp_path, side):
    out, target = raw_focus(side) / "out", tmp_path / "export"
    before, said = contents(out, "**/*"), export(out, real_series, target)
    assert f"Finding 1: {side} temporal" in said.out and contents(out, "**/*") == before
    source, slices = min(real_series.rglob("*.dcm")), sorted(target.glob("burned/*.dcm"))
    original = pydicom.dcmread(source)
    for path in (target / "seg.dcm", slices[0], slices[200]):
        assert errors_of(path) <= errors_of(source)
        own = pydicom.dcmread(path)
        assert all(own[key] == original[key] for key in ("StudyInstanceUID", "FrameOfReferenceUID", "PatientName"))
        assert own.SeriesInstanceUID != original.SeriesInstanceUID and own.SeriesDescription.startswith("RESEARCH ONLY")
        assert "Here the BOLD lies" in (own.get("ImageComments") or own.SegmentSequence[0].SegmentDescription)

    seg, (burned, affine) = read_back(target)
    box = ndimage.find_objects((burned == WHITE).view("u1"))[0]
    outline = burned[box] == WHITE
    filled = ndimage.binary_fill_holes(outline), affine @ nib.affines.from_matvec(np.eye(3), [own.start for own in box])
    apart = [apart_mm(own, t1w_mask(out)) for own in (seg, filled)]
    assert max(apart) < 1.1 and outline.sum() < 0.3 * filled[0].sum() and len(slices) == 384
    assert np.sign(move(seg[1], np.argwhere(seg[0]))[:, 0]).mean() == np.sign(SITES[side][0])


def item(**values):
    dataset = Dataset()
    dataset.update(values)
    return dataset


def scanner_series(folder, enhanced=False, shift_mm=0, slices=slice(20, 156)):
    """The analysed T1w as sagittal slices, stored in no order: compressed classic files, or one enhanced file."""
    image = nib.load(T1W).slicer[slices, 20:210, 80:]
    data, affine = np.asarray(image.dataobj).clip(0).astype("<u2"), image.affine
    order, normal = np.random.default_rng(0).permutation(len(data)), affine[:3, :3] / 1.1 * LPS[:, None]
    origins = [((move(affine, np.array([index, 0, 0])) + shift_mm) * LPS).round(4).tolist() for index in order]
    orientation = {"ImageOrientationPatient": [*normal[:, 2].round(6), *normal[:, 1].round(6)]}
    measures = {"PixelSpacing": [1.1, 1.1], "SliceThickness": 1.1 if enhanced else None}
    shared = {
        **{"SpecificCharacterSet": "ISO_IR 192", "PatientName": NAME, "PatientID": "7", "Modality": "MR"},
        **{key: generate_uid() for key in ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")},
        **dict.fromkeys(("PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyDate", "StudyTime")),
    }

    def save(name, pixels, **values):
        own = item(**shared, **values, SOPInstanceUID=generate_uid())
        own.file_meta = FileMetaDataset()
        own.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        own.set_pixel_data(pixels, "MONOCHROME2", 16)
        if not enhanced:
            own.compress(JPEGLSLossless)
        own.save_as(write(folder / name), enforce_file_format=True)

    if enhanced:
        macros = item(PlaneOrientationSequence=[item(**orientation)], PixelMeasuresSequence=[item(**measures)])
        frames = [item(PlanePositionSequence=[item(ImagePositionPatient=origin)]) for origin in origins]
        groups = {"SharedFunctionalGroupsSequence": [macros], "PerFrameFunctionalGroupsSequence": frames}
        save("Müller", data[order], SOPClassUID=EnhancedMRImageStorage, **groups)
    else:
        for index, origin in zip(order, origins, strict=True):
            place = {"ImagePositionPatient": origin, **orientation, **measures}
            save(f"Müller {index}", data[index], SOPClassUID=MRImageStorage, **place)
    return folder


def edit_verdict(raw_focus, tmp_path, edit):
    out = shutil.copytree(raw_focus("left") / "out", tmp_path / "out", ignore=shutil.ignore_patterns("*_bold.nii.gz"))
    path = next(out.rglob("*_verdict.json"))
    edit(found := read_json(path))
    write(path, found)
    return out


def test_an_enhanced_series_takes_an_earlier_releases_finding_and_a_lead(raw_focus, tmp_path):
    def edit(found):
        found["Candidates"][1]["Grade"] = "lead"
        for key in ("Displacement", "VolumeT1wMM3", "Grade"):
            del found["Candidates"][0][key]

    out, series = edit_verdict(raw_focus, tmp_path, edit), scanner_series(tmp_path / "Müller", enhanced=True)
    said = export(out, series, tmp_path / "export", "--leads")
    assert "run the participant level again" in said.err and "A lead is not a finding" in said.out
    seg = pydicom.dcmread(tmp_path / "export/seg.dcm")
    assert [own.SegmentLabel.partition(":")[0] for own in seg.SegmentSequence] == [
        "RESEARCH finding 1",
        "RESEARCH lead 2",
    ]
    assert seg.PatientName == NAME == pydicom.dcmread(tmp_path / "export/burned/0001.dcm").PatientName
    (first, affine), (burned, burned_affine) = read_back(tmp_path / "export")
    ranks, ranks_affine = read(next(out.rglob("*_space-T1w_*_dseg.nii.gz")))
    assert apart_mm((first == 1, affine), t1w_mask(out)) < 0.05
    outlined = move(np.linalg.inv(ranks_affine) @ burned_affine, np.argwhere(burned == WHITE))
    assert set(ranks[tuple(np.rint(outlined).astype(int).T)]) == {1, 2}


def test_a_series_that_fmriprep_merged_into_the_t1w_takes_the_outline_in_its_own_place(raw_focus, tmp_path):
    out, to_t1w = edit_verdict(raw_focus, tmp_path, lambda _: None), turn([0, 0, 0], [-4, -4, -4])
    path = next(out.rglob("*_from-T1w_*.json"))
    write(path, read_json(path) | {"Originals": [{"Name": "sub-01_run-2", "ToT1w": to_t1w.tolist()}]})
    export(out, scanner_series(tmp_path / "series", shift_mm=4), tmp_path / "export")
    (seg, affine), _ = read_back(tmp_path / "export")
    assert apart_mm((seg, to_t1w @ affine), t1w_mask(out)) < 0.05


def test_compressed_slices_in_any_order_are_read_as_itk_reads_them(tmp_path):
    folder = scanner_series(tmp_path / "series", slices=slice(80, 90))
    shutil.copy(folder / "Müller 3", write(folder / "again/copy"))
    write(folder / "README.txt", "Not DICOM")
    volume, theirs = read_series(folder).volume, sitk.ReadImage([folder / f"Müller {index}" for index in range(10)])
    for index in [(0, 0, 0), (60, 100, 3), (90, 70, 9)]:
        xyz = np.array([theirs.TransformIndexToPhysicalPoint(index)]) * LPS
        assert volume.at(xyz)[0] == pytest.approx(theirs[index], abs=0.5)
    assert theirs[60, 100, 3] > 0


def test_a_series_that_is_not_the_t1w_is_refused_without_naming_the_patient(raw_focus, tmp_path, capfd):
    out, target = raw_focus("left") / "out", tmp_path / "export"

    def refusal(series, expect=65):
        said = export(out, series, target, expect=expect)
        assert not target.exists()
        return said.err

    assert "is not the image of the T1w" in refusal(scanner_series(tmp_path / "Müller moved", True, shift_mm=1))
    assert "or not all of it" in refusal(scanner_series(tmp_path / "Müller half", True, slices=slice(80, 156)))
    assert "does not exist" in refusal(tmp_path / "Müller none", 66)
    assert "no MR images" in refusal(write(tmp_path / "Müller text/a.dcm", "text").parent)
    series = scanner_series(tmp_path / "Müller", slices=slice(80, 90))
    whole = (series / "Müller 4").read_bytes()
    (series / "Müller 4").write_bytes(whole[:-3000])
    assert "damaged" in refusal(series)
    (series / "Müller 4").unlink()
    assert "slices are missing" in refusal(series)
    scanner_series(series / "other", slices=slice(80, 82))
    assert "2 MR series" in refusal(series)
    assert "ller" not in "".join(capfd.readouterr())  # from the libraries' C code


def test_nothing_is_exported_into_a_dataset_or_without_a_finding_in_a_t1w(raw_focus, study, tmp_path):
    out, series = raw_focus("left") / "out", write(tmp_path / "series/a").parent
    for target, said in (
        (out / "dicom", "a BIDS dataset"),
        (series / "new", "never written"),
        (tmp_path, "not an empty"),
    ):
        assert said in export(out, series, target, expect=64).err
    target = tmp_path / "export"
    assert "It holds: epiloc" in export(out, series, target, "--method", "epik", expect=18).err
    assert "without a T1w" in export(study / "out", series, target, expect=65).err
    assert "no finding" in export(study / "out", series, target, "--participant-label", "02", expect=65).err
