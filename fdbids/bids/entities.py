"""Reading and querying the entities of BIDS names, with pybids."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

# pybids' names for the entities of a T1w scan, and their keys in file names.
ENTITY_KEYS = {
    "subject": "sub",
    "session": "ses",
    "task": "task",
    "acquisition": "acq",
    "ceagent": "ce",
    "reconstruction": "rec",
    "run": "run",
    "echo": "echo",
    "part": "part",
    "chunk": "chunk",
}
ANY = "*"
_PATTERN = "(?:^|_){}-([^_]+)"
_INDICES = ("run", "echo", "chunk")


@cache
def _entities() -> dict[str, Any]:
    """pybids' key-value entities, by their keys in file names.

    They take any label, since --skip-bids-validation admits names such as sub-PD-01 and run-b.
    """
    from bids.layout import Config, Entity

    known = Config.load("bids").entities | Config.load("derivatives").entities
    keys = (key for entity in known.values() for key in re.findall(r"(\w+)-\(", entity.pattern))
    return {key: Entity(f"{key}-", _PATTERN.format(key)) for key in keys}


def label_of(name: str, key: str) -> str | None:
    """One entity of a file name. Workers need no more, and so never load pybids."""
    found = re.search(_PATTERN.format(key), name)
    return found[1] if found else None


def comparable(key: str, label: str) -> str:
    """A label as it is compared: fMRIPrep 20 writes run-1 for run-01."""
    return str(int(label)) if key in _INDICES and label.isdecimal() else label


@cache
def entities_of(name: str) -> Mapping[str, str]:
    """The entities of a BIDS file name, spelt as they are there.

    >>> entities_of("sub-01_acq-fast_run-02_T1w.nii.gz")
    {'sub': '01', 'acq': 'fast', 'run': '02'}
    """
    from bids.layout import parse_file_entities

    found = parse_file_entities(name, list(_entities().values()))
    return {entity.removesuffix("-"): label for entity, label in found.items()}


def query(names: Collection[str], allowed: Mapping[str, Sequence[str | None]]) -> set[str]:
    """The names whose entities have allowed values; ``None`` stands for absent and ``*`` for any.

    pybids' own indexer is not used. It takes 5 s to walk 10,000 participants, and it also reads
    entities from the folders above a data set.
    """
    from bids.layout import BIDSFile, BIDSLayout, Query, Tag

    def index(layout: Any) -> None:
        rows = []
        for name in names:
            rows.append(file := BIDSFile(name))
            rows += [
                Tag(file, _entities()[key], comparable(key, label))
                for key, label in entities_of(name).items()
                if key in allowed
            ]
        layout.session.bulk_save_objects(sorted(rows, key=lambda row: isinstance(row, Tag)))

    if not all(allowed.values()):  # pybids takes an empty list for no filter
        return set()
    special = {None: Query.NONE, ANY: Query.REQUIRED}
    filters = {
        _entities()[key].name: [
            special.get(value) or comparable(key, str(value)) for value in values
        ]
        for key, values in allowed.items()
    }
    layout = BIDSLayout(Path(__file__).parent, validate=False, indexer=index)
    return set(layout.get(return_type="filename", invalid_filters="allow", **filters))


def inherited_table(image: Path, root: Path) -> Path | None:
    """A label image's ``dseg.tsv`` by BIDS' inheritance principle, looking up as far as ``root``.

    The nearest one wins, and then the most specific. A table serves every resolution.
    """

    def parts(file: Path) -> set[str]:
        return {part for part in file.name.split("_")[:-1] if not part.startswith("res-")}

    for folder in image.parents:
        if tables := [table for table in folder.glob("*dseg.tsv") if parts(table) <= parts(image)]:
            return max(sorted(tables), key=lambda table: len(parts(table)))
        if folder == root:
            break
    return None
