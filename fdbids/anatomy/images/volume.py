"""Voxels with a place in the world, and resampling between such grids."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import nibabel as nib
import numpy as np
from isal import igzip
from nibabel.affines import apply_affine, from_matvec, voxel_sizes

from fdbids.anatomy.images.interpolation import (
    CORNERS,
    Lookup,
    gaussian_matrix,
    heaviest_label,
    linear_matrix,
    separable,
    trilinear,
)
from fdbids.fractal.boxcount import bounding_box

LPS = np.array([-1.0, -1.0, 1.0])  # turns RAS coordinates into ITK's, and back
_POINTS_AT_ONCE = 1 << 14


def in_order(data: np.ndarray, order: Literal["C", "F"]) -> np.ndarray:
    """Files have Fortran's order, and ITK and SciPy want C's. By planes, a copy stays in cache."""
    if data.flags[order]:
        return data
    copy = np.empty(data.shape, data.dtype, order)
    for plane in range(data.shape[1]):
        copy[:, plane] = data[:, plane].copy("K")  # rows far apart would evict each other
    return copy


@dataclass(frozen=True, eq=False)
class Grid:
    """A shape, and the affine from its indices to millimetres right, anterior and superior."""

    shape: tuple[int, ...]
    affine: np.ndarray

    @property
    def spacing(self) -> np.ndarray:
        return voxel_sizes(self.affine)

    @property
    def voxel_volume(self) -> float:
        return float(abs(np.linalg.det(self.affine)))

    @property
    def corners(self) -> np.ndarray:
        """The world positions of the eight outer corners."""
        return apply_affine(self.affine, CORNERS * self.shape - 0.5)

    def same_as(self, other: "Grid") -> bool:
        return self.shape == other.shape and np.allclose(self.affine, other.affine, atol=1e-3)

    def parallel_to(self, other: "Grid") -> bool:
        steps = np.linalg.solve(other.affine[:3, :3], self.affine[:3, :3])
        return np.allclose(steps, np.diag(steps.diagonal()), rtol=0, atol=1e-9)

    def moved(self, transform: np.ndarray) -> "Grid":
        return Grid(self.shape, transform @ self.affine)

    def part(self, box: tuple[slice, ...]) -> "Grid":
        shift = from_matvec(np.eye(3), [side.start for side in box])
        return Grid(tuple(side.stop - side.start for side in box), self.affine @ shift)

    def points(self) -> np.ndarray:
        """The world position of each voxel, on a last axis of 3."""
        x, y, z = (
            np.arange(side)[:, None] * self.affine[:3, axis] for axis, side in enumerate(self.shape)
        )
        return x[:, None, None] + y[:, None] + (z + self.affine[:3, 3])

    def indices(self, points: np.ndarray) -> np.ndarray:
        return apply_affine(np.linalg.inv(self.affine), points)

    def contains(self, points: np.ndarray) -> np.ndarray:
        inside = np.ones(points.shape[:-1], bool)
        for row, side in zip(np.linalg.inv(self.affine)[:3], self.shape, strict=True):
            inside &= abs(points @ row[:3] + (row[3] - (side - 1) / 2)) <= side / 2
        return inside

    @classmethod
    def load(cls, path: str | Path) -> "Grid":
        """The grid of a file that fdbids wrote."""
        image = nib.Nifti1Image.from_filename(path)
        return cls(image.shape[:3], image.affine)

    @classmethod
    def around(cls, points: np.ndarray, frame: np.ndarray, spacing: float, margin: float) -> "Grid":
        """The grid on the axes and lattice of the rigid ``frame`` that covers world points."""
        local = apply_affine(np.linalg.inv(frame), points)
        low = np.floor((local.min(axis=0) - margin) / spacing)
        high = np.ceil((local.max(axis=0) + margin) / spacing)
        shape = tuple(int(side) for side in high - low + 1)
        return cls(shape, frame @ from_matvec(np.eye(3) * spacing, low * spacing))


@dataclass(frozen=True, eq=False)
class Volume:
    data: np.ndarray
    affine: np.ndarray

    @property
    def grid(self) -> Grid:
        return Grid(self.data.shape[:3], self.affine)

    def with_data(self, data: np.ndarray) -> "Volume":
        return Volume(data, self.affine)

    def part(self, box: tuple[slice, ...]) -> "Volume":
        return Volume(self.data[box], self.grid.part(box).affine)

    def cropped(self) -> "Volume":
        return self.part(bounding_box(self.data != 0))

    def padded_to(self, grid: Grid) -> "Volume":
        """The inverse of ``part``: this volume in its place in the whole grid."""
        start = np.rint(grid.indices(self.affine[:3, 3])).astype(int)
        data = np.zeros(grid.shape, self.data.dtype)
        data[tuple(map(slice, start, start + self.data.shape))] = self.data
        return Volume(data, grid.affine)

    def near(self, grid: Grid) -> "Volume":
        """The part that resampling onto ``grid`` reads, with a margin; never empty."""
        corners, last = self.grid.indices(grid.corners), np.array(self.grid.shape) - 1
        low = np.clip(corners.min(axis=0) - 3, 0, last).astype(int)
        high = np.clip(corners.max(axis=0) + 4, 0, last).astype(int)
        return self.part(tuple(map(slice, low, high + 1)))

    def centre(self) -> np.ndarray:
        return self.occupied_points(2).mean(axis=0)

    def occupied_points(self, step: int = 1) -> np.ndarray:
        """World positions of the voxels that are not zero, among every ``step``-th on each axis."""
        return apply_affine(self.affine, np.argwhere(self.data[::step, ::step, ::step]) * step)

    def moved(self, transform: np.ndarray) -> "Volume":
        return Volume(self.data, transform @ self.affine)

    def to_image(self, space: str = "scanner") -> nib.Nifti1Image:
        data = self.data.view(np.uint8) if self.data.dtype == bool else self.data
        image = nib.Nifti1Image(data, self.affine)
        image.set_qform(self.affine, space)
        image.set_sform(self.affine, space)
        image.header.set_xyzt_units("mm")
        return image

    def save(self, path: str | Path) -> str:
        image = self.with_data(in_order(self.data, "F")).to_image()
        if str(path).endswith(".gz"):  # ISA-L is four times as fast as zlib, here and in reading
            Path(path).write_bytes(igzip.compress(image.to_bytes(), 1, mtime=0))
        else:
            image.to_filename(path)
        return str(Path(path).absolute())

    @classmethod
    def load(cls, path: str | Path) -> "Volume":
        """Read a file that fdbids wrote. Users' files go through ``images.reading``."""
        if str(path).endswith(".gz"):
            image = nib.Nifti1Image.from_bytes(igzip.decompress(Path(path).read_bytes()))
        else:
            image = nib.Nifti1Image.from_filename(path, mmap=False)
        return cls(in_order(np.asanyarray(image.dataobj), "C"), image.affine)


def rigid_part(affine: np.ndarray) -> np.ndarray:
    """The rotation nearest to an affine, with the same translation."""
    left, _, right = np.linalg.svd(affine[:3, :3])
    return from_matvec(left @ right, affine[:3, 3])


def smoothed(volume: Volume, sigma_mm: float | np.ndarray) -> Volume:
    axes = zip(volume.grid.shape, sigma_mm / volume.grid.spacing, strict=True)
    matrices = (gaussian_matrix(side, sigma, "constant", 3) for side, sigma in axes)
    return volume.with_data(separable(volume.data, matrices))


def blurred_to(volume: Volume, spacing: float) -> Volume:
    """Smooth each axis by as much as it lacks of voxels of this size, against aliasing."""
    return smoothed(volume, 0.45 * np.sqrt(np.maximum(spacing**2 - volume.grid.spacing**2, 0)))


def look_up(lookup: Lookup, source: Grid, target: Grid | Volume) -> Volume:
    """What a lookup in ``source`` finds at each voxel of a grid, or of a mask, with 0 elsewhere."""
    grid = target.grid if isinstance(target, Volume) else target
    matrix = np.linalg.inv(source.affine) @ grid.affine
    in_plane = (matrix[:3, 1:3] @ np.indices(grid.shape[1:]).reshape(2, -1)).astype(np.float32)
    none = lookup(in_plane[:, :0])
    data = np.zeros((*none.shape[:-1], grid.shape[0], in_plane.shape[1]), none.dtype)
    for plane in range(grid.shape[0]):
        start = (plane * matrix[:3, :1] + matrix[:3, 3:]).astype(np.float32)
        if isinstance(target, Volume):
            inside = np.flatnonzero(target.data[plane])
            data[..., plane, inside] = lookup(in_plane.take(inside, 1) + start)
        else:
            data[..., plane, :] = lookup(in_plane + start)
    data = data.reshape(*none.shape[:-1], *grid.shape)
    return Volume(np.moveaxis(data, 0, -1) if data.ndim == 4 else data, grid.affine)


def resample(volume: Volume, target: Grid | Volume) -> Volume:
    """The values on another grid, or within a mask, as floats. See ``trilinear``."""
    if isinstance(target, Volume) or volume.data.ndim == 4 or not target.parallel_to(volume.grid):
        return look_up(trilinear(volume.data), volume.grid, target)
    matrix, matrices = np.linalg.inv(volume.affine) @ target.affine, []
    for axis, side in enumerate(volume.data.shape):
        at = matrix[axis, 3] + matrix[axis, axis] * np.arange(target.shape[axis])
        matrices.append(linear_matrix(at, side) * ((at >= -0.5) & (at < side - 0.5))[:, None])
    return Volume(separable(volume.data, matrices), target.affine)


def sample(
    volume: Volume, points: np.ndarray, kind: Callable[[np.ndarray], Lookup] = trilinear
) -> np.ndarray:
    """The values at world points, which lie on a last axis of 3."""
    lookup, rows = kind(volume.data), points.reshape(-1, 3)
    matrix = np.linalg.inv(volume.affine)[:3]
    values = [
        lookup((matrix[:, :3] @ some.T + matrix[:, 3:]).astype(np.float32)).T
        for some in np.array_split(rows, 1 + len(rows) // _POINTS_AT_ONCE)
    ]
    return np.concatenate(values).reshape(points.shape[:-1] + volume.data.shape[3:])


def resample_mask(mask: Volume, grid: Grid) -> Volume:
    """Where at least half of the trilinear weight lies inside a mask.

    Where the mask reaches the edge of its array, a turned grid also rounds its corners off.
    """
    inside = mask.data != 0
    if mask.grid.same_as(grid):
        return Volume(inside, grid.affine)
    if grid.parallel_to(mask.grid):
        return Volume(resample(mask.with_data(inside), grid).data >= 0.5, grid.affine)
    return look_up(heaviest_label(inside), mask.grid, grid)


def resample_labels(labels: Volume, within: Volume) -> Volume:
    """The labels on the grid of a mask, and inside it."""
    if labels.grid.same_as(within.grid):
        return within.with_data(labels.data * (within.data != 0))
    return look_up(heaviest_label(labels.data), labels.grid, within)
