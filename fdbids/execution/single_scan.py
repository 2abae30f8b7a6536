"""Running one scan's workflow in this process, and storing its result."""

import errno
import logging
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.affines import voxel_sizes
from nipype import Merge, Node, Workflow

from fdbids import __version__, errors
from fdbids.anatomy import threads
from fdbids.anatomy.atlases.reference import atlas_labels, blurred_template
from fdbids.anatomy.atlases.segmentations import staged_segmentation
from fdbids.anatomy.warp import WARP_MM
from fdbids.bids.acquisition import scanner_fields
from fdbids.bids.publishing import publish
from fdbids.bids.writing import lock, private_path, write_text
from fdbids.execution.job import Job, Pipeline
from fdbids.execution.shared_steps import SharingPlugin
from fdbids.tables.own import read_tsv
from fdbids.workflow.engines import ENGINES
from fdbids.workflow.scan import init_fd_wf

_LIBRARIES = ("nipype", "nibabel", "numpy", "scipy", "simpleitk", "deepbet", "torch")
_FULL_OR_READ_ONLY = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS)


def _set_log_level(verbose: int) -> None:
    for name in ("", ".workflow", ".interface", ".utils"):
        logging.getLogger(f"nipype{name}").setLevel(
            logging.INFO if verbose > 1 else logging.CRITICAL
        )


def _build(pipeline: Pipeline) -> Workflow:
    return init_fd_wf(
        engine=pipeline.engine,
        template=pipeline.template,
        atlas=pipeline.atlas,
        skull_strip=pipeline.skull_strip,
        seed=pipeline.seed,
    )


def _software(pipeline: Pipeline) -> dict[str, str]:
    libraries = {name: version(name) for name in _LIBRARIES}
    return {"fdbids": __version__, **libraries, **ENGINES[pipeline.engine].versions()}


def _explain(cause: BaseException, details: Exception, job: Job) -> errors.FdbidsError:
    if isinstance(cause, errors.FdbidsError):
        return cause
    if isinstance(cause, OSError) and cause.errno in _FULL_OR_READ_ONLY:
        return errors.from_os_error(OSError(cause.errno, cause.strerror, "The work folder"))
    write_text(log := job.log_file("crash"), f"{details}\n")
    summary = str(cause).partition("\n")[0].rstrip(".")
    return errors.FdbidsError(f"{type(cause).__name__}: {summary}. The details are in {log}.")


def _prepare(pipeline: Pipeline) -> None:
    """Fill the caches that later steps need, on an idle core."""
    assert pipeline.template is not None
    blurred_template(pipeline.template, WARP_MM)
    atlas_labels(pipeline.atlas)


def _run(job: Job, folder: Path, plugin: SharingPlugin) -> dict[str, Any]:
    workflow = _build(job.pipeline)
    workflow.base_dir = str(folder)
    workflow.config["execution"].update(
        create_report=False,
        remove_unnecessary_outputs=False,
    )
    files = job.inputs
    to_base = files.pop("longitudinal_transform", None)
    if job.segmentation:
        kind = job.pipeline.atlas.name
        files["segmentation"] = staged_segmentation(job.segmentation, kind, to_base, folder)
    for name, file in files.items():
        setattr(workflow.inputs.inputnode, name, str(file))
    # Nipype drops identity nodes before it runs a graph, so a real node collects the outputs.
    outputnode = workflow.get_node("outputnode")
    fields = list(outputnode.outputs.get())
    collect = Node(Merge(len(fields), no_flatten=True), "collect")
    workflow.connect([(outputnode, collect, [(f, f"in{i}") for i, f in enumerate(fields, 1)])])
    try:
        with ThreadPoolExecutor(1) as background:
            if threads.count() > 1 and job.pipeline.template:
                plugin.background.append(background.submit(_prepare, job.pipeline))
            graph = workflow.run(plugin)
    except RuntimeError as error:
        raise _explain(plugin.error or error, error, job) from None
    values = next(node for node in graph if node.name == collect.name).result.outputs.out
    return dict(zip(fields, values, strict=True))


def process(job: Job, work_dir: Path, keep_work: bool, verbose: int = 0) -> None:
    """Make and store the job's result, unless another run does so first."""
    _set_log_level(verbose)
    job.require_inputs()
    # Named after the output, whose lock is held: no two runs ever share this folder.
    folder = work_dir / f"{job.scan.src}_{sha256(bytes(job.out_dir)).hexdigest()[:12]}"
    with lock(job.out_dir, job.scan.src):
        if job.is_done():
            return
        identity = {**job.identity(), "Inputs": job.other_inputs()}
        # Nipype would reuse nodes whose code has changed since.
        shutil.rmtree(folder, ignore_errors=True)
        software, method = _software(job.pipeline), job.pipeline.method
        shared = private_path(
            job.out_dir, "shared", f"{job.scan.src}_{method['Engine']}_{method['Template']}.npz"
        )
        key = [software, *(identity[part] for part in ("Source", "Settings", "MeasureVersions"))]
        plugin = SharingPlugin(folder, keep_work, shared, key)
        try:
            outputs = _run(job, folder, plugin)
            source = outputs["source"]
            record = {
                **identity,
                "Software": software,
                "Provenance": {"Affine": source["affine_from"], "BrainMask": source["mask_from"]},
                "Acquisition": {
                    **scanner_fields(job.scan),
                    "VoxelSize": voxel_sizes(np.array(source["affine"])).round(4).tolist(),
                },
                "QC": outputs["qc"],
                "HasNuclei": "nucleus" in set(read_tsv(outputs["out_file"])["kind"]),
                "TissueVolumes": outputs["tissue_volumes"],
                "BoxCounts": outputs["box_counts"],
            }
            tables = {role: outputs[role] for role in ("out_file", "cortex_table")}
            files = tables if outputs["may_show_face"] else outputs
            publish(job.result, files, record, keep_earlier=bool(job.changed_choices()))
            if outputs["may_show_face"]:
                shared.unlink(missing_ok=True)
            else:
                plugin.save()
            job.log_file("crash").unlink(missing_ok=True)
        finally:
            if not keep_work:
                shutil.rmtree(folder, ignore_errors=True)


def write_graph(pipeline: Pipeline, path: Path) -> None:
    """Write the workflow of one scan in Graphviz's language; drawing it needs Graphviz."""
    _set_log_level(0)
    with tempfile.TemporaryDirectory() as folder:
        _build(pipeline).write_hierarchical_dotfile(
            scratch := Path(folder, path.name), colored=True
        )
        write_text(path, scratch.read_text())
