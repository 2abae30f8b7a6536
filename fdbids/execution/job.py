"""One scan's work: what decides its result, and whether a stored result is that result."""

from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

from fdbids import data
from fdbids.anatomy.atlases.reference import Atlas, Template
from fdbids.anatomy.atlases.segmentations import freesurfer_atlas
from fdbids.bids.freesurfer import DESIKAN_KILLIANY
from fdbids.bids.results import Result, content_hash, file_hash
from fdbids.bids.scans import Scan
from fdbids.errors import BadData, MissingInput
from fdbids.measures import VERSIONS
from fdbids.workflow.engines import ENGINES

# Raise this with every change to the outputs or to a QC status, so that stored results are made
# again. Whether results can be pooled is decided by each measure's own version.
METHOD_VERSION = 3
_CHOICES = {
    ("Method", "Engine"): "engine",
    ("Method", "Template"): "template",
    ("Settings", "TemplateSHA256"): "template",
    ("Method", "AtlasSHA256"): "atlas",
    ("Settings", "ReusedSHA256"): "mask or segmentation",
    ("Settings", "SkullStrip"): "--skull-strip",
    ("Settings", "Seed"): "--seed",
}


@dataclass(frozen=True)
class Pipeline:
    """What all scans of a run share. Measuring existing segmentations needs no template."""

    engine: str
    template: Template | None
    atlas: Atlas
    skull_strip: str
    seed: int

    @property
    def inputs(self) -> dict[str, Path]:
        """The atlas's files, unless they are bundled."""
        files = {"atlas": self.atlas.image, "atlas_table": self.atlas.table}
        return {role: f for role, f in files.items() if f and not f.is_relative_to(data.FOLDER)}

    @cached_property
    def method(self) -> dict[str, Any]:
        """Results may be pooled only where this is equal."""
        image = file_hash(self.atlas.image) if self.atlas.image else ""
        regions = self.atlas.regions + self.atlas.kinds
        if not image and self.atlas.table == data.FREESURFER_NAMES:
            # Its name tells FreeSurfer's kinds apart, and saved models hold the whole table's hash.
            regions = freesurfer_atlas(DESIKAN_KILLIANY).regions
        return {
            "Version": METHOD_VERSION,
            "Engine": self.engine,
            "Template": self.template.name if self.template else "none",
            "Atlas": self.atlas.name,
            "AtlasSHA256": sha256(f"{image}{regions}".encode()).hexdigest(),
        }

    @cached_property
    def settings(self) -> dict[str, Any]:
        """What else decides a result, but does not keep results from being pooled."""
        files = (self.template.image, self.template.mask) if self.template else ()
        return {
            "SkullStrip": self.skull_strip,
            "Seed": self.seed,
            "TemplateSHA256": [file_hash(file) for file in files if file],
        }


@dataclass(frozen=True)
class Job:
    """One scan, the pipeline to run on it, and the files of other tools that go in with it."""

    scan: Scan
    out_dir: Path
    pipeline: Pipeline = field(hash=False)
    brain_mask: Path | None = None
    segmentation: Path | None = None
    longitudinal_transform: Path | None = None  # from the scan to the space of its segmentation

    @property
    def result(self) -> Result:
        return Result(self.out_dir, self.scan.src, self.pipeline.atlas.name)

    @property
    def inputs(self) -> dict[str, Path]:
        """The scan, and what other tools made of it."""
        files = {
            "t1w": self.scan.path,
            "brain_mask": self.brain_mask,
            "segmentation": self.segmentation,
            "longitudinal_transform": self.longitudinal_transform,
        }
        return {name: file for name, file in files.items() if file}

    def other_inputs(self) -> dict[str, dict[str, str]]:
        """The user's files besides the scan, as the sidecar records them under ``Inputs``."""
        files = {**self.inputs, **self.pipeline.inputs}
        return {
            role: {"Path": self.recorded_path(file), "SHA256": content_hash(file, self.out_dir)}
            for role, file in files.items()
            if role != "t1w"
        }

    def recorded_path(self, file: Path) -> str:
        """Relative for a file inside the data set, so that the data set can be moved."""
        root = self.scan.bids_dir
        return str(file.relative_to(root) if file.is_relative_to(root) else file)

    def log_file(self, kind: str) -> Path:
        """Where the details of a failure are kept."""
        return self.out_dir / "logs" / f"{self.scan.src}_{kind}.txt"

    def require_inputs(self) -> None:
        """Raise ``MissingInput`` unless every file that the workflow reads is here."""
        for file in self.inputs.values():
            if not file.exists():
                raise MissingInput(
                    f"{file} is a link whose content is absent. Fetch it with `datalad get`."
                )
        if not (ENGINES[self.pipeline.engine].has_warp or self.segmentation):
            raise MissingInput(
                f"{self.scan.path} has no {self.pipeline.atlas.name} segmentation in "
                "--derivatives, or only one made of several merged scans. Add one, or leave the "
                "scan out with --participant-label."
            )

    def identity(self) -> dict[str, Any]:
        """The parts of the sidecar that decide the result."""
        hashes = {name: content_hash(file, self.out_dir) for name, file in self.inputs.items()}
        return {
            "Source": {"Path": self.scan.relative.as_posix(), "SHA256": hashes.pop("t1w")},
            "Method": self.pipeline.method,
            "MeasureVersions": VERSIONS,
            "Settings": {**self.pipeline.settings, "ReusedSHA256": hashes},
        }

    def is_done(self) -> bool:
        """Whether the stored result is complete, and is what this job would make."""
        result = self.result
        try:
            stored = result.sidecar  # first, so that a scan without a result is not hashed
            # A scan whose content was dropped after it was measured keeps its result.
            expected = self.identity() if self.scan.path.exists() else {}
            expected["Method"] = self.pipeline.method
            return (
                all(stored.get(key) == value for key, value in expected.items())
                and all(map(result.has_file, stored["Outputs"]))
                and not result.why_outdated(self.scan.bids_dir)
            )
        except (OSError, BadData, MissingInput):
            return False

    def changed_choices(self) -> list[str]:
        """In words, how the user's choices differ from those behind the stored result.

        Such a result is not simply out of date, so it is kept when this job replaces it.
        """
        try:
            stored, wanted = self.result.sidecar, self.identity()
        except (OSError, BadData, MissingInput):
            return []
        return [
            words
            for (section, key), words in _CHOICES.items()
            if stored.get(section, {}).get(key) != wanted[section][key]
        ]
