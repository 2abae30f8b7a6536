"""Whether a brain mask follows the brain, judged from the masked image alone.

Every function takes a brain that is above 0 inside its mask, with white matter near 1.
"""

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage, spatial

from fdbids.anatomy.cortex.filters import spread
from fdbids.anatomy.images.masks import large_parts
from fdbids.anatomy.images.volume import Grid, Volume, resample
from fdbids.fractal.boxcount import boundary, interior

COARSE_MM = 2.0
_TISSUE = (0.4, 1.25)  # bone and CSF are darker, and fat is brighter
_DETACHED_MM = 14  # from the brain itself; the eyes' lenses lie at 20 mm and more
_BEYOND_HULL_MM = 6
_STEP_MM = 0.5
_PROFILE_MM = 7
_MOST_PROFILES = 4000
_SKULL_MM, _DARK = 3, 0.3


def coarsened(brain: Volume) -> Volume:
    """The brain on 2 mm voxels along the scan's axes, with an edge that is not darkened."""
    grid = Grid.around(brain.grid.corners, np.eye(4), COARSE_MM, 3 * COARSE_MM)
    inside = resample(brain.with_data(brain.data > 0), grid).data
    values = resample(brain, grid).data / np.maximum(inside, 0.5)
    return Volume(values * (inside >= 0.5), grid.affine)


def _brain_tissue(coarse: Volume) -> np.ndarray:
    """The large bodies of tissue, without what hangs on them by bridges thinner than 10 mm."""
    tissue = (coarse.data > _TISSUE[0]) & (coarse.data < _TISSUE[1])
    return spread(large_parts(interior(interior(tissue)), 0.2), tissue, 4)


def non_brain_metrics(coarse: Volume) -> dict[str, float]:
    """The volumes of tissue outside the brain's convex hull; an infarct leaves islands inside it.

    Parameters
    ----------
    coarse
        A brain from ``coarsened``.

    Returns
    -------
    ``scalp_ml`` is all such tissue, and ``non_brain_ml`` the part that lies as far from the brain
    as eyes, nose and jaw do. Where no brain can be told apart, all tissue counts for both.
    """
    brain = _brain_tissue(coarse)
    far = outside = coarse.with_data((coarse.data > _TISSUE[0]) & ~brain).occupied_points()
    if brain.any():
        surface = coarse.with_data(boundary(brain)).occupied_points()
        tree = spatial.KDTree(surface, balanced_tree=False)
        distance = tree.query(outside, distance_upper_bound=_DETACHED_MM)[0]
        outside, distance = (each[distance > _BEYOND_HULL_MM] for each in (outside, distance))
        beyond = np.zeros(len(outside), bool)
        for face in spatial.ConvexHull(surface, qhull_options="QJ").equations:
            beyond |= outside @ face[:3] + face[3] > _BEYOND_HULL_MM
        outside, far = outside[beyond], outside[beyond & np.isinf(distance)]
    voxel_ml = coarse.grid.voxel_volume / 1000
    return {"scalp_ml": len(outside) * voxel_ml, "non_brain_ml": len(far) * voxel_ml}


def _edge_profiles(brain: Volume, coarse: Volume) -> np.ndarray:
    """Intensities by depth, in a row for each line that runs inwards from the mask's edge."""
    mask = coarse.data > 0
    edge = np.argwhere(boundary(mask))
    edge = edge[:: 1 + len(edge) // (2 * _MOST_PROFILES)]
    slope = np.gradient(ndimage.gaussian_filter(mask.astype(np.float32), 2, truncate=2))
    inward = np.column_stack([along[tuple(edge.T)] for along in slope])
    inward /= np.linalg.norm(inward, axis=1, keepdims=True) + 1e-9
    upper = inward[:, 2] < 0.2  # the skull's base has no regular layers
    depths = np.arange(-4, _PROFILE_MM + 4, _STEP_MM)[:, None]
    points = apply_affine(coarse.affine, edge[upper])[:, None] + inward[upper, None] * depths
    at = np.moveaxis(brain.grid.indices(points), -1, 0)
    lines = ndimage.map_coordinates(brain.data, at, order=0, mode="grid-constant")
    steps = np.arange(int(_PROFILE_MM / _STEP_MM) + 1)
    columns = np.minimum((lines > 0).argmax(axis=1)[:, None] + steps, len(depths) - 1)
    return np.take_along_axis(lines, columns, axis=1)


def edge_metrics(brain: Volume, coarse: Volume) -> dict[str, float]:
    """Whether the mask is too loose or too tight, over the brain's top and sides.

    Parameters
    ----------
    brain, coarse
        The brain, and the same from ``coarsened``.

    Returns
    -------
    ``edge_in_skull`` is the proportion of the edge from which a line inwards stays dark, or
    crosses marrow or scalp before a dark layer. ``edge_brightness`` is the intensity in the
    outermost millimetre elsewhere, over that 5 to 7 mm deep: low in CSF, and high in cortex.
    """
    profiles = _edge_profiles(brain, coarse)
    # Smoothing removes the dura, which good masks often hold.
    smooth = ndimage.gaussian_filter1d(profiles, 1 / _STEP_MM, axis=1, mode="nearest")
    dips = (np.maximum.accumulate(smooth, axis=1) - smooth > 0.08) & (smooth < _TISSUE[0])
    in_skull = dips.any(axis=1) | (smooth[:, int(_SKULL_MM / _STEP_MM)] < _DARK)
    if in_skull.all():
        return {"edge_in_skull": 1.0}
    outer, inner = (
        profiles[~in_skull, depths].mean(axis=1)
        for depths in (np.s_[: int(1 / _STEP_MM) + 1], np.s_[int(5 / _STEP_MM) :])
    )
    return {
        "edge_in_skull": float(in_skull.mean()),
        "edge_brightness": float(np.median(outer) / max(np.median(inner), 1e-3)),
    }
