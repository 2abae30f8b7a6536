"""The connected parts of a mask. cc3d finds them four times sooner than SciPy."""

import cc3d
import numpy as np

from fdbids.fractal.boxcount import bounding_box


def _parts(mask: np.ndarray, diagonally: bool = False) -> np.ndarray:
    return cc3d.connected_components(mask, connectivity=26 if diagonally else 6)


def largest_part(mask: np.ndarray, diagonally: bool = False) -> np.ndarray:
    """The largest group of voxels that are joined by their faces, or also by their corners.

    For the latter, cc3d can fail unless every side is even.
    """
    parts = _parts(mask, diagonally)
    return mask & (parts == np.bincount(parts[mask], minlength=1).argmax())


def large_parts(mask: np.ndarray, share: float) -> np.ndarray:
    """The parts that hold more than this share of the voxels of the largest."""
    parts = _parts(mask)
    sizes = np.bincount(parts[mask], minlength=1)
    return (sizes > share * sizes.max()).take(parts)


def solid(mask: np.ndarray) -> np.ndarray:
    """The largest part, with its holes filled."""
    result = np.zeros(mask.shape, bool)
    if mask.any():
        box = bounding_box(mask)
        parts = _parts(np.pad(~largest_part(mask[box]), 1, constant_values=True))
        result[box] = (parts != parts[0, 0, 0])[1:-1, 1:-1, 1:-1]
    return result
