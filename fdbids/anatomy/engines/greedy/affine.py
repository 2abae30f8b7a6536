"""Affine registration: a search for the pose, greedy, then steps until nothing moves."""

from itertools import product

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy.spatial.transform import Rotation

from fdbids.anatomy.engines.greedy import calls as greedy
from fdbids.anatomy.images.volume import Grid, Volume, resample, sample, smoothed

_PITCHES, _TURNS = range(-45, 46, 15), (-25, 0, 25)
_GREEDY_OPTIONS = "-m NCC 2x2x2 -n 40x0"  # at 8 mm; the later steps need no closer start
_SETTLED_MM = 0.01
_MOST_STEPS = 60
_PLAUSIBLE_SCALES = (0.25, 2.0)


def _grid_over(volume: Volume, spacing: float) -> Grid:
    return Grid.around(volume.grid.corners, np.eye(4), spacing, 8)


def _best_pose(brain: Volume, template: Volume) -> np.ndarray:
    """Centres and volumes matched, under the rotation with which the two correlate best."""
    inside = [v.with_data(v.data > 0.4).occupied_points() for v in (brain, template)]
    scale = np.cbrt(len(inside[0]) / len(inside[1])).clip(*_PLAUSIBLE_SCALES)
    here, there = (points.mean(axis=0) for points in inside)
    points = Grid.around(inside[1], np.eye(4), 9, 0).points().reshape(-1, 3)
    expected = sample(template, points)

    def pose(angles: tuple[int, ...]) -> np.ndarray:
        linear = scale * Rotation.from_euler("xyz", angles, degrees=True).as_matrix()
        return from_matvec(linear, here - linear @ there)

    return max(
        map(pose, product(_PITCHES, _TURNS, _TURNS)),
        key=lambda to_brain: np.corrcoef(sample(brain, apply_affine(to_brain, points)), expected)[
            0, 1
        ],
    )


def _settled(to_brain: np.ndarray, brain: Volume, template: Volume, view: Grid) -> np.ndarray:
    """Gauss-Newton steps on the squared difference, with a free gain, over what is in view.

    greedy's line search stops at a different point near the optimum for each rescan. These
    steps end at the optimum itself. They are inverse compositional, so the Jacobian is fixed.
    """
    used = np.zeros(template.data.shape, bool)
    used[::2, ::2, ::2] = True
    used &= template.data > 0.02
    points = template.with_data(used).occupied_points()
    homogeneous = np.column_stack([points, np.ones(len(points))])
    gradient = np.stack(np.gradient(template.data, *template.grid.spacing), axis=-1)[used]
    by_parameter = (gradient[:, :, None] * homogeneous[:, None]).reshape(-1, 12)
    jacobian = np.column_stack([by_parameter, template.data[used]])
    start = to_brain
    for _ in range(_MOST_STEPS):
        moved = apply_affine(to_brain, points)
        seen = view.contains(moved)
        rows = jacobian[seen]
        *change, gain = np.linalg.lstsq(rows.T @ rows, rows.T @ sample(brain, moved[seen]))[0]
        step = np.reshape(change, (3, 4)) / max(gain, 1e-3)
        to_brain = to_brain @ np.linalg.inv(np.eye(4) + np.vstack([step, np.zeros(4)]))
        if not _is_plausible(to_brain):
            return start
        if np.abs(homogeneous @ step.T).max() < _SETTLED_MM:
            break
    return to_brain


def _is_plausible(to_brain: np.ndarray) -> bool:
    """Keeps later grids small and right-handed. QC judges what is plausible for a person."""
    scales = np.linalg.svd(to_brain[:3, :3], compute_uv=False)
    low, high = _PLAUSIBLE_SCALES
    return bool(np.linalg.det(to_brain) > 0 and low < scales.min() and scales.max() < high)


def register_affine(brain: Volume, template: Volume, view: Grid, seed: int) -> np.ndarray:
    """The matrix from template to brain positions. Both volumes come blurred to 2 mm."""
    brain, template = (smoothed(resample(v, _grid_over(v, 2)), 2.0) for v in (brain, template))
    pose = _best_pose(brain, template)
    grid = _grid_over(template, 4)
    fixed, moving = resample(template, grid), resample(brain, grid.moved(pose))
    found = pose @ greedy.affine(fixed.data, moving.data, grid, _GREEDY_OPTIONS, seed)
    return _settled(found if _is_plausible(found) else pose, brain, template, view)
