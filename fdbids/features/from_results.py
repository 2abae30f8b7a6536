"""Features from the tables that an earlier group run wrote."""

import json
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from fdbids.bids.analysis_folder import SUMMARY_FILE
from fdbids.bids.results import file_hash
from fdbids.features.long_form import is_long, site_facts
from fdbids.features.table import ScanFeatures
from fdbids.tables.own import read_tsv

_MISSING = ["n/a", "N/A", "NA", "#N/A", "NaN", "nan", "<NA>", "NULL", "null", "None", ""]
_read = partial(read_tsv, text=("participant_id", "session", "src", "acquisition", "name"))


def read_measures(path: Path, columns: list[str] | None = None) -> pd.DataFrame:
    """A table in the form of ``measures.tsv``. Any other file gives an empty one.

    Users filter it and save it again, which turns n/a into NA or into an empty cell.
    """
    with suppress(OSError, ValueError):
        if is_long(header := _read(path, nrows=0)) and "src" in header:
            missing = {column: _MISSING for column in header if column != "name"}
            return _read(path, usecols=columns, na_values=missing)
    return pd.DataFrame()


def with_known_origin(features: ScanFeatures, table: Path) -> ScanFeatures:
    """An untouched ``features.tsv`` has its provenance, QC, volumes and sites beside it."""
    try:
        summary = json.loads(table.with_name(SUMMARY_FILE).read_bytes())
        if summary["FeaturesSHA256"] != file_hash(table):
            return features
    except (OSError, ValueError, LookupError, TypeError):
        return features
    features = replace(features, provenance=summary["Provenance"])
    participants = features.values.index.get_level_values("participant_id")
    if (qc := table.with_name("qc.tsv")).exists():
        features = replace(
            features, qc=_read(qc).loc[lambda t: t["participant_id"].isin(participants)]
        )
    if (volumes := table.with_name("volumes.tsv")).exists():
        own = _read(volumes).set_index("participant_id")
        own = own.reindex(index=participants, columns=features.values.columns)
        features = replace(features, volumes=own.set_axis(features.values.index))
    origin = ["participant_id", "acquisition", "method"]
    if len(measures := read_measures(table.with_name("measures.tsv"), origin)):
        sites = measures.groupby("participant_id")["acquisition"].first(skipna=False)
        scans = [replace(s, facts=site_facts(sites.get(s.participant_id))) for s in features.scans]
        features = replace(features, scans=scans, method=measures["method"].iloc[0])
    return features
