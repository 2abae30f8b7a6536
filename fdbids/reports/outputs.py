"""What a group or predict run wrote. The pages are drawn from this and nothing else."""

import json
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from fdbids.bids.analysis_folder import FORMAT_VERSION, SUMMARY_FILE
from fdbids.errors import BadData, MissingInput
from fdbids.measures import MEASURES
from fdbids.messages import capitalised
from fdbids.reports.names import column_name
from fdbids.tables.own import read_tsv

# A region, a site or a group may well be called 1 or NA.
_TEXT_COLUMNS = (
    *("participant_id", "src", "session", "name", "score", "column", "level", "site"),
    *("group_a", "group_b", "reason", "reasons", "used_as", "term", "group"),
)


def measure_name(provenance: dict[str, Any]) -> str:
    """What a sentence calls the regional values. Only what is known to be FD is called FD."""
    measure = MEASURES.get(provenance["Measure"])
    return measure.label if measure else "the supplied measure"


class Outputs:
    """``outputs["qc"]`` is the folder's qc.tsv, and an empty frame if there is none."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._tables: dict[str, pd.DataFrame] = {}
        path = folder / SUMMARY_FILE
        try:
            self.summary: dict[str, Any] = json.loads(path.read_bytes())
            version = self.summary["FormatVersion"]
        except OSError as error:
            raise MissingInput(
                f"{path}: {error.strerror}. Run this level without --reports-only first."
            ) from error
        except (ValueError, KeyError, TypeError) as error:
            raise BadData(f"{path} is damaged ({error!r}). Run this level again.") from error
        if version != FORMAT_VERSION:
            raise BadData(
                f"{path} has format {version}, which this fdbids cannot read. Upgrade it."
            )

    def read(self, name: str, as_text: bool = False) -> pd.DataFrame:
        path = self.folder / f"{name}.tsv"
        if not path.exists():
            return pd.DataFrame()
        try:
            return read_tsv(path, None if as_text else _TEXT_COLUMNS)
        except ValueError as error:
            raise BadData(f"{path} is damaged ({error}). Run this level again.") from error

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._tables:
            self._tables[name] = self.read(name)
        return self._tables[name]

    def rows(self, table: str, **equal: Any) -> pd.DataFrame:
        """The rows of a table whose columns have these values."""
        rows = self[table]
        for column, value in equal.items() if len(rows) else ():
            rows = rows[rows[column] == value]
        return rows


class GroupOutputs(Outputs):
    def __init__(self, group_dir: Path, out_dir: Path) -> None:
        super().__init__(group_dir)
        self.out_dir = out_dir
        self.provenance: dict[str, Any] = self.summary["Provenance"]
        self.significance: float = self.summary["Settings"]["Significance"]
        self.measure = measure_name(self.provenance)
        self.measure_title = capitalised(self.measure.removeprefix("the "))

    def by_participant(self, table: str) -> pd.DataFrame:
        return self[table].set_index("participant_id").astype(float)

    @cached_property
    def clinical(self) -> pd.DataFrame:
        """As text, since a column of codes is only known to be one from its use."""
        return self.read("clinical", as_text=True).set_index("participant_id")

    def label(self, column: str, with_units: bool = False) -> str:
        """What the report calls a clinical column."""
        return column_name(column, self.summary.get("Columns", {}).get(column, {}), with_units)

    def labels(self, columns: Iterable[str]) -> list[str]:
        return list(map(self.label, columns))

    def is_categorical(self, column: str) -> bool:
        known = self.summary.get("Columns", {}).get(column, {})
        return known.get("Categorical", column == self.summary["Settings"]["Site"])

    def question(self, task: str) -> dict[str, Any]:
        return self.summary[task.capitalize()]

    def included(self, analysis: str) -> pd.DataFrame:
        """The clinical columns of the participants in an analysis."""
        rows = self.rows("people", analysis=analysis, included=True)
        return self.clinical.loc[rows["participant_id"].unique()]

    def page_of(self, participant_id: str) -> str | None:
        """The link from group/ to a person's page, where there is one."""
        name = f"{participant_id}.html"
        return f"../{name}" if (self.out_dir / name).is_file() else None
