"""deepbet's method (Fisch et al. 2024): one network finds the brain's box, and another its mask."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from deepbet.utils import DATA_PATH

from fdbids.anatomy import threads
from fdbids.anatomy.extraction.network import Network
from fdbids.anatomy.images.interpolation import separable
from fdbids.anatomy.images.masks import largest_part

_BOX_SIDE, _MASK_SIDE = 128, 256  # of the cubes that the two networks were trained on
_MEAN, _SD = 0.449, 0.226  # of their intensities
_OCCUPIED = 0.02  # of a slice that belongs to the box
_MARGIN = 0.1  # of the box, on each side


@cache
def _network(name: str) -> Network:
    return Network(Path(DATA_PATH, "models", f"{name}.pt"))


def _nearest(side: int, new_side: int) -> np.ndarray:
    """In 32-bit floats, so that ties fall as they do in deepbet."""
    return ((np.arange(new_side, dtype=np.float32) + 0.5) * np.float32(side / new_side)).astype(int)


def _resized(image: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    # The last axis is the slowest to gather along, so it is done while the image is smallest.
    for axis in (2, 1, 0) if np.prod(shape) > image.size else (0, 1, 2):
        image = image.take(_nearest(image.shape[axis], shape[axis]), axis)
    return image


def _as_input(image: np.ndarray, side: int, limits: np.ndarray) -> np.ndarray:
    """A cube with the mean and SD of the training images. Those are found before it is enlarged."""
    image = image.clip(*limits)
    weights = [np.bincount(_nearest(old, side), minlength=old)[None] / side for old in image.shape]
    image -= separable(image, weights).item()
    image *= _SD / np.sqrt(separable(np.square(image), weights).item())
    image += _MEAN
    return _resized(image, 3 * [side])


def _box(found: np.ndarray, shape: Sequence[int]) -> tuple[slice, ...] | None:
    box = []
    for axis, side in enumerate(shape):
        shares = np.count_nonzero(np.moveaxis(found, axis, 0), axis=(1, 2)) / _BOX_SIDE**2
        if not len(slices := np.flatnonzero(shares > _OCCUPIED)):
            return None
        low, high = np.array([slices[0], slices[-1] + 1]) * side / _BOX_SIDE
        centre, half = round((low + high) / 2), round((1 + 2 * _MARGIN) * (high - low)) / 2
        box.append(slice(max(0, int(centre - half)), int(centre + half)))
    return tuple(box)


def _find(head: np.ndarray) -> np.ndarray:
    mask, small = np.zeros(head.shape, bool), _resized(head, 3 * [_BOX_SIDE])
    limits = np.quantile(small, [0.005, 0.995]).astype(np.float32)
    if limits[0] == limits[1]:
        return mask
    found = _network("bbox_model").is_brain(_as_input(small, _BOX_SIDE, limits))
    if box := _box(largest_part(found, diagonally=True), head.shape):
        found = _network("model").is_brain(_as_input(head[box], _MASK_SIDE, limits))
        mask[box] = _resized(found, mask[box].shape)
    return mask


def find_brain(head: np.ndarray) -> np.ndarray:
    """The brain's voxels in a RAS array of 32-bit floats; none if no brain is found."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads.count())
    try:
        return _find(head)
    finally:
        torch.set_num_threads(before)
