"""Sentences, captions and tables say what was computed, and of whom."""

import html
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from statsmodels.formula.api import ols

import fdbids
from fdbids.demo.cohort import simulate_cohort
from fdbids.errors import BadData
from fdbids.reports.group.added_value import _coefficient
from fdbids.stats.adjustment import with_splines
from fdbids.stats.severity import regress_scores

COHORT = simulate_cohort(120)
FD, PEOPLE = COHORT.fd.iloc[:, :8], COHORT.participants.drop(columns="delta_ledd")


def analyse(people, features=FD, **options):
    return fdbids.analyse(features, people, measure="fd", **options)


def report(folder):
    page = (folder / "group/report.html").read_text()
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page)).split())


@pytest.mark.parametrize(
    ("name", "is_held"),
    [("brain_age_gap", False), ("Epigenetic age", False), ("implant_age", False)]
    + [(name, False) for name in ("GrimAge_at_visit", "dnam_age_at_scan")]
    + [
        (name, True)
        for name in ("age", "Age at MRI (y)", "AgeYears", "interview_age", "age_at_lp", "AgeAtLP")
    ],
)
def test_only_the_participants_own_age_is_held_at_the_first_scan(name, is_held):
    random, (who, years) = np.random.default_rng(0), np.divmod(np.arange(90), 3)
    keys = pd.DataFrame({"participant_id": [f"s{n}" for n in who], "session_id": years + 1})
    values = random.uniform(50, 70, 30)[who] + years * 1.0
    features = keys.join(pd.DataFrame(random.normal(2.4, 0.02, (90, 8)), columns=FD.columns))
    results = analyse(
        keys.assign(years=years, **{name: values}), features, formula=f"`{name}` + years"
    )
    assert results.tables["visits"][name].nunique() == (30 if is_held else 90)
    assert results.summary["Formula"]["AgeAtFirstScan"] == is_held
    assert any("taken as it is" in note for note in results.summary["Notes"]) != is_held


def test_the_report_describes_those_who_were_analysed(tmp_path):
    people = PEOPLE.copy()
    people.iloc[:60, people.columns.get_indexer(["updrs_off", "age"])] = np.nan, 85
    analyse(people, severity="updrs_off", out_dir=tmp_path)
    text, ages = report(tmp_path), people["age"][60:]
    assert f"Age {ages.mean():.1f} ± {ages.std():.1f}" in text
    assert "The analysis of updrs_off included 60 of them." in text
    assert "regressed on updrs_off, in the regions with the lowest p-values; none of" in text


def test_each_analysis_names_everyone_whom_it_left_out():
    people = PEOPLE.assign(age=PEOPLE["age"].mask(np.arange(120) == 7), g=np.tile(list("abc"), 40))
    notes = analyse(people, severity="updrs_off", compare="g").summary["Notes"]
    assert sum("Left out" in note and PEOPLE.index[7] in note for note in notes) == 2


def test_balance_is_judged_between_all_pairs_of_groups():
    ages = PEOPLE["age"].to_numpy()[:40]
    people = PEOPLE.assign(
        dx=np.repeat(["HC", "PD", "PSP"], 40),
        age=np.tile(ages, 3) + np.repeat([0, -0.23, 0.23], 40) * ages.std(ddof=1),
    )
    verdict = analyse(people, compare="dx", covariates="age").verdict
    assert "The groups differ in age (standardised difference 0.46)." in verdict


def test_groups_whose_names_do_not_tell_their_column_get_it():
    random = np.random.default_rng(0)
    levels = {"smoker": ["yes", "no"], "hand": ["left", "right"], "onset": ["left", "right"]}
    people = PEOPLE.assign(**{name: random.choice(own, 120) for name, own in levels.items()})
    verdict = analyse(people, formula="smoker + hand + onset + subtype").verdict
    pairs = ["smoker = yes and smoker = no", "hand = right and hand = left", "onset = right and"]
    for sentence, pair in zip(verdict, [*pairs, "tremor and PIGD"], strict=False):
        assert f"between {pair}" in sentence


def test_robust_errors_are_named_as_they_were_used(tmp_path):
    features = FD.copy()
    features.iloc[:15] += np.random.default_rng(0).normal(0, 0.1, (15, 8))
    people = PEOPLE.assign(dx=["PSP"] * 15 + ["HC"] * 9 + ["PD"] * 96)
    analyse(people, features, compare="dx", out_dir=tmp_path)
    assert "robust standard errors (HC3) were used" in report(tmp_path)


def test_the_interval_of_a_partial_correlation_does_not_claim_what_its_p_value_denies():
    random, tables = np.random.default_rng(0), []
    for _ in range(10):
        score = pd.Series(random.lognormal(0, 1.2, 60), name="score")
        noise = random.normal(size=(60, 30)) * (0.3 + score.to_numpy()[:, None])
        regions = pd.DataFrame(noise + 0.5 * score.to_numpy()[:, None]).rename(columns=str)
        results = regress_scores(regions, [score], pd.DataFrame(index=score.index))
        assert results.robust
        tables.append(results.tables["severity"])
    denied = pd.concat(tables).query("p > 0.06")
    assert len(denied) > 100
    assert (denied["partial_r_low"] * denied["partial_r_high"] < 0).all()


@pytest.mark.parametrize(
    ("figures", "text"),
    [
        ((9.6, 0.62, 150), "9.60 (0.62 to 150.00)"),
        ((1.0012, 1.0004, 1.002), "1.0012 (1.0004 to 1.0020)"),
        ((0.02, 0.0031, 0.4), "0.0200 (0.0031 to 0.4000)"),
    ],
)
def test_an_odds_ratio_keeps_the_digits_that_place_it_against_1(figures, text):
    assert _coefficient(*figures, is_ratio=True).text == text


def test_an_empty_list_of_covariates_means_none():
    results = analyse(PEOPLE, severity="updrs_off", covariates=[])
    assert results.summary["Severity"]["Covariates"] == []
    with pytest.raises(BadData, match="at least one clinical covariate"):
        analyse(PEOPLE, outcome="updrs_off", clinical=[])


def test_the_demo_overwrites_no_other_data(tmp_path):
    (table := tmp_path / "cohort/participants.tsv").parent.mkdir()
    table.write_text("mine")
    done = subprocess.run([sys.executable, "-m", "fdbids.demo", tmp_path], capture_output=True)
    assert b"holds other data" in done.stderr
    assert table.read_text() == "mine"


@pytest.mark.parametrize(("bend", "expected"), [(0, range(2)), (0.0004, range(8, 11))])
def test_repeated_visits_do_not_make_a_line_look_curved(bend, expected):
    random, (who, years), curved = np.random.default_rng(0), np.divmod(np.arange(180), 3), 0
    for _ in range(10):
        age = random.uniform(45, 85, 60)[who]
        values = random.normal(0, 0.03, (60, 40))[who] + random.normal(0, 0.01, (180, 40))
        regions = pd.DataFrame(values + (bend * (age - 65) ** 2 - 0.002 * age)[:, None], who)
        design = np.column_stack([np.ones(180), age, years])
        curved += with_splines(design, pd.DataFrame({"age": age}), regions)[1] == ["age"]
    assert curved in expected


def test_the_clinical_coefficients_keep_the_participants_of_a_small_site():
    people = PEOPLE[:50].assign(site=["A"] * 41 + ["B"] * 9)
    options = {"clinical": "age", "repeats": 1, "permutations": 19}
    table = analyse(people, FD[:50], outcome="updrs_off", **options).tables["coefficients"]
    fit = ols("updrs_off ~ age + site", people).fit()
    assert set(table["n"]) == {50}
    assert table.set_index("term").at["age", "estimate"] == pytest.approx(fit.params["age"])


@pytest.mark.parametrize(("levels_off", "expected"), [(False, range(2)), (True, range(9, 11))])
def test_a_curve_over_time_is_seen_within_participants(levels_off, expected):
    random, (who, visit), curved = np.random.default_rng(0), np.divmod(np.arange(240), 6), 0
    for _ in range(10):
        years = visit + (visit > 0) * random.normal(0, 0.1, 240)
        level, slope = (random.normal(0, sd, (40, 30))[who] for sd in (0.03, 0.002))
        change = 0.03 * np.exp(-years) if levels_off else -0.006 * years
        values = (
            level + slope * years[:, None] + change[:, None] + random.normal(0, 0.01, (240, 30))
        )
        design, times = np.column_stack([np.ones(240), years]), pd.DataFrame({"years": years})
        curved += with_splines(design, times, pd.DataFrame(values, who))[1] == ["years"]
    assert curved in expected
