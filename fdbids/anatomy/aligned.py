"""A registered brain on its counting grid, and what it has lost, whatever atlas is measured."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from fdbids.anatomy.atlases.reference import Template, blurred_template
from fdbids.anatomy.images.volume import Grid, Volume, resample, resample_mask
from fdbids.anatomy.lesions import Lesions, find_lesions
from fdbids.anatomy.truncation import flat_cuts
from fdbids.anatomy.warp import WARP_MM


class Aligned(NamedTuple):
    """What both the cortex and an atlas's regions need to know of a brain.

    Attributes
    ----------
    mask
        The brain mask on the counting grid, in upright coordinates.
    cuts
        On that grid, the tissue that ends at a flat cut.
    lesions
        On the warp's grid.
    """

    mask: Volume
    cuts: np.ndarray
    lesions: Lesions

    def save(self, path: str) -> str:
        """Write an ``.npz`` file, and return its absolute path."""
        mask, affine = self.mask.data, self.mask.affine
        np.savez(path, mask=mask, affine=affine, cuts=self.cuts, **self.lesions._asdict())
        return str(Path(path).absolute())

    @classmethod
    def load(cls, path: str) -> "Aligned":
        with np.load(path) as file:
            lesions = Lesions(file["judged"], file["is_lesion"], float(file["millilitres"]))
            return cls(Volume(file["mask"], file["affine"]), file["cuts"], lesions)


def brain_on(grid: Grid, brain: Volume) -> Volume:
    """A brain on another grid, where it is still above 0 exactly within its mask."""
    return resample(brain, resample_mask(brain, grid))


def survey(brain: Volume, warp: Volume, view: Grid, template: Template) -> Aligned:
    """Find the cuts and lesions of a brain that ``brain_on`` has put on the counting grid."""
    lesions = find_lesions(brain, view, warp, blurred_template(template, WARP_MM))
    return Aligned(brain.with_data(brain.data > 0), flat_cuts(brain, view), lesions)
