"""Interpolating and filtering bare arrays, four to ten times faster than SciPy and ITK do.

Points are taken a few thousand at a time, so that every intermediate stays in cache. Whatever is
separable is a product with one small matrix for each axis.
"""

from collections.abc import Callable, Iterable
from itertools import product
from math import prod

import numpy as np
from scipy import ndimage

# From fractional indices, in three rows of 32-bit floats, to the values there, on a last axis.
Lookup = Callable[[np.ndarray], np.ndarray]

CORNERS = np.array(list(product((0, 1), repeat=3)))
_BLOCK = 16


class _Cells:
    """The cells of an array, each of which has eight voxels for its corners."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._last = np.array(shape, np.float32)[:, None] - 1
        self._strides = (shape[1] * shape[2], shape[2], 1)
        self.offsets = CORNERS @ (self._strides * (np.array(shape) > 1))

    def locate(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The flat index of each point's first corner, and how far along the cell it lies.

        At the far edges some corners lie beyond the array, but they have no weight.
        """
        fractions = indices.clip(0, self._last)
        first = np.floor(fractions)
        fractions -= first
        x, y, z = first.astype(np.int32)
        return (x * self._strides[0] + y * self._strides[1] + z).astype(np.intp), fractions

    def cover(self, indices: np.ndarray) -> np.ndarray:
        """Which points lie in a voxel."""
        x, y, z = (indices >= -0.5) & (indices < self._last + 0.5)
        return x & y & z


def trilinear(data: np.ndarray) -> Lookup:
    """Linear interpolation. Outside, an image is 0 and a field, of four axes, keeps its edge."""
    cells = _Cells(data.shape[:3])
    channels = np.moveaxis(data, -1, 0) if data.ndim == 4 else data[None]
    channels = np.ascontiguousarray(channels, np.float32).reshape(len(channels), -1)

    def interpolate(flat: np.ndarray, first: np.ndarray, fractions: np.ndarray) -> np.ndarray:
        values = [flat[offset:].take(first, mode="clip") for offset in cells.offsets]
        for fraction in fractions[::-1]:
            for low, high in zip(values[::2], values[1::2], strict=True):
                high -= low
                high *= fraction
                low += high
            values = values[::2]
        return values[0]

    def lookup(indices: np.ndarray) -> np.ndarray:
        located = cells.locate(indices)
        values = [interpolate(flat, *located) for flat in channels]
        return np.stack(values) if data.ndim == 4 else values[0] * cells.cover(indices)

    return lookup


def nearest(data: np.ndarray) -> Lookup:
    """The value of the nearest voxel, and 0 outside."""
    cells, flat = _Cells(data.shape), data.ravel()

    def lookup(indices: np.ndarray) -> np.ndarray:
        return flat.take(cells.locate(indices + 0.5)[0]) * cells.cover(indices)

    return lookup


def heaviest_label(labels: np.ndarray) -> Lookup:
    """The label with the largest trilinear weight, and 0 outside.

    Nearest neighbour would leave staircases, which box counting takes for structure. SimpleITK's
    ``sitkLabelLinear`` gives the same labels, but takes 4 s for a 1 mm brain.
    """
    padded = np.pad(labels, 1)
    cells, flat = _Cells(padded.shape), padded.ravel()
    # Most cells have one label at all eight corners, and need no vote.
    is_mixed = np.zeros(len(flat), bool)
    for offset in cells.offsets[1:]:
        is_mixed[:-offset] |= flat[:-offset] != flat[offset:]

    def lookup(indices: np.ndarray) -> np.ndarray:
        first, fractions = cells.locate(indices + 1)
        found, mixed = flat.take(first), np.flatnonzero(is_mixed.take(first))
        corners = flat.take(cells.offsets[:, None] + first.take(mixed), mode="clip")
        x, y, z = (np.stack([1 - f, f]) for f in fractions.take(mixed, 1))
        weights = (x[:, None, None] * y[None, :, None] * z[None, None, :]).reshape(8, -1)
        votes = ((corners[:, None] == corners) * weights).sum(axis=1)
        found[mixed] = corners[votes.argmax(axis=0), np.arange(len(mixed))]
        return found

    return lookup


def _along_axis(image: np.ndarray, axis: int, matrix: np.ndarray) -> np.ndarray:
    """The product along one axis. The matrix is a narrow band, so it is applied in blocks."""
    if matrix.shape[0] == matrix.shape[1] and np.array_equal(matrix, np.eye(len(matrix))):
        return image
    shape = (*image.shape[:axis], len(matrix), *image.shape[axis + 1 :])
    source = image.reshape(prod(shape[:axis]), image.shape[axis], -1)
    result = np.empty((len(source), len(matrix), source.shape[2]), np.float32)
    for start in range(0, len(matrix), _BLOCK):
        rows = slice(start, start + _BLOCK)
        used = np.flatnonzero(matrix[rows].any(axis=0))
        columns = slice(used[0], used[-1] + 1) if len(used) else slice(1)
        block, read = matrix[rows, columns], source[:, columns]
        if axis == 2:
            np.matmul(read[..., 0], block.T, out=result[:, rows, 0])
        else:
            np.matmul(block, read, out=result[:, rows])
    return result.reshape(shape)


def separable(image: np.ndarray, matrices: Iterable[np.ndarray]) -> np.ndarray:
    """The image times a matrix along each axis. Where none changes it, it may not be a copy."""
    image = np.ascontiguousarray(image, np.float32)
    for axis, matrix in reversed(list(enumerate(matrices))):
        image = _along_axis(image, axis, matrix.astype(np.float32))
    return image


def linear_matrix(indices: np.ndarray, side: int) -> np.ndarray:
    """Linear interpolation at fractional indices of an axis, which keeps its edge beyond them."""
    return np.maximum(1 - abs(indices.clip(0, side - 1)[:, None] - np.arange(side)), 0)


def gaussian_matrix(side: int, sigma: float, mode: str, truncate: float) -> np.ndarray:
    """``scipy.ndimage.gaussian_filter`` along one axis."""
    return ndimage.gaussian_filter(np.eye(side), (sigma, 0), mode=mode, truncate=truncate)
