"""What is known about each participant, joined by id from every table of a run."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from fdbids.bids.selection import Selection
from fdbids.clinical.drugs import Formulary
from fdbids.clinical.joining import Column, JoinedTables, MeasuredColumn
from fdbids.clinical.outcome import read_outcome, surgery_dates
from fdbids.clinical.updrs import read_updrs
from fdbids.errors import BadData, UsageError
from fdbids.messages import did_you_mean, list_of
from fdbids.tables.cells import name_key
from fdbids.tables.conventions import Conventions
from fdbids.tables.people import PeopleTable, Roster
from fdbids.tables.problems import BadTable, check_all
from fdbids.tables.reading import Source

_STAND_INS = {"sex": "gender"}


Visit = tuple[str, str | None]  # a participant_id, and a session's label if it is known


# Only a column that fdbids computed has a known sign and unit.
_COMPUTED = {"delta_ledd": {"LongName": "reduction in LEDD", "Units": "%"}}


class ClinicalTable:
    """The clinical columns of a run, by name. Get one from `load_clinical_table`.

    A column is parsed when it is first asked for, so that an unused one does no harm.

    Attributes
    ----------
    ids : list of str
        The participants in any table.
    tables : dict of DataFrame
        What was computed: ``ledd``, ``ledd_visits`` and ``updrs``.
    notes : list of str
        Remarks for the user. The list grows as columns are used, so show it last.
    """

    def __init__(
        self, joined: JoinedTables, sessions: Mapping[str, str | None], asked: Sequence[str]
    ) -> None:
        self._joined, self._sessions, self._asked_sessions = joined, sessions, asked
        self._computed: dict[str, Column] = {}
        self._measured: dict[str, Column] = {}
        self._parsed: dict[tuple[str, str], Column] = {}
        self.ids: list[str] = joined.ids
        self.tables: dict[str, pd.DataFrame] = {}
        self.notes: list[str] = joined.notes

    @property
    def names(self) -> list[str]:
        """The names of all columns."""
        given = (name for name in self._joined.names if name_key(name) not in self._computed)
        return [*given, *self._computed, *self._measured]

    @property
    def computed(self) -> list[str]:
        """The columns that come from the medication and MDS-UPDRS tables."""
        return list(self._computed)

    def _spelling(self, name: str) -> str | None:
        key = name_key(name.strip())
        if key in self._computed:
            return key
        given = self._joined.spelling(key) or self._joined.spelling(_STAND_INS.get(key, key))
        return given or (key if key in self._measured else None)

    def has(self, name: str) -> bool:
        return self._spelling(name) is not None

    def name_of(self, name: str) -> str:
        """A column's name as its table spells it."""
        if spelling := self._spelling(name):
            return spelling
        known = self.names
        listing = f" The columns are: {list_of(known, 30)}. --rename can name one." if known else ""
        raise BadData(
            f"There is no column {name!r} in {self._joined.searched}.{did_you_mean(name, known)}"
            f"{listing or ' Give a table with --participants.'}"
            + "".join(f" {failure}" for failure in self._joined.failures[:3])
        )

    def _column(self, name: str, kind: str) -> Column:
        spelling = self.name_of(name)
        if column := self._computed.get(spelling) or self._measured.get(spelling):
            return column
        if (spelling, kind) not in self._parsed:
            try:
                self._parsed[spelling, kind] = (
                    self._joined.dates(spelling)[0]
                    if kind == "dates"
                    else self._joined.column(spelling, categorical=kind == "categories")
                )
            except BadTable as error:
                others = self._joined.problems_beside(spelling)
                advice = f"These other columns stop only a run that uses them:{others}"
                raise BadTable(*error.args, *[advice] * bool(others)) from None
        return self._parsed[spelling, kind]

    def _lookup(self, column: Column, person: str, session: str | None = None) -> tuple[Any, str]:
        session = session or self._sessions.get(person)
        return column.lookup(person, [session] if session else self._asked_sessions)

    def _series(self, name: str, kind: str, visits: Sequence[Visit] | None) -> pd.Series:
        column = self._column(name, kind)
        if visits is None:
            index = pd.Index(self.ids, name="participant_id", dtype="str")
            visits = [(person, None) for person in self.ids]
        else:
            index = pd.MultiIndex.from_tuples(visits, names=["participant_id", "session"])
        values = [self._lookup(column, p, None if pd.isna(s) else s)[0] for p, s in visits]
        values = [math.nan if value is None else value for value in values]
        return pd.Series(values, index, dtype=object, name=self.name_of(name))

    def column(
        self, name: str, *, categorical: bool = False, visits: Sequence[Visit] | None = None
    ) -> pd.Series:
        """The values of a column.

        Parameters
        ----------
        name : str
        categorical : bool
            Read the cells as text, even if they are numbers.
        visits : sequence of (participant_id, session), optional
            By default, each participant at the session of their scan.

        Returns
        -------
        Series
            Floats, or text for categories, and NaN where a value is missing. The index is
            ``participant_id``, and with ``visits`` also ``session``.
        """
        values = self._series(name, "categories" if categorical else "values", visits)
        return values if any(isinstance(value, str) for value in values) else values.astype(float)

    def dates(self, name: str, *, visits: Sequence[Visit] | None = None) -> pd.Series:
        """A column of dates as datetime64, with NaT where one is missing. See `column`."""
        return pd.to_datetime(self._series(name, "dates", visits))

    def description(self, name: str) -> Mapping[str, Any]:
        """A column's entry in its JSON sidecar, with keys such as LongName; empty if absent."""
        spelling = self.name_of(name)
        if spelling in self._computed:
            return _COMPUTED.get(spelling, {})
        return self._joined.description(spelling)

    def missing_reason(self, participant_id: str, name: str, session: str | None = None) -> str:
        """Why a participant has no value in a column."""
        spelling = self.name_of(name)
        kind = next((kind for each, kind in self._parsed if each == spelling), "values")
        return self._lookup(self._column(name, kind), participant_id, session)[1]

    def add_measured(self, frame: pd.DataFrame) -> None:
        """Add what was measured in the scans, indexed by participant_id and session ("" if none).

        A user's column of the same name comes first.
        """
        for name in (name for name in frame if not self.has(name)):
            self._measured[name_key(name)] = MeasuredColumn(frame[name].dropna())

    def add(self, table_name: str, columns: Mapping[str, Column], notes: Iterable[str]) -> None:
        """Add computed columns, which take the place of given ones, and a table that shows them."""
        self._computed |= columns
        self.notes += notes
        self.notes += [
            f"{name} was computed from {column.origin}; the column of that name in "
            f"{self._joined.searched} was not used."
            for name, column in columns.items()
            if self._joined.spelling(name)
        ]
        people = sorted({name for c in columns.values() for name in (*c.values, *c.reasons)})
        if unlisted := sorted(set(people) - set(self._joined.ids)):
            origin = next(iter(columns.values())).origin
            self.notes.append(
                f"In {origin}, but not among the participants: {list_of(unlisted, 50)}."
            )
        self.ids = sorted({*self.ids, *people})
        table = pd.DataFrame({name: self.column(name) for name in columns}).loc[people]
        table["reason"] = [
            "; ".join(
                dict.fromkeys(c.reasons[person] for c in columns.values() if person in c.reasons)
            )
            or None
            for person in people
        ]
        self.tables[table_name] = table.reset_index()


def load_clinical_table(
    bids_dir: Path | None,
    selection: Selection,
    *,
    participants: Source | None = None,
    medications: Source | None = None,
    updrs: Source | None = None,
    drug_factors: Source | None = None,
    sessions: Mapping[str, str | None] | None = None,
    conventions: Conventions | None = None,
    drafts: Path | None = None,
) -> ClinicalTable:
    """Join a run's clinical tables, and compute LEDD and MDS-UPDRS totals.

    Parameters
    ----------
    bids_dir : Path or None
        Its participants.tsv, phenotype tables and sessions files are read.
    selection : Selection
        The participants and sessions that the run is about.
    participants, medications, updrs, drug_factors : Path or DataFrame, optional
        As the command-line options of these names.
    sessions : mapping, optional
        The session of each participant's scan. It picks the row where a table has one for each
        session, and its keys decide the letter case of ids.
    conventions : Conventions, optional
    drafts : Path, optional
        The folder in which unknown drugs are listed, as a table for ``drug_factors``.

    Returns
    -------
    ClinicalTable

    Examples
    --------
    >>> frame = pd.DataFrame({"participant_id": ["01", "02"], "Sex": ["male", "f"]})
    >>> load_clinical_table(None, Selection(), participants=frame).column("sex").to_dict()
    {'sub-01': 'M', 'sub-02': 'F'}
    """
    if drug_factors is not None and medications is None:
        raise UsageError("--drug-factors has no effect without --medications. Give both.")
    roster, conventions = (
        Roster(selection.labels("sub"), sessions or ()),
        conventions or Conventions(),
    )
    joined = JoinedTables(bids_dir, participants, roster, conventions)
    cohort = ClinicalTable(joined, sessions or {}, selection.labels("ses"))

    def add_ledd(source: Source) -> None:
        people = PeopleTable(source, roster, conventions)
        columns, visits, notes = read_outcome(people, Formulary(drug_factors), joined, drafts)
        cohort.add("ledd", columns, notes)
        cohort.tables["ledd_visits"] = visits

    def add_updrs(source: Source) -> None:
        people = PeopleTable(source, roster, conventions)
        cohort.add("updrs", *read_updrs(people, surgery_dates(joined)[0]))

    steps = ((add_ledd, medications), (add_updrs, updrs))
    check_all(*(partial(add, source) for add, source in steps if source is not None))
    return cohort


@dataclass(frozen=True)
class Unmatched:
    """Ids found on one side only."""

    only_in_tables: list[str]
    only_in_features: list[str]

    @property
    def notes(self) -> list[str]:
        """The same in sentences, with a hint where ids differ only in zeros or punctuation."""
        sides = {
            "In the clinical tables, but without regional values": self.only_in_tables,
            "With regional values, but in no clinical table": self.only_in_features,
        }
        notes = [f"{side} ({len(ids)}): {list_of(ids, 50)}." for side, ids in sides.items() if ids]
        alike = {_without_zeros_and_marks(name): name for name in self.only_in_features}
        for name in self.only_in_tables:
            if other := alike.get(_without_zeros_and_marks(name)):
                hint = f"Ids are text, so {name} is not {other}. If they are one, spell them alike."
                return [*notes, hint]
        return notes


def _without_zeros_and_marks(participant_id: str) -> str:
    return re.sub(r"sub|\.0$|[\W_]|(?<![0-9])0+", "", participant_id.casefold())


def match_ids(cohort: ClinicalTable, ids: Iterable[str]) -> Unmatched:
    """Compare the cohort's ids with those that have regional values."""
    ours, theirs = set(cohort.ids), set(ids)
    return Unmatched(sorted(ours - theirs), sorted(theirs - ours) if ours else [])
