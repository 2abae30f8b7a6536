"""Resampling and smoothing, against SciPy on random grids."""

import numpy as np
import pytest
from nibabel.affines import from_matvec
from scipy import ndimage
from scipy.spatial.transform import Rotation

from fdbids.anatomy.images.interpolation import heaviest_label, nearest
from fdbids.anatomy.images.masks import large_parts, largest_part, solid
from fdbids.anatomy.images.volume import (
    Grid,
    Volume,
    look_up,
    resample,
    resample_mask,
    sample,
    smoothed,
)


@pytest.fixture(params=range(24))
def random(request):
    return np.random.default_rng(request.param)


def two_grids(random):
    """They overlap in part. Half of the pairs are parallel, and a side may have one voxel."""
    turns = Rotation.random(2, random).as_matrix()[[0, random.integers(2)]]
    grids = []
    for turn, longest in zip(turns, (12, 40), strict=True):
        shape = random.integers(1, longest, 3)
        axes = turn * random.uniform(0.5, 2, 3) * random.choice([-1, 1], 3)
        affine = from_matvec(axes, random.normal(0, 0.3, 3) - axes @ (shape - 1) / 2)
        grids.append(Grid(tuple(shape.tolist()), affine))
    return grids


def by_scipy(data, source, target, order=1, mode="nearest"):
    at = np.moveaxis(source.indices(target.points()), -1, 0)
    return ndimage.map_coordinates(data.astype(float), at, order=order, mode=mode)


def covered(source, target):
    at = source.indices(target.points())
    return ((at > -0.5) & (at < np.array(source.shape) - 0.5)).all(axis=-1)


def test_an_image_is_interpolated_within_its_voxels_and_is_0_beyond_them(random):
    source, target = two_grids(random)
    image = Volume(random.normal(size=source.shape), source.affine)
    expected = by_scipy(image.data, source, target) * covered(source, target)
    within = Volume(random.random(target.shape) < 0.3, target.affine)
    assert np.array_equal(source.contains(target.points()), covered(source, target))
    assert np.allclose(resample(image, target).data, expected, atol=1e-4)
    assert np.allclose(resample(image, within).data, expected * within.data, atol=1e-4)
    assert np.allclose(sample(image, target.points()), expected, atol=1e-4)


def test_a_field_keeps_its_edge(random):
    source, target = two_grids(random)
    field = Volume(random.normal(size=(*source.shape, 3)), source.affine)
    expected = np.stack([by_scipy(field.data[..., c], source, target) for c in range(3)], axis=-1)
    assert np.allclose(resample(field, target).data, expected, atol=1e-4)
    assert np.allclose(sample(field, target.points()), expected, atol=1e-4)
    assert sample(field, np.empty((0, 3))).shape == (0, 3)


@pytest.mark.parametrize("order", ["C", "F"])
def test_labels_come_from_the_nearest_voxel_or_by_weight(random, order):
    source, target = two_grids(random)
    labels = random.integers(0, 4, source.shape).astype(np.uint16, order=order)
    closest = by_scipy(labels, source, target, order=0) * covered(source, target)
    weights = [by_scipy(labels == k, source, target, mode="grid-constant") for k in (1, 2, 3)]
    heaviest = np.argmax([1 - sum(weights), *weights], axis=0)
    assert np.array_equal(look_up(nearest(labels), source, target).data, closest)
    assert np.array_equal(look_up(heaviest_label(labels), source, target).data, heaviest)


def test_a_mask_is_where_half_of_the_weight_lies(random):
    source, target = two_grids(random)
    mask = np.pad(random.random(source.shape) < 0.7, 1)
    source = Grid(mask.shape, source.affine)
    expected = by_scipy(mask, source, target, mode="grid-constant") >= 0.5
    assert np.array_equal(resample_mask(Volume(mask, source.affine), target).data, expected)


def test_smoothing_is_gaussian_in_millimetres(random):
    _, grid = two_grids(random)
    image, sigma = random.normal(size=grid.shape), random.choice([0, 0.7, 2.5], 3)
    expected = ndimage.gaussian_filter(image, sigma / grid.spacing, mode="constant", truncate=3)
    assert np.allclose(smoothed(Volume(image, grid.affine), sigma).data, expected, atol=1e-5)


def test_connected_parts_are_those_of_scipy(random):
    mask = ndimage.gaussian_filter(random.normal(size=(30, 24, 27)), 1) > random.uniform(-0.2, 0.1)
    parts, _ = ndimage.label(mask)
    sizes = np.bincount(parts[mask])
    assert np.array_equal(largest_part(mask), parts == sizes.argmax())
    assert np.array_equal(large_parts(mask, 0.01), (sizes > 0.01 * sizes.max())[parts])
    assert np.array_equal(solid(mask), ndimage.binary_fill_holes(parts == sizes.argmax()))
    assert not largest_part(np.zeros_like(mask)).any()
