"""Filters for whole brains of 1 mm voxels, several times faster than SciPy's general ones."""

from collections.abc import Sequence

import numpy as np
from nibabel.affines import from_matvec

from fdbids.anatomy.images.interpolation import gaussian_matrix, linear_matrix, separable
from fdbids.anatomy.images.volume import Volume
from fdbids.fractal.boxcount import along

_LOBES = 3  # of the Lanczos kernel
_MARGIN = 2


def _gaussian_matrix(side: int, sigma: float) -> np.ndarray:
    return gaussian_matrix(side, sigma, "nearest", 4)


def gaussian(image: np.ndarray, sigma: float) -> np.ndarray:
    """The image smoothed by a Gaussian of ``sigma`` voxels."""
    return separable(image, (_gaussian_matrix(side, sigma) for side in image.shape))


def enlarged(
    coarse: np.ndarray,
    step: float | np.ndarray,
    shape: Sequence[int],
    start: float | np.ndarray = 0,
) -> np.ndarray:
    """Linear interpolation to ``shape``, with ``step`` new voxels to each old one.

    The first new voxel lies at the old index ``start``. Both may differ between the axes.
    """
    axes = zip(shape, coarse.shape, np.full(3, step), np.full(3, start), strict=True)
    matrices = (
        linear_matrix(first + np.arange(side) / many, known) for side, known, many, first in axes
    )
    return separable(coarse, matrices)


def local_mean(image: np.ndarray, weights: np.ndarray, sigma: float, default: float) -> np.ndarray:
    """The weighted mean around each voxel. It tends to ``default`` where there is little weight."""
    step, weights = 4, weights.astype(np.float32)
    matrices = [_gaussian_matrix(side, sigma)[::step] for side in image.shape]
    total = separable(weights, matrices)
    least = 0.02 * total.max() + 1e-12
    mean = (separable(weights * image, matrices) + least * default) / (total + least)
    return enlarged(mean, step, image.shape)


def _lanczos_matrix(side: int, spacing: float) -> np.ndarray:
    """From voxels of this spacing to 1 mm, with neither blur nor aliasing."""
    positions = np.arange(int((side - 1) * spacing + 1e-3) + 1) / spacing
    offsets = (positions[:, None] - np.arange(side)) * min(spacing, 1)
    kernel = np.sinc(offsets) * np.sinc(offsets / _LOBES) * (abs(offsets) < _LOBES)
    kernel[abs(kernel) < 1e-9] = 0
    return kernel / kernel.sum(axis=1, keepdims=True)


def in_millimetre_voxels(brain: Volume) -> Volume:
    """A brain on its own axes at 1 mm, with a margin. A scan of 1 mm is not interpolated."""
    shift = from_matvec(np.eye(3), np.full(3, -_MARGIN))
    padded = Volume(np.pad(brain.data, _MARGIN), brain.affine @ shift)
    spacing = padded.grid.spacing
    image = separable(padded.data, map(_lanczos_matrix, padded.data.shape, spacing))
    inside = enlarged(padded.data > 0, spacing, image.shape) >= 0.5
    return Volume(np.maximum(image, 1e-3) * inside, padded.affine @ np.diag([*1 / spacing, 1]))


def in_own_voxels(image: np.ndarray, brain: Volume) -> np.ndarray:
    """An image on the grid that ``in_millimetre_voxels`` gave a brain, back on that brain's."""
    spacing = brain.grid.spacing
    return enlarged(image, 1 / spacing, brain.data.shape, _MARGIN * spacing)


def gradient_size(image: np.ndarray) -> np.ndarray:
    """The length of the gradient, by central differences."""
    squares = np.zeros_like(image)
    for axis in range(3):
        step = image[along(axis, slice(2, None))] - image[along(axis, slice(-2))]
        squares[along(axis, slice(1, -1))] += np.square(step, out=step)
    return np.sqrt(squares, out=squares) / 2


def grown(mask: np.ndarray) -> np.ndarray:
    """The mask, and the voxels that share a face with it."""
    result = mask.copy()
    for axis in range(3):
        ahead, behind = along(axis, slice(1, None)), along(axis, slice(-1))
        result[ahead] |= mask[behind]
        result[behind] |= mask[ahead]
    return result


def spread(seeds: np.ndarray, through: np.ndarray, steps: int) -> np.ndarray:
    """The seeds, and what they reach in so many steps from face to face within ``through``."""
    for _ in range(steps):
        seeds = seeds | (grown(seeds) & through)
    return seeds


def squared_distance(mask: np.ndarray, reach: int) -> np.ndarray:
    """The squared distance from a mask, exact up to ``reach`` voxels (at most 11), then larger."""
    distance = ~mask * np.uint8(reach**2 + 1)
    for axis in range(3):
        before = distance.copy()
        for step in range(1, reach + 1):
            further = before + np.uint8(step**2)
            ahead, behind = along(axis, slice(step, None)), along(axis, slice(-step))
            np.minimum(distance[ahead], further[behind], out=distance[ahead])
            np.minimum(distance[behind], further[ahead], out=distance[behind])
    return distance
