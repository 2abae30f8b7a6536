"""Which scans a run is about. One rule serves raw scans and their derivatives."""

import glob
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fdbids.bids.entities import ANY, ENTITY_KEYS, label_of, query
from fdbids.errors import MissingInput, UsageError

_ALWAYS_TRUE = {"suffix": "T1w", "datatype": "anat"}

Allowed = tuple[str | None, ...]


def _labels(key: str, values: Iterable[Any]) -> Allowed:
    return tuple(None if v is None else str(v).removeprefix(f"{key}-") for v in values)


def _read_filter(path: Path) -> dict[str, Allowed]:
    example = 'Write it as {"t1w": {"acquisition": "mprage", "run": 1}}.'
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise MissingInput(f"{path}: {error.strerror}. Check --bids-filter-file.") from error
    except ValueError as error:
        raise UsageError(f"{path} is not JSON: {error}. {example}") from error
    sections = {k.lower(): v for k, v in content.items()} if isinstance(content, dict) else {}
    if not isinstance(sections.get("t1w"), dict):
        raise UsageError(f'{path} has no "t1w" section. {example}')
    allowed = {}
    for name, value in sections["t1w"].items():
        values = value if isinstance(value, list) else [value]
        if name == "extension" or _ALWAYS_TRUE.get(name, ...) in values:
            continue
        key = ENTITY_KEYS.get(name, name)
        if key not in ENTITY_KEYS.values():
            raise UsageError(f"{path}: cannot filter on {name!r}. Use {', '.join(ENTITY_KEYS)}.")
        allowed[key] = _labels(key, values)
    return allowed


@dataclass(frozen=True)
class Selection:
    """The values allowed for each entity: ``None`` stands for absent and ``*`` for any."""

    allowed: Mapping[str, Allowed] = field(default_factory=dict)

    @classmethod
    def from_options(
        cls,
        participants: Iterable[str] | None = None,
        sessions: Iterable[str] | None = None,
        filter_file: Path | None = None,
    ) -> "Selection":
        """From ``--participant-label``, ``--session-label`` and ``--bids-filter-file``.

        >>> Selection.from_options(["sub-01"], ["pre"]).allowed
        {'sub': ('01',), 'ses': ('pre',)}
        """
        allowed = _read_filter(filter_file) if filter_file else {}
        for key, labels in (("sub", participants), ("ses", sessions)):
            if labels:
                allowed[key] = _labels(key, labels)
        return cls(allowed)

    def labels(self, key: str) -> tuple[str, ...]:
        """The labels asked for by name, without their prefix; empty where any will do."""
        values = self.allowed.get(key, ())
        return () if ANY in values else tuple(value for value in values if value)

    def find(self, root: Path, ending: str, extensions: Iterable[str]) -> list[tuple[str, Path]]:
        """The selected files ``<src>_<ending><extension>`` in the anat folders of a data set.

        Phase images, and other parts that are no magnitude image, are never selected.

        Parameters
        ----------
        root
            A raw or a derivative data set. Other participants' folders are not entered.
        ending
            A glob pattern that begins with plain text, such as ``atlas-*_dseg``.
        extensions
            With their dots.

        Returns
        -------
        list
            Each file's ``<src>`` and path, sorted by path. Links to absent content count.
        """
        after_src, extensions = f"_{ending.partition('*')[0]}", tuple(extensions)
        found = [
            (path.name.rpartition(after_src)[0], path)
            for label in set(map(glob.escape, self.labels("sub"))) or ["*"]
            for anat in ("anat", "ses-*/anat")
            for path in root.glob(f"sub-{label}/{anat}/sub-{label}_*{ending}.*")
            if path.name.endswith(extensions) and after_src in path.name
        ]
        chosen = {src for src, _ in found if label_of(src, "part") in (None, "mag")}
        # A query takes 50 ms, and choosing participants by name needs none.
        if chosen and self.allowed.keys() - ({"sub"} if self.labels("sub") else set()):
            chosen = query(chosen, self.allowed)
        return sorted((pair for pair in found if pair[0] in chosen), key=lambda pair: pair[1].parts)
