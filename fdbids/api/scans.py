"""Measuring one scan, in or out of BIDS."""

import os
import subprocess
import sys
import warnings
from pathlib import Path

import nibabel as nib
import pandas as pd
from nibabel.spatialimages import SpatialImage

import fdbids
from fdbids import errors
from fdbids.anatomy.images.reading import read_image
from fdbids.bids.publishing import stored
from fdbids.bids.results import find_results
from fdbids.bids.selection import Selection
from fdbids.execution.scratch import scratch_folder
from fdbids.tables.own import read_tsv

_ERRORS = {kind.exit_code: kind for kind in errors.FdbidsError.__subclasses__()}


def _place(scan: str | Path | SpatialImage, anat: Path) -> Path:
    """Link a NIfTI file into a BIDS folder, or write any other image there."""
    anat.mkdir(parents=True)
    if isinstance(scan, str | Path) and str(scan).endswith((".nii", ".nii.gz")):
        if not (source := Path(scan).expanduser().resolve()).is_file():
            raise errors.MissingInput(f"{scan} does not exist. Check the path.")
        link = anat / f"sub-scan_T1w.nii{'.gz' if str(scan).endswith('.gz') else ''}"
        link.symlink_to(source)
        return link
    volume = read_image(scan).volume
    nib.Nifti2Image(volume.data, volume.affine, dtype=volume.data.dtype).to_filename(
        file := anat / "sub-scan_T1w.nii"
    )
    return file


def measure(
    scan: str | Path | SpatialImage,
    *,
    atlas: str | Path | None = None,
    template: str | None = None,
    engine: str | None = None,
    skull_strip: str | None = None,
    seed: int | None = None,
) -> pd.DataFrame:
    """Measure the regions of one T1w scan, as the participant level does.

    The work is done by that level in a process of its own, so the numbers are the command's.
    Nothing is kept on disk.

    Parameters
    ----------
    scan : a NIfTI or MGZ file, or a nibabel image.
    atlas, template, engine, skull_strip, seed : the command's options of the same names.

    Returns
    -------
    A row for each region, with ``index``, ``name`` and the measures. Its ``attrs`` hold ``qc``
    (``Status``, ``Reasons`` and ``Metrics``), ``cortex`` (the FD of the whole cortex, hemispheres
    and lobes) and ``tissue_volumes``. A scan that does not pass QC also gives a warning.

    Examples
    --------
    >>> table = measure("sub-01_T1w.nii.gz")  # doctest: +SKIP
    >>> table.attrs["cortex"]["cortex"]  # doctest: +SKIP
    2.47
    """
    options = {
        "atlas": atlas,
        "template": template,
        "engine": engine,
        "skull-strip": skull_strip,
        "seed": seed,
    }
    name = str(scan) if isinstance(scan, str | Path) else "The image"
    path = os.pathsep.join(
        [str(Path(fdbids.__file__).parents[1]), *filter(None, [os.getenv("PYTHONPATH")])]
    )
    with scratch_folder() as folder:
        bids_dir, out_dir = Path(folder, "bids").resolve(), Path(folder, "out")
        placed = _place(scan, bids_dir / "sub-scan" / "anat")
        command: list[str | Path] = [
            sys.executable,
            "-m",
            "fdbids",
            bids_dir,
            out_dir,
            "participant",
            "--skip-bids-validation",
        ]
        command += [f"--{key}={value}" for key, value in options.items() if value is not None]
        done = subprocess.run(
            command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": path}
        )
        if done.returncode:
            message = done.stderr.rpartition("fdbids: error: ")[2].strip()
            message += "".join(f"\n{log.read_text()}" for log in out_dir.glob("logs/*_crash.txt"))
            raise _ERRORS.get(done.returncode, errors.FdbidsError)(
                message.replace(str(placed), name)
            )
        (result,) = find_results(out_dir, Selection())
        table, sidecar = read_tsv(result.table_file), result.sidecar
        cortex = stored(result, "cortex_table")
        by_part = read_tsv(cortex).set_index("name")["fd"].to_dict() if cortex.exists() else {}
    qc = sidecar["QC"]
    table.attrs = {"qc": qc, "cortex": by_part, "tissue_volumes": sidecar.get("TissueVolumes", {})}
    if qc["Status"] != "pass":
        warnings.warn(f"{name}: QC {qc['Status']}. {' '.join(qc['Reasons'])}", stacklevel=2)
    return table
