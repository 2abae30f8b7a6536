"""Regional values from a user's table (``--features``)."""

import re
from collections.abc import Collection, Sequence

import pandas as pd

from fdbids.bids.selection import Selection
from fdbids.errors import BadData
from fdbids.features.table import SCAN_INDEX, ScanFeatures, ScanRecord, in_order
from fdbids.tables.conventions import Conventions
from fdbids.tables.people import PeopleTable, Roster
from fdbids.tables.reading import Source
from fdbids.tables.regions import SAYS_FD, read_regional_table

_OTHER_MEASURE = re.compile(r"thick|volume|(?<!motor.)area|(?<![a-z])(ct|vol)(?![a-z])", re.I)


def _is_called_fd(people: PeopleTable, regions: pd.Index) -> bool:
    """Whether the regions' names say so, or else the name of their file or sheet."""
    if any(map(_OTHER_MEASURE.search, regions)):
        return False
    in_names = sum(bool(SAYS_FD.search(name)) for name in people.table.header) >= len(regions)
    return in_names or bool(SAYS_FD.search(people.name) and not _OTHER_MEASURE.search(people.name))


def load_feature_table(
    source: Source,
    selection: Selection,
    *,
    measure: str | None = None,
    columns: Sequence[str] = (),
    clinical: Collection[str] = (),
    conventions: Conventions | None = None,
) -> ScanFeatures:
    """Read a table with participant_id and a column for each region. Each row is a scan.

    Parameters
    ----------
    source : Path or DataFrame
    selection : Selection
    measure : str, optional
        What the values are. By default they are ``fd`` if their names say so, else ``unknown``.
    columns : sequence of str
        Shell-style patterns for the regions' columns.
    clinical : collection of str
        Columns that are no regions, since the participants table has them.
    conventions : Conventions, optional

    Returns
    -------
    ScanFeatures
    """
    people = PeopleTable(source, Roster(selection.labels("sub")), conventions)
    values, notes = read_regional_table(people, selection.labels("ses"), columns, clinical)
    if (empty := values.isna().all(axis=1).to_numpy()).all():
        raise BadData(f"{people.table.source} has no value for any region. Fill in the table.")
    scans = [
        ScanRecord(
            person,
            f"{person}_ses-{session}" if session else person,
            session,
            problem=f"no value for any region in {people.name}" if is_empty else None,
        )
        for (person, session, _), is_empty in zip(people.records, empty, strict=True)
    ]
    index = [(scan.participant_id, scan.src) for scan in scans]
    values.index = pd.MultiIndex.from_tuples(index, names=SCAN_INDEX)
    medians = values.median().dropna()
    measure = measure or ("fd" if _is_called_fd(people, values.columns) else "unknown")
    if measure.startswith("fd") and not medians.between(0, 3, inclusive="right").all():
        notes.append(
            f"{people.name} has values that no fractal dimension has, so it is not called FD."
        )
        measure = "unknown"
    provenance = {"Origin": "table", "Measure": measure}
    return ScanFeatures(in_order(scans), values[~empty], None, provenance, notes=notes)
