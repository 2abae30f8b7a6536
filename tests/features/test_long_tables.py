"""A table with a row for each region gives what the same values give in a wide one."""

import numpy as np
import pandas as pd
import pytest

import fdbids
from fdbids.bids.selection import Selection
from fdbids.errors import BadData, UsageError
from fdbids.features.long_form import from_long_table
from fdbids.features.reduction import first_visit
from fdbids.tables.conventions import Conventions

REGIONS = list("abcdef")


def wide(sessions):
    random, who = np.random.default_rng(0), np.repeat(np.arange(1, 13), 2)
    values = random.normal(2.4, 0.03, (12, 6))[who - 1] + random.normal(0, 0.01, (24, 6))
    keys = pd.DataFrame({"participant_id": who, "session": sessions * 12})
    return keys.join(pd.DataFrame(values, columns=REGIONS))


def long(table):
    return table.melt(["participant_id", "session"], var_name="name", value_name="fd")


@pytest.mark.parametrize("sessions", [["visit_2", "visit_10"], ["pre", "post"], [1, 2]])
def test_neither_the_form_nor_the_order_of_rows_matters(sessions):
    table = wide(sessions)
    forms = (table, table[::-1], long(table), long(table[::-1]))
    results = [fdbids.analyse(form, measure="fd").tables for form in forms]
    first = table[::2].set_index("sub-" + table["participant_id"][::2].astype(str))[REGIONS]
    for tables in results:
        features = tables["features"].set_index("participant_id").loc[first.index]
        assert np.allclose(features[REGIONS], first)
        assert np.allclose(tables["reliability"]["icc"], results[0]["reliability"]["icc"])


def test_two_visits_are_never_averaged_for_one_score():
    people = pd.DataFrame({"participant_id": range(1, 13), "score": np.arange(12) ** 1.5})
    table = long(wide(["visit_1", "visit_2"]))
    with pytest.raises(UsageError, match="Nobody may count twice"):
        fdbids.analyse(table, people, severity="score")
    results = fdbids.analyse(table, people, severity="score", session_label="visit2")
    assert set(results.tables["severity"]["n"]) == {12}


def test_a_filter_picks_runs():
    table = long(wide([1, 2]))
    table["src"] = (
        "sub-" + table["participant_id"].astype(str) + "_run-" + table.pop("session").astype(str)
    )
    features = from_long_table(table, Selection({"run": ("2",)}), "fd", Conventions())
    assert np.allclose(
        first_visit(features).values.loc["sub-1"], wide([1, 2]).loc[1, REGIONS].astype(float)
    )


def test_a_code_is_refused_until_it_is_named_as_missing():
    table = long(wide([1, 2]))
    table.loc[0, "fd"] = -99
    with pytest.raises(BadData, match="holds -99"):
        fdbids.analyse(table)
    assert fdbids.analyse(table, missing=-99).tables["features"]["a"].isna().sum() == 1
