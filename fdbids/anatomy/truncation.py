"""Finding the regions that the field of view, padding or defacing has cut off."""

from collections.abc import Iterator

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage, spatial

from fdbids.anatomy.images.interpolation import heaviest_label
from fdbids.anatomy.images.volume import Grid, Volume, sample
from fdbids.fractal.boxcount import boundary

_MOST_OUT_OF_VIEW = 0.02
_BLANK = 0.02  # against white matter
_TISSUE = 0.4
_FACETS = 40
_SMALLEST_CUT_MM2 = 750  # the flat bases of the frontal and temporal lobes reach 450
_SMALLEST_PATCH_MM2 = 100
_MOST_ON_CUT_MM2 = 20


def out_of_view(view: Grid, warp: Volume, atlas: Volume) -> set[int]:
    """The regions that the warp puts partly outside the field of view."""
    outside = sample(atlas, warp.data[~view.contains(warp.grid.points())], heaviest_label)
    return {
        int(index)
        for index, count in zip(*np.unique(outside[outside > 0], return_counts=True), strict=True)
        if count * warp.grid.voxel_volume
        > _MOST_OUT_OF_VIEW * np.count_nonzero(atlas.data == index) * atlas.grid.voxel_volume
    }


def _surface(brain: Volume) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the brain's outermost voxels, and their outward normals in the world."""
    inside = np.pad(brain.data > _BLANK, 1)
    edge = np.argwhere(boundary(inside))
    filled = ndimage.uniform_filter(inside * np.uint8(255), 5, mode="constant")
    outward = np.column_stack(
        [
            filled[tuple((edge - step).T)].astype(float) - filled[tuple((edge + step).T)]
            for step in np.eye(3, dtype=int)
        ]
    )
    outward /= np.linalg.norm(outward, axis=1, keepdims=True) + 1e-9
    return edge - 1, outward @ brain.affine[:3, :3].T


def _directions(points: np.ndarray) -> np.ndarray:
    """Where a cut may face: along the scan's axes, or as a large facet of the convex hull does."""
    hull = spatial.ConvexHull(points, qhull_options="QJ")
    first, second, third = np.moveaxis(points[hull.simplices], 1, 0)
    areas = np.linalg.norm(np.cross(second - first, third - first), axis=1)
    return np.vstack([np.eye(3), -np.eye(3), hull.equations[np.argsort(-areas)[:_FACETS], :3]])


def _flat_faces(points: np.ndarray, normals: np.ndarray, slab_mm: float) -> Iterator[np.ndarray]:
    """For each plane along which the surface was cut, which of its points lie on that plane.

    Slabs of equal thickness hold equal areas of a sphere, and roughly so of any smooth body.
    A slab that holds a cut has far more than twice the area of its neighbours.
    """
    for direction in _directions(points):
        facing, heights = normals @ direction, points @ direction
        ranked = np.sort(heights[facing > 0.7])
        levels = np.arange(heights.min(), heights.max() + slab_mm, 0.5)
        edges = levels + slab_mm * np.array([-1.5, -0.5, 0.5, 1.5])[:, None]
        below, within, above = np.diff(np.searchsorted(ranked, edges), axis=0)
        excess = within - 2 * np.maximum(below, above)
        # More of the natural surface is flat to within a thicker slab.
        if excess.max() > _SMALLEST_CUT_MM2 * (slab_mm / 2) ** 1.5:
            yield (facing > 0.9) & (np.abs(heights - levels[excess.argmax()]) < slab_mm / 2)


def flat_cuts(brain: Volume, view: Grid) -> np.ndarray:
    """Where tissue ends at a flat cut, as padding and defacing leave in an image.

    Parameters
    ----------
    brain
        On a grid of 1 mm, in the scan's upright coordinates.
    view
        The scan's own grid, whose voxels make steps in a surface that is not cut.

    Returns
    -------
    A mask on the brain's grid.
    """
    on_cut = np.zeros(brain.data.shape, bool)
    edge, normals = _surface(brain)
    if len(edge) < _SMALLEST_CUT_MM2:
        return on_cut
    slab_mm = max(2, 1.5 * view.spacing.max())  # never misses a step between the scan's voxels
    for face in _flat_faces(apply_affine(brain.affine, edge), normals, slab_mm):
        on_cut[tuple(edge[face].T)] = True
    if not on_cut.any():
        return on_cut
    # Small patches of the natural surface lie on the same plane by chance.
    patches, _ = ndimage.label(on_cut, np.ones((3, 3, 3)))
    large = (np.bincount(patches[on_cut]) > _SMALLEST_PATCH_MM2)[patches]
    return large & (brain.data > _TISSUE)


def on_cuts(labels: np.ndarray, cuts: np.ndarray) -> set[int]:
    """The labels that reach a mask from ``flat_cuts``."""
    indices, areas = np.unique(labels[cuts], return_counts=True)
    return set(indices[areas > _MOST_ON_CUT_MM2].tolist()) - {0}
