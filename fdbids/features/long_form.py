"""The features in long form: a row for each scan and region, and a column for each measure."""

import re

import numpy as np
import pandas as pd

from fdbids.bids.entities import ANY, ENTITY_KEYS, entities_of, label_of, query
from fdbids.bids.selection import Selection
from fdbids.errors import BadData, NothingMatched
from fdbids.features.table import SCAN_INDEX, ScanFeatures, ScanRecord, acquisition_of, in_order
from fdbids.measures import DEFAULT_MEASURE, MEASURES
from fdbids.messages import list_of
from fdbids.tables.conventions import Conventions
from fdbids.tables.people import session_key
from fdbids.tables.plausibility import missing_value_codes

UNNAMED_MEASURE = "value"
_HIGHEST_FD = 3
_SCAN_COLUMNS = ["participant_id", "session", "src", "acquisition", "method"]


def long_table(features: ScanFeatures) -> pd.DataFrame:
    """The usable scans, with ``acquisition`` for whatever tells their sites apart."""
    scans = sorted((s for s in features.scans if not s.problem), key=lambda s: s.participant_id)
    rows, regions = [(scan.participant_id, scan.src) for scan in scans], features.values.columns
    method = features.method
    described = pd.DataFrame(
        [
            (s.participant_id, s.session, s.src, "; ".join(s.facts.values()) or None, method)
            for s in scans
        ],
        columns=_SCAN_COLUMNS,
    )
    described[list(features.covariates)] = features.covariates.reindex(rows).to_numpy()
    table = described.loc[described.index.repeat(len(regions))].reset_index(drop=True)
    table["name"] = np.tile(regions, len(scans))
    measure = features.provenance["Measure"].replace("unknown", UNNAMED_MEASURE)
    for name, values in (features.measures or {measure: features.values}).items():
        table[name] = values.loc[rows].to_numpy().ravel()
    return table


def is_long(table: pd.DataFrame) -> bool:
    return {"participant_id", "name"} <= set(table) and bool(
        {*MEASURES, UNNAMED_MEASURE} & set(table)
    )


def site_facts(acquisition: object) -> dict[str, str]:
    return {} if pd.isna(acquisition) else {"acquisition": str(acquisition)}


def _session(label: object) -> str | None:
    """A label of BIDS stays as it is, and any other is spelt as in the clinical tables."""
    text = "" if pd.isna(label) else str(label).removesuffix(".0").removeprefix("ses-")
    return text if text.isalnum() else session_key(text)


def _identified(table: pd.DataFrame) -> pd.DataFrame:
    """With ids as BIDS has them, and with ``session`` and ``src`` filled in from each other."""
    if table["participant_id"].isna().any():
        raise BadData("Some rows of the features have no participant_id. Fill it in.")
    columns = ["participant_id", "session", "src"]
    scans = []
    for participant, session, src in table[columns].drop_duplicates().itertuples(index=False):
        name = "sub-" + re.sub(r"^sub-|\.0$", "", str(participant), flags=re.I)
        label = _session(session)
        src = (f"{name}_ses-{label}" if label else name) if pd.isna(src) else src
        # src keeps the label 01, which pandas and spreadsheets read as a number in its own column.
        scans.append((name, label_of(src, "ses") or label, src))
    rows = table.groupby(columns, sort=False, dropna=False).ngroup()
    named = pd.DataFrame(scans, columns=columns, dtype=object).iloc[rows].set_axis(table.index)
    return table.assign(**dict(named.items()))


def _acquisition(src: str) -> dict[str, str]:
    """A name that the user made may tell scans apart by entities that no raw scan has."""
    entities = entities_of(src)
    others = {key: label for key, label in entities.items() if key not in ENTITY_KEYS.values()}
    return acquisition_of(entities) | others


def _selected(scans: list[ScanRecord], selection: Selection) -> list[ScanRecord]:
    if labels := selection.labels("sub"):
        scans = [scan for scan in scans if scan.participant_id.removeprefix("sub-") in labels]
    if (asked := selection.allowed.get("ses")) is not None:
        keys = {session_key(label) for label in asked if label != ANY}
        scans = [s for s in scans if session_key(s.session) in keys or (s.session and ANY in asked)]
    if others := {k: v for k, v in selection.allowed.items() if k not in ("sub", "ses")}:
        chosen = query({scan.src for scan in scans}, others)
        scans = [scan for scan in scans if scan.src in chosen]
    if not scans:
        raise NothingMatched("The features have no row for the scans that were asked for.")
    return scans


def _without_codes(values: pd.Series, conventions: Conventions) -> pd.Series:
    codes = pd.to_numeric(list(conventions.missing_codes(str(values.name))), errors="coerce")
    values = values.mask(values.isin(codes))
    highest = _HIGHEST_FD if str(values.name).startswith("fd") else np.inf
    wrong = (
        values[(values < 0) | (values > highest)].tolist()
        if values.name in MEASURES
        else sorted(missing_value_codes(values.dropna().tolist()))
    )
    if wrong:
        raise BadData(
            f"The features' column {values.name} holds {wrong[0]:g}, which cannot be a measured "
            "value. If it stands for a missing one, name it with --missing."
        )
    return values


def from_long_table(
    table: pd.DataFrame, selection: Selection, measure: str | None, conventions: Conventions
) -> ScanFeatures:
    """The inverse of ``long_table``, for a table that the user may have filtered since."""
    table = table.reset_index(drop=True)
    covariates = table.iloc[:, : table.columns.get_loc("name")].columns.difference(_SCAN_COLUMNS)
    table = _identified(table.reindex(columns=table.columns.union(_SCAN_COLUMNS, sort=False)))
    known = dict.fromkeys((DEFAULT_MEASURE, *MEASURES, UNNAMED_MEASURE))
    present = [name for name in known if name in table]
    if (measure := measure or next(iter(present), DEFAULT_MEASURE)) not in present:
        raise BadData(f"The features have no column {measure}. They have {list_of(table.columns)}.")
    if text := [name for name in present if not pd.api.types.is_numeric_dtype(table[name])]:
        raise BadData(
            f"The features' column {text[0]} holds text. Write numbers with a decimal point, and "
            "n/a for a missing one."
        )
    if len(methods := table["method"].dropna().unique()) > 1:
        raise BadData(
            "The features were made by different methods, which cannot be pooled: "
            f"{list_of(map(repr, methods))}. Measure all scans with the same options."
        )
    if table.duplicated([*SCAN_INDEX, "name"]).any():
        raise BadData("The features have two rows for one scan and region. Keep one atlas's rows.")
    conventions.rename_header(present)  # so that --missing may name these columns
    table[present] = table[present].apply(_without_codes, conventions=conventions)
    described = table.drop_duplicates(SCAN_INDEX).set_index(SCAN_INDEX, drop=False)
    records = (
        ScanRecord(name, src, session, _acquisition(src), None, site_facts(site))
        for name, src, session, site in described[[*SCAN_INDEX, "session", "acquisition"]].values
    )
    scans = _selected(in_order(records), selection)
    rows = [(scan.participant_id, scan.src) for scan in scans]
    wide = table.pivot(index=SCAN_INDEX, columns="name", values=present)
    measures = {
        name: wide[name].loc[rows, table["name"].unique()].astype(float) for name in present
    }
    baseline = MEASURES[measure].volume_baseline if measure in MEASURES else None
    if baseline and baseline not in measures:  # the cortex table has the ribbon's volume alone
        baseline = MEASURES[DEFAULT_MEASURE].volume_baseline
    return ScanFeatures(
        scans=scans,
        values=measures[measure],
        volumes=measures.get(str(baseline)),
        provenance={"Origin": "table", "Measure": measure.replace(UNNAMED_MEASURE, "unknown")},
        measures=measures,
        method=next(iter(methods), None),
        covariates=described[covariates].select_dtypes("number"),
    )
