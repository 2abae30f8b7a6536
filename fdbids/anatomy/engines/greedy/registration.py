"""The default engine: from a brain to its warp, with greedy."""

from functools import lru_cache

import numpy as np
from nibabel.affines import apply_affine

from fdbids.anatomy.atlases.reference import Template, template_brain
from fdbids.anatomy.engines.greedy import calls as greedy
from fdbids.anatomy.engines.greedy.affine import register_affine
from fdbids.anatomy.images.volume import Grid, Volume, blurred_to, resample, sample
from fdbids.anatomy.warp import WARP_MM, rigid_pose

# A smooth field: a freer one fits single folds, and other ones on a rescan.
_WHOLE_BRAIN = "-m NCC 1x1x1 -n 60x40x4 -e 0.5x0.4x0.5 -s 2.5vox 1vox"
# The deep nuclei are small and faint, so they get a second, finer pass.
_DEEP = "-m NCC 1x1x1 -n 8 -e 0.7 -s 4vox 0vox"
_DEEP_MM = 1.3
# Corners of their box, from the centre of the template's brain.
_DEEP_BOX = np.array([[-46.0, -27, -44], [46, 53, 22]])
_DEEP_FADE_MM = 6
_CSF = 0.3  # against white matter


def _tissue(brain: Volume, spacing: float) -> Volume:
    """What is matched. CSF becomes background, so the cortex is the edge and the mask is not."""
    return blurred_to(brain.with_data(np.maximum(brain.data - _CSF, 0) / (1 - _CSF)), spacing)


@lru_cache(maxsize=2)
def _template_tissue(template: Template, spacing: float) -> Volume:
    return _tissue(template_brain(template), spacing)


def _match(
    brain: Volume,
    view: Grid,
    expected: np.ndarray,
    grid: Grid,
    pose: np.ndarray,
    options: str,
    seed: int,
) -> np.ndarray:
    """Displacements along ``grid``, which ``pose`` lays on the brain, to the expected image."""
    placed = grid.moved(pose)
    # Where the scan shows nothing, agreeing with the template leaves the warp alone.
    # Zeros there would squeeze the missing regions into the part that was scanned.
    seen = np.where(view.contains(placed.points()), resample(brain, placed).data, expected)
    return greedy.deformable(seen, expected, grid, options, seed)


def _refine_deep(
    warp: Volume, brain: Volume, view: Grid, template: Template, pose: np.ndarray, seed: int
) -> Volume:
    fine = _template_tissue(template, _DEEP_MM)
    grid = Grid.around(_DEEP_BOX + fine.centre(), np.eye(4), _DEEP_MM, 0)
    expected = sample(fine, sample(warp, grid.moved(pose).points()))
    near = _tissue(brain.near(grid.moved(pose)), _DEEP_MM)
    shift = Volume(_match(near, view, expected, grid, pose, _DEEP, seed), grid.affine)
    points = warp.grid.moved(np.linalg.inv(pose)).points()
    depth = np.minimum(points - grid.corners[0], grid.corners[-1] - points).min(axis=-1)
    inside = depth > 0
    fade = np.minimum(depth[inside] / _DEEP_FADE_MM, 1)[:, None]
    shifted = points[inside] + fade * sample(shift, points[inside])
    refined = warp.data.copy()
    refined[inside] = sample(warp, apply_affine(pose, shifted))
    return warp.with_data(refined)


def register(brain: Volume, view: Grid, template: Template, seed: int) -> Volume:
    """The warp (see ``anatomy.warp``) of a brain from a scan whose field of view is ``view``."""
    coarse, target = _tissue(brain, WARP_MM), _template_tissue(template, WARP_MM)
    to_brain = register_affine(coarse, target, view, seed)
    pose = rigid_pose(to_brain, target.centre())
    outlines = [brain.occupied_points(3), apply_affine(to_brain, target.occupied_points(3))]
    grid = Grid.around(
        apply_affine(np.linalg.inv(pose), np.vstack(outlines)), np.eye(4), WARP_MM, 4
    )
    to_template = np.linalg.inv(to_brain) @ pose
    expected = resample(target, grid.moved(to_template)).data
    shift = _match(coarse, view, expected, grid, pose, _WHOLE_BRAIN, seed)
    positions = apply_affine(to_template, grid.points() + shift).astype(np.float32)
    return _refine_deep(Volume(positions, pose @ grid.affine), brain, view, template, pose, seed)
