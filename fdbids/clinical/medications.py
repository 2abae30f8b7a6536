"""A medication table as prescriptions: who took how much of which drug at which visit."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from fdbids.clinical.drugs import Drug, Formulary, wording_of
from fdbids.clinical.wording import read_count
from fdbids.dataset.cells import Cell, is_number, read_dates, read_numbers
from fdbids.dataset.people import PeopleTable, Roster
from fdbids.dataset.tables import Table, refuse_repeats
from fdbids.errors import BadData

_COLUMNS = (
    ("date", "visit_date"),
    ("drug", "medication", "name_of_drug", "drug_name"),
    ("dose_mg", "dose", "dose_(mg)", "dose(mg)", "dose [mg]", "strength"),
    ("units_per_dose", "units", "units_a_time", "units_per_time", "tablets", "# of tablets"),
    ("times_per_day", "times_a_day", "time_per_day", "times", "frequency"),
)
# Columns that change what the drug or the dose means, and so cannot be passed over.
_FORM_COLUMNS = ("form", "dosage_form", "formulation", "preparation", "release", "route")
_UNIT_COLUMNS = ("unit", "dose_unit")
_NOTHING_TAKEN = ("none", "no medication", "no medications")
_MOST_UNITS, _MOST_TIMES = 50, 24
# Outside America these tablets are called by the sum of their ingredients; the levodopa in each.
_SUMS = {
    "benserazide": {62.5: 50, 125: 100, 250: 200},
    "carbidopa": {62.5: 50, 110: 100, 125: 100, 275: 250},
}
_COMPANION_IN = {
    **dict.fromkeys(("madopar", "prolopa", "cobeneldopa"), "benserazide"),
    **dict.fromkeys(("sinemet", "cocareldopa"), "carbidopa"),
}
# Columns that can say that a listed drug was not taken every day.
_NOT_TAKEN = {
    "status": "stopped|discontinued|inactive|held|paused|ended",
    **dict.fromkeys(("active", "current", "taking"), "no?|false|0"),
    **dict.fromkeys(("prn", "as_needed", "stopped", "discontinued"), "y(es)?|true|1|x"),
}
_ENTACAPONE_MG = 200
_LEAST_LEVODOPA_MG = 10  # less is a count of tablets, grams, or 1.200 for 1200


@dataclass(frozen=True)
class Prescription:
    drug: Drug
    daily_mg: float  # 0 for a drug whose dose does not count
    cell: Cell


Visits = dict[str, dict[date, list[Prescription]]]


def _active_mg(cell: Cell, strength: tuple[float, ...], drug: Drug) -> float:
    """Of 25/100, or 100/25, the levodopa: it is 4 to 20 times its companion."""
    parts = sorted(strength)
    if drug.contains and len(parts) == 3 and _ENTACAPONE_MG in parts:
        parts.remove(_ENTACAPONE_MG)
    if len(parts) == 1 or (
        len(parts) == 2 and drug.rule == "levodopa" and 3.9 * parts[0] < parts[1] < 21 * parts[0]
    ):
        return parts[-1]
    raise cell.refusal(f"is not a strength of {drug.name}. Give the mg in one unit, such as 100.")


def _unit_mg(name: Cell, dose: Cell, number: float, drug: Drug) -> float:
    """The mg in one unit, from the drug's name and the dose column, which must agree."""
    wording = wording_of(name)
    companions = {*wording.companions, *(_COMPANION_IN.get(word, "") for word in wording.name)}
    is_tablet = "oral" in drug.forms and not (drug.contains or drug.strengths)
    sums = {t: mg for each in companions for t, mg in _SUMS.get(each, {}).items() if is_tablet}
    if sums and "cr" in drug.forms:
        sums[250] = 200

    def check_release(strength: tuple[float, ...]) -> None:
        if sums and "carbidopa" in companions and not wording.forms and set(strength) == {50, 200}:
            raise name.refusal("is given in a strength of Sinemet CR. Write CR or IR after it.")

    named = None
    if wording.strength:
        check_release(wording.strength)
        named = _active_mg(name, wording.strength, drug)
        named = sums.get(named, named) if len(wording.strength) == 1 else named
    if dose.is_blank:
        if named is None:
            raise dose.refusal(f"leaves the dose of {drug.name} open. Give the mg in one unit.")
        return named
    strength: tuple[float, ...] = (number,)
    if math.isnan(number):
        written = wording_of(dose)
        if written.name or written.forms or not written.strength or dose.text.startswith("-"):
            raise dose.refusal("is not a dose. Give the mg in one unit, such as 100 or 25/100.")
        check_release(strength := written.strength)
    given = _active_mg(dose, strength, drug)
    if len(strength) == 1 and given in sums and wording.strength != strength:
        raise dose.refusal(
            f"may be the whole tablet, of which {sums[given]} mg is levodopa. Give only the "
            "levodopa in one tablet, and parts of a tablet as units."
        )
    if named is not None and wording.strength != strength and not math.isclose(given, named):
        raise dose.refusal(
            f"is not the {named:g} mg in {name.text!r}. The dose is the mg in one unit, and of a "
            "combination only the levodopa."
        )
    return given if named is None else named


def _count(cell: Cell, number: float, is_frequency: bool) -> float:
    count = read_count(cell.text, is_frequency) if math.isnan(number) else number
    most = _MOST_TIMES if is_frequency else _MOST_UNITS
    if count is None or not 0 <= count <= most:
        what = "times a day" if is_frequency else "units taken at a time"
        raise cell.refusal(f"is not the number of {what}. Give one number from 0 to {most}.")
    return count


def _plain_numbers(cells: list[Cell]) -> list[float]:
    """NaN where a cell is written in another way, such as 25/100 or TID."""
    plain = (c if is_number(c.text) and "%" not in c.text else c._replace(text="") for c in cells)
    return read_numbers(list(plain))


def _daily_mg(
    cells: tuple[Cell, ...], numbers: tuple[float, ...], drug: Drug, formulary: Formulary
) -> float:
    name, dose, units, times = cells
    unit_mg = _unit_mg(name, dose, numbers[0], drug)
    formulary.check_strength(name, drug, unit_mg)
    if drug.rule == "levodopa" and 4 * unit_mg in drug.strengths:
        raise dose.refusal(
            f"gives the carbidopa in {drug.name}. Give its levodopa, {4 * unit_mg:g}."
        )
    daily = unit_mg * _count(units, numbers[1], False) * _count(times, numbers[2], True)
    is_trace = drug.rule == "levodopa" and 0 < unit_mg < _LEAST_LEVODOPA_MG
    if unit_mg < 0 or is_trace or daily > drug.max_daily_mg:
        raise dose.refusal(
            f"makes {daily:g} mg of {drug.name} a day, which cannot be. The dose is the mg in one "
            "unit: not micrograms, and not the daily total."
        )
    return daily


def _is_taken(cells: tuple[Cell, ...], numbers: tuple[float, ...]) -> bool:
    """For a drug whose dose does not count: a 0 anywhere says that it was stopped."""
    dose, amounts = cells[1], numbers[:1]
    if math.isnan(numbers[0]) and not dose.is_blank:
        if (written := wording_of(dose)).name or not written.strength:
            raise dose.refusal("is not a dose. Give the mg, n/a, or 0 if the drug was stopped.")
        amounts = written.strength
    counts = zip(cells[2:], numbers[1:], (False, True), strict=True)
    return 0 not in amounts and all(_count(*count) for count in counts if not count[0].is_blank)


def _followed_by(table: Table, cells: list[Cell], names: tuple[str, ...]) -> list[Cell]:
    """A drug and its form, or a dose and its unit, as if they stood in one cell."""
    for place in {table.find(name) for name in names}:
        if place is not None:
            cells = [
                cell
                if cell.is_blank or more.is_blank or more.text.casefold() == "mg"
                else cell._replace(text=f"{cell.text} {more.text}")
                for cell, more in zip(cells, table.column(place), strict=True)
            ]
    return cells


def _refuse_untaken(table: Table, visits: list[date | None]) -> None:
    way_out = "Every row counts as taken daily at its visit, so remove this one."
    for name, words in _NOT_TAKEN.items():
        for cell in [] if (place := table.find(name)) is None else table.column(place):
            if re.fullmatch(words, cell.text, re.IGNORECASE):
                raise cell.refusal(f"says that the drug is not taken every day. {way_out}")
    if (place := table.find("stop_date", "end_date")) is not None:
        cells = table.column(place)
        for cell, stop, visit in zip(cells, read_dates(cells), visits, strict=True):
            if stop and visit and stop < visit:
                raise cell.refusal(f"is before the visit. {way_out}")


def read_medications(path: Path, roster: Roster, formulary: Formulary) -> tuple[Visits, list[str]]:
    """Each person's prescriptions by the date of the visit, and notes for the user."""
    people = PeopleTable.read(path, roster)
    table = people.table
    if not table.rows:
        raise BadData(f"{path} has no rows. Add one for each drug at each visit.")
    days, *columns = (table.column(table.require(*names)) for names in _COLUMNS)
    columns[0] = _followed_by(table, columns[0], _FORM_COLUMNS)
    columns[1] = _followed_by(table, columns[1], _UNIT_COLUMNS)
    numbers = zip(*map(_plain_numbers, columns[1:]), strict=True)
    _refuse_untaken(table, dates := read_dates(days))
    rows = zip(people.ids, days, dates, zip(*columns, strict=True), numbers, strict=True)
    visits: Visits = defaultdict(dict)
    drugs: dict[str, Drug] = {}
    entered = []
    for row, (person, day_cell, day, cells, amounts) in zip(table.rows, rows, strict=True):
        if not roster.includes(person):
            continue
        if day is None:
            raise day_cell.refusal("is not a date. Give every row the date of its visit.")
        taken, name = visits[person].setdefault(day, []), cells[0]
        if name.text.casefold() in _NOTHING_TAKEN:
            continue
        if name.text not in drugs:
            drugs[name.text] = formulary.identify(name)
        drug = drugs[name.text]
        if drug.needs_dose:
            taken.append(Prescription(drug, _daily_mg(cells, amounts, drug, formulary), name))
            entered.append((tuple(row.cells), name))
        elif drug.factor == 0 or _is_taken(cells, amounts):
            taken.append(Prescription(drug, 0.0, name))
    refuse_repeats(entered, "If both are meant, add up their times a day in one row.")
    return visits, table.notes
