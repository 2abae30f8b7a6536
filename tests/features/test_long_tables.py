"""A table with a row for each region gives what the same values give in a wide one."""

import numpy as np
import pandas as pd
import pytest

import fdbids
from fdbids.bids.selection import Selection
from fdbids.demo.scans import write_scans
from fdbids.errors import BadData, UsageError
from fdbids.features.long_form import from_long_table
from fdbids.features.reduction import every_visit, first_visit
from fdbids.tables.conventions import Conventions

REGIONS = list("abcdef")


def wide(sessions):
    random, who = np.random.default_rng(0), np.repeat(np.arange(1, 13), 2)
    values = random.normal(2.4, 0.03, (12, 6))[who - 1] + random.normal(0, 0.01, (24, 6))
    keys = pd.DataFrame({"participant_id": who, "session": sessions * 12})
    return keys.join(pd.DataFrame(values, columns=REGIONS))


def long(table):
    return table.melt(["participant_id", "session"], var_name="name", value_name="fd")


@pytest.mark.parametrize(
    "sessions",
    [
        ["visit_2", "visit_10"],
        ["pre", "post"],
        [1, 2],
        ["screening", "baseline"],
        ["control", "prednisone"],
        [-6, 0],
    ],
)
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


@pytest.mark.parametrize("column", ["fd", "fd_local", "value"])
def test_a_code_is_refused_until_it_is_named_as_missing(column):
    table = long(wide([1, 2])).rename(columns={"fd": column})
    table.loc[0, column] = -99
    with pytest.raises(BadData, match="holds -99"):
        fdbids.analyse(table)
    for code in (-99, f"{column}=-99"):
        assert fdbids.analyse(table, missing=code).tables["features"]["a"].isna().sum() == 1


def test_a_scans_name_keeps_the_session_that_pandas_read_as_a_number():
    table = long(wide([1, 2]))
    table["src"] = [f"sub-{p}_ses-0{s}" for p, s in table[["participant_id", "session"]].values]
    features = from_long_table(table, Selection({"ses": ("01",)}), "fd", Conventions())
    assert [scan.session for scan in features.scans] == ["01"] * 12


def test_scans_that_differ_in_any_entity_but_the_run_are_not_averaged():
    table = long(wide([1, 2]))
    table["src"] = [f"sub-{p}_desc-{s}" for p, s in table[["participant_id", "session"]].values]
    features = from_long_table(table.drop(columns="session"), Selection(), "fd", Conventions())
    with pytest.raises(UsageError, match="count twice"):
        every_visit(features)


@pytest.mark.slow
def test_what_load_returns_for_a_measured_scan_can_be_analysed(request, tmp_path):
    run = request.getfixturevalue("fdbids")
    run(write_scans(tmp_path / "bids", 1), out := tmp_path / "out", "participant")
    table = fdbids.load(out)
    features = fdbids.analyse(table).tables["features"].set_index("participant_id")
    assert np.allclose(features.iloc[0], table["fd_local"])
