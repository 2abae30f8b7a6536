"""Finding large cavities and lesions, by comparing a brain with the warped template.

Age, noise and poor contrast change both hemispheres alike, so each place is also compared with
its mirror image.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from fdbids.anatomy.images.interpolation import heaviest_label
from fdbids.anatomy.images.volume import Grid, Volume, resample, sample, smoothed
from fdbids.fractal.boxcount import interior

_TEMPLATE_TISSUE = 0.55  # against white matter
_TEMPLATE_GREY = (0.6, 0.75)
_BIN_MM = 4.0
_WINDOW_MM = 8.0
_SMALLEST_CAVITY_ML = 6  # one widened sulcus of an old brain reaches 3
_SMALLEST_MISMATCH_ML = 30  # healthy brains reach 18


class Lesions(NamedTuple):
    """Where on the warp's grid tissue is expected, which of those places are lesion, and how much.

    ``millilitres`` counts what lies inside the brain mask.
    """

    judged: np.ndarray
    is_lesion: np.ndarray
    millilitres: float


class _Neighbourhoods:
    """Places in the template, binned on a grid whose first axis mirrors left and right."""

    def __init__(self, places: np.ndarray, midline: float) -> None:
        places = places - [midline, 0, 0]
        ends = np.vstack([places.min(axis=0), places.max(axis=0)])
        self._grid = Grid.around(np.vstack([ends, ends * [-1, 1, 1]]), np.eye(4), _BIN_MM, 0)
        indices = np.rint(self._grid.indices(places)).astype(int)
        self._bins = np.ravel_multi_index(tuple(indices.T), self._grid.shape)

    def means(self, used: np.ndarray, *columns: np.ndarray) -> list[np.ndarray]:
        """The mean of each column around each bin; NaN where few places are ``used``."""
        shape = self._grid.shape
        count, *sums = (
            ndimage.gaussian_filter(
                np.bincount(self._bins, used * column, np.prod(shape)).reshape(shape),
                _WINDOW_MM / _BIN_MM,
                mode="constant",
            )
            for column in (1.0, *columns)
        )
        count[count <= 0.3 * count.max()] = np.nan
        return [total / count for total in sums]

    def in_large_areas(self, bins: np.ndarray, least_ml: float, margin: int = 0) -> np.ndarray:
        """Which places lie in a large connected group of these bins, or ``margin`` bins away."""
        parts, _ = ndimage.label(bins)
        large = np.bincount(parts[bins], minlength=1) * self._grid.voxel_volume > 1000 * least_ml
        return ndimage.maximum_filter(large[parts], 2 * margin + 1).ravel()[self._bins]


def _cavities(around: _Neighbourhoods, fluid: np.ndarray) -> np.ndarray:
    """Septa cross a real infarct, so the proportion of fluid counts, and not its thickness."""
    (share,) = around.means(np.ones_like(fluid), fluid)
    mostly_fluid = share - 0.5 * np.nan_to_num(share[::-1]) > 0.45
    return fluid & around.in_large_areas(mostly_fluid, _SMALLEST_CAVITY_ML, margin=2)


def _mismatch(
    around: _Neighbourhoods, used: np.ndarray, seen: np.ndarray, expected: np.ndarray
) -> np.ndarray:
    """A tumour and its oedema erase the pattern of gyri, whatever their brightness."""
    x, y, xx, yy, xy = around.means(used, seen, expected, seen**2, expected**2, seen * expected)
    r = (xy - x * y) / np.sqrt(np.maximum((xx - x**2) * (yy - y**2), 1e-9))
    return around.in_large_areas((r < 0.35) & (r[::-1] - r > 0.3), _SMALLEST_MISMATCH_ML)


def find_lesions(brain: Volume, view: Grid, warp: Volume, template: Volume) -> Lesions:
    """Find where fluid, or nothing, has replaced tissue, and where tissue has lost its pattern.

    Parameters
    ----------
    brain
        Free of bias, with white matter near 1.
    view
        The scan's field of view. Nothing is judged beyond it.
    warp
        See ``fdbids.anatomy.warp``.
    template
        The template's brain, blurred to the warp's voxels.

    Returns
    -------
    Lesions
    """
    sharp, expected = resample(brain, warp.grid), sample(template, warp.data)
    judged = expected > _TEMPLATE_TISSUE
    judged[judged] = view.contains(warp.with_data(judged).occupied_points())
    inside = interior(sharp.data > 0)
    places, seen, expected, core, inside = (
        image[judged]
        for image in (warp.data, smoothed(sharp, 0.9).data, expected, interior(inside), inside)
    )
    grey = core & (expected > _TEMPLATE_GREY[0]) & (expected < _TEMPLATE_GREY[1])
    if not grey.any():
        return Lesions(judged, np.zeros(len(places), bool), 0.0)
    around = _Neighbourhoods(places, template.centre()[0])
    # Scanners differ widely in how dark CSF is.
    fluid_limit = 0.3 * np.percentile(seen[core], 0.5) + 0.7 * np.median(seen[grey])
    cavity = _cavities(around, seen < fluid_limit)
    is_lesion = cavity | _mismatch(around, core & ~cavity, seen, expected)
    return Lesions(judged, is_lesion, np.sum(is_lesion & inside) * warp.grid.voxel_volume / 1000)


def lesioned_regions(lesions: Lesions, warp: Volume, atlas: Volume) -> set[int]:
    """The regions of which over half is lesion. A cavity outside the brain mask counts too."""
    if not lesions.is_lesion.any():
        return set()
    labels = sample(atlas, warp.data[lesions.judged], heaviest_label)
    indices, ranks = np.unique(labels, return_inverse=True)
    shares = np.bincount(ranks, lesions.is_lesion) / np.bincount(ranks)
    return set(indices[shares > 0.5].tolist()) - {0}
