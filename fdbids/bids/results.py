"""The stored result of one scan: where its files lie, and whether it is still true."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from fdbids.bids.entities import entities_of, label_of
from fdbids.bids.scans import Scan
from fdbids.bids.selection import Selection
from fdbids.bids.writing import private_path, write_json
from fdbids.errors import BadData, MissingInput

FORMAT_VERSION = 1
_SIDECAR_ENDING = "_desc-fd_morph.json"
_REQUIRED_KEYS = ("FormatVersion", "Source", "Method", "QC", "Outputs")


def file_hash(path: Path) -> str:
    """A file's SHA-256."""
    try:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise MissingInput(f"{path} cannot be read: {error.strerror}. Check the file.") from error


def content_hash(path: Path, out_dir: Path) -> str:
    """A file's SHA-256, remembered for as long as the file system shows no change to it."""
    status = path.stat()
    stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
    cache = None
    with suppress(OSError, ValueError, KeyError):
        # FreeSurfer gives every participant's segmentation the same name.
        cache = private_path(out_dir, "hashes", f"{path.parent.parent.name}_{path.name}.json")
        remembered = json.loads(cache.read_bytes())
        if remembered["stamp"] == stamp:
            return remembered["sha256"]
    digest = file_hash(path)
    if cache:
        with suppress(OSError):
            write_json(cache, {"stamp": stamp, "sha256": digest})
    return digest


@dataclass(frozen=True)
class Result:
    """The outputs for the scan ``<src>`` with one atlas. The sidecar is written last."""

    out_dir: Path
    src: str
    atlas: str

    @cached_property
    def entities(self) -> Mapping[str, str]:
        return entities_of(self.src)

    @property
    def participant_id(self) -> str:
        return f"sub-{label_of(self.src, 'sub')}"

    @property
    def folder(self) -> Path:
        session = [f"ses-{label}"] if (label := label_of(self.src, "ses")) else []
        return self.out_dir.joinpath(self.participant_id, *session, "anat")

    def file(self, ending: str) -> Path:
        """The path of ``<src>_<ending>``."""
        return self.folder / f"{self.src}_{ending}"

    @property
    def table_file(self) -> Path:
        return self.sidecar_file.with_suffix(".tsv")

    @property
    def sidecar_file(self) -> Path:
        return self.file(f"atlas-{self.atlas}{_SIDECAR_ENDING}")

    @cached_property
    def sidecar(self) -> dict[str, Any]:
        """The sidecar's content. Raises ``BadData`` if it is damaged or of a later format."""
        try:
            content = json.loads(self.sidecar_file.read_bytes())
            version, *_ = (content[key] for key in _REQUIRED_KEYS)
        except (ValueError, KeyError, TypeError) as error:
            raise BadData(
                f"{self.sidecar_file} is damaged ({error!r}). Run the participant level again."
            ) from error
        if version != FORMAT_VERSION:
            raise BadData(
                f"{self.sidecar_file} has format {version}, which this fdbids cannot read. "
                "Upgrade fdbids."
            )
        return content

    def has_file(self, name: str) -> bool:
        """Whether one of the sidecar's ``Outputs`` is there, with the size that it was given."""
        file = self.folder / name
        return file.is_file() and file.stat().st_size == self.sidecar["Outputs"][name]

    def scan(self, bids_dir: Path) -> Scan:
        """The scan that was measured."""
        return Scan(bids_dir, Path(self.sidecar["Source"]["Path"]))

    def why_outdated(self, bids_dir: Path) -> str | None:
        """The rule by which every level tells whether a result is current.

        Parameters
        ----------
        bids_dir
            The raw data set. A file that is absent cannot tell, and counts as unchanged.

        Returns
        -------
        str or None
            A clause that names the input which has changed since, if one has.
        """
        inputs = [(self.src, self.scan(bids_dir).file_now(), self.sidecar["Source"]["SHA256"])]
        for role, used in self.sidecar.get("Inputs", {}).items():
            name = f"the {role.replace('_', ' ')} of {self.src} ({used['Path']})"
            inputs.append((name, bids_dir / used["Path"], used["SHA256"]))
        for name, file, digest in inputs:
            if file and file.exists() and content_hash(file, self.out_dir) != digest:
                return f"{name} was replaced after it was measured"
        return None


def find_results(out_dir: Path, selection: Selection) -> list[Result]:
    """Every finished result that the selection matches, for all atlases, sorted by name."""
    results = {
        Result(out_dir, src, label_of(path.name[len(src) :], "atlas") or "")
        for src, path in selection.find(out_dir, "atlas-*_desc-fd_morph", [".json"])
    }
    return sorted(results, key=lambda result: (result.src, result.atlas))
