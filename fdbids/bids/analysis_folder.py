"""The folders of the group and predict levels. Nothing that they held is ever removed."""

import filecmp
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path

from fdbids.bids.folders import HISTORY
from fdbids.bids.writing import lock, staging_folder
from fdbids.errors import MissingInput

LOG = logging.getLogger(__name__)

FORMAT_VERSION = 1
SUMMARY_FILE = "summary.json"


def _files(folder: Path) -> list[Path]:
    return [path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file()]


def _has_the_same_results(folder: Path, new: Path) -> bool:
    """Results repeat byte for byte, so they differ only if the inputs or settings do.

    A file that the user has edited differs too, and so is kept.
    """
    common = [name for name in _files(new) if (folder / name).exists()]
    return Path(SUMMARY_FILE) in common and all(
        filecmp.cmp(folder / name, new / name, shallow=False) for name in common
    )


def _move_to_history(folder: Path) -> Path:
    summary = folder / SUMMARY_FILE
    made = datetime.fromtimestamp((summary if summary.exists() else folder).lstat().st_mtime)
    stem = f"{folder.name}_{made:%Y%m%dT%H%M%S}"
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    (history := folder.parent / HISTORY).mkdir(exist_ok=True)
    return folder.rename(next(history / name for name in names if not (history / name).exists()))


@contextmanager
def new_results(out_dir: Path, name: str) -> Iterator[Path]:
    """Yield an empty folder, which becomes ``out_dir/name`` if nothing is raised.

    An earlier folder with other results first moves to ``history/``, whole.
    """
    folder = out_dir / name
    with lock(out_dir, name), staging_folder(out_dir, name) as new:
        yield new
        if _has_the_same_results(folder, new):
            for file in _files(new):
                if not (folder / file).exists():
                    (folder / file).parent.mkdir(parents=True, exist_ok=True)
                    (new / file).rename(folder / file)
            return
        if folder.exists():
            LOG.warning(
                "%s held other results, and was moved to %s.", folder, _move_to_history(folder)
            )
        new.rename(folder)


@contextmanager
def stored_results(out_dir: Path, name: str) -> Iterator[Path]:
    """Yield the folder of a finished run, locked, so that its pages can be drawn again."""
    if not (summary := out_dir / name / SUMMARY_FILE).is_file():
        raise MissingInput(f"{summary} does not exist. Run this level without --reports-only.")
    with lock(out_dir, name):
        yield summary.parent
