"""Finding the brain in a conformed head, and evening out its brightness."""

import os

import numpy as np
from scipy import ndimage

from fdbids.anatomy.bias import log_bias
from fdbids.anatomy.images.masks import solid
from fdbids.anatomy.images.volume import Grid, Volume, resample, resample_mask
from fdbids.errors import BadData
from fdbids.fractal.boxcount import bounding_box

# A larger mask holds more than brain, perhaps a face, and must not reach the outputs.
MAX_BRAIN_ML = 2500
_MIN_BRAIN_ML = 20
_BACKGROUND = 0.01
_SKULL_SHARE = 0.27  # of a shell that is dark: up to 0.2 in brains, over 0.3 in heads
_BRIGHT_SHARE = 0.35  # of the rim: near 0 in T1w brains, near 0.5 where CSF and bone are bright
_BRIGHTEST = 1.3  # against white matter; fat and enhancing vessels would outweigh the tissue
_BIAS_GRID_MM = 6


def millilitres(mask: Volume) -> float:
    return np.count_nonzero(mask.data) * mask.grid.voxel_volume / 1000


def foreground(head: Volume) -> Volume:
    """The brain mask of a scan that is already stripped."""
    return head.with_data(solid(head.data > _BACKGROUND))


def is_stripped(head: Volume) -> bool:
    """Whether the foreground is as small as a brain, and has no rim that could be a skull."""
    step = np.maximum(1, np.rint(3 / head.grid.spacing)).astype(int)
    coarse = Volume(
        head.data[:: step[0], :: step[1], :: step[2]], head.affine @ np.diag([*step, 1])
    )
    mask = foreground(coarse)
    if not 0 < millilitres(mask) <= MAX_BRAIN_ML:
        return False
    depth = ndimage.distance_transform_edt(np.pad(mask.data, 1), coarse.grid.spacing)
    depth = depth[1:-1, 1:-1, 1:-1] / depth.max()
    relative = coarse.data / np.percentile(coarse.data[depth > 0.4], 75)
    # In part of a head, the skull lies relatively deeper.
    shells = [relative[(depth > top) & (depth <= top + 0.1)] for top in (0.1, 0.2, 0.3)]
    has_skull = any(np.sum(shell < 0.35) > _SKULL_SHARE * shell.size for shell in shells)
    return not has_skull and bool(
        np.mean(relative[mask.data & (depth < 0.3 + depth[mask.data].min())] > 1.15) < _BRIGHT_SHARE
    )


def extract_brain(head: Volume) -> Volume:
    """deepbet's brain mask. It sees the head at about 1 mm, whatever the scan's voxels."""
    # Large pages save a second that the kernel would spend on mapping the network's tensors.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    from fdbids.anatomy.extraction.two_stages import find_brain

    spacing = max(1.0, np.ptp(head.grid.corners, axis=0).max() / 320)
    seen = resample(head, Grid.around(head.grid.corners, np.eye(4), spacing, -spacing))
    found = seen.with_data(solid(find_brain(seen.data)))
    if not found.data.any():
        raise BadData("No brain was found in it. Check that it is a T1w image of a head.")
    near = head.near(found.cropped().grid)
    return resample_mask(found.near(near.grid), near.grid).padded_to(head.grid)


def _inverse_bias(brain: Volume) -> Volume:
    """One over N4's field. It is smooth, so a coarse grid is enough to fit it."""
    grid = Grid.around(brain.grid.corners, np.eye(4), _BIAS_GRID_MM, 0)
    coarse = resample(brain, grid).data
    tissue = coarse > 0.4 * np.median(coarse[coarse > 0])
    return Volume(np.exp(-log_bias(coarse, tissue)), grid.affine)


def normalised(brain: Volume) -> Volume:
    """Scaled so that white matter is near 1."""
    sample = brain.data[::2, ::2, ::2]
    return brain.with_data(brain.data / np.float32(np.percentile(sample[sample > 0], 90)))


def corrected_brain(head: Volume, mask: Volume) -> Volume:
    """The brain's bounding box, free of bias: above 0 inside the mask, and 0 outside it."""
    if not _MIN_BRAIN_ML <= (size := millilitres(mask)) <= MAX_BRAIN_ML:
        raise BadData(
            f"Its brain mask measures {size:,.0f} ml, which is no human brain. Check the voxel "
            "sizes in its header and that it is a T1w image, or supply a mask with --derivatives."
        )
    box = bounding_box(mask.data)
    brain = head.part(box).with_data(np.maximum(head.data[box], 1e-3) * (mask.data[box] != 0))
    even = normalised(brain.with_data(brain.data * resample(_inverse_bias(brain), brain.grid).data))
    return even.with_data(np.minimum(even.data, _BRIGHTEST))
