"""The interfaces that put a brain and its labels on the grids where they are measured."""

from typing import Any

import numpy as np
from nipype.interfaces.base import traits

from fdbids.anatomy.aligned import Aligned, brain_on, survey
from fdbids.anatomy.atlases.reference import Atlas, Template
from fdbids.anatomy.export import in_eight_bits
from fdbids.anatomy.images.conform import on_stored_grid
from fdbids.anatomy.images.volume import Grid, Volume
from fdbids.anatomy.placement import Placement, place_atlas, place_segmentation
from fdbids.anatomy.warp import alignment, counting_grid
from fdbids.workflow.step import Step, existing, given, inputs, outputs

_BRAIN = {"view": given(Grid, "the conformed scan's grid"), "brain": existing("its brain")}
_INPUTS = {
    **_BRAIN,
    "source": traits.Dict(mandatory=True, desc="from Conform"),
    "atlas": given(Atlas, "the regions"),
}
_PREVIEW = {"preview": existing("the brain on the counting grid, in eight bits")}
_OUTPUTS = {
    "mask": existing("the brain mask on the scan's grid"),
    "label_file": existing("the labels on the scan's grid"),
    "aligned_labels": existing("the labels on the counting grid"),
    "excluded": traits.Dict(desc="by index, why a region must not be measured"),
    "metrics": traits.Dict(desc="for QC"),
}


def _saved(placed: Placement, brain: Volume, source: dict[str, Any]) -> dict[str, Any]:
    mask = brain.with_data(brain.data > 0).padded_to(placed.native_labels.grid)
    return {
        "mask": on_stored_grid(mask, source["affine"]).save("mask.nii.gz"),
        "label_file": on_stored_grid(placed.native_labels, source["affine"]).save("labels.nii.gz"),
        "aligned_labels": placed.aligned_labels.save("aligned_labels.nii.gz"),
        "excluded": placed.excluded,
        "metrics": placed.metrics,
    }


class Align(Step):
    """Put a registered brain on the counting grid, and find its cuts and lesions."""

    input_spec = inputs(
        **_BRAIN, warp=existing("its warp"), template=given(Template, "where the warp leads")
    )
    output_spec = outputs(**_PREVIEW, aligned=existing("see fdbids.anatomy.aligned"))

    def compute(self, view: Grid, brain: str, warp: str, template: Template) -> dict[str, Any]:
        image, forward = Volume.load(brain), Volume.load(warp)
        pose = alignment(forward, image)
        on_grid = brain_on(counting_grid(image, pose), image)
        return {
            "aligned": survey(on_grid, forward, view, template).save("aligned.npz"),
            "preview": in_eight_bits(on_grid.moved(np.linalg.inv(pose))).save("brain.nii.gz"),
        }


class PlaceAtlas(Step):
    """Put an engine's labels on the scan's own grid and on the counting grid."""

    input_spec = inputs(
        **_INPUTS,
        labels=existing("an engine's labels"),
        warp=existing("its warp"),
        aligned=existing("from Align"),
    )
    output_spec = outputs(**_OUTPUTS)

    def compute(
        self, view: Grid, brain: str, source: dict[str, Any], atlas: Atlas,
        labels: str, warp: str, aligned: str,
    ) -> dict[str, Any]:  # fmt: skip
        carried, image, forward = map(Volume.load, (labels, brain, warp))
        placed = place_atlas(carried, image, forward, Aligned.load(aligned), view, atlas)
        return _saved(placed, image, source)


class PlaceSegmentation(Step):
    """Put another tool's labels on the scan's own grid and on the counting grid."""

    input_spec = inputs(**_INPUTS, segmentation=existing("labels in the scan's world"))
    output_spec = outputs(
        **_OUTPUTS,
        **_PREVIEW,
        aligned_brain=existing("the brain on the counting grid, in upright coordinates"),
    )

    def compute(
        self, view: Grid, brain: str, source: dict[str, Any], atlas: Atlas, segmentation: str
    ) -> dict[str, Any]:
        image, to_scanner = Volume.load(brain), np.array(source["to_scanner"])
        placed, on_grid = place_segmentation(segmentation, to_scanner, image, view, atlas)
        preview = in_eight_bits(Volume(on_grid.data, placed.aligned_labels.affine))
        return _saved(placed, image, source) | {
            "aligned_brain": on_grid.save("aligned_brain.nii"),
            "preview": preview.save("brain.nii.gz"),
        }
