"""An engine's labels on the two grids where they are measured."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from fdbids.anatomy.aligned import Aligned, brain_on
from fdbids.anatomy.atlases.reference import Atlas, atlas_labels
from fdbids.anatomy.images.reading import read_labels
from fdbids.anatomy.images.volume import (
    Grid,
    Volume,
    resample_labels,
    resample_mask,
    rigid_part,
)
from fdbids.anatomy.lesions import lesioned_regions
from fdbids.anatomy.regional import CUT_OFF, at_one_millimetre, on_the_edge
from fdbids.anatomy.truncation import flat_cuts, on_cuts, out_of_view
from fdbids.anatomy.warp import alignment
from fdbids.errors import BadData

LESION = "mostly cavity or lesion"
_BRAIN_MARGIN_MM = 3


class Placement(NamedTuple):
    """The scan's own grid, and the counting grid in coordinates that ``alignment`` gives it.

    ``excluded`` gives, by index, the reason for each region that must not be measured. ``metrics``
    is for QC.
    """

    native_labels: Volume
    aligned_labels: Volume
    excluded: dict[int, str]
    metrics: dict[str, float]


def _named(labels: Volume, atlas: Atlas) -> set[int]:
    """A table may name regions that the image lacks."""
    return dict(atlas.regions).keys() & set(np.unique(labels.data[labels.data > 0]).tolist())


def place_atlas(
    labels: Volume, brain: Volume, warp: Volume, aligned: Aligned, view: Grid, atlas: Atlas
) -> Placement:
    """Labels from a registration, on any grid, are kept inside the brain."""
    drawn = atlas_labels(atlas)
    native = resample_labels(labels, brain).padded_to(view)
    counting = resample_labels(labels, aligned.mask)
    regions = _named(drawn, atlas)
    cut = regions & (
        on_the_edge(native.data)
        | out_of_view(view, warp, drawn)
        | on_cuts(counting.data, aligned.cuts)
    )
    lesioned = (regions - cut) & lesioned_regions(aligned.lesions, warp, drawn)
    empty = regions - lesioned - _named(counting, atlas)
    metrics = {
        "missing_regions": len(cut | empty) / len(regions),
        "lesion_ml": aligned.lesions.millilitres,
        "lesioned_regions": len(lesioned),
    }
    excluded = dict.fromkeys(cut, CUT_OFF) | dict.fromkeys(lesioned, LESION)
    back = np.linalg.inv(alignment(warp, brain))
    return Placement(native, counting.moved(back), excluded, metrics)


def place_segmentation(
    file: str, to_scanner: np.ndarray, brain: Volume, view: Grid, atlas: Atlas
) -> tuple[Placement, Volume]:
    """Another tool's labels, in the world of the scan's file, are counted along their own axes.

    The brain is also returned, on the counting grid and in upright coordinates.
    """
    labels, stray = near_brain(read_labels(file).moved(np.linalg.inv(to_scanner)), brain)
    if not (regions := _named(labels, atlas)):
        raise BadData(
            f"{file} has no named region in this scan's brain. Check that it was made of this "
            "scan, and check its table of names."
        )
    counting = at_one_millimetre(labels)
    both = np.vstack([counting.grid.corners, brain.grid.corners])
    counting = counting.padded_to(Grid.around(both, counting.affine, 1, 0))
    scanned = Volume(np.ones(view.shape, bool), view.affine).near(labels.grid)
    native = resample_labels(labels, scanned).padded_to(view)
    back = np.linalg.inv(rigid_part(counting.affine))
    aligned = brain_on(counting.grid, brain)
    cut = regions & (on_the_edge(native.data) | on_cuts(counting.data, flat_cuts(aligned, view)))
    metrics = {"missing_regions": len(cut) / len(regions), "labels_outside_brain": stray}
    return Placement(native, counting.moved(back), dict.fromkeys(cut, CUT_OFF), metrics), aligned


def near_brain(labels: Volume, brain: Volume) -> tuple[Volume, float]:
    """A segmentation without what lies well outside the brain, and the share that does.

    Some tools label skin and eyes too, from which a face could be rebuilt.
    """
    if not labels.data.any():
        return labels, 0.0
    labels = labels.cropped()
    reach = np.ceil(_BRAIN_MARGIN_MM / labels.grid.spacing).astype(int)
    near = ndimage.maximum_filter(resample_mask(brain, labels.grid).data, 2 * reach + 1)
    return labels.with_data(labels.data * near), float(1 - near[labels.data != 0].mean())
