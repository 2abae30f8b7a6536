"""The tables and notes that describe the participants of a run, whatever was analysed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fdbids.features.table import QC_COLUMNS
from fdbids.group.sample import INCLUSION_COLUMNS, Sample
from fdbids.group.visits import SESSION, YEARS
from fdbids.messages import list_of
from fdbids.stats.model_data import duplicate_groups
from fdbids.stats.outliers import find_outliers
from fdbids.stats.results import Tables

EVERY_ANALYSIS = "features"  # in people.tsv, the rows on who has regional values at all


def _by_participant(table: pd.DataFrame) -> pd.DataFrame:
    return table.rename_axis("participant_id").reset_index(allow_duplicates=True)


def describe(cohort: Sample, analysed: Sequence[Sample]) -> Tables:
    """``cohort`` has a row for each participant, and ``analysed`` are the analyses' samples."""
    participants, scans = cohort.regions.index, cohort.features.qc
    used: dict[str, pd.Series] = {}
    for name, column in (pair for sample in analysed for pair in sample.used.items()):
        if name in (YEARS, SESSION) and SESSION in column.index.names:  # visits.tsv has them
            continue
        used.setdefault(
            name, column[~column.index.get_level_values(0).duplicated()].groupby(level=0).first()
        )
    clinical = pd.DataFrame(
        used | dict(cohort.columns(cohort.clinical.computed).items()), participants
    )
    scans = scans.assign(used=scans["used"] & scans["participant_id"].isin(participants))
    metrics = scans[scans["used"]].set_index("participant_id").drop(columns=QC_COLUMNS[1:])
    metrics = metrics.select_dtypes("number").groupby(level=0).mean()
    cohort.record(EVERY_ANALYSIS, None, {})
    inclusion = [row for sample in (cohort, *analysed) for row in sample.inclusion]
    tables = {
        "features": _by_participant(cohort.features.values.loc[participants]),
        "clinical": _by_participant(clinical),
        "people": pd.DataFrame(inclusion, columns=INCLUSION_COLUMNS),
        "outliers": find_outliers(cohort.regions, clinical, metrics),
        **cohort.clinical.tables,
    }
    if cohort.volumes is not None:
        tables["volumes"] = _by_participant(cohort.volumes)
    return tables if scans.empty else tables | {"qc": scans}


def column_descriptions(samples: Sequence[Sample]) -> dict[str, dict[str, Any]]:
    """For summary.json: what its sidecar says of each used column, and whether it is text."""
    return {
        name: {
            **{
                k: str(v)
                for k, v in sample.description(name).items()
                if k in ("LongName", "Units", "Description") and v
            },
            "Categorical": not pd.api.types.is_numeric_dtype(column),
        }
        for sample in samples
        for name, column in sample.used.items()
    }


def duplicates(regions: pd.DataFrame) -> list[list[str]]:
    """The sets of participants who have the same value in every region."""
    groups = duplicate_groups(regions)
    return [list(regions.index[groups == each]) for each in np.flatnonzero(np.bincount(groups) > 1)]


def notes_on(tables: Tables, identical: list[list[str]]) -> list[str]:
    """Who was left out, who may be in twice, and who stands out."""
    notes, inclusion = [], tables["people"]
    left_out = inclusion[~inclusion["included"]]
    left_out = left_out.drop_duplicates(["analysis", "participant_id", "reason"])
    is_general = left_out["analysis"] == EVERY_ANALYSIS
    of_all = left_out["participant_id"].isin(left_out["participant_id"][is_general])
    left_out = left_out[is_general | ~of_all]
    for analysis, part in left_out.groupby("analysis", sort=False):
        what = "every analysis" if analysis == EVERY_ANALYSIS else f"the {analysis} analysis"
        by_reason = part.groupby("reason", sort=False)["participant_id"]
        reasons = list_of((f"{list_of(ids, 3)} ({reason})" for reason, ids in by_reason), 5, "; ")
        notes.append(f"Left out of {what}, as people.tsv lists: {reasons}.")
    if "qc" in tables and len(warned := tables["qc"].query("used and status == 'warn'")):
        notes.append(
            f"{len(warned)} of the {tables['qc']['used'].sum()} scans that were used have a QC "
            f"warning, as qc.tsv lists: {list_of(warned['src'], 5)}. For the first of them: "
            f"{warned['reasons'].iloc[0]}."
        )
    if identical:
        notes.append(
            "These participants have identical regional values, so they may share one scan: "
            f"{list_of(map(' = '.join, identical))}. Cross-validation keeps them in one fold, and "
            "the permutation test counts them once. To leave one out, use --exclude."
        )
    if unusual := list(tables["outliers"]["participant_id"].unique()):
        notes.append(
            "These participants are outliers, and were kept (see outliers.tsv; --exclude leaves "
            f"them out): {list_of(unusual)}."
        )
    return notes
