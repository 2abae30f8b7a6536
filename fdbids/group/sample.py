"""Who is in an analysis and with which values, and why the others are not."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from fdbids.clinical.table import ClinicalTable, match_ids
from fdbids.errors import BadData, UsageError
from fdbids.features.reduction import Features
from fdbids.features.table import EXCLUDED, ScanRecord
from fdbids.group.checks import check_varies
from fdbids.group.columns import clinical_column, default_column, stand_in_notes
from fdbids.group.options import NONE, GroupOptions
from fdbids.group.sites import find_site_sources, label_sites
from fdbids.messages import in_words, list_of
from fdbids.reports.names import column_name
from fdbids.reports.outputs import measure_name

# A participant, or a region, that lacks more than this share of its values is left out.
MOST_MISSING = 0.5
INCLUSION_COLUMNS = ["participant_id", "analysis", "column", "included", "reason"]


class Sample:
    """Gives an analysis its regional values and clinical columns, and records what it took.

    Attributes
    ----------
    regions, volumes : the rows of the features that can be analysed.
    measure : what the sentences call the regional values.
    site : the name of the column that tells sites apart, once ``site_column`` has found one.
    site_sources : the clinical columns and the facts about the scans that it was made of.
    used : the clinical columns that were taken.
    inclusion : for each column that was analysed, a row for each participant.
    """

    def __init__(self, features: Features, clinical: ClinicalTable, options: GroupOptions) -> None:
        self.features, self.clinical = features, clinical
        self.measure = measure_name(features.provenance)
        self.site: str | None = None
        self.site_sources: list[str] = []
        self._finds_site = options.site is None
        self._named_site = (
            None if options.site in (None, NONE) else clinical.name_of(str(options.site))
        )
        self._derived: dict[str, pd.Series] = {}
        self.used: dict[str, pd.Series] = {}
        self.inclusion: list[tuple] = []
        unmatched = match_ids(clinical, [*features.sessions, *features.left_out])
        self.notes = [*features.notes, *unmatched.notes]
        self._left_out = dict.fromkeys(unmatched.only_in_tables, "has no regional values")
        self._left_out |= features.left_out
        self._exclude(options.excluded)
        values = self.regions = self._without_sparse(features.values)
        volumes = features.volumes
        self.volumes = None if volumes is None else volumes.loc[values.index, values.columns]

    def _exclude(self, participants: Sequence[str]) -> None:
        known = {*self._left_out, *self.features.sessions}
        for participant in participants:
            if participant not in known:
                raise UsageError(
                    f"--exclude: there is no {participant}. The ids are {list_of(sorted(known))}."
                )
            self._left_out[participant] = EXCLUDED

    def _without_sparse(self, values: pd.DataFrame) -> pd.DataFrame:
        values = values[~values.index.get_level_values(0).isin(self._left_out)]
        if len(sparse := values.columns[values.isna().mean() > MOST_MISSING]):
            self.notes.append(f"Not analysed, as most participants lack them: {list_of(sparse)}.")
        values = values.drop(columns=sparse)
        kept = values[values.isna().mean(axis=1) <= MOST_MISSING]
        lost = values.index.unique(0).difference(kept.index.unique(0))
        self._left_out |= dict.fromkeys(lost, "lacks most regions")
        if kept.empty:
            raise BadData(
                "Nobody with regional values is left. Check the features, --exclude and --keep."
            )
        return kept

    def description(self, name: str) -> Mapping[str, Any]:
        """A column's entry in its table's sidecar."""
        return self.clinical.description(name) if self.clinical.has(name) else {}

    def label(self, name: Hashable) -> str:
        """What a sentence calls a column."""
        return column_name(str(name), self.description(str(name)))

    def labels(self, names: Iterable[Hashable]) -> list[str]:
        return list(map(self.label, names))

    def values_of(self, rows: pd.Index) -> tuple[pd.DataFrame, pd.DataFrame | None]:
        """These rows of the regions and of their volumes."""
        return self.regions.loc[rows], None if self.volumes is None else self.volumes.loc[rows]

    def define(self, column: pd.Series) -> None:
        """Make a column available that is in no table."""
        self._derived[str(column.name)] = column

    def _read(self, name: str) -> pd.Series:
        if name in self._derived:
            return self._derived[name].reindex(self.regions.index)
        is_site = self.clinical.name_of(name) == self._named_site
        return clinical_column(self.clinical, name, self.regions.index, categorical=is_site)

    def columns(self, names: Sequence[str]) -> pd.DataFrame:
        """These clinical columns, for each row of ``regions``."""
        columns = {str(column.name): column for column in map(self._read, names)}
        self.used |= columns
        return pd.DataFrame(columns, self.regions.index)

    def column(self, name: str) -> pd.Series:
        return self.columns([name]).iloc[:, 0]

    def site_column(self, rows: pd.Index, analysed: Sequence[str]) -> pd.DataFrame:
        """The site, as a frame that has no column if these rows come from one site.

        It is the column in --site, or else whatever tells the rows' sites apart. A column that
        is already ``analysed`` is not given again.
        """
        if self._named_site:
            self.site, self.site_sources = self._named_site, [self._named_site]
            check_varies(self.columns([self.site]).loc[rows], "Leave out --site.")
        elif self._finds_site and (
            sources := find_site_sources(self.features, self.clinical, rows, analysed)
        ):
            self.define(labels := label_sites(sources, self.features, self.clinical))
            self.site, self.site_sources = str(labels.name), sources
            sizes = labels[rows].value_counts()
            self.notes.append(
                f"The scans differ in {in_words(sources)}, which is adjusted for as a site: "
                f"{list_of((f'{name} (n = {size})' for name, size in sizes.items()), 5)}. Name "
                "another column with --site, or turn this off with --site none."
            )
        return self.columns([self.site] if self.site and self.site not in analysed else [])

    def _defaults(
        self, defaults: Sequence[str], rows: pd.Index, analysed: Sequence[str]
    ) -> list[str]:
        """Those of the default covariates that exist, vary and are not themselves analysed."""
        found = {name: default_column(self.clinical, name) for name in defaults}
        absent = [name for name, column in found.items() if not column]
        names = [column for column in found.values() if column and column not in analysed]
        for name, column in found.items():
            if column and column in names:
                self.notes += stand_in_notes(self.clinical, name, column)
        constant = [name for name in names if self._read(name)[rows].nunique() < 2]
        for unused, why in ((absent, "Not in the tables"), (constant, "Constant or empty")):
            if unused:
                self.notes.append(f"{why}, so not among the covariates: {list_of(unused)}.")
        return [name for name in names if name not in constant]

    def covariates(
        self, named: Sequence[str] | None, defaults: Sequence[str], targets: Sequence[Hashable]
    ) -> pd.DataFrame:
        """The named columns, or else the defaults, and then the site.

        ``targets`` are the columns that the analysis is about.
        """
        analysed = list(map(str, targets))
        if self._named_site in analysed:
            raise UsageError(
                f"{self._named_site!r} is analysed, and cannot also be the site. Change --site."
            )
        values = self.columns(analysed)
        if (rows := values.dropna(how="all").index).empty:
            raise self._nobody_has(values)
        if named and tuple(named) == (NONE,):
            named = defaults = ()
        table = self.columns(named or self._defaults(defaults, rows, analysed))
        site = self.site_column(rows, analysed)
        return table.drop(columns=site.columns, errors="ignore").join(site)

    def complete(
        self, analysis: str, target: pd.Series, required: pd.DataFrame, title: str | None = None
    ) -> pd.Index:
        """The rows that have the target and the required columns. The others are recorded."""
        table = pd.concat([target, required.drop(columns=target.name, errors="ignore")], axis=1)
        if not (is_complete := table.notna().all(axis=1)).any():
            raise self._nobody_has(table)
        reasons = self._why_missing(table[~is_complete])
        rows = table.index[is_complete]
        if partly := sorted(reasons.keys() & set(rows.unique(0))):
            listed = list_of((f"{each}: {reasons.pop(each)}" for each in partly), 5)
            self.notes.append(f"Some visits were left out of the {analysis} analysis. {listed}.")
        self.record(analysis, title or target.name, reasons)
        check_varies(target[rows].to_frame(), "Name another column, or add participants.")
        return rows

    def _why_missing(self, table: pd.DataFrame) -> dict[str, str]:
        """By participant, why these rows lack the values that they lack."""

        def why(scan: ScanRecord, name: str) -> str:
            if name in self._derived:
                return f"no {name}"
            reason = self.clinical.missing_reason(scan.participant_id, name, scan.session)
            return reason if reason.startswith(name) else f"no {name} ({reason})"

        scans = self.features.row_scans[table.index]
        return {
            scan.participant_id: "; ".join(why(scan, name) for name in table.columns[gaps])
            for scan, gaps in zip(scans, table.isna().to_numpy(), strict=True)
        }

    def _nobody_has(self, table: pd.DataFrame) -> BadData:
        ((participant, reason),) = self._why_missing(table[:1]).items()
        return BadData(
            f"Nobody has both features and {list_of(table.columns)} ({participant}: {reason}). "
            f"The participants table's ids are {list_of(self.clinical.ids, 3)}; check that they "
            "match, and that these columns are filled in."
        )

    def record(self, analysis: str, column: Hashable, reasons: dict[str, str]) -> None:
        reasons = self._left_out | reasons
        self.inclusion += [
            (participant, analysis, column, participant not in reasons, reasons.get(participant))
            for participant in sorted({*self.regions.index.unique(0), *self._left_out})
        ]
