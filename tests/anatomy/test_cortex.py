"""The ribbon, on a folded phantom whose truth is known and on the template itself."""

import numpy as np
import pytest
from scipy import ndimage

from benchmarks.truth import dice
from fdbids import fractal_dimension
from fdbids.anatomy.aligned import survey
from fdbids.anatomy.atlases.reference import AAL, COLIN27, atlas_labels, template_brain
from fdbids.anatomy.cortex import filters, surfaces
from fdbids.anatomy.cortex.freesurfer import freesurfer_cortex
from fdbids.anatomy.cortex.parcels import regional_shares, ribbon_labels
from fdbids.anatomy.cortex.ribbon import find_cortex
from fdbids.anatomy.cortex.summary import cortex_table, tissue_volumes
from fdbids.anatomy.cortex.zones import CORTEX, ZONES, Zones
from fdbids.anatomy.images.volume import Grid, Volume, resample_labels
from fdbids.fractal.boxcount import mean_box_counts

X, Y, Z = np.indices((84, 84, 84)) - 41.5
RADIUS = np.sqrt(X**2 + Y**2 + Z**2)
_white = 29 + 4 * np.sin(X / 4) * np.cos(Y / 4) + 2 * np.sin(Z / 4) > RADIUS
# Millimetres outside the white surface.
HEIGHT = ndimage.gaussian_filter(
    ndimage.distance_transform_edt(~_white) - ndimage.distance_transform_edt(_white), 0.8
)
TRUTH = (HEIGHT > 0) & (HEIGHT < 3)


def phantom(grey=0.65, thickness=3.0):
    """A ball of white matter around a ventricle, under a folded cortex and CSF."""
    image = 0.15 + (grey - 0.15) * (thickness + 0.5 - HEIGHT).clip(0, 1)
    image += (1 - grey) * (0.5 - HEIGHT).clip(0, 1)
    image = ndimage.gaussian_filter(np.where(RADIUS < 7, 0.15, image), 0.5)
    return image * (HEIGHT < 6.5)


@pytest.fixture
def ribbon_of(monkeypatch):
    index = ZONES.reset_index().set_index("name")["index"]
    zone = np.select([RADIUS < 8, RADIUS < 13], index[["ventricles", "central_white"]], 1)
    layer = np.where(HEIGHT > 3, 0, CORTEX + np.rint(-HEIGHT).clip(0, 9))
    zones = Zones(*(np.pad(a.astype(np.uint8), 2, "edge") for a in (zone, layer)))
    monkeypatch.setattr(surfaces, "carry_zones", lambda *_: zones)

    def find(image):
        white, pial, lobes = surfaces.find_surfaces(Volume(image.astype("f4"), np.eye(4)), None)
        return ((white.data <= 0) & (pial.data > 0) & (lobes.data > 0))[2:-2, 2:-2, 2:-2]

    return find


@pytest.mark.parametrize("grey", [0.42, 0.65, 0.8])
def test_the_ribbon_is_found_at_any_contrast(ribbon_of, grey):
    found = ribbon_of(phantom(grey))
    assert dice(found, TRUTH) > 0.9
    assert found.sum() == pytest.approx(ribbon_of(phantom()).sum(), rel=0.04)


def test_bias_and_noise_move_it_less_than_a_thinner_cortex_does(ribbon_of):
    noise = np.random.default_rng(0).normal(0, 0.03, X.shape) * (HEIGHT < 6.5)
    plain, biased, noisy, thinner = (
        fractal_dimension(ribbon_of(image))
        for image in (
            phantom(),
            phantom() * np.exp(X / 400),
            abs(phantom() + noise),
            phantom(thickness=2.7),
        )
    )
    assert plain - thinner > 0.015
    assert [biased, noisy] == pytest.approx([plain, plain], abs=0.005)


@pytest.mark.parametrize(
    ("where", "brightness"),
    [
        pytest.param((HEIGHT > 4.5) & (HEIGHT < 6.5) & (Z > 0), 0.65, id="dura"),
        pytest.param((HEIGHT > 3.2) & (HEIGHT < 4.5) & (abs(X) < 2), 1.3, id="enhancing vein"),
        pytest.param((RADIUS > 7) & (HEIGHT < -3) & (X > 0) & (abs(Z) < 4), 0.65, id="lesion"),
    ],
)
def test_what_is_not_cortex_stays_out(ribbon_of, where, brightness):
    found = ribbon_of(np.where(where, brightness, phantom()))
    assert found[where].mean() < 0.03
    assert dice(found, TRUTH) > 0.9


def test_filters_equal_scipys():
    random = np.random.default_rng(0)
    image, mask = random.random((9, 12, 14), "f4"), random.random((9, 12, 14)) < 0.01
    expected = ndimage.gaussian_filter(image, 1.2, mode="nearest")
    assert filters.gaussian(image, 1.2) == pytest.approx(expected, abs=1e-5)
    assert np.array_equal(filters.grown(mask), ndimage.binary_dilation(mask))
    squares = np.rint(ndimage.distance_transform_edt(~mask) ** 2)
    assert np.array_equal(filters.squared_distance(mask, 3), np.minimum(squares, 10))


@pytest.mark.parametrize("spacing", [(1, 1, 1), (0.5, 0.7, 2)])
def test_voxels_keep_their_place_at_one_millimetre_and_back(spacing):
    grid = Grid(tuple(int(40 / side) for side in spacing), np.diag([*spacing, 1]))
    brain = Volume(3 + np.sin(grid.points() / 5).sum(axis=-1).astype("f4"), grid.affine)
    image = filters.in_millimetre_voxels(brain)
    expected, core = 3 + np.sin(image.grid.points() / 5).sum(axis=-1), (slice(12, -12),) * 3
    assert image.data[core] == pytest.approx(expected[core], abs=0.04)
    assert filters.in_own_voxels(expected, brain) == pytest.approx(brain.data, abs=0.02)


def test_missed_folds_join_the_nearest_region_but_a_partial_atlas_does_not_spread():
    labels = np.select([abs(X) < 2, X < 0], [9, 1], 2) * (HEIGHT < 2)
    parcels = ribbon_labels(TRUTH, labels, cortical=[1, 2])
    assert parcels[TRUTH].all()
    assert np.mean(parcels[TRUTH] == np.where(X < 0, 1, 2)[TRUTH]) > 0.99
    shares = regional_shares(TRUTH, parcels)
    assert shares[1] + shares[2] == pytest.approx(mean_box_counts(TRUTH), rel=1e-5)
    assert np.array_equal(ribbon_labels(TRUTH, labels, cortical=[1]), TRUTH & (labels == 1))


def cortex_of_template(top=None, change=lambda data: data):
    whole = template_brain(COLIN27)
    whole = whole.with_data(change(whole.data))
    brain = whole.part((slice(0, 999), slice(0, 999), slice(0, top))) if top else whole
    around = Grid.around(whole.grid.corners, np.eye(4), 2, 4)
    warp = Volume(around.points().astype("f4"), around.affine)
    return find_cortex(brain, warp, survey(brain, warp, brain.grid, COLIN27), brain.grid)


def test_the_templates_cortex_holds_no_cerebellum_or_nucleus_and_left_is_left():
    cortex = cortex_of_template()
    atlas = resample_labels(atlas_labels(AAL), cortex.ribbon).data[cortex.ribbon.data]
    assert np.isin(atlas, range(71, 79)).mean() < 0.002
    assert (atlas == 0).mean() < 0.06  # this AAL has no cerebellum
    left = cortex.tissue.with_data(cortex.lobes % 2).occupied_points()
    assert np.mean(left[:, 0] < 2) > 0.99
    table = cortex_table(cortex).set_index("name")
    assert table.index[:5].tolist() == ["cortex", "cortex_L", "cortex_R", "frontal_L", "frontal_R"]
    assert table.loc["cortex", "fd"] == fractal_dimension(cortex.ribbon.data)
    assert table["gm_volume_mm3"][3:].sum() == cortex.ribbon.data.sum()
    volumes = tissue_volumes(cortex)
    in_mask = np.count_nonzero(template_brain(COLIN27).data)
    assert volumes["brain_volume_mm3"] + volumes["csf_volume_mm3"] == in_mask


def test_lobes_that_are_cut_off_and_the_volumes_get_no_number():
    cortex = cortex_of_template(top=120)
    table = cortex_table(cortex).set_index("name")
    assert table["fd"].isna().equals(table["reason"].notna())
    assert table.loc[["cortex", "cortex_L", "frontal_R", "parietal_L"], "fd"].isna().all()
    assert table.loc[["temporal_L", "insula_R"], "fd"].notna().all()
    assert set(tissue_volumes(cortex).values()) == {None}


@pytest.mark.parametrize(("left", "right", "lobes"), [(1024, 2011, 2), (3, 42, 0)])
def test_freesurfers_labels_give_their_own_ribbon(left, right, lobes):
    labels = np.select([TRUTH & (X < 0), TRUTH, RADIUS < 7, HEIGHT <= 0], [left, right, 17, 2])
    volume = Volume(labels, np.eye(4))
    cortex = freesurfer_cortex(volume, volume, HEIGHT < 6.5)
    table = cortex_table(cortex).set_index("name")
    assert np.array_equal(cortex.ribbon.data, TRUTH)
    assert table.loc["cortex_L", "fd"] == fractal_dimension(labels == left)
    assert table.dropna(subset="fd").index[3:].tolist() == ["frontal_L", "occipital_R"][:lobes]
    assert tissue_volumes(cortex)["white_volume_mm3"] == np.sum(labels == 2)
    assert tissue_volumes(cortex)["grey_volume_mm3"] == np.sum(labels > 2)


def test_a_freesurfer_region_that_is_cut_by_defacing_costs_its_lobe_and_the_volumes():
    volume = Volume(np.select([TRUTH & (X < 0), TRUTH], [1024, 2011]), np.eye(4))
    cortex = freesurfer_cortex(volume, volume, HEIGHT < 6.5, excluded=[1024])
    assert cortex_table(cortex).dropna(subset="fd")["name"].tolist() == ["cortex_R", "occipital_R"]
    assert set(tissue_volumes(cortex).values()) == {None}


def test_a_lobe_that_is_shaved_flat_or_holds_a_tumour_gets_no_number():
    def spoil(data):
        points = template_brain(COLIN27).grid.points()
        tumour = (np.linalg.norm(points - [-42, -8, -8], axis=-1) < 28) & (data > 0)
        texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=data.shape), 2)
        return np.where(tumour, 0.75 + 2 * texture, data * (points[..., 1] > -95)).astype("f4")

    cortex = cortex_of_template(change=spoil)
    fd = cortex_table(cortex).set_index("name")["fd"]
    assert fd[["insula_L", "temporal_L", "occipital_L"]].isna().all()
    assert fd[["insula_R", "frontal_R", "temporal_R"]].notna().all()
    assert not cortex.is_whole
