"""Finding the clinical columns that are used by default, and reading a column for some rows."""

import re

import pandas as pd

from fdbids.clinical.table import ClinicalTable
from fdbids.errors import UsageError
from fdbids.messages import in_words

# The words of a header that can stand for a default column, as "Age at MRI (y)" does for age.
_WORDS = {"age": {"age"}, "sex": {"sex", "gender", "male", "female"}}
_SOMETHING_ELSE = re.compile(
    r"onset|diagnos|dx|symptom|death|father|mother|parent|partner|gestation|brain|gap|predict"
    r"|biolog|epigen|methyl|bone"
)
_AT_THE_SCAN = {"scan", "mri", "mr", "imaging", "visit"}
_BESIDE_AGE = _AT_THE_SCAN | {
    "at", "in", "of", "the", "time", "session", "current", "participant", "subject", "patient",
    "chronological", "years", "year", "yrs", "yr", "y", "months", "days", "interview", "exam",
    "assessment", "test", "acquisition", "acq", "calc", "calculated", "decimal", "exact",
}  # fmt: skip


def words_of(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def is_age(name: str) -> bool:
    """Whether a header can only mean the participant's age, which "brain age" does not."""
    what = re.split(r"(?i:(?<![a-z])at(?![a-z]))|(?<=[a-z])At(?=[A-Z])", name)[0]
    return words_of(what) - _BESIDE_AGE == {"age"} and not _SOMETHING_ELSE.search(name.casefold())


def default_column(clinical: ClinicalTable, name: str) -> str | None:
    """The column that a default such as age means, if the tables have one."""
    if clinical.has(name):
        return clinical.name_of(name)
    alike = [
        other
        for other in clinical.names
        if words_of(other) & _WORDS.get(name, set())
        and not _SOMETHING_ELSE.search(other.casefold())
    ]
    alike = [other for other in alike if words_of(other) & _AT_THE_SCAN] or alike
    if len(alike) > 1:
        raise UsageError(
            f"Any of {in_words(alike)} may be the {name} to adjust for. Say which with "
            f'--rename "{alike[0]}={name}", or name the covariates.'
        )
    return next(iter(alike), None)


def stand_in_notes(clinical: ClinicalTable, name: str, column: str) -> list[str]:
    """What the run says where ``default_column`` gave a column of another name."""
    return [] if clinical.has(name) else [f"The column {column!r} was taken for {name}."]


def visits_of(rows: pd.Index) -> list[tuple[str, str | None]]:
    """Each row's participant and session, as ``ClinicalTable`` takes them."""
    return [(participant, session or None) for participant, session in rows]


def clinical_column(
    clinical: ClinicalTable, name: str, rows: pd.Index, categorical: bool = False
) -> pd.Series:
    """A clinical column for rows that are participants, or their visits.

    What changes within nobody, such as a diagnosis on the first visit's row alone, holds for all
    of a participant's visits.
    """
    if "session" not in rows.names:
        return clinical.column(name, categorical=categorical).reindex(rows)
    column = clinical.column(name, categorical=categorical, visits=visits_of(rows)).set_axis(rows)
    by_participant = column.groupby(level=0)
    return (
        column
        if by_participant.nunique().max() > 1
        else column.fillna(by_participant.transform("first"))
    )
