"""Bringing any scan to one form, without resampling it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fdbids.anatomy.images.reading import reoriented
from fdbids.anatomy.images.volume import Volume, in_order, rigid_part
from fdbids.errors import BadData

MIN_SIDE = 8
# Rounding to this many levels, far finer than any scanner's noise, removes the float error
# by which two scalings of one scan differ.
_LEVELS = 4093


class Conformed(NamedTuple):
    """A scan in upright coordinates, and the matrix from those to the world of its file."""

    head: Volume
    to_scanner: np.ndarray


def upright(volume: Volume) -> Conformed:
    """RAS axes, with the first voxel at the origin and the header's tilt taken out.

    Every later step works in these coordinates, so the order of axes, the tilt and the origin
    in a header cannot change a result. ``to_scanner`` leads back to the file's own world.
    """
    ras = reoriented(volume)
    to_scanner = rigid_part(ras.affine)
    affine = (np.linalg.inv(to_scanner) @ ras.affine).round(5) + 0.0
    return Conformed(Volume(ras.data, affine), to_scanner)


def on_stored_grid(volume: Volume, affine: ArrayLike) -> Volume:
    """A volume on the upright scan's grid, back on the grid of the file that has this affine."""
    stored = np.array(affine)
    return Volume(reoriented(volume, like=stored).data, stored)


def conform(scan: Volume, name: str) -> Conformed:
    """The upright scan, with the background at 0, bright tissue near 1 and no NaN."""
    if min(scan.data.shape) < MIN_SIDE:
        raise BadData(f"{name} has only {min(scan.data.shape)} slices. Give a whole-brain scan.")
    head, to_scanner = upright(scan)
    data = in_order(head.data, "C").astype(np.float32)
    missing = ~np.isfinite(data)
    corners = data[tuple(slice(None, None, side - 1) for side in data.shape)]
    sample = data[::2, ::2, ::2]
    # Rescaled scans hold one low constant, not 0, where there is nothing.
    if (
        np.isfinite(level := corners.min())
        and level == corners.max()
        and np.mean(sample < level) < 0.01
    ):
        data -= level
    data[missing] = 0
    if not (sample > 0).any():
        raise BadData(f"{name} is blank: no voxel is brighter than its corners. Convert it again.")
    data *= _LEVELS / np.percentile(sample[sample > 0], 99)
    np.rint(data.clip(0, 4 * _LEVELS, out=data), out=data)
    data /= _LEVELS
    return Conformed(head.with_data(data), to_scanner)
