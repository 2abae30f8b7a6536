"""Regional values, with a row for each scan and a column for each region."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from fdbids.bids.entities import ENTITY_KEYS

EXCLUDED = "excluded with --exclude"
SCAN_INDEX = ["participant_id", "src"]
QC_COLUMNS = [*SCAN_INDEX, "session", "status", "reasons", "used"]
_ACQUISITION = {name: key for name, key in ENTITY_KEYS.items() if key not in ("sub", "ses", "run")}
# The labels of the earliest sessions, in their order.
_EARLY = (r"screen\w*", r"base\w*|bl|before\w*|pre(op\w*|surg\w*|treat\w*|dbs|test|\d*)")


@dataclass(frozen=True)
class ScanRecord:
    """One scan that a run knows of, whether or not it has values.

    Attributes
    ----------
    src : the scan's file name without its suffix.
    acquisition : its BIDS entities other than subject, session and run, by pybids' names.
    problem : why it has no values, if it has none.
    facts : what may tell it from another site's scans, such as its field strength.
    """

    participant_id: str
    src: str
    session: str | None = None
    acquisition: Mapping[str, str] = field(default_factory=dict)
    problem: str | None = None
    facts: Mapping[str, str] = field(default_factory=dict)

    @property
    def entities(self) -> dict[str, str]:
        """What the repeated runs of one acquisition have in common."""
        return {**({"session": self.session} if self.session else {}), **self.acquisition}


def acquisition_of(entities: Mapping[str, str]) -> dict[str, str]:
    """A record's ``acquisition``, from the entities of a file name."""
    return {name: entities[key] for name, key in _ACQUISITION.items() if key in entities}


def in_order(scans: Iterable[ScanRecord]) -> list[ScanRecord]:
    """ses-pre comes before ses-post, ses-2 before ses-10, and a plain scan before any other."""

    def rank(scan: ScanRecord) -> tuple[Any, ...]:
        labels = [scan.entities.get(name, "") for name in ("session", *_ACQUISITION)]
        parts = [re.findall(r"([0-9]+)|([^0-9]+)", label) for label in labels]
        stage = [not re.fullmatch(pattern, labels[0], re.I) for pattern in ("", *_EARLY)]
        before_zero = int(labels[0]) if re.fullmatch(r"-[0-9]+", labels[0]) else 0
        natural = [[(int(digits or 0), text) for digits, text in each] for each in parts]
        return stage, before_zero, natural, scan.src

    return sorted(scans, key=rank)


@dataclass(frozen=True)
class ScanFeatures:
    """What the group and predict levels read. ``fdbids.features.reduction`` picks rows from it.

    Attributes
    ----------
    scans : every scan, with each participant's in the order in which they are preferred.
    values : a row for each scan without a problem, indexed by ``SCAN_INDEX``.
    volumes : the measure's volume baseline in mm³, in the same shape, where it has one.
    provenance : ``Origin`` and ``Measure`` and, for derivatives, their method.
    qc : a row for each measured scan: ``QC_COLUMNS``, then its QC metrics.
    measures : by name, every measure that the scans have, ``values`` among them.
    covariates : what was measured of each scan as a whole, such as its brain volume.
    method : how ``measures`` were made, in one line, where that is known.
    sessions_named : whether the user chose the sessions, and so vouches that they belong together.
    """

    scans: list[ScanRecord]
    values: pd.DataFrame
    volumes: pd.DataFrame | None
    provenance: dict[str, Any]
    qc: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=QC_COLUMNS))
    notes: list[str] = field(default_factory=list)
    measures: dict[str, pd.DataFrame] = field(default_factory=dict)
    covariates: pd.DataFrame = field(default_factory=pd.DataFrame)
    sessions_named: bool = False
    method: str | None = None

    def with_scans(self, scans: list[ScanRecord]) -> "ScanFeatures":
        """The same features for fewer scans, or for scans of which more have a problem."""
        usable = [scan.src for scan in scans if not scan.problem]
        rows = self.values.index[self.values.index.get_level_values("src").isin(usable)]
        dropped = {scan.src for scan in self.scans} - {scan.src for scan in scans}
        qc = self.qc[~self.qc["src"].isin(dropped)]
        unusable = self.values.index.difference(rows).get_level_values("src")
        return replace(
            self,
            scans=scans,
            values=self.values.loc[rows],
            volumes=None if self.volumes is None else self.volumes.loc[rows],
            qc=qc.assign(used=qc["used"].astype(bool) & ~qc["src"].isin(unusable)),
        )

    def covariates_by_visit(self) -> pd.DataFrame:
        """``covariates``, averaged over the usable scans of each participant and session."""
        scans = [scan for scan in self.scans if not scan.problem]
        table = self.covariates.reindex([(scan.participant_id, scan.src) for scan in scans])
        visits = [scan.participant_id for scan in scans], [scan.session or "" for scan in scans]
        return (
            table.groupby(list(map(pd.Index, visits)))
            .mean()
            .rename_axis(["participant_id", "session"])
        )
