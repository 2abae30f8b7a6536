"""Interfaces that find a scan's cortical ribbon and tissue classes."""

from pathlib import Path
from typing import Any

import numpy as np
from nipype.interfaces.base import traits

from fdbids.anatomy.aligned import Aligned, survey
from fdbids.anatomy.atlases.kinds import kinds_by_position, labelled_points
from fdbids.anatomy.atlases.reference import COLIN27, Atlas, Template
from fdbids.anatomy.cortex import freesurfer
from fdbids.anatomy.cortex.ribbon import Cortex, find_cortex
from fdbids.anatomy.cortex.summary import cortex_table, tissue_volumes
from fdbids.anatomy.cortex.zones import in_colin27
from fdbids.anatomy.engines.greedy.registration import register
from fdbids.anatomy.images.conform import on_stored_grid
from fdbids.anatomy.images.volume import Grid, Volume, sample
from fdbids.anatomy.warp import alignment
from fdbids.bids.writing import write_tsv
from fdbids.workflow.step import Step, existing, given, inputs, outputs

_INPUTS = {
    "brain": existing("the brain"),
    "view": given(Grid, "the conformed scan's grid"),
    "source": traits.Dict(mandatory=True, desc="from Conform"),
}
_OUTPUTS = {
    "ribbon": existing("the cortical ribbon on the scan's grid"),
    "tissue": existing("the tissue classes on the counting grid"),
    "cortex_table": existing("FD and volume of the whole cortex, its hemispheres and its lobes"),
    "tissue_volumes": traits.Dict(desc="of the brain, grey matter, white matter and CSF"),
}


def _saved(cortex: Cortex, ribbon: Volume, aligned: np.ndarray) -> dict[str, Any]:
    write_tsv(table := Path("cortex.tsv").absolute(), cortex_table(cortex))
    return {
        "ribbon": ribbon.save("ribbon.nii.gz"),
        "tissue": Volume(cortex.tissue.data, aligned).save("tissue.nii.gz"),
        "cortex_table": str(table),
        "tissue_volumes": tissue_volumes(cortex),
    }


class FindCortex(Step):
    """Find the cortex of a registered brain. No atlas enters, so every atlas can share it."""

    input_spec = inputs(
        **_INPUTS,
        warp=existing("its warp"),
        template=given(Template, "where the warp leads"),
        aligned=existing("from Align"),
    )
    output_spec = outputs(**_OUTPUTS)

    def compute(
        self, brain: str, view: Grid, source: dict[str, Any], warp: str, template: Template,
        aligned: str,
    ) -> dict[str, Any]:  # fmt: skip
        image, forward = Volume.load(brain), Volume.load(warp)
        to_colin27 = forward.with_data(in_colin27(forward.data, template))
        cortex = find_cortex(image, to_colin27, Aligned.load(aligned), view)
        ribbon = on_stored_grid(cortex.ribbon, source["affine"])
        return _saved(
            cortex, ribbon, np.linalg.inv(alignment(forward, image)) @ cortex.tissue.affine
        )


class SegmentationCortex(Step):
    """The cortex of a scan that comes with a segmentation.

    FreeSurfer's labels give it. Any other segmentation's numbers mean nothing to fdbids, so the
    brain is registered to find its cortex and the kind of each region.
    """

    input_spec = inputs(
        **_INPUTS,
        atlas=given(Atlas, "the regions"),
        label_file=existing("the labels on the scan's grid"),
        aligned_labels=existing("the labels on the counting grid"),
        aligned_brain=existing("the brain on that grid, in upright coordinates"),
        excluded=traits.Dict(mandatory=True, desc="by index, why a region gets n/a"),
    )
    output_spec = outputs(
        **_OUTPUTS,
        kinds=traits.Dict(desc="of each region, by index"),
        warp=existing("the warp to Colin27, if one was needed", mandatory=False),
    )

    def compute(
        self, brain: str, view: Grid, source: dict[str, Any], atlas: Atlas,
        label_file: str, aligned_labels: str, aligned_brain: str, excluded: dict[int, str],
    ) -> dict[str, Any]:  # fmt: skip
        labels, on_grid, extra = Volume.load(aligned_labels), Volume.load(aligned_brain), {}
        if freesurfer.is_freesurfer(atlas):
            cortex = freesurfer.freesurfer_cortex(
                Volume.load(label_file), labels, on_grid.data, excluded
            )
            ribbon, kinds = cortex.ribbon, freesurfer.freesurfer_kinds(atlas)
        else:
            image = Volume.load(brain)
            warp = register(image, view, COLIN27, seed=0)
            extra["warp"] = warp.save("warp.nii")
            cortex = find_cortex(image, warp, survey(on_grid, warp, view, COLIN27), view)
            ribbon = on_stored_grid(cortex.ribbon, source["affine"])
            indices, points = labelled_points(on_grid.with_data(labels.data))
            kinds = kinds_by_position(indices, sample(warp, points))
        return {**_saved(cortex, ribbon, labels.affine), "kinds": kinds | dict(atlas.kinds)} | extra
