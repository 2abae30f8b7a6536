"""The levodopa equivalent daily dose (LEDD) at each visit, and its change after surgery."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import pandas as pd
from dateutil.relativedelta import relativedelta

from fdbids.clinical.drugs import Drug
from fdbids.clinical.medications import Prescription

_WINDOW = relativedelta(months=12)
_FOLLOW_UP = relativedelta(months=6)
_DAYS_A_MONTH = 365.25 / 12
VISIT_COLUMNS = ["participant_id", "date", "months_from_surgery", "ledd", "used_as", "drugs"]


def daily_equivalent(taken: Sequence[Prescription], drugs: Mapping[str, Drug]) -> float:
    """LEDD in mg. A drug that counts whatever its dose counts once, however often it is listed."""
    once = {item.drug for item in taken}
    once |= {drugs[item.drug.contains] for item in taken if item.drug.contains and item.daily_mg}

    def dosed(rule: str) -> float:
        return math.fsum(p.daily_mg * p.drug.factor for p in taken if p.drug.rule == rule)

    def factors(rule: str) -> float:
        return math.fsum(drug.factor for drug in once if drug.rule == rule)

    inhibitors = sorted(drug.name for drug in once if drug.rule == "comt")
    if len(inhibitors) > 1:
        cell = next(item.cell for item in taken if item.drug.name in inhibitors)
        raise cell.refusal(
            f"makes two COMT inhibitors at one visit ({' and '.join(inhibitors)}), for which there "
            "is no rule. Keep the one that was taken."
        )
    levodopa = dosed("levodopa") * (1 + factors("comt")) * (1 + factors("adjunct"))
    # Rounded, so that an unchanged dose gives a change of exactly 0 and stays in its class.
    return round(levodopa + dosed("per_mg") + factors("fixed"), 6)


@dataclass(frozen=True)
class Change:
    pre: date | None = None
    post: date | None = None
    percent: float | None = None
    reason: str = ""  # why there is no percent


def ledd_change(ledd: Mapping[date, float], surgery: date, switched_on: date) -> Change:
    """100 × (pre − post) / pre, so a reduction is positive.

    Pre is the last visit before surgery. Post is the visit under stimulation that is nearest to
    six months of it, the later of two that are as near. Both lie within 12 months of surgery.
    """
    if switched_on < surgery:
        return Change(reason=f"stimulation began ({switched_on}) before surgery ({surgery})")
    aim = switched_on + _FOLLOW_UP
    pre = max((day for day in ledd if surgery - _WINDOW <= day < surgery), default=None)
    later = sorted((day for day in ledd if switched_on < day <= surgery + _WINDOW), reverse=True)
    post = min(later, key=lambda day: abs(day - aim), default=None)
    if pre is None:
        return Change(reason="no visit in the 12 months before surgery")
    if post is None:
        return Change(pre, reason="no visit under stimulation in the 12 months after surgery")
    if ledd[pre] == 0:
        return Change(pre, post, reason="the LEDD before surgery is 0")
    return Change(pre, post, 100 * (ledd[pre] - ledd[post]) / ledd[pre])


def _listing(taken: Sequence[Prescription]) -> str:
    items = (p.drug.name + (f" {p.daily_mg:g} mg" if p.drug.needs_dose else "") for p in taken)
    return "; ".join(sorted(items)) or "none"


def visit_table(
    visits: Mapping[str, Mapping[date, Sequence[Prescription]]],
    ledd: Mapping[str, Mapping[date, float]],
    surgery: Mapping[str, date],
    changes: Mapping[str, Change],
) -> pd.DataFrame:
    """Every visit's LEDD, what it was computed from, and whether it served as pre or post."""
    rows = [
        (
            person,
            day.isoformat(),
            round((day - surgery[person]).days / _DAYS_A_MONTH, 2)
            if person in surgery
            else math.nan,
            ledd[person][day],
            {changes[person].pre: "pre", changes[person].post: "post"}.get(day),
            _listing(visits[person][day]),
        )
        for person in sorted(visits)
        for day in sorted(visits[person])
    ]
    return pd.DataFrame(rows, columns=VISIT_COLUMNS)
