"""Where a run's regional values and clinical columns come from."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from fdbids.clinical.cohort import Cohort, load_cohort
from fdbids.dataset.feature_set import Features
from fdbids.dataset.feature_table import load_feature_table
from fdbids.dataset.pooling import load_derivative_features
from fdbids.dataset.results import file_hash
from fdbids.dataset.selection import Selection
from fdbids.errors import UsageError
from fdbids.group.redrawing import SUMMARY_FILE


def _with_known_origin(features: Features, table: Path) -> Features:
    """An untouched group/features.tsv has its provenance and QC in the files beside it."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        summary = json.loads((table.parent / SUMMARY_FILE).read_bytes())
        if summary["FeaturesSHA256"] == file_hash(table):
            features = replace(features, provenance=summary["Provenance"])
            scans = pd.read_csv(table.with_name("qc.tsv"), sep="\t", dtype={"session": str})
            return replace(
                features, scans=scans[scans["participant_id"].isin(features.values.index)]
            )
    return features


@dataclass(frozen=True)
class Inputs:
    """One field for each command-line option of the same name."""

    bids_dir: Path
    out_dir: Path
    selection: Selection
    atlas: str | None = None
    measure: str | None = None
    keep: Sequence[str] = ()
    features: Path | None = None
    participants: Path | None = None
    medications: Path | None = None
    updrs: Path | None = None
    drug_factors: Path | None = None

    def load_features(self, one_session: bool) -> Features:
        if not self.features:
            return load_derivative_features(
                self.out_dir,
                self.bids_dir,
                self.selection,
                measure=self.measure or "fd",
                atlas=self.atlas,
                keep=self.keep,
                one_session=one_session,
            )
        if self.keep or self.atlas or self.measure:
            raise UsageError(
                "--keep, --atlas and --measure choose among derivatives, which --features "
                "replaces. Leave out one or the other."
            )
        return _with_known_origin(load_feature_table(self.features, self.selection), self.features)

    def load_cohort(self, features: Features) -> Cohort:
        return load_cohort(
            self.bids_dir,
            self.selection,
            participants=self.participants,
            medications=self.medications,
            updrs=self.updrs,
            drug_factors=self.drug_factors,
            sessions=features.sessions,
        )
