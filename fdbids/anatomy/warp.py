"""What follows from a warp, whichever engine made it.

A warp is a volume over the participant's brain, on a rigid grid of about 2 mm. Each voxel holds the
three coordinates of the same place in the template.
"""

import numpy as np
from nibabel.affines import apply_affine, from_matvec

from fdbids.anatomy.images.interpolation import heaviest_label, trilinear
from fdbids.anatomy.images.volume import Grid, Volume, look_up, resample_mask, rigid_part, sample

WARP_MM = 2.0
_INVERSE_MM = 3.0
_INVERSE_STEPS = 30
_INVERSE_TOLERANCE_MM = 0.07


def rigid_pose(to_brain: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The rotation and shift of an affine, which puts ``centre`` where the affine does."""
    rotation = rigid_part(to_brain)[:3, :3]
    return from_matvec(rotation, apply_affine(to_brain, centre) - rotation @ centre)


def affine_fit(warp: Volume, brain: Volume) -> np.ndarray:
    """The affine from template to brain that is nearest to the warp, within the brain."""
    points = brain.occupied_points(4)
    design = np.column_stack([points, np.ones(len(points))])
    rows = np.linalg.lstsq(design, sample(warp, points))[0].T
    return np.linalg.inv(np.vstack([rows, [0, 0, 0, 1]]))


def alignment(warp: Volume, brain: Volume) -> np.ndarray:
    """The rigid matrix from the template's axes to the brain."""
    to_brain = affine_fit(warp, brain)
    return rigid_pose(to_brain, apply_affine(np.linalg.inv(to_brain), brain.centre()))


def counting_grid(brain: Volume, pose: np.ndarray) -> Grid:
    """The 1 mm grid on which boxes are counted. It turns with the head, and is not scaled."""
    step = 3
    return Grid.around(brain.occupied_points(step), pose, 1, 2 + step * brain.grid.spacing.max())


def carry_atlas(atlas: Volume, warp: Volume, brain: Volume) -> Volume:
    """The atlas on the counting grid, inside the brain, after one interpolation."""
    inside = resample_mask(brain, counting_grid(brain, alignment(warp, brain)))
    to_atlas, label_at = trilinear(atlas.grid.indices(warp.data)), heaviest_label(atlas.data)
    return look_up(lambda indices: label_at(to_atlas(indices)), warp.grid, inside)


def jacobian(warp: Volume) -> np.ndarray:
    """The determinant of the warp's derivative: zero or less where it folds."""
    x, y, z = np.gradient(warp.data, axis=(0, 1, 2))
    return np.einsum("...i,...i", x, np.cross(y, z)) / np.linalg.det(warp.affine)


def inverted(warp: Volume, to_brain: np.ndarray, template: Grid) -> Volume:
    """The warp the other way: for places in the template, the same places in the brain."""
    grid = Grid.around(template.corners, np.eye(4), _INVERSE_MM, _INVERSE_MM)
    goal = grid.points().reshape(-1, 3)
    found = apply_affine(to_brain, goal)
    unsettled = np.arange(len(goal))
    for _ in range(_INVERSE_STEPS):
        unsettled = unsettled[warp.grid.contains(found[unsettled])]
        miss = goal[unsettled] - sample(warp, found[unsettled])
        found[unsettled] += 0.8 * miss @ to_brain[:3, :3].T
        unsettled = unsettled[np.einsum("ij,ij->i", miss, miss) > _INVERSE_TOLERANCE_MM**2]
    return Volume(found.reshape(*grid.shape, 3), grid.affine)
