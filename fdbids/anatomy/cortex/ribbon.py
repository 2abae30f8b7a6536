"""A brain's cortical ribbon and tissue classes, on the grids where they are counted and stored."""

from typing import NamedTuple

import numpy as np

from fdbids.anatomy.aligned import Aligned
from fdbids.anatomy.cortex.filters import in_own_voxels, squared_distance
from fdbids.anatomy.cortex.surfaces import Surfaces, find_surfaces
from fdbids.anatomy.cortex.zones import CORTEX, LOBES, zones_at
from fdbids.anatomy.images.interpolation import nearest
from fdbids.anatomy.images.volume import Grid, Volume, look_up, resample
from fdbids.anatomy.lesions import Lesions
from fdbids.anatomy.tissue import Tissue
from fdbids.anatomy.truncation import on_cuts

_NEAR_MM = 6  # the template's tissue is missing where the scan has none this near
_MOST_MISSING = 0.03
_MOST_LESION = 0.1


class Cortex(NamedTuple):
    """What is known of a scan's tissue, whatever atlas is measured.

    Attributes
    ----------
    ribbon
        The cerebral cortex, on the scan's voxels.
    tissue
        A ``Tissue`` for each voxel of the counting grid; 0 outside the brain.
    lobes
        On that grid, each ribbon voxel's index in ``LOBES``. Odd ones are left.
    incomplete
        The lobes of which a part is missing.
    is_whole
        Whether the scan shows the whole brain.
    """

    ribbon: Volume
    tissue: Volume
    lobes: np.ndarray
    incomplete: set[int]
    is_whole: bool


def _classes(surfaces: Surfaces, mask: Volume) -> tuple[np.ndarray, np.ndarray]:
    """The tissue classes within a mask, and the lobe of each voxel of the ribbon."""
    inside, tissue = mask.data, resample(surfaces.pial, mask).data > 0
    white = resample(surfaces.white, mask.with_data(tissue)).data > 0
    grey = mask.with_data(tissue & ~white)
    lobes = look_up(nearest(surfaces.lobes.data), surfaces.lobes.grid, grey).data
    classes = inside * np.uint8(Tissue.CSF)
    for where, kind in ((tissue, Tissue.GREY), (white, Tissue.WHITE), (lobes > 0, Tissue.RIBBON)):
        np.putmask(classes, where, np.uint8(kind))
    return classes, lobes


def _is_near(mask: Volume, points: np.ndarray) -> np.ndarray:
    near = np.pad(squared_distance(np.pad(mask.data, _NEAR_MM), _NEAR_MM) <= _NEAR_MM**2, 1)
    indices = np.rint(mask.grid.indices(points)).astype(int) + _NEAR_MM + 1
    return near[tuple(indices.clip(0, np.array(near.shape) - 1).T)]


def _completeness(tissue: Volume, warp: Volume, view: Grid) -> tuple[set[int], bool]:
    """The lobes that lack some of the template's cortex, and whether the brain is whole."""
    every_other = (slice(None, None, 2),) * 3
    zones = zones_at(warp.data[every_other])
    expected = zones.layer >= CORTEX
    points = warp.grid.points()[every_other][expected]
    seen = view.contains(points)
    in_brain = seen & _is_near(tissue.with_data(tissue.data > 0), points)
    in_ribbon = seen & _is_near(tissue.with_data(tissue.data == Tissue.RIBBON), points)
    lobes = (zones.zone * (zones.layer == CORTEX))[expected]
    incomplete = {
        lobe
        for lobe in LOBES
        if np.count_nonzero(~in_ribbon[lobes == lobe]) >= _MOST_MISSING * np.sum(lobes == lobe)
    }
    return incomplete, bool(np.count_nonzero(~in_brain) < _MOST_MISSING * len(in_brain))


def _lesioned_lobes(lesions: Lesions, warp: Volume) -> set[int]:
    """A tumour is as grey as cortex, so the ribbon itself does not show the loss."""
    zones = zones_at(warp.data[lesions.judged])
    lobes = zones.zone * (zones.layer == CORTEX)
    lost, sizes = (np.bincount(lobes, weights, 256) for weights in (lesions.is_lesion, None))
    return {lobe for lobe in LOBES if lost[lobe] > _MOST_LESION * sizes[lobe]}


def find_cortex(brain: Volume, warp: Volume, aligned: Aligned, view: Grid) -> Cortex:
    """Find the cortical ribbon and the tissue classes of a T1w brain.

    Parameters
    ----------
    brain
        As ``corrected_brain`` gives it.
    warp
        Its warp to Colin27.
    aligned
        The same brain on the counting grid.
    view
        The scan's whole grid.

    Returns
    -------
    Cortex
    """
    surfaces = find_surfaces(brain, warp)
    classes, lobes = _classes(surfaces, aligned.mask)
    ribbon = (brain.data > 0) & (in_own_voxels(surfaces.lobes.data > 0, brain) > 0.5)
    ribbon &= in_own_voxels(surfaces.white.data, brain) <= 0
    ribbon &= in_own_voxels(surfaces.pial.data, brain) > 0
    tissue = aligned.mask.with_data(classes)
    stored = brain.with_data(ribbon).padded_to(view)
    missing, is_whole = _completeness(tissue, warp, view)
    # The warp squeezes the template into what padding or defacing has left.
    cut = on_cuts(lobes, aligned.cuts) & LOBES.keys()
    incomplete = missing | cut | _lesioned_lobes(aligned.lesions, warp)
    return Cortex(stored, tissue, lobes, incomplete, is_whole and not cut)
