"""Where the lobes, the deep nuclei and the other parts of a brain lie, whatever atlas is measured.

The map is drawn on Colin27. Any other template is registered to Colin27, once in each process.
"""

from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from fdbids import data
from fdbids.anatomy.atlases.reference import COLIN27, Template, template_brain
from fdbids.anatomy.cortex.filters import enlarged
from fdbids.anatomy.engines.greedy.registration import register
from fdbids.anatomy.images.volume import Grid, Volume, resample, sample

ZONES = pd.read_csv(data.ZONE_NAMES, sep="\t", index_col="index")
LOBES: dict[int, str] = ZONES["name"][ZONES["kind"] == "cortex"].to_dict()  # numbered from 1
# The layers of Colin27. From CORTEX on, each further one lies 1 mm deeper under the cortex.
FLUID, CORTEX = 0, 1
_STEP = 2


class Zones(NamedTuple):
    """For each of some voxels, the index in ``ZONES`` and the layer of that place in Colin27."""

    zone: np.ndarray
    layer: np.ndarray

    @property
    def lobes(self) -> np.ndarray:
        """Where cortex may lie."""
        return self.zone <= len(LOBES)

    def named(self, *names: str) -> np.ndarray:
        """Where any of these zones lies."""
        indices = ZONES.index[ZONES["name"].isin(names)]
        return np.logical_or.reduce([self.zone == index for index in indices])


@cache
def _maps() -> Volume:
    maps = Volume.load(data.ZONES)
    return maps.with_data(np.stack([maps.data, Volume.load(data.LAYERS).data]).copy(order="C"))


def _indices(points: np.ndarray) -> np.ndarray:
    """For each axis, numbers whose whole part is the voxel of Colin27, a 1 mm cube in RAS order."""
    maps = _maps()
    indices = np.moveaxis(points, -1, 0).astype(np.float32, order="C")
    for values, start, side in zip(indices, maps.affine[:3, 3], maps.data.shape[1:], strict=True):
        (values - np.float32(start - 0.5)).clip(0.5, side - 0.5, out=values)
    return indices


def _look_up(indices: Iterable[np.ndarray]) -> Zones:
    maps, (x, y, z) = _maps().data, (values.astype(np.int32) for values in indices)
    flat = ((x * maps.shape[2] + y) * maps.shape[3] + z).astype(np.intp)
    return Zones(*(values.take(flat) for values in maps))


def zones_at(points: np.ndarray) -> Zones:
    """The zones at world positions in Colin27, on a last axis of 3."""
    return _look_up(_indices(points))


def carry_zones(warp: Volume, grid: Grid) -> Zones:
    """The zones on a grid of 1 mm, through a warp to Colin27. Beyond it, its edge goes on."""
    shape = tuple(side // _STEP + 1 for side in grid.shape)
    coarse = Grid(shape, grid.affine @ np.diag([_STEP, _STEP, _STEP, 1]))
    indices = _indices(resample(warp, coarse).data)
    return _look_up(enlarged(values, _STEP, grid.shape) for values in indices)


@lru_cache(maxsize=1)
def _template_warp(template: Template) -> Volume:
    brain = template_brain(template)
    return register(brain, Grid.around(brain.grid.corners, np.eye(4), 2, 40), COLIN27, seed=0)


def in_colin27(points: np.ndarray, template: Template) -> np.ndarray:
    """The places in Colin27 that match world positions in a template."""
    return points if template == COLIN27 else sample(_template_warp(template), points)
