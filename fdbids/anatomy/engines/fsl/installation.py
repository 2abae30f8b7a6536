"""Finding the user's FSL, and making sure that it has what the engine needs."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from fdbids.anatomy.atlases.reference import Template
from fdbids.errors import MissingInput, UsageError

TEMPLATE_NAME = "MNI152NLin6Asym"  # what BIDS and TemplateFlow call FSL's MNI152
FNIRT_CONFIG = "T1_2_MNI152_2mm"
_HEAD = "data/standard/MNI152_T1_2mm.nii.gz"
_BRAIN = "data/standard/MNI152_T1_2mm_brain.nii.gz"
_VERSION = "etc/fslversion"
NEEDED = (
    *(f"bin/{program}" for program in ("bet", "flirt", "fnirt", "invwarp", "applywarp")),
    _HEAD,
    _BRAIN,
    "data/standard/MNI152_T1_2mm_brain_mask_dil.nii.gz",  # the configuration names it
    f"etc/flirtsch/{FNIRT_CONFIG}.cnf",
    _VERSION,
)


@dataclass(frozen=True)
class Fsl:
    folder: Path

    @property
    def version(self) -> str:
        return (self.folder / _VERSION).read_text(errors="replace").strip()

    @property
    def head(self) -> Path:
        return self.folder / _HEAD

    @property
    def template(self) -> Template:
        return Template(TEMPLATE_NAME, self.folder / _BRAIN)

    @property
    def environment(self) -> dict[str, str]:
        """FSLDIR is all that a user must set, and another FSL on the PATH is never run."""
        path = os.pathsep.join([str(self.folder / "bin"), os.getenv("PATH", os.defpath)])
        return {"FSLDIR": str(self.folder), "PATH": path}


def find_fsl() -> Fsl:
    if not os.getenv("FSLDIR"):
        raise MissingInput(
            "--engine fsl needs FSL, and FSLDIR is not set. Set it to the folder that FSL is "
            "installed in, or use --engine greedy, which needs no other software."
        )
    folder = Path(os.environ["FSLDIR"]).absolute()
    if missing := [name for name in NEEDED if not (folder / name).is_file()]:
        raise MissingInput(
            f"FSLDIR is {folder}, which lacks {', '.join(missing)}. Correct FSLDIR, or install "
            "FSL with its standard images."
        )
    if shlex.quote(str(folder)) != str(folder):
        raise UsageError(
            f"FSL's own scripts cannot run from {folder}, for its spaces or special characters. "
            "Make a link to it with a plain path, and set FSLDIR to that."
        )
    if not (fsl := Fsl(folder)).version[:1].isdigit():
        raise MissingInput(f"{folder / _VERSION} holds no version number. Install FSL again.")
    return fsl


def fsl_template(name: str | None = None) -> Template:
    """The only template that FNIRT's configuration fits."""
    if name not in (None, TEMPLATE_NAME):
        raise UsageError(
            f"--engine fsl registers to FSL's own MNI152 ({TEMPLATE_NAME}), not to {name}. Leave "
            "out --template, or use --engine greedy."
        )
    return find_fsl().template


def fsl_versions() -> dict[str, str]:
    """FSL's version, as the sidecar lists it."""
    return {"fsl": find_fsl().version}
