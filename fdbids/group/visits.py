"""The time of each visit, for models of change."""

from collections.abc import Iterator

import pandas as pd

from fdbids.errors import BadData
from fdbids.group.columns import clinical_column, default_column, visits_of, words_of
from fdbids.group.sample import Sample

YEARS, SESSION = "years", "session"
_TIME_WORDS = {
    YEARS, SESSION, "year", "months", "month", "weeks", "days", "time", "timepoint", "visit",
}  # fmt: skip
_QUALIFIERS = {
    "since", "from", "after", "post", "of", "in", "baseline", "bl", "first", "scan", "mri",
    "surgery", "op", "dbs", "follow", "up", "followup", "fu", "elapsed", "point", "id", "no",
    "number", "study",
}  # fmt: skip
_DATES = ("acq_time", "scan_date", "mri_date", "session_date", "visit_date", "date")
_DAYS_A_YEAR = 365.25


def _since_first(times: pd.Series) -> pd.Series:
    """NaN throughout for a participant with a gap, whose first visit may be the unknown one."""
    first = times.groupby(level=0).transform("min")
    return (times - first).mask(times.isna().groupby(level=0).transform("any"))


def _years_by_source(sample: Sample) -> Iterator[tuple[str, pd.Series]]:
    """From each column that tells when the visits were. Dates are more exact than ages."""
    rows, clinical = sample.regions.index, sample.clinical
    if name := next(filter(clinical.has, _DATES), None):
        dates = clinical.dates(name, visits=visits_of(rows)).set_axis(rows)
        yield clinical.name_of(name), _since_first((dates - dates.min()).dt.days / _DAYS_A_YEAR)
    if name := default_column(clinical, "age"):
        ages = clinical_column(clinical, name, rows)
        if pd.api.types.is_numeric_dtype(ages):
            is_tied = pd.MultiIndex.from_arrays([rows.get_level_values(0), ages]).duplicated()
            # Whole years that do not even tell two visits apart would distort every slope.
            if not ((ages.dropna() % 1 == 0).all() and (is_tied & ages.notna()).any()):
                yield name, _since_first(ages)


def years_since_first_scan(sample: Sample) -> tuple[pd.Series, str]:
    """Each visit's years since the participant's first, and the columns that they come from."""
    rows = sample.regions.index
    years, sources = pd.Series(0.0, rows, name=YEARS), list[str]()
    years = years.mask(rows.get_level_values(0).duplicated(keep=False))
    for source, column in _years_by_source(sample):
        if column.max() > 0 and (years.isna() & column.notna()).any():
            years, sources = years.fillna(column), [*sources, source]
        if years.notna().all():
            break
    if not sources:
        raise BadData(
            f"--formula names {YEARS}, but nobody has two scans at known times. Give each "
            "session's acq_time, or its age with decimals, in the sessions files or in a "
            f"participants table with a row for each session. Or add a column {YEARS}, or use "
            f"{SESSION} in its place."
        )
    return years, " or else ".join(sources)


def varying(table: pd.DataFrame) -> list[str]:
    """The columns that change within a participant, with those that are named as a time first."""
    changes = table.groupby(level=0).nunique().max() > 1
    return sorted(table.columns[changes], key=lambda name: not is_time(name))


def is_time(name: str) -> bool:
    """Whether a column says when a visit was, as months does and tug_time does not."""
    words = words_of(name)
    return bool(words & _TIME_WORDS) and words <= _TIME_WORDS | _QUALIFIERS


def age_at_first_scan(ages: pd.Series, years: pd.Series | None) -> pd.Series:
    """Where an age is missing, it may be the first: only the years can then tell what it was."""
    lowest = ages.groupby(level=0).transform("min")
    has_gap = ages.isna().groupby(level=0).transform("any")
    return lowest.mask(
        has_gap, None if years is None else (ages - years).groupby(level=0).transform("mean")
    )
