"""The interface that writes a warp for users and for the pages."""

from pathlib import Path
from typing import Any

import numpy as np
from nipype.interfaces.base import traits

from fdbids.anatomy.atlases.reference import Template
from fdbids.anatomy.export import warped_template, write_transforms
from fdbids.anatomy.images.volume import Volume
from fdbids.workflow.step import Step, existing, given, inputs, outputs


class ExportWarp(Step):
    """Write a warp in the forms that other tools and the pages read."""

    input_spec = inputs(
        brain=existing("the brain"),
        warp=existing("its warp"),
        source=traits.Dict(mandatory=True, desc="from Conform"),
        template=given(Template, "where the warp leads"),
    )
    output_spec = outputs(
        from_template=existing("the transform that brings template images to the scan"),
        to_template=existing("the transform that brings the scan to the template"),
        warped_template=existing("the template as the warp lays it on the aligned brain"),
    )

    def compute(
        self, brain: str, warp: str, source: dict[str, Any], template: Template
    ) -> dict[str, Any]:
        tissue, forward = Volume.load(brain), Volume.load(warp)
        to_scanner = np.array(source["to_scanner"])
        return {
            **write_transforms(tissue, forward, template, to_scanner, Path.cwd()),
            "warped_template": warped_template(tissue, forward, template).save("template.nii.gz"),
        }
