"""The white and pial surfaces of a brain, as the zeros of two smooth images.

Such images can be interpolated onto any grid, which places the surfaces between voxels.
"""

from typing import NamedTuple

import numpy as np

from fdbids.anatomy.cortex.filters import (
    gaussian,
    grown,
    in_millimetre_voxels,
    spread,
    squared_distance,
)
from fdbids.anatomy.cortex.levels import on_tissue_scale
from fdbids.anatomy.cortex.zones import CORTEX, Zones, carry_zones
from fdbids.anatomy.images.masks import large_parts
from fdbids.anatomy.images.volume import Volume

# On the tissue scale: CSF is 1, cortex 2 and white matter 3. These were set against FreeSurfer.
_WHITE_SURFACE, _PIAL_SURFACE = 2.48, 1.738
_NOISE_MM, _SURROUNDINGS_MM = 0.5, 2
# Partial volume dims a thin blade of white matter, and brightens the CSF of a narrow sulcus. So
# each surface's level follows its surroundings by these fractions.
_BLADES, _SULCI = 0.5, 0.33
_BESIDE_CSF = 1.15  # white matter's level also rises beside CSF, where thin cortex is brightest
_THICKEST_MM = 4.7
_DEEP_MM = 6  # so far under the template's cortex, a dark patch is a lesion, ventricle or nucleus
_STEPS = 6
_OVERRULED = 0.2  # the value, on the tissue scale, where position decides against intensity


class Surfaces(NamedTuple):
    """Images of 1 mm voxels, along the scan's own axes.

    Attributes
    ----------
    white, pial
        Above 0 inside each surface. Beyond the lobes they part white matter, grey matter and CSF.
    lobes
        The index of the lobe whose cortex may lie at each voxel; 0 in other zones.
    """

    white: Volume
    pial: Volume
    lobes: Volume


def _by_intensity(scaled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # Each surface sees only its own step, so that the other one, 2 mm away, does not shift it.
    inner, outer = scaled.clip(1.9, 3.1), scaled.clip(0.8, 2.3)
    around = gaussian(outer, _SURROUNDINGS_MM)
    white = gaussian(inner, _NOISE_MM) - _BLADES * (gaussian(inner, _SURROUNDINGS_MM) - 2.4)
    white += _BESIDE_CSF * (around - 2.05) - _WHITE_SURFACE
    return white, gaussian(outer, _NOISE_MM) - _SULCI * (around - 1.9) - _PIAL_SURFACE


def _reached_from_outside(dark: np.ndarray, fluid: np.ndarray, zones: Zones) -> np.ndarray:
    """The voxels darker than white matter that a front from the sulci reaches first.

    The other front starts from deep in the brain, and takes the lesions of white matter, the walls
    of the ventricles and the claustrum, all of which are as grey as cortex.
    """
    lobes = zones.lobes
    outer = spread(dark & lobes & (zones.layer <= CORTEX), fluid & lobes, _STEPS)
    inner = dark & ~outer & (zones.layer >= CORTEX + _DEEP_MM)
    inner &= ~zones.named("cerebellum", "brain_stem", "hippocampus_amygdala")
    free = dark & ~outer & ~inner
    for _ in range(_STEPS):
        for front in (outer, inner):
            taken = grown(front) & free
            front |= taken
            free ^= taken
    return outer


def find_surfaces(brain: Volume, warp: Volume) -> Surfaces:
    """Find the inner and outer surface of the cerebral cortex.

    Parameters
    ----------
    brain
        As ``corrected_brain`` gives it, with voxels of any size.
    warp
        Its warp to Colin27.

    Returns
    -------
    Surfaces
    """
    image = in_millimetre_voxels(brain)
    zones = carry_zones(warp, image.grid)
    white, pial = _by_intensity(on_tissue_scale(image.data, zones))

    lobes, dark = zones.lobes, white < 0
    cerebrum = lobes | zones.named("central_white")
    white[dark & cerebrum & ~_reached_from_outside(dark, pial < 0, zones)] = _OVERRULED
    # Fat and vessels are bright too, but are not joined to the white matter. Its two halves
    # stay, whether or not they are joined.
    white_matter = large_parts((white > 0) & (cerebrum | zones.named("nuclei")), 0.1)
    # Cortex lies on white matter, with no CSF in between. Dura and sinuses do not.
    tissue = spread(white_matter, lobes & (pial > 0), _STEPS + 1)
    pial[lobes & (pial > 0) & ~tissue] = -_OVERRULED
    distance = gaussian(np.sqrt(squared_distance(white_matter, 6), dtype=np.float32), _NOISE_MM)
    np.minimum(pial, 0.3 * (_THICKEST_MM - distance), out=pial, where=lobes)
    where = image.with_data(zones.zone * lobes)
    return Surfaces(image.with_data(white), image.with_data(pial), where)
