import subprocess
import sys

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scanfiles import tilt, with_axes
from scipy import ndimage

from fdbids import fractal_dimension, regional_fd
from fdbids.anatomy.images.interpolation import heaviest_label
from fdbids.anatomy.images.volume import Volume, sample
from fdbids.anatomy.regional import ScanTissue, measure_regions
from fdbids.anatomy.tissue import Tissue, classify, outside_ventricles
from fdbids.errors import BadData


def two_balls(spacing=(1, 1, 1)):
    shape = np.rint(np.divide((60, 40, 40), spacing)).astype(int)
    points = (np.moveaxis(np.indices(shape), 0, -1) + 0.5) * spacing
    labels = 7 * (np.linalg.norm(points - [17, 20, 20], axis=-1) < 13)
    labels += 70_000 * (np.linalg.norm(points - [46, 20, 20], axis=-1) < 9)
    return nib.Nifti1Image(labels.astype(np.int32), np.diag([*spacing, 1]))


def test_measures_each_label_of_an_image_or_a_file(tmp_path):
    image = two_balls()
    image.to_filename(tmp_path / "labels.nii.gz")
    table = regional_fd(image)
    pd.testing.assert_frame_equal(table, regional_fd(tmp_path / "labels.nii.gz"))
    assert table["index"].tolist() == [7, 70_000]
    for row in table.to_dict("records"):
        mask = image.get_fdata() == row["index"]
        assert row["fd"] == fractal_dimension(mask)
        assert row["fd_surface"] == fractal_dimension(mask & ~ndimage.binary_erosion(mask))
        assert row["volume_mm3"] == mask.sum()


@pytest.mark.parametrize("spacing", [(0.5, 0.5, 1), (0.7, 0.7, 0.7), (2, 2, 2)])
def test_voxel_size_barely_matters(spacing):
    table = regional_fd(two_balls(spacing))
    assert table["fd"].tolist() == pytest.approx(regional_fd(two_balls())["fd"].tolist(), abs=0.02)
    _, counts = np.unique(two_balls(spacing).dataobj, return_counts=True)
    assert table["volume_mm3"].to_numpy() == pytest.approx(counts[1:] * np.prod(spacing), rel=0.05)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (0.5, 0.5, 1)])
def test_axes_and_tilt_do_not_matter(spacing):
    image = two_balls(spacing)
    turned = with_axes(nib.Nifti1Image(image.dataobj, tilt(30) @ image.affine), "PSL")
    columns = ["fd", "fd_surface", "volume_mm3"]
    pd.testing.assert_frame_equal(regional_fd(turned)[columns], regional_fd(image)[columns])


def test_empty_and_cut_regions_get_no_number():
    table = regional_fd(two_balls().slicer[10:], {7: "cut", 8: "empty", 70_000: "whole"})
    assert table["reason"].str[:7].tolist()[:2] == ["cut off", "no voxe"]
    assert table["reason"].isna().tolist() == [False, False, True]
    missing = table.set_index("name").drop(columns=["index", "reason"]).isna()
    assert missing.all(axis=1).to_dict() == {"cut": True, "empty": True, "whole": False}
    assert not missing.loc["whole"].any()
    assert regional_fd(nib.Nifti1Image(np.zeros((5, 5, 5), np.uint8), np.eye(4))).empty


def test_an_intensity_image_is_refused():
    with pytest.raises(BadData, match="not a label image"):
        regional_fd(nib.Nifti1Image(np.full((5, 5, 5), 0.4), np.eye(4)))


def test_a_region_too_small_for_the_boxes_keeps_its_volume_alone():
    labels = np.pad(np.ones((4, 4, 4), np.uint8), 1)
    row = regional_fd(nib.Nifti1Image(labels, np.eye(4))).iloc[0]
    assert row.dropna().index.tolist() == ["index", "name", "volume_mm3", "reason"]
    assert row["volume_mm3"] == 64
    assert "too small" in row["reason"]


@pytest.mark.parametrize(
    ("kind", "grey", "own"),
    [
        ("cortex", [1, 8], [8]),
        ("nucleus", [1, 2, 8], [1, 2]),
        ("white", [1, 8], [2]),
        ("other", [1, 8], [1]),
    ],
)
def test_a_regions_kind_decides_which_tissue_is_counted(kind, grey, own):
    labels = np.pad(np.ones((12, 12, 12), np.uint8), 1)
    tissue = np.random.default_rng(0).choice(list(Tissue), labels.shape) * labels
    table, _ = measure_regions(labels, labels, {1: "Putamen"}, {}, ScanTissue(tissue, {1: kind}))
    assert table["fd_gm"].item() == fractal_dimension(np.isin(tissue, grey))
    assert table["fd_local"].item() == pytest.approx(fractal_dimension(np.isin(tissue, own)))
    assert table["gm_volume_mm3"].item() == np.isin(tissue, own).sum()


def test_every_missing_value_has_a_reason():
    labels = np.repeat(np.arange(5, dtype=np.uint8), 8)[:, None, None] * np.ones((8, 8), np.uint8)
    tissue = np.choose(labels, [0, Tissue.RIBBON, Tissue.CSF, Tissue.RIBBON, Tissue.WHITE])
    kinds = {1: "cortex", 2: "cortex", 3: "cortex", 4: "white"}
    names = {index: str(index) for index in range(1, 6)}
    table, _ = measure_regions(labels, labels, names, {3: "lesion"}, ScanTissue(tissue, kinds))
    assert table["reason"].fillna("").str.partition(":")[0].tolist() == [
        "",
        "too little tissue for fd_gm and fd_local",
        "lesion",
        "too little tissue for fd_gm",
        "no voxel has its label",
    ]
    assert table.drop(columns="reason").isna().any(axis=1).equals(table["reason"].notna())


def test_tissue_classes_are_those_of_k_means():
    from sklearn.cluster import KMeans

    random = np.random.default_rng(0)
    values = random.normal(random.choice([0.3, 0.66, 0.97], 20_000, p=[0.15, 0.5, 0.35]), 0.06)
    expected = KMeans(3, init=[[0.3], [0.6], [1]], tol=0).fit_predict(values[:, None])
    classes = np.array([Tissue.CSF, Tissue.GREY, Tissue.WHITE])
    assert np.mean(classify(values) == classes[expected]) > 0.999


def test_label_interpolation_picks_the_largest_trilinear_weight():
    random = np.random.default_rng(0)
    labels, points = random.integers(0, 4, (5, 6, 7)), random.uniform(-2, 8, (3000, 3))
    weights = [
        ndimage.map_coordinates(
            (labels == k) * 1.0, points.T, order=1, mode="grid-constant", cval=k == 0
        )
        for k in range(4)
    ]
    assert np.array_equal(
        sample(Volume(labels, np.eye(4)), points, heaviest_label), np.argmax(weights, axis=0)
    )


def test_the_nipype_interface_writes_the_same_table(tmp_path):
    from fdbids.workflow import RegionalFD

    two_balls().to_filename(path := tmp_path / "labels.nii")
    written = RegionalFD(label_file=path).run(cwd=tmp_path).outputs.out_file
    assert pd.read_csv(written, sep="\t")["fd"].tolist() == pytest.approx(
        regional_fd(path)["fd"].tolist()
    )


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import fdbids; fdbids.regional_fd, fdbids.fractal_dimension", "torch nipype bids"),
        ("import fdbids.cli.main", "numpy pandas nibabel"),
        ("import fdbids.cli.participant", "torch nipype matplotlib"),
    ],
)
def test_heavy_libraries_load_only_when_needed(code, unwanted):
    script = f"{code}; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not set(unwanted.split()) & set(loaded)


def test_only_deep_nuclei_are_kept_out_of_the_ventricles():
    brain, labels = np.full((30, 20, 20), 0.7), np.zeros((30, 20, 20), np.uint8)
    brain[15:] = 0.1
    labels[8:22, 4:10, 4:16], labels[8:22, 10:16, 4:16] = 1, 2
    kept = outside_ventricles(Volume(labels, np.eye(4)), [1], Volume(brain, np.eye(4))).data
    assert np.array_equal(kept == 1, (labels == 1) & (brain > 0.5))
    assert np.array_equal(kept == 2, labels == 2)
