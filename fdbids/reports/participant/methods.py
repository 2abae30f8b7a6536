"""The participant level's methods in words, from what the sidecars record."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from fdbids.bids.freesurfer import FREESURFER
from fdbids.bids.writing import write_text
from fdbids.measures import DEFAULT_MEASURE, MEASURES, measure_versions
from fdbids.reports.references import references_in
from fdbids.workflow.engines import ENGINES

_CITED = {
    "Colin27": " (Holmes et al. 1998)",
    **dict.fromkeys(["AAL", "AAL116"], " (Tzourio-Mazoyer et al. 2002)"),
}
_MASK_ORIGINS = {
    "extracted": "were made with {tool}",
    "already stripped": "were the foreground of scans that were already skull-stripped",
    "reused": "were taken from existing derivatives",
    "mended": "were trimmed with deepbet where a given mask included the skull or face",
}
_RIBBON = (
    "The cortical ribbon was segmented in each scan from local estimates of the intensity of white "
    "matter and cortex, with a map from the template to exclude the cerebellum, the deep nuclei "
    "and lesions of the white matter. The ribbon and its measures are fdbids' own, and not those "
    "of Schoen et al."
)
_FREESURFER_RIBBON = "Their cortical labels were taken as the cortical ribbon."


class Methods(NamedTuple):
    """A paragraph, and the references that it cites."""

    text: str
    references: list[str]


def participant_methods(
    sidecars: Iterable[Mapping[str, Any]], measure: str = DEFAULT_MEASURE
) -> Methods:
    """One paragraph for the results with these sidecars, which share a method.

    It defines ``measure``, or ``fd`` for results from before that measure existed.
    """
    origins = set()
    for sidecar in sidecars:
        origins.add(sidecar["Provenance"]["BrainMask"])
    method, software = sidecar["Method"], sidecar["Software"]
    engine, versions = ENGINES[method["Engine"]], measure_versions(sidecar)
    measure = measure if measure in versions else "fd"
    masking = ", or ".join(words for origin, words in _MASK_ORIGINS.items() if origin in origins)
    masking = masking.format(tool=engine.extraction_text.format(software=software))
    template, atlas = (method[key] + _CITED.get(method[key], "") for key in ("Template", "Atlas"))
    labelling = engine.methods_text.format(template=template, atlas=atlas, software=software)
    if "fd_local" in versions and MEASURES[measure].needs_scan:
        is_freesurfer = not engine.has_warp and method["Atlas"] in FREESURFER
        labelling += " " + (_FREESURFER_RIBBON if is_freesurfer else _RIBBON)
    text = (
        f"T1-weighted scans were processed with fdbids {software['fdbids']}, which builds on "
        f"Schoen et al. 2025 and runs on Nipype {software['nipype']} (Gorgolewski et al. 2011). "
        f"Brain masks {masking}. Intensity bias was corrected with N4 (Tustison et al. 2010). "
        f"{labelling} The measure {measure} (version {versions[measure]}) is "
        f"{MEASURES[measure].definition}."
    )
    return Methods(text, references_in(text))


def write_citation(out_dir: Path, sidecars: Iterable[Mapping[str, Any]]) -> None:
    """Write ``logs/CITATION.md`` for the results with these sidecars."""
    text, references = participant_methods(sidecars)
    listed = "".join(f"- {reference}\n" for reference in references)
    write_text(
        out_dir / "logs" / "CITATION.md", f"# Methods\n\n{text}\n\n## References\n\n{listed}"
    )
