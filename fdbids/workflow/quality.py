"""The interface that judges a result."""

from typing import Any

from nipype.interfaces.base import traits

from fdbids.anatomy.atlases.reference import Atlas, Template
from fdbids.anatomy.images.volume import Grid, Volume
from fdbids.anatomy.qc.assessment import assess_registration, assess_segmentation
from fdbids.anatomy.qc.checks import judge
from fdbids.workflow.step import Step, existing, given, inputs, outputs


class Judge(Step):
    """Automatic quality control."""

    input_spec = inputs(
        view=given(Grid, "the conformed scan's grid"),
        brain=existing("its brain"),
        atlas=given(Atlas, "the regions"),
        stripped=traits.Bool(mandatory=True, desc="from Conform"),
        metrics=traits.Dict(mandatory=True, desc="from placing the labels"),
        template=traits.Instance(Template, desc="where the brain was registered"),
        warp=existing("its warp", mandatory=False),
    )
    output_spec = outputs(
        qc=traits.Dict(desc="Status, Reasons and Metrics"),
        may_show_face=traits.Bool(desc="whether the images must not be shared"),
    )

    def compute(
        self, view: Grid, brain: str, atlas: Atlas, stripped: bool, metrics: dict[str, float],
        template: Template | None = None, warp: str = "",
    ) -> dict[str, Any]:  # fmt: skip
        tissue = Volume.load(brain)
        if template:
            values = assess_registration(tissue, view, Volume.load(warp), template, atlas)
        else:
            values = assess_segmentation(tissue, view, Volume.load(warp) if warp else None)
        values = {name: round(float(value), 4) for name, value in (values | metrics).items()}
        status, reasons, may_show_face = judge(values, whole_head=not stripped)
        verdict = {"Status": status, "Reasons": reasons, "Metrics": values}
        return {"qc": verdict, "may_show_face": may_show_face}
