"""What sentences, tables and figures call regions and clinical columns."""

import csv
import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from fdbids import data
from fdbids.messages import capitalised, list_of

_SIDED = re.compile(r"(?:(Left|Right)-|ctx-([lr])h-)?(.*?)(?:_([LR]))?", re.DOTALL)
_CODE = re.compile(r"[-+\d.]+|[a-z]|yes|no|true|false|(pos|neg)(itive|ative)?|high|low", re.I)
_SIDES = {"l": "left ", "r": "right ", "": ""}
# What the columns of Schoen et al., and those that fdbids computes, are without a sidecar.
_KNOWN_COLUMNS = {
    "target": ("DBS target", ""),
    "leads": ("lead laterality", ""),
    "levodopa_response": ("levodopa response", ""),
    "delta_ledd": ("change in LEDD", ""),  # a table's own column may have either sign
    "ledd_pre": ("LEDD before surgery", "mg a day"),
    "ledd_post": ("LEDD after surgery", "mg a day"),
    "updrs3_off": ("MDS-UPDRS III OFF medication", ""),
    "updrs3_on": ("MDS-UPDRS III ON medication", ""),
    "brain_volume_mm3": ("brain volume", "mm³"),
    "grey_volume_mm3": ("grey-matter volume", "mm³"),
    "white_volume_mm3": ("white-matter volume", "mm³"),
    "csf_volume_mm3": ("CSF volume", "mm³"),
}


@cache
def _long_names() -> dict[str, str]:
    with (data.FOLDER / "region_long_names.tsv").open(encoding="utf-8") as file:
        return {
            row["name"].casefold(): row["long_name"] for row in csv.DictReader(file, delimiter="\t")
        }


def region_name(name: str) -> str:
    """The anatomical name of an AAL, FreeSurfer or lobar region. Any other name stays as it is.

    >>> region_name("Frontal_Sup_Medial_L"), region_name("ctx-rh-cuneus"), region_name("7")
    ('left superior frontal gyrus, medial', 'right cuneus', '7')
    """
    match = _SIDED.fullmatch(name)
    if not match or match[3].casefold() not in _long_names():
        return name
    side = (match[1] or match[2] or match[4] or "")[:1].lower()
    return _SIDES[side] + _long_names()[match[3].casefold()]


def region_title(name: str) -> str:
    """The same, for a table's cell or an axis."""
    return name if (readable := region_name(name)) == name else capitalised(readable)


def list_of_regions(names: Iterable[str], most: int = 5) -> str:
    """The names may hold commas, so semicolons part them."""
    return list_of(map(region_name, names), most, "; ")


def column_name(name: str, description: Mapping[str, Any], with_units: bool = False) -> str:
    """A clinical column's ``LongName`` from its sidecar entry, and optionally its ``Units``."""
    known, units = _KNOWN_COLUMNS.get(name.casefold(), (name, ""))
    label, units = description.get("LongName") or known, description.get("Units") or units
    return f"{label} ({units})" if with_units and units else str(label)


def group_name(level: str, label: str, is_ambiguous: bool = False) -> str:
    """A group such as "PD" speaks for itself. One such as "yes" or "2" needs its column's label."""
    return f"{label} = {level}" if is_ambiguous or _CODE.fullmatch(level) else level


def class_name(name: str, column: str, label: str) -> str:
    """A class such as "change > 0" or "PD", with its column's label in front."""
    condition = name.removeprefix(column) if name.startswith(f"{column} ") else f" = {name}"
    return label + condition.replace("<=", "≤")
