"""Masks that hold a face or skull are mended, or else nothing that shows them is stored."""

import nibabel as nib
import numpy as np
import pytest
from scanfiles import place, sidecar
from scipy import ndimage

from benchmarks.spoil import regrown
from benchmarks.truth import output, voxels
from fdbids.anatomy import masking, threads
from fdbids.anatomy.brain import corrected_brain, extract_brain, foreground
from fdbids.anatomy.images.conform import conform
from fdbids.anatomy.images.masks import solid
from fdbids.anatomy.images.reading import read_image
from fdbids.anatomy.images.volume import Volume
from fdbids.anatomy.qc.assessment import assess_segmentation
from fdbids.anatomy.qc.checks import CHECKS, grade, judge
from fdbids.errors import BadData


def conformed(real_data, src):
    return conform(read_image(next(real_data.rglob(f"{src}_T1w.nii.gz"))).volume, src).head


@pytest.fixture(scope="module")
def head(real_data):
    return conformed(real_data, "sub-ixi538")


@pytest.fixture(scope="module")
def masks(head):
    brain = extract_brain(head)
    skin = solid(ndimage.gaussian_filter(head.data, 1) > 0.08)
    at = head.grid.points() - brain.centre()
    face = skin & (at[..., 1] > 45) & (at[..., 2] < 0) & (at[..., 2] > -70)
    eye = skin & (np.linalg.norm(at - [30, 62, -32], axis=-1) < 22)
    loose = regrown(brain.data, head.grid.spacing, 4)
    return {
        "good": brain.data,
        "face": brain.data | face,
        "eye": brain.data | eye,
        "loose": loose,
        "scalp": regrown(brain.data, head.grid.spacing, 9),
    }


def test_the_mask_does_not_depend_on_the_number_of_threads(head, masks, monkeypatch):
    monkeypatch.setattr(threads, "count", lambda: 3)
    assert np.array_equal(extract_brain(head).data, masks["good"])


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("has_onednn", [True, False])
def test_the_networks_find_the_voxels_that_deepbet_itself_finds(head, has_onednn, monkeypatch):
    from deepbet.bet import BrainExtraction

    from fdbids.anatomy.extraction.two_stages import find_brain

    theirs = BrainExtraction(no_gpu=True).run_model(head.data.copy()) > 0.5
    if not has_onednn:
        monkeypatch.setattr("torch.backends.mkldnn.is_available", lambda: False)
    assert theirs.sum() > 100_000
    assert np.count_nonzero(find_brain(head.data) != theirs) <= 3


def test_a_blank_cube_has_no_brain():
    with pytest.raises(BadData, match="No brain was found"):
        extract_brain(Volume(np.ones((60, 60, 60), np.float32), np.eye(4)))


def assessed(head, mask):
    return assess_segmentation(corrected_brain(head, head.with_data(mask)), head.grid)


@pytest.mark.parametrize(
    ("kind", "status", "withheld"),
    [
        ("good", "pass", False),
        ("loose", "warn", False),
        ("eye", "fail", True),
        ("face", "fail", True),
        ("scalp", "fail", True),
    ],
)
def test_qc_judges_a_mask_without_a_warp(head, masks, kind, status, withheld):
    verdict = judge(assessed(head, masks[kind]) | {"voxel_mm": 1})
    assert (verdict.status, verdict.may_show_face) == (status, withheld)


@pytest.mark.parametrize("metric", ["non_brain_ml", "beyond_template_ml"])
def test_either_check_alone_sees_one_eye(head, masks, metric):
    assert judge({metric: assessed(head, masks["eye"])[metric]}).may_show_face


@pytest.mark.parametrize("kind", ["face", "eye", "loose", "scalp"])
def test_a_wrong_mask_is_trimmed_to_the_brain(head, masks, kind, monkeypatch):
    monkeypatch.setattr(masking, "extract_brain", lambda _: head.with_data(masks["good"]))
    assert np.array_equal(masking.mended(head, head.with_data(masks[kind])).data, masks["good"])


def test_a_mask_that_deepbet_agrees_with_is_kept(head, masks, monkeypatch):
    monkeypatch.setattr(masking, "extract_brain", lambda _: head.with_data(masks["loose"]))
    assert masking.mended(head, head.with_data(masks["loose"])) is None


@pytest.mark.parametrize("src", ["sub-1128_ses-1", "sub-bert", "sub-example"])
def test_a_stripped_brain_is_left_alone_without_asking_deepbet(real_data, src, monkeypatch):
    monkeypatch.delattr(masking, "extract_brain")
    brain = conformed(real_data, src)
    assert masking.mended(brain, foreground(brain)) is None


def test_a_mask_that_cuts_into_the_cortex_warns(real_data):
    brain = conformed(real_data, "sub-1003_ses-1")
    mask = foreground(brain).data
    grades = [
        grade(CHECKS["edge_brightness"], assessed(brain, each)["edge_brightness"])
        for each in (mask, regrown(mask, brain.grid.spacing, -2))
    ]
    assert grades == ["pass", "warn"]


@pytest.fixture(scope="module")
def with_eyes(head, masks, tmp_path_factory):
    """A scan that was stripped with its face left, and has a segmentation of all that is left."""
    root = tmp_path_factory.mktemp("eyes")
    place(root, "sub-1_T1w.nii.gz", head.with_data((head.data + 0.02) * masks["face"]))
    place(root / "own", "sub-1_dseg.nii.gz", Volume(masks["face"].astype(np.uint8), head.affine))
    (root / "own/dseg.tsv").write_text("index\tname\n1\tAll\n")
    return root


def test_no_image_of_a_stripped_scan_keeps_its_face(with_eyes, masks, fdbids, tmp_path):
    fdbids(with_eyes, tmp_path, "participant", "--derivatives", with_eyes / "own")
    assert sidecar(tmp_path, "sub-1")["Provenance"]["BrainMask"] == "mended"
    far = ~regrown(masks["good"], 2, 14)
    assert (masks["face"] & far).sum() > 10_000
    for ending in ("desc-brain_mask.nii.gz", "atlas-own_dseg.nii.gz"):
        assert not voxels(output(tmp_path, "sub-1", ending))[far].any()
    for path in tmp_path.glob("sub-1/anat/*.nii.gz"):
        image = nib.load(path)
        volume = np.count_nonzero(image.dataobj) * np.prod(image.header.get_zooms())
        assert volume < 1.35 * 8 * masks["good"].sum(), path.name


def test_skipping_extraction_withholds_the_images_of_a_face(with_eyes, fdbids, tmp_path):
    options = ["--derivatives", with_eyes / "own", "--skull-strip", "skip"]
    fdbids(with_eyes, tmp_path, "participant", *options)
    assert sidecar(tmp_path, "sub-1")["QC"]["Status"] == "fail"
    assert {path.suffix for path in tmp_path.glob("sub-1/anat/*")} == {".json", ".tsv"}
