"""Naming a scan's files as BIDS derivatives, and putting them in place together."""

import filecmp
import shutil
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from fdbids.bids import folders
from fdbids.bids.results import FORMAT_VERSION, Result, find_results
from fdbids.bids.selection import Selection
from fdbids.bids.writing import staging_folder, write_json
from fdbids.errors import BadData
from fdbids.measures import CORTEX_COLUMNS, MEASURES, NOTES

HISTORY = Path(folders.HISTORY, "participant")
# By the workflow's name for each output, what follows <src>_. Each atlas has its own aligned
# images, and BIDS allows no atlas entity on a participant's T1w.
ENDINGS = {
    "mask": "desc-brain_mask.nii.gz",
    "ribbon": "desc-ribbon_mask.nii.gz",
    "label_file": "atlas-{atlas}_dseg.nii.gz",
    "aligned_labels": "space-aligned_atlas-{atlas}_dseg.nii.gz",
    "preview": "space-aligned_desc-brain{atlas}_T1w.nii.gz",
    "tissue": "space-aligned_desc-tissue{atlas}_dseg.nii.gz",
    "warped_template": "space-aligned_desc-template{atlas}_T1w.nii.gz",
    "from_template": "from-{template}_to-T1w_mode-image_xfm.h5",
    "to_template": "from-T1w_to-{template}_mode-image_xfm.h5",
    "cortex_table": "atlas-{atlas}_desc-cortex_morph.tsv",
    "out_file": "atlas-{atlas}_desc-fd_morph.tsv",
}

COLUMNS = {
    "index": {"Description": "The region's value in the label images."},
    "name": {"Description": "The region's name in the atlas."},
    **{name: measure.column_description for name, measure in MEASURES.items()},
    **{name: {"Description": text} for name, text in NOTES.items()},
}


def _names(result: Result, role: str, template: str) -> tuple[str, str]:
    """A file's usual name, and the one it takes where another atlas's result has that."""
    ending = ENDINGS[role].format(atlas=result.atlas, template=template)
    return f"{result.src}_{ending}", f"{result.src}_atlas-{result.atlas}_{ending}"


def stored(result: Result, role: str, template: str = "") -> Path:
    """Where a result keeps the workflow's output ``role``."""
    usual, own = _names(result, role, template)
    return result.folder / (own if own in _files_of(result) else usual)


def _image_sidecar(role: str, scan: str, aligned: str) -> dict[str, Any]:
    ending = ENDINGS[role]
    return {
        "Sources": [scan],
        **({"Type": "Brain" if role == "mask" else "ROI"} if "_mask." in ending else {}),
        "SpatialReference": aligned if "space-aligned" in ending else scan,
        **({"SkullStripped": True} if "_T1w." in ending else {}),
    }


def publish(
    result: Result, files: Mapping[str, str], record: Mapping[str, Any], keep_earlier: bool
) -> None:
    """Store a result, under the caller's lock on its scan.

    Everything is written aside first, so a full disk costs no earlier result. The old sidecar is
    deleted first and the new one is written last, so a half-written result never looks complete.
    Atlases share a mask or a transform only where its content is the same.

    Parameters
    ----------
    result
        Which one.
    files
        The workflow's outputs. Those that ``ENDINGS`` lists are stored.
    record
        The content of the sidecar.
    keep_earlier
        Whether the result that this one replaces is first copied to ``HISTORY``. Images that
        may show a face are not.
    """
    scan = f"bids:raw:{record['Source']['Path']}"
    others = _files_of_other_atlases(result, record["Source"]["SHA256"])
    aligned = f"bids::{stored(result, 'preview').relative_to(result.out_dir).as_posix()}"
    with staging_folder(result.out_dir, result.src) as staging:
        for role in ENDINGS.keys() & files.keys():
            name, own = _names(result, role, record["Method"]["Template"])
            if name in others and not filecmp.cmp(files[role], result.folder / name, False):
                name = own
            shutil.copyfile(files[role], staging / name)
            if name.endswith(".nii.gz"):
                sidecar = staging / f"{name.removesuffix('.nii.gz')}.json"
                if sidecar.name in others:
                    shutil.copyfile(result.folder / sidecar.name, sidecar)
                else:
                    write_json(sidecar, _image_sidecar(role, scan, aligned))
            elif role == "cortex_table":
                write_json((staging / name).with_suffix(".json"), CORTEX_COLUMNS)
        sizes = {file.name: file.stat().st_size for file in sorted(staging.iterdir())}
        content = {**COLUMNS, "FormatVersion": FORMAT_VERSION, "Sources": [scan], **record}
        write_json(staging / result.sidecar_file.name, {**content, "Outputs": sizes})
        if keep_earlier:
            # The first release did not check its images for a face.
            is_safe = "mask" in files and "MeasureVersions" in result.sidecar
            _copy_to_history(result, staging / "earlier", with_images=is_safe)
        superseded = _files_of(result) - sizes.keys() - others
        result.folder.mkdir(parents=True, exist_ok=True)
        for name in (result.sidecar_file.name, *superseded):
            (result.folder / name).unlink(missing_ok=True)
        for name in (*sizes, result.sidecar_file.name):
            (staging / name).replace(result.folder / name)


def _copy_to_history(result: Result, staging: Path, with_images: bool) -> None:
    staging.mkdir()
    for name in (*_files_of(result), result.sidecar_file.name):
        if with_images or name.endswith((".tsv", ".json")):
            with suppress(FileNotFoundError):
                shutil.copy2(result.folder / name, staging)
    (history := result.out_dir / HISTORY).mkdir(parents=True, exist_ok=True)
    folders = (history / f"{result.src}_atlas-{result.atlas}_{number}" for number in count(1))
    staging.rename(next(folder for folder in folders if not folder.exists()))


def _files_of(result: Result) -> set[str]:
    try:
        return {Path(name).name for name in result.sidecar["Outputs"]}
    except (OSError, BadData):
        return set()


def _files_of_other_atlases(result: Result, scan_hash: str) -> set[str]:
    """Only intact files of the scan as it is now, so that the others are replaced."""
    results = find_results(result.out_dir, Selection.from_options([result.participant_id]))
    return {
        name
        for other in results
        if other.src == result.src and other != result
        for name in _files_of(other)
        if other.has_file(name) and other.sidecar["Source"]["SHA256"] == scan_hash
    }
