"""The measures of a region, each declared once.

The columns of the tables, the choices of ``--measure``, the sidecars, the pages and the methods
text all follow from ``MEASURES``. Only the standard library is imported, so that ``--help`` is
instant: the computing is done by the ``Region`` that each measure is given.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from fdbids.messages import capitalised

if TYPE_CHECKING:
    from fdbids.anatomy.regional import Region


@dataclass(frozen=True)
class Measure:
    """One column of a scan's table of regions.

    Attributes
    ----------
    name
        The column's name, and the value of ``--measure``.
    label
        What a sentence or an axis calls it.
    definition
        A noun phrase that completes "The measure is ...".
    compute
        Its value for one region.
    version
        Raise it with every change that moves this measure by more than a rescan does. Results
        and models of another version are then refused for this measure, and for no other.
    volume_baseline
        The measure that holds the volume of what this one counted. The group level asks whether
        the measure adds to it. None for a volume itself.
    number_format
        How pages print it.
    units
        As BIDS writes them; empty for a pure number.
    needs_scan
        Whether it needs the scan's intensities, so that a label image alone cannot give it.
    is_diagnostic
        Whether it only describes another measure's fit, and so is not offered for analysis.

    Examples
    --------
    >>> MEASURES["fd"].volume_baseline
    'volume_mm3'
    """

    name: str
    label: str
    definition: str
    compute: Callable[["Region"], float]
    version: int = 1
    volume_baseline: str | None = "volume_mm3"
    number_format: str = ".3f"
    units: str = ""
    needs_scan: bool = False
    is_diagnostic: bool = False

    @property
    def column_description(self) -> dict[str, str]:
        """The column's entry in a BIDS sidecar."""
        description = {"Description": f"{capitalised(self.definition)}."}
        return description | ({"Units": self.units} if self.units else {})


_SLOPE = (
    "the slope of log N on log 1/s for boxes of side s = 1, 2, 4, 8 and 16 mm, where N is the "
    "number of occupied boxes averaged over all grid offsets"
)
_DECLARED = (
    Measure(
        name="fd",
        label="FD",
        definition=f"the box-counting dimension of the whole region: {_SLOPE}",
        compute=lambda region: region.dimension_from(region.box_counts),
    ),
    Measure(
        name="fd_surface",
        label="surface FD",
        definition=f"the box-counting dimension of the region's boundary voxels: {_SLOPE}",
        compute=lambda region: region.surface_dimension,
    ),
    Measure(
        name="fd_gm",
        label="grey-matter FD",
        definition="the box-counting dimension of the region's grey matter, or in deep nuclei of "
        f"all that is not CSF: {_SLOPE}",
        compute=lambda region: region.dimension_from(region.grey_matter_counts),
        version=2,
        needs_scan=True,
    ),
    Measure(
        name="fd_paper",
        label="single-grid FD",
        definition="the box-counting dimension as Schoen et al. 2025 describe it: one box grid on "
        "the scan's own voxels, with sides halved from the image's shortest dimension down to 1",
        compute=lambda region: region.single_grid_dimension,
    ),
    Measure(
        name="volume_mm3",
        label="volume",
        definition="the region's volume",
        compute=lambda region: region.box_counts[0],
        volume_baseline=None,
        number_format=".0f",
        units="mm^3",
    ),
    Measure(
        name="fit_r2",
        label="R²",
        definition="the R² of the line whose slope is fd",
        compute=lambda region: region.fit_r2,
        volume_baseline=None,
        number_format=".4f",
        is_diagnostic=True,
    ),
    Measure(
        name="fd_local",
        label="local FD",
        definition=f"the box-counting dimension of the participant's own tissue: {_SLOPE}. For a "
        "cortical region, N is its share of the count of the whole cortical ribbon, with each box "
        "split equally among the ribbon's voxels in it; any other region's tissue is counted alone",
        compute=lambda region: region.dimension_from(region.tissue_counts),
        volume_baseline="gm_volume_mm3",
        needs_scan=True,
    ),
    Measure(
        name="gm_volume_mm3",
        label="grey-matter volume",
        definition="the volume of the tissue that fd_local counted",
        compute=lambda region: region.tissue_counts[0],
        volume_baseline=None,
        number_format=".0f",
        units="mm^3",
        needs_scan=True,
    ),
)

MEASURES = {measure.name: measure for measure in _DECLARED}
DEFAULT_MEASURE = "fd_local"
MEASURE_CHOICES = tuple(name for name, measure in MEASURES.items() if not measure.is_diagnostic)
# The columns of text that follow the measures.
NOTES = {
    "kind": "What fd_local counted: a share of the ribbon (cortex), all that is not CSF (nucleus), "
    "white matter (white), or grey matter outside the ribbon (other).",
    "reason": "Why values of this row are missing.",
}
# The sidecar of the cortex table, whose values have the version of fd_local.
CORTEX_COLUMNS = {
    "name": {"Description": "The whole cortical ribbon, one hemisphere's, or one lobe's."},
    "fd": {"Description": f"The box-counting dimension of that part, counted alone: {_SLOPE}."},
    "gm_volume_mm3": {"Description": "The volume of that part.", "Units": "mm^3"},
    "reason": {"Description": NOTES["reason"]},
}
VERSIONS = {name: measure.version for name, measure in MEASURES.items()}
# The first release recorded no versions of its measures.
_FIRST_RELEASE = ("fd", "fd_surface", "fd_gm", "fd_paper", "volume_mm3", "fit_r2")


def measure_versions(sidecar: Mapping[str, Any]) -> dict[str, int]:
    """The measures that a stored result has, and the version of each.

    Examples
    --------
    >>> measure_versions({"MeasureVersions": {"fd": 1, "fd_local": 1}})
    {'fd': 1, 'fd_local': 1}
    """
    recorded = sidecar.get("MeasureVersions")
    return dict(recorded or dict.fromkeys(_FIRST_RELEASE, sidecar["Method"]["Version"]))


def method_of(sidecar: Mapping[str, Any], measure: str) -> dict[str, Any]:
    """What must be equal for two results' values of a measure to be pooled, or to fit one model.

    Returns
    -------
    dict
        The sidecar's ``Method``, whose ``Version`` is the measure's own; None if it lacks that.
    """
    method = {**sidecar["Method"], "Version": measure_versions(sidecar).get(measure)}
    # The first release knew deep nuclei by name, which in other atlases chose other regions.
    if sidecar.get("HasNuclei") and method["Engine"] == "greedy" and method["Atlas"] != "AAL":
        method["Nuclei"] = "by position"
    return method
