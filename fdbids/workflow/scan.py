"""The workflow that takes one scan to its measures."""

from pathlib import Path

from nipype import IdentityInterface, Node, Workflow

from fdbids.anatomy.atlases.catalogue import choose_atlas
from fdbids.anatomy.atlases.reference import AAL, Atlas, Template
from fdbids.workflow.cortex import FindCortex, SegmentationCortex
from fdbids.workflow.engines import ENGINES, GREEDY
from fdbids.workflow.engines.boundary import INPUTS
from fdbids.workflow.exporting import ExportWarp
from fdbids.workflow.measuring import MeasureRegions
from fdbids.workflow.placing import Align, PlaceAtlas, PlaceSegmentation
from fdbids.workflow.preparing import Conform
from fdbids.workflow.quality import Judge
from fdbids.workflow.step import link

_PLACED = ("mask", "label_file", "aligned_labels")
_CORTEX = ("ribbon", "tissue", "cortex_table", "tissue_volumes")
_WARP_FILES = ("from_template", "to_template", "warped_template")


def init_fd_wf(
    *,
    engine: str = GREEDY.name,
    template: Template | str | None = None,
    atlas: Atlas | str | Path = AAL,
    skull_strip: str = "auto",
    seed: int = 0,
    name: str = "fd_wf",
) -> Workflow:
    """Build the workflow from a T1w scan to its regional measures.

    ``inputnode`` takes ``t1w``, optionally ``brain_mask``, and, for the engine ``segmentation``,
    ``segmentation``. ``outputnode`` gives the tables ``out_file`` (of regions) and
    ``cortex_table``; the images ``mask``, ``ribbon``, ``label_file``, ``aligned_labels``,
    ``tissue`` and ``preview``; and the dictionaries ``qc``, ``tissue_volumes``, ``box_counts`` and
    ``source``. The other engines also give the files ``from_template``, ``to_template`` and
    ``warped_template``. Where ``may_show_face`` is true, share none of the images.

    ``template`` and ``atlas`` take what ``--template`` and ``--atlas`` do. With the engine
    ``segmentation``, ``atlas`` is one of FreeSurfer's kinds, or the path of a table of names.
    The default template is Colin27; the engine ``fsl`` takes FSL's MNI152 and no other.
    """
    if engine not in ENGINES:
        raise ValueError(f"engine must be one of {', '.join(ENGINES)}, not {engine!r}")
    template_name = None if isinstance(template, Template) else template
    if not isinstance(template, Template):
        template = ENGINES[engine].choose_template(template)
    if not isinstance(atlas, Atlas):
        atlas = choose_atlas(str(atlas), template, template_name)
    workflow, has_warp = Workflow(name), ENGINES[engine].has_warp
    fields = [*_PLACED, "out_file", "box_counts", "qc", "may_show_face", "preview", "source"]
    inputnode = Node(IdentityInterface(["t1w", "brain_mask", "segmentation"], False), "inputnode")
    outputnode = Node(
        IdentityInterface([*fields, *_CORTEX, *(_WARP_FILES if has_warp else ())]), "outputnode"
    )
    conform = Node(Conform(skull_strip=skull_strip), "conform")
    brain = ENGINES[engine].builder(template=template, atlas=atlas, seed=seed)
    place = Node((PlaceAtlas if has_warp else PlaceSegmentation)(atlas=atlas), "place")
    measure = Node(MeasureRegions(atlas=atlas), "measure")
    judge = Node(Judge(atlas=atlas), "judge")

    if has_warp:
        export = Node(ExportWarp(template=template), "export_warp")
        cortex = Node(FindCortex(template=template), "cortex")
        align = Node(Align(template=template), "align")
        measure.inputs.template = judge.inputs.template = template
        link(workflow, conform, align, "view")
        link(workflow, brain, align, "brain", "warp")
        link(workflow, align, cortex, "aligned")
        link(workflow, align, place, "aligned")
        link(workflow, align, outputnode, "preview")
        link(workflow, brain, cortex, "warp")
        link(workflow, brain, place, "labels", "warp")
        link(workflow, brain, judge, "warp")
        link(workflow, brain, export, "brain", "warp")
        link(workflow, conform, export, "source")
        link(workflow, export, outputnode, *_WARP_FILES)
    else:
        cortex = Node(SegmentationCortex(atlas=atlas), "cortex")
        link(workflow, inputnode, place, "segmentation")
        link(workflow, place, cortex, "label_file", "aligned_labels", "aligned_brain", "excluded")
        link(workflow, place, outputnode, "preview")
        link(workflow, cortex, measure, "kinds")
        link(workflow, cortex, judge, "warp")

    link(workflow, inputnode, conform, "t1w", "brain_mask")
    link(workflow, conform, brain, *INPUTS)
    link(workflow, conform, place, "view", "source")
    link(workflow, brain, place, "brain")
    link(workflow, conform, cortex, "view", "source")
    link(workflow, brain, cortex, "brain")
    link(workflow, cortex, measure, "tissue")
    link(workflow, place, measure, "label_file", "aligned_labels", "excluded")
    link(workflow, conform, judge, "view", "stripped")
    link(workflow, brain, judge, "brain")
    link(workflow, place, judge, "metrics")
    link(workflow, conform, outputnode, "source")
    link(workflow, place, outputnode, *_PLACED)
    link(workflow, cortex, outputnode, *_CORTEX)
    link(workflow, measure, outputnode, "out_file", "box_counts")
    link(workflow, judge, outputnode, "qc", "may_show_face")
    return workflow
