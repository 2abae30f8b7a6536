"""Which regions get no value, on the template with known faults and on real patients."""

import numpy as np
import pandas as pd
import pytest
from scanfiles import place, sidecar
from scipy import ndimage

from benchmarks.truth import output
from fdbids.anatomy.aligned import survey
from fdbids.anatomy.atlases.reference import AAL, COLIN27, atlas_labels, template_brain
from fdbids.anatomy.images.volume import Grid, Volume, resample_labels, resample_mask
from fdbids.anatomy.placement import CUT_OFF, LESION, place_atlas, place_segmentation
from fdbids.anatomy.qc.assessment import assess_segmentation
from fdbids.anatomy.qc.checks import judge
from fdbids.anatomy.tissue import outside_ventricles
from fdbids.anatomy.truncation import flat_cuts

NAMES = dict(AAL.regions)


@pytest.fixture(scope="module")
def colin():
    brain = template_brain(COLIN27)
    return brain.padded_to(Grid.around(brain.grid.corners, brain.affine, 1, 8))


@pytest.fixture(scope="module")
def truth(colin):
    return resample_labels(atlas_labels(AAL), colin)


def placed(colin, truth, data):
    grid = Grid.around(colin.grid.corners, np.eye(4), 2, 0)
    brain, warp = colin.with_data(data.astype(np.float32)), Volume(grid.points(), grid.affine)
    aligned = survey(brain, warp, colin.grid, COLIN27)
    return place_atlas(truth, brain, warp, aligned, colin.grid, AAL)


def shares(truth, area):
    return pd.Series(ndimage.mean(area, truth.data, list(NAMES)), list(NAMES))


def test_a_brain_without_contrast_between_its_tissues_loses_no_region(colin, truth):
    flat = np.where(colin.data > 0.4, 0.9 + 0.1 * colin.data, colin.data)
    assert placed(colin, truth, flat).excluded == {}


@pytest.mark.parametrize(
    "beyond",
    [
        lambda x, y, z: z > 72,
        lambda x, y, z: 0.8 * y - 0.6 * z > 48,
        lambda x, y, z: (y > 35) & (z < 0),
    ],
    ids=["crown", "oblique defacing", "notch"],
)
def test_the_regions_that_a_flat_cut_reaches_are_excluded(colin, truth, beyond):
    gone = beyond(*np.moveaxis(colin.grid.points(), -1, 0))
    excluded, lost = placed(colin, truth, colin.data * ~gone).excluded, shares(truth, gone)
    near = shares(truth, ndimage.binary_dilation(gone, iterations=3))
    assert (lost > 0.05).any()
    assert set(lost.index[lost > 0.05]) <= excluded.keys() <= set(near.index[near > 0])
    assert CUT_OFF in excluded.values()


@pytest.mark.parametrize(
    ("shift", "radius", "reason"), [(9, 0, "ribbon"), (0, 30, "cavities and lesions")]
)
def test_the_warp_and_lesions_are_judged_with_supplied_labels_too(colin, shift, radius, reason):
    grid = Grid.around(colin.grid.corners, np.eye(4), 2, 0)
    ball = np.linalg.norm(colin.grid.points() - [-46, -15, 18], axis=-1) < radius
    brain = colin.with_data(np.where(ball, 0.2 * colin.data, colin.data).astype(np.float32))
    warp = Volume(grid.points() + np.array([0, shift, 0]), grid.affine)
    verdict = judge(assess_segmentation(brain, colin.grid, warp))
    assert verdict.status == "warn"
    assert any(reason in text for text in verdict.reasons)


def test_the_steps_between_thick_slices_are_no_cuts(colin, truth):
    thick = Volume(colin.data[:, :, ::3], colin.affine @ np.diag([1, 1, 3, 1]))
    brain = colin.with_data(colin.data * resample_mask(thick, colin.grid).data)
    assert not flat_cuts(brain, thick.grid).any()


def test_a_segmentation_loses_the_regions_that_padding_cuts(colin, truth, tmp_path):
    kept = colin.grid.points()[..., 2] < 65
    file = truth.with_data(truth.data * kept).save(tmp_path / "labels.nii")
    brain = colin.with_data(colin.data * kept)
    placement, _ = place_segmentation(file, np.eye(4), brain, colin.grid, AAL)
    cut = {NAMES[i] for i in placement.excluded}
    assert {"Precentral_L", "Paracentral_Lobule_R"} <= cut
    assert not [name for name in cut if name.startswith(("Temporal", "Occipital"))]


@pytest.mark.parametrize("level", [0, 0.2, 0.7], ids=["outside the mask", "fluid", "tumour"])
def test_the_regions_that_are_mostly_lesion_are_excluded(colin, truth, level):
    ball = np.linalg.norm(colin.grid.points() - [-46, -15, 18], axis=-1) < 30
    texture = np.random.default_rng(0).uniform(0.95, 1.05, ball.shape)
    result = placed(colin, truth, np.where(ball & (colin.data > 0), level * texture, colin.data))
    lost = shares(truth, ball)
    assert (lost > 0.8).sum() >= 2
    assert set(lost.index[lost > 0.8]) <= result.excluded.keys() <= set(lost.index[lost > 0.3])
    assert set(result.excluded.values()) == {LESION}
    assert result.metrics["missing_regions"] == 0


@pytest.mark.parametrize("fluid", [0.1, 0.45])
def test_an_enlarged_ventricle_is_not_counted_as_caudate(colin, truth, fluid):
    caudate = truth.data == 71
    ventricle = ndimage.binary_dilation(colin.data < 0.4, iterations=4, mask=colin.data > 0)
    ventricle &= ndimage.binary_dilation(caudate, iterations=12)
    brain = colin.with_data(np.where(ventricle, fluid, colin.data.clip(0.7) * (colin.data > 0)))
    kept = outside_ventricles(truth, range(71, 79), brain).data == 71
    assert (caudate & ventricle).sum() > 0.25 * caudate.sum()
    assert kept[caudate & ndimage.binary_erosion(ventricle)].mean() < 0.1
    assert kept[caudate & ~ventricle].mean() > 0.97


def test_patients_lose_the_regions_of_their_lesions_and_no_others(real_data, fdbids, tmp_path):
    inside = {"sub-stroke": {"SupraMarginal_L", "Heschl_L"}, "sub-glioma": {"Temporal_Sup_L"}}
    for src in inside:
        scan = next(real_data.rglob(f"{src}_T1w.nii.gz"))
        place(tmp_path / "bids", scan.name, scan.read_bytes())
    fdbids(tmp_path / "bids", out := tmp_path / "out", "participant")
    for src, regions in inside.items():
        table = pd.read_csv(output(out, src, "atlas-AAL_desc-fd_morph.tsv"), sep="\t")
        missing = set(table["name"][table["fd"].isna()])
        assert regions <= missing
        assert all(name.endswith("_L") for name in missing)
        assert sidecar(out, src)["QC"]["Status"] == "warn"
