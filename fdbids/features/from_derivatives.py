"""Regional values from the participant level's results."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from fdbids.bids.acquisition import acquisition_facts
from fdbids.bids.atlas_names import results_of_atlas
from fdbids.bids.publishing import stored
from fdbids.bids.results import Result
from fdbids.bids.scans import list_scans
from fdbids.bids.selection import Selection
from fdbids.errors import BadData, UsageError
from fdbids.features.stored_tables import KIND, RUN_AGAIN, read_columns
from fdbids.features.table import (
    EXCLUDED,
    QC_COLUMNS,
    ScanFeatures,
    ScanRecord,
    acquisition_of,
    in_order,
)
from fdbids.measures import DEFAULT_MEASURE, MEASURES, measure_versions, method_of
from fdbids.messages import list_of

_FACT_NAMES = {
    "acquisition": "acq label",
    "ceagent": "contrast agent",
    "reconstruction": "rec label",
    "echo": "echo",
}
_FIRST_RELEASE_MEASURE = "fd"
_RIBBON_MEASURE = "fd_local"  # the cortex table is counted on the same ribbon
_CORTEX_COLUMNS = ("fd", "gm_volume_mm3")
_UNMEASURED = "has a T1w scan, but no result from the participant level"


def _record(result: Result, problem: str | None, facts: Mapping[str, str]) -> ScanRecord:
    entities = result.entities
    acquisition = acquisition_of(entities)
    labels = {
        _FACT_NAMES[name]: label for name, label in acquisition.items() if name in _FACT_NAMES
    }
    return ScanRecord(
        result.participant_id,
        result.src,
        entities.get("ses"),
        acquisition,
        problem,
        {**facts, **labels},
    )


def _reasons(result: Result) -> str:
    return "; ".join(reason.rstrip(".") for reason in result.sidecar["QC"]["Reasons"])


def _problem(result: Result, bids_dir: Path, kept: set[str]) -> str | None:
    if change := result.why_outdated(bids_dir):
        return f"{change}, so the scan must be measured again"
    if result.sidecar["QC"]["Status"] == "fail" and result.participant_id not in kept:
        return f"{result.src} failed QC: {_reasons(result)}"
    return None


def _shared_method(results: Sequence[Result], measure: str) -> dict[str, Any]:
    if lacking := [r.src for r in results if measure not in measure_versions(r.sidecar)]:
        raise BadData(
            f"These scans were measured before fdbids had {measure}: {list_of(lacking)}. "
            f"{RUN_AGAIN}."
        )
    first = results[0]
    method = method_of(first.sidecar, measure)
    if odd := [result for result in results if method_of(result.sidecar, measure) != method]:
        other = method_of(odd[0].sidecar, measure)
        differences = "; ".join(
            f"{key} {method.get(key)} against {other.get(key)}"
            for key in method | other
            if method.get(key) != other.get(key)
        )
        raise BadData(
            f"{first.out_dir} holds results of different methods, which cannot be pooled "
            f"({differences}). These differ from {first.src}: {list_of(r.src for r in odd)}. "
            f"{RUN_AGAIN} with the same options for all, or choose with --participant-label."
        )
    return method


def _qc_table(results: Iterable[Result], problems: Mapping[str, str]) -> pd.DataFrame:
    rows = []
    for result in results:
        qc = result.sidecar["QC"]
        facts = (result.participant_id, result.src, result.entities.get("ses"), qc["Status"])
        row = (*facts, _reasons(result), result.src not in problems)
        rows.append(dict(zip(QC_COLUMNS, row, strict=True)) | qc.get("Metrics", {}))
    return pd.DataFrame(rows)


def _unmeasured(present: set[str], results: Sequence[Result]) -> list[Result]:
    """Where the results of the other scans would be."""
    return [replace(results[0], src=src) for src in sorted(present - {r.src for r in results})]


def _expected(unmeasured: Iterable[Result], measured: Sequence[ScanRecord]) -> list[ScanRecord]:
    """The scans without a result, unless they are of a kind that was measured for nobody."""
    kinds = {tuple(scan.entities.items()) for scan in measured}
    participants = {scan.participant_id for scan in measured}
    return [
        scan
        for scan in (_record(result, _UNMEASURED, {}) for result in unmeasured)
        if tuple(scan.entities.items()) in kinds or scan.participant_id not in participants
    ]


def _kept(keep: Iterable[str], results: Sequence[Result]) -> set[str]:
    kept = {f"sub-{label.removeprefix('sub-')}" for label in keep}
    if unknown := sorted(kept - {result.participant_id for result in results}):
        raise UsageError(
            f"--keep names {list_of(unknown)}, with no result in {results[0].out_dir}. Check it."
        )
    return kept


def _default_measure(results: Sequence[Result], notes: list[str]) -> str:
    if not (old := [r for r in results if DEFAULT_MEASURE not in measure_versions(r.sidecar)]):
        return DEFAULT_MEASURE
    notes.append(
        f"The measure is {_FIRST_RELEASE_MEASURE}, the FD of whole atlas regions, since "
        f"{len(old)} of {len(results)} scans were measured before fdbids had {DEFAULT_MEASURE}. "
        f"{RUN_AGAIN} to analyse the participants' own cortex."
    )
    return _FIRST_RELEASE_MEASURE


def _regions(
    results: Sequence[Result], measure: str
) -> tuple[dict[str, pd.DataFrame], str | None, dict[str, Any]]:
    """Every measure that can be pooled, the name of the chosen one's volume, and its method."""
    method, baseline = _shared_method(results, measure), MEASURES[measure].volume_baseline
    shared = set.intersection(*(set(measure_versions(r.sidecar).items()) for r in results))
    files = [result.table_file for result in results]
    required = [measure, baseline] if baseline else [measure]
    return read_columns(results, files, required, [*dict(shared), KIND]), baseline, method


def _leave_out_changing_kinds(columns: dict[str, pd.DataFrame], measure: str) -> list[str]:
    """A region that is cortex in one scan and a nucleus in another has other tissue counted."""
    kinds = columns.pop(KIND, pd.DataFrame())
    if (changing := kinds.columns[kinds.nunique() > 1]).empty:
        return []
    for name in columns:
        if MEASURES[name].needs_scan:
            columns[name][changing] = math.nan
    note = (
        f"These regions are left out, as their kind differs between scans: {list_of(changing)}. "
        f"{RUN_AGAIN} with a column {KIND} in the atlas's table of names."
    )
    return [note] if MEASURES[measure].needs_scan else []


def _lobes(
    results: Sequence[Result], measure: str
) -> tuple[dict[str, pd.DataFrame], str | None, dict[str, Any]]:
    """The same, for the rows of the cortex table."""
    if measure not in _CORTEX_COLUMNS:
        raise UsageError(f"--lobes has only {' and '.join(_CORTEX_COLUMNS)}. Change --measure.")
    method = _shared_method(results, _RIBBON_MEASURE) | {"Lobes": True}
    files = [stored(result, "cortex_table") for result in results]
    baseline = _CORTEX_COLUMNS[1] if measure == _CORTEX_COLUMNS[0] else None
    return read_columns(results, files, _CORTEX_COLUMNS, ()), baseline, method


def _method_text(
    method: Mapping[str, Any], results: Sequence[Result], measures: Collection[str]
) -> str:
    """What must be equal for two long tables to be pooled, whichever measure is used."""
    versions = measure_versions(results[0].sidecar)
    if method.get("Lobes"):
        versions = dict.fromkeys(measures, method["Version"])
    parts = [f"{key} {method[key]!s:.24}" for key in sorted(method) if key != "Version"]
    return "; ".join(
        [*parts, f"versions {'.'.join(str(versions.get(m)) for m in sorted(measures))}"]
    )


def load_derivative_features(
    out_dir: Path,
    bids_dir: Path,
    selection: Selection,
    *,
    measure: str | None = None,
    atlas: str | None = None,
    keep: Iterable[str] = (),
    excluded: Collection[str] = (),
    lobes: bool = False,
) -> ScanFeatures:
    """Read the results in ``out_dir``, which must share one method for the chosen measure.

    Parameters
    ----------
    bids_dir : the raw data, which show whether a result is current and which scans have none.
    measure : by default ``DEFAULT_MEASURE``, or fd where some results are older than that.
    atlas : whose results to read, where there are several.
    keep : participants whose scans count though they failed QC.
    excluded : participants whose results are not read, and so decide neither measure nor method.
    lobes : whether to read the cortex table in place of the regions.
    """
    results = results_of_atlas(out_dir, selection, atlas)
    kept = _kept(keep, results)
    problems = {r.src: why for r in results if (why := _problem(r, bids_dir, kept))}
    problems |= {r.src: EXCLUDED for r in results if r.participant_id in excluded}
    usable = [result for result in results if result.src not in problems]
    if not usable:
        raise BadData(
            f"No scan in {out_dir} can be used: {list_of(problems.values(), 3)}. Look at the "
            "participants' pages."
        )
    failed = sorted({r.participant_id for r in usable if r.sidecar["QC"]["Status"] == "fail"})
    notes = [f"Kept on request, though they failed QC: {list_of(failed)}."] if failed else []
    measure = measure or (_CORTEX_COLUMNS[0] if lobes else _default_measure(usable, notes))
    columns, baseline, method = (_lobes if lobes else _regions)(usable, measure)
    notes += _leave_out_changing_kinds(columns, measure)
    values = columns[measure].dropna(how="all")
    if values.empty:
        raise BadData(f"No scan in {out_dir} has a value of {measure}. Choose another --measure.")
    for _, src in columns[measure].index.difference(values.index):
        problems[src] = f"{src} has no {measure} for any region"

    scans = [_record(r, problems.get(r.src), acquisition_facts(r, bids_dir)) for r in results]
    present = {scan.src for scan in list_scans(bids_dir, selection)}
    scans += _expected(_unmeasured(present, results), scans)
    if present and (gone := [r.src for r in usable if r.src not in present]):
        notes.append(
            f"These scans are no longer in {bids_dir.name}, and their stored results were used: "
            f"{list_of(gone)}. If they were withdrawn or renamed, delete their files in "
            f"{out_dir.name}."
        )
    tissue = [result.sidecar.get("TissueVolumes") or {} for result in usable]
    return ScanFeatures(
        scans=in_order(scans),
        values=values,
        volumes=columns[baseline].loc[values.index] if baseline else None,
        provenance={"Origin": "derivatives", "Measure": measure, **method},
        qc=_qc_table(results, problems),
        notes=notes,
        measures=columns,
        method=_method_text(method, usable, columns),
        covariates=pd.DataFrame(tissue, columns[measure].index, dtype=float),
    )
