"""Checks of the input and output folders, and the files that make the output a BIDS data set."""

import json
from pathlib import Path

from fdbids import __version__
from fdbids.bids.writing import lock, write_json, write_text
from fdbids.errors import CannotWrite, InvalidBids, MissingInput, UsageError

DESCRIPTION = "dataset_description.json"
# BIDS has no rule for these yet.
HISTORY = "history"
_ANALYSES = ("group/", "group-*/", "predict/", f"{HISTORY}/")
_IGNORED = ("*.html", "logs/", *_ANALYSES, "*_xfm.*", "*_morph.tsv", "*_morph.json")


def check_input(bids_dir: Path, validate: bool) -> None:
    """Refuse an input folder that is absent or, with ``validate``, lacks a valid description."""
    if not bids_dir.is_dir():
        raise MissingInput(f"{bids_dir} is not a folder. Give the root of a BIDS data set.")
    if not validate:
        return
    path, way_out = bids_dir / DESCRIPTION, "Correct it, or use --skip-bids-validation."
    try:
        description = json.loads(path.read_bytes())
    except OSError as error:
        raise InvalidBids(f"{path}: {error.strerror}. {way_out}") from error
    except ValueError as error:
        raise InvalidBids(f"{path} is not JSON: {error}. {way_out}") from error
    if not (isinstance(description, dict) and {"Name", "BIDSVersion"} <= description.keys()):
        raise InvalidBids(f'{path} needs "Name" and "BIDSVersion". {way_out}')


def check_outside_input(folder: Path, bids_dir: Path, role: str) -> None:
    """Refuse an output or work folder that lies in the input, except under ``derivatives/``."""
    if folder != bids_dir and not (
        (bids_dir / DESCRIPTION).exists() or any(bids_dir.glob("sub-*"))
    ):
        return  # a folder of tables, and no data set
    if folder.is_relative_to(bids_dir) and not folder.is_relative_to(bids_dir / "derivatives"):
        raise UsageError(
            f"The {role} folder {folder} is, or lies in, the input folder, which fdbids never "
            f"writes to. Choose one elsewhere, or under {bids_dir / 'derivatives'}."
        )


def _is_ours(out_dir: Path) -> bool:
    try:
        return (
            json.loads((out_dir / DESCRIPTION).read_bytes())["GeneratedBy"][0]["Name"] == "fdbids"
        )
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _refuse_foreign(out_dir: Path) -> None:
    patterns = (DESCRIPTION, "sub-*", *_ANALYSES)
    found = next((path.name for pattern in patterns for path in out_dir.glob(pattern)), None)
    if found and not _is_ours(out_dir):
        raise CannotWrite(
            f"{out_dir} holds data that fdbids did not write ({found}). Choose a new or empty "
            f"output folder, such as {out_dir / 'fdbids'}."
        )


def prepare_output(out_dir: Path, bids_dir: Path) -> None:
    """Make ``out_dir`` an fdbids derivative data set, unless it holds someone else's work."""
    check_outside_input(out_dir, bids_dir, "output")
    _refuse_foreign(out_dir)
    with lock(out_dir, "description"):
        ignore_file = out_dir / ".bidsignore"
        lines = ignore_file.read_text("utf-8").splitlines() if ignore_file.exists() else []
        if absent := [pattern for pattern in _IGNORED if pattern not in lines]:
            write_text(ignore_file, "\n".join([*lines, *absent, ""]))
        if _is_ours(out_dir):
            return
        write_json(
            out_dir / DESCRIPTION,
            {
                "Name": "fdbids: regional fractal dimension",
                "BIDSVersion": "1.11.0",
                "DatasetType": "derivative",
                "GeneratedBy": [{"Name": "fdbids", "Version": __version__}],
                "DatasetLinks": {"raw": bids_dir.as_uri()},
            },
        )
