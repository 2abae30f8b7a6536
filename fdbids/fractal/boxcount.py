"""Box counting on 3-D arrays of unit voxels."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

BOX_SIZES = (1, 2, 4, 8, 16)
_NARROWEST_WINDOW = 5


class Fit(NamedTuple):
    dimension: float
    r2: float


def along(axis: int, part: slice) -> tuple[slice, ...]:
    return (slice(None),) * axis + (part,)


def bounding_box(mask: np.ndarray) -> tuple[slice, ...]:
    """The smallest box that holds every set voxel of a mask that is not empty."""
    occupied = (np.flatnonzero(mask.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1)))
    return tuple(slice(int(found[0]), int(found[-1]) + 1) for found in occupied)


def lengthened(array: np.ndarray, axis: int, shift: int) -> np.ndarray:
    """The sum of an array and a copy that is shifted along an axis; for a mask, their union."""
    shape = list(array.shape)
    shape[axis] += shift
    result = np.zeros(shape, array.dtype)
    result[along(axis, slice(-shift))] = array
    result[along(axis, slice(shift, None))] += array
    return result


def _count_with_repeats(mask: np.ndarray, repeats: Sequence[int], axis: int = 0) -> int:
    """The voxels of a mask whose middle slice on each axis stands for so many more."""
    if axis == 3:
        return int(np.count_nonzero(mask))
    count = _count_with_repeats(mask, repeats, axis + 1)
    if repeats[axis]:
        middle = mask.take([mask.shape[axis] // 2], axis)
        count += repeats[axis] * _count_with_repeats(middle, repeats, axis + 1)
    return count


def mean_box_counts(mask: np.ndarray, sizes: Sequence[int] = BOX_SIZES) -> np.ndarray:
    """For each of some rising sizes, the number of occupied boxes, averaged over all grid offsets.

    A box of side s is occupied when its corner lies in the mask dilated by an s-cube, and each
    corner belongs to one of the s³ offsets. So the mean is that dilation's volume over s³.
    Dilating by up to 2s is dilating by s and then adding a shifted copy, on each axis. Once a box
    is as long as the mask, further dilation only repeats the middle slice.
    """
    dilated, reached, counts = mask, [1, 1, 1], []
    for size in sizes:
        for axis, side in enumerate(mask.shape):
            while shift := min(reached[axis], min(size, side) - reached[axis]):
                dilated = lengthened(dilated, axis, shift)
                reached[axis] += shift
        counts.append(_count_with_repeats(dilated, [size - side for side in reached]) / size**3)
    return np.array(counts)


def fit_dimension(sizes: ArrayLike, counts: ArrayLike) -> Fit:
    """The least-squares slope of log N on log 1/s, and its R²."""
    x, y = -np.log(sizes), np.log(counts)
    x, y = x - x.mean(), y - y.mean()
    slope = float(x @ y / (x @ x))
    return Fit(slope, float(slope * (x @ y) / (y @ y)) if y @ y > 1e-12 else 1.0)


def _fit_best_window(sizes: Sequence[int], counts: np.ndarray) -> Fit:
    """The run of sizes with the best adjusted R², to three decimals. The widest wins a tie."""
    fits = [
        (round(1 - (1 - fit.r2) * (width - 1) / (width - 2), 3), fit)
        for width in range(len(sizes), _NARROWEST_WINDOW - 1, -1)
        for start in range(len(sizes) - width + 1)
        for fit in [fit_dimension(sizes[start : start + width], counts[start : start + width])]
    ]
    return max(fits, key=lambda scored: scored[0])[1]


def _checked_sizes(box_sizes: Iterable[int] | str) -> list[int]:
    sizes = np.unique(list(box_sizes) if isinstance(box_sizes, Iterable) else [])
    if sizes.dtype.kind not in "iuf" or len(sizes) < 2 or sizes[0] < 1 or (sizes % 1).any():
        raise ValueError(
            f'box_sizes must be "auto", or two or more whole numbers of voxels; got {box_sizes!r}.'
        )
    return [int(size) for size in sizes]


def fractal_dimension(mask: ArrayLike, box_sizes: Iterable[int] | str = BOX_SIZES) -> float:
    """The box-counting dimension of a 3-D mask, with counts averaged over all grid offsets.

    Parameters
    ----------
    mask
        Voxels that are not zero belong to it.
    box_sizes
        The sides of the boxes, in voxels. ``"auto"`` finds the scaling window as fractalbrain
        does: of the powers of two up to the array's longest side, it takes the run of five or
        more with the best adjusted R².

    Returns
    -------
    float
        The slope of log N on log 1/s; NaN for an empty mask.

    Examples
    --------
    >>> round(fractal_dimension(np.ones((500, 500, 1))), 3)
    1.98
    >>> round(fractal_dimension(np.ones((500, 500, 1)), box_sizes=[1, 2, 3]), 3)
    1.993
    """
    voxels = np.asarray(mask)
    if voxels.ndim != 3:
        raise ValueError(f"The mask must have 3 dimensions; its shape is {voxels.shape}.")
    if voxels.dtype.kind == "f" and np.isnan(voxels).any():
        raise ValueError("The mask holds NaN. Set the voxels outside it to 0.")
    automatic = isinstance(box_sizes, str) and box_sizes == "auto"
    powers = max((max(voxels.shape) - 1).bit_length() + 1, _NARROWEST_WINDOW)
    sizes = [2**power for power in range(powers)] if automatic else _checked_sizes(box_sizes)
    voxels = voxels.astype(bool, copy=False)
    if not voxels.any():
        return np.nan
    counts = mean_box_counts(voxels[bounding_box(voxels)], sizes)
    return (_fit_best_window if automatic else fit_dimension)(sizes, counts).dimension


def interior(mask: np.ndarray) -> np.ndarray:
    """The voxels of a mask that share no face with the outside; SciPy's erosion, but faster."""
    padded = np.pad(mask, 1)
    kept = mask.copy()
    for axis in range(3):
        for neighbour in (slice(None, -2), slice(2, None)):
            kept &= padded[tuple(neighbour if a == axis else slice(1, -1) for a in range(3))]
    return kept


def boundary(mask: np.ndarray) -> np.ndarray:
    return mask & ~interior(mask)


def single_grid_dimension(mask: np.ndarray, box: tuple[slice, ...], shortest_side: int) -> float:
    """The study's definition: one grid from index 0, sides halved from the image's shortest.

    ``mask`` is the part ``box`` of the whole image.
    """
    sizes = [shortest_side >> halvings for halvings in range(shortest_side.bit_length())]
    if len(sizes) < 2:
        return np.nan
    counts = []
    for size in sizes[:-1]:
        occupied = mask
        for part in box:
            # Each axis in turn is the first, along which NumPy joins slices fastest.
            before, side = part.start % size, len(occupied)
            whole = np.zeros((before + side + -(before + side) % size, *occupied.shape[1:]), bool)
            whole[before : before + side] = occupied
            boxes = np.logical_or.reduce(whole.reshape(-1, size, *whole.shape[1:]), axis=1)
            occupied = np.moveaxis(boxes, 0, -1)
        counts.append(np.count_nonzero(occupied))
    return fit_dimension(sizes, [*counts, np.count_nonzero(mask)]).dimension
