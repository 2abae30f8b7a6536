"""The group report on who was analysed: exclusions, the cohort, outliers and QC."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pandas as pd

from fdbids.anatomy.qc.checks import STATUSES
from fdbids.features.table import QC_COLUMNS
from fdbids.messages import capitalised
from fdbids.reports.blocks import Entry, Listing, Section, shown
from fdbids.reports.names import class_name, region_title
from fdbids.reports.outputs import GroupOutputs
from fdbids.reports.page import number
from fdbids.stats.adjustment import standardised_difference

COHORT = "Cohort"
_MOST_CATEGORIES = 12


def _person(outputs: GroupOutputs, participant_id: str, text: str = "") -> Entry:
    return Entry(text or participant_id, link=outputs.page_of(participant_id))


def _analysis_name(analysis: str, column: Any) -> str:
    return "Regional values" if analysis == "features" else f"{analysis.capitalize()}: {column}"


def inclusion(outputs: GroupOutputs) -> Section:
    people = outputs["people"]
    people = people.assign(name=list(map(_analysis_name, people["analysis"], people["column"])))
    counts = people.groupby("name", sort=False)["included"].agg(["sum", "size"])
    section = Section("Who was included", is_folded=True)
    rows = ((name, taken, total - taken) for name, (taken, total) in counts.iterrows())
    section.blocks.append(
        Listing.of("Participants in each analysis.", ["Analysis", "Included", "Left out"], rows)
    )
    left_out = people[~people["included"]]
    if len(left_out):
        names = left_out.groupby(["participant_id", "reason"])["name"].agg(list)
        everything = _analysis_name("features", None)
        reasons = (
            (_person(outputs, person), "All" if everything in of else "; ".join(of), reason)
            for (person, reason), of in names.items()
        )
        header = ["Participant", "Left out of", "Reason"]
        section.blocks.append(
            Listing.of("Who was left out, and why.", header, reasons, sortable=True)
        )
    return section


def _mean_and_sd(values: pd.Series, spread: float) -> Entry:
    """With as many decimals as show the SD to three digits."""
    decimals = sum(spread < limit for limit in (100, 1, 0.1, 0.01))
    mean, sd = (shown(each, f".{decimals}f").text for each in (values.mean(), values.std()))
    return Entry(f"{mean} ± {sd}" if values.count() > 1 else mean, 0)


def _share(marks: pd.Series) -> Entry:
    return Entry(f"{marks.sum()} ({number(100 * marks.mean(), '.0f')}%)" if len(marks) else "0", 0)


def _row(
    label: str, values: pd.Series, groups: list[pd.Index], cell: Callable[[pd.Series], Entry]
) -> list[Any]:
    """``groups`` has everyone, then the reference, then the groups that are compared with it."""
    parts = [values[values.index.isin(group)] for group in groups]
    differences = [shown(standardised_difference(parts[1], part), ".2f") for part in parts[2:]]
    return [label, *map(cell, parts), *differences]


def _described(
    outputs: GroupOutputs, column: pd.Series, groups: list[pd.Index]
) -> Iterator[list[Any]]:
    name, known = str(column.name), column.dropna()
    numbers, label = (
        pd.to_numeric(known, errors="coerce"),
        capitalised(outputs.label(name, with_units=True)),
    )
    blanks = [None] * len(groups[2:])
    if (
        numbers.notna().all()
        and not outputs.is_categorical(name)
        and not set(known) <= {"0", "1", "2"}
    ):
        yield _row(label, numbers, groups, lambda part: _mean_and_sd(part, numbers.std()))
    elif known.nunique() <= _MOST_CATEGORIES:
        for level in sorted(known.unique()):
            yield _row(f"{label}: {level}", known == level, groups, _share)
    else:
        yield [f"{label}: categories", *(column[group].nunique() for group in groups), *blanks]
    if len(known) < len(column):
        yield [f"{label}: missing", *(column[group].isna().sum() for group in groups), *blanks]


def cohort_by(outputs: GroupOutputs, classes: pd.Series, names: Sequence[str]) -> Section:
    """The clinical columns by class, where ``classes`` has the name of each participant's."""
    clinical = outputs.clinical.loc[classes.index]
    if clinical[classes.name].nunique() <= len(names):
        clinical = clinical.drop(columns=classes.name)
    column, label = str(classes.name), outputs.label(str(classes.name))
    groups = {
        class_name(name, column, label).removeprefix(f"{label} = "): classes.index[classes == name]
        for name in names
    }
    return _cohort(outputs, clinical, groups, f"The cohort by {label}.")


def cohort(outputs: GroupOutputs) -> Section:
    if outputs.clinical.columns.empty:
        return Section(COHORT)
    people = outputs["people"].query("included and analysis != 'features'")
    if people.empty:
        return _cohort(outputs, outputs.clinical, {}, "The participants with regional values.")
    analysed = outputs.clinical[outputs.clinical.index.isin(people["participant_id"])]
    return _cohort(outputs, analysed, {}, "The participants who were analysed.")


def _cohort(
    outputs: GroupOutputs, clinical: pd.DataFrame, groups: dict[str, pd.Index], caption: str
) -> Section:
    members = [clinical.index, *groups.values()]
    names = [name.replace("<=", "≤") for name in groups]
    differences = ["SMD"] if len(names) == 2 else [f"SMD, {name}" for name in names[1:]]
    rows: list[list[Any]] = [["Participants", *map(len, members), *[None] * len(differences)]]
    for _, column in clinical.items():
        rows += _described(outputs, column, members)
    caption += " Values are mean ± SD, or n (% of those with a value), before imputing."
    if differences:
        caption += f" SMD is the standardised mean difference from {names[0]}."
    return Section(COHORT, [Listing.of(caption, ["", "All", *names, *differences], rows)])


def _qc_table(outputs: GroupOutputs) -> Listing:
    """Worst first: by status, then by the number of reasons, then by how unusual the scan is."""
    scans = outputs["qc"]
    metrics = scans.drop(columns=QC_COLUMNS).select_dtypes("number")
    badness = pd.DataFrame(
        {
            "status": scans["status"].map(STATUSES.index),
            "reasons": scans["reasons"].fillna("").astype(str).str.count("; "),
            "unusual": ((metrics - metrics.median()) / metrics.std()).abs().max(axis=1),
        }
    )
    order = badness.sort_values(list(badness), ascending=False, kind="stable").index
    rows = (
        [
            _person(outputs, scan.participant_id, scan.src),
            scan.status,
            "yes" if scan.used else "no",
            scan.reasons if isinstance(scan.reasons, str) else "",
            *(shown(value, ".0f" if abs(value) >= 100 else ".3g") for value in values),
        ]
        for scan, values in zip(
            scans.loc[order].itertuples(), metrics.loc[order].to_numpy(), strict=True
        )
    )
    labels = [name.replace("_", " ") for name in metrics]
    return Listing.of(
        "Every measured scan, worst first. Click a heading to sort, or a scan for its page, which "
        "explains each metric.",
        ["Scan", "QC", "Used", "Reasons", *labels],
        rows,
        marks=list(scans.loc[order, "status"]),
        sortable=True,
    )


def quality(outputs: GroupOutputs) -> Section:
    section, scans, outliers = (
        Section("Quality control", is_folded=True),
        outputs["qc"],
        outputs["outliers"],
    )
    if len(scans):
        counts = ", ".join(f"{(scans['status'] == each).sum()} {each}" for each in STATUSES)
        section.blocks.append(
            f"Automatic QC of {len(scans)} scans: {counts}. After looking at a participant's page, "
            "--exclude leaves them out, and --keep takes in one who failed."
        )
    else:
        section.blocks.append("The regional values came from a table, so no scan was checked.")
    if len(outliers):
        worded = [
            region_title(name) + reason.removeprefix(name) if kind == "region" else reason
            for kind, name, reason in outliers[["kind", "name", "reason"]].to_numpy()
        ]
        by_person = outliers.assign(reason=worded).groupby("participant_id", sort=False)
        reasons = by_person["reason"].agg("; ".join)
        section.blocks.append(
            Listing.of(
                "Outliers within the cohort, the most unusual first. They were kept.",
                ["Participant", "Finding"],
                ((_person(outputs, person), reason) for person, reason in reasons.items()),
                sortable=True,
            )
        )
    if len(scans):
        section.blocks.append(_qc_table(outputs))
    return section
