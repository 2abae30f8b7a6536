"""Where a run's regional values and clinical columns come from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from fdbids.bids.selection import Selection
from fdbids.clinical.joining import JoinedTables
from fdbids.clinical.table import ClinicalTable, load_clinical_table
from fdbids.errors import UsageError
from fdbids.features.from_derivatives import load_derivative_features
from fdbids.features.from_file import load_feature_table
from fdbids.features.from_results import read_measures, with_known_origin
from fdbids.features.long_form import from_long_table, is_long
from fdbids.features.reduction import Features, first_visit, single_visit
from fdbids.features.table import ScanFeatures
from fdbids.group.subset import in_subset
from fdbids.tables.conventions import Conventions
from fdbids.tables.people import Roster


@dataclass(frozen=True)
class Inputs:
    """One field for each command-line option of the same name."""

    bids_dir: Path
    out_dir: Path
    selection: Selection
    atlas: str | None = None
    measure: str | None = None
    keep: Sequence[str] = ()
    lobes: bool = False
    subset: Sequence[str] = ()
    features: Path | pd.DataFrame | None = None
    participants: Path | None = None
    medications: Path | None = None
    updrs: Path | None = None
    drug_factors: Path | None = None
    feature_columns: Sequence[str] = ()
    rename: Sequence[str] = ()
    categorical: Sequence[str] = ()
    missing: Sequence[str] = ()

    @cached_property
    def _conventions(self) -> Conventions:
        return Conventions(self.rename, self.categorical, self.missing)

    def load_features(self) -> Features:
        return single_visit(self.load_scan_features())

    def load_scan_features(self, excluded: Collection[str] = ()) -> ScanFeatures:
        features = replace(
            self._read_features(excluded), sessions_named="ses" in self.selection.allowed
        )
        if not self.subset:
            return features
        return in_subset(
            features, self._clinical(self.selection, first_visit(features)), self.subset
        )

    def _read_features(self, excluded: Collection[str]) -> ScanFeatures:
        if self.features is None:
            if self.feature_columns:
                raise UsageError("--feature-columns has no effect without --features. Give both.")
            return load_derivative_features(
                self.out_dir,
                self.bids_dir,
                self.selection,
                measure=self.measure,
                atlas=self.atlas,
                keep=self.keep,
                excluded=excluded,
                lobes=self.lobes,
            )
        if self.keep or self.atlas or self.lobes:
            raise UsageError(
                "--keep, --atlas and --lobes choose among derivatives, which --features replaces. "
                "Leave out one or the other."
            )
        table = read_measures(self.features) if isinstance(self.features, Path) else self.features
        if is_long(table):
            if self.feature_columns:
                raise UsageError(
                    "--feature-columns has no effect on a table with a row for each region. "
                    "Remove the other regions' rows instead."
                )
            return from_long_table(table, self.selection, self.measure, self._conventions)
        roster = Roster(self.selection.labels("sub"))
        features = load_feature_table(
            self.features,
            self.selection,
            measure=self.measure,
            columns=self.feature_columns,
            clinical=JoinedTables(
                self.bids_dir, self.participants, roster, self._conventions
            ).names,
            conventions=self._conventions,
        )
        return (
            with_known_origin(features, self.features)
            if isinstance(self.features, Path)
            else features
        )

    def load_clinical_table(self, features: Features | None) -> ClinicalTable:
        selection = self.selection
        if self.subset and features:  # the others are no part of this run, and need no reason
            chosen = Selection.from_options([*features.sessions, *features.left_out])
            selection = Selection({**selection.allowed, **chosen.allowed})
        return self._clinical(selection, features)

    def _clinical(self, selection: Selection, features: Features | None) -> ClinicalTable:
        clinical = load_clinical_table(
            self.bids_dir,
            selection,
            participants=self.participants,
            medications=self.medications,
            updrs=self.updrs,
            drug_factors=self.drug_factors,
            sessions=features.sessions if features else None,
            conventions=self._conventions,
            drafts=self.out_dir / "logs",
        )
        self._conventions.check_used()
        if features:
            clinical.add_measured(features.covariates)
        return clinical
