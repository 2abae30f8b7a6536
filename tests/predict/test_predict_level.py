"""The saved model, and predictions for new patients."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

from benchmarks.confounded import confounded_cohort
from benchmarks.derivatives import write_results
from fdbids.bids.results import Result
from fdbids.demo.cohort import SimulatedCohort
from fdbids.evaluation.cross_validation import hold_out
from fdbids.evaluation.steps import evaluate, fitting_steps, saved_model
from fdbids.models.saved import load_model, save_model
from fdbids.stats.added_value import permutation_test
from fdbids.stats.model_data import ModelData

FROZEN = Path(__file__).parent / "frozen_model"


@pytest.fixture(scope="module")
def cohort(small_cohort):
    """The first 90 people train the model."""
    return small_cohort(150, gain=0.5, seed=21)


def part(cohort, rows):
    return SimulatedCohort(cohort.participants[rows].copy(), cohort.fd[rows].copy())


@pytest.fixture(scope="module")
def trained(cohort, project_of):
    project = project_of(part(cohort, slice(90)))
    write_results(project.out, project.bids, cohort.fd[:90])
    assert project.run("group", table=False) == 0
    return project


@pytest.fixture
def measured(project_of):
    """New patients with derivatives, and no outcome."""

    def make(patients):
        project = project_of(
            SimulatedCohort(patients.participants.drop(columns="delta_ledd"), patients.fd)
        )
        write_results(project.out, project.bids, patients.fd)
        return project

    return make


def predict(project, trained, *options, code=0, table=False):
    model = trained.out / "group" / "model"
    assert project.run("predict", "--model", model, *options, table=table) == code
    if (project.out / "predict").exists():
        return project.table("predictions", "predict").set_index("participant_id")
    return None


def edit_sidecar(project, person, key, **changes):
    result = Result(project.out, person, "AAL")
    result.sidecar_file.write_text(
        json.dumps(result.sidecar | {key: result.sidecar[key] | changes})
    )


def test_predictions_are_those_of_a_cross_validation_fold(
    cohort, trained, measured, task_of, capsys
):
    new = part(cohort, slice(90, 110))
    table, task = predict(measured(new), trained), task_of(cohort)
    fold = hold_out(task, (task.rows[:90], task.rows[90:110]), 0, {})["heldout"]
    fold = fold.set_index(["model", "features"]).sort_index(kind="stable")["probability"]
    assert_allclose(table["probability"], fold["hgnn", "clinical+fd"], atol=1e-6)
    assert_allclose(table["probability_clinical"], fold["hgnn", "clinical"], atol=1e-6)
    assert_allclose(table["probability_logistic"], fold["logistic", "clinical+fd"], atol=1e-6)
    values = hold_out(task, (task.rows[:90], task.rows[90:110]), 0, {}, False)["heldout_values"]
    assert_allclose(
        table["predicted"], values.query("features == 'clinical+fd'")["predicted"], atol=1e-4
    )
    assert roc_auc_score(task.labels[90:110], table["probability"]) > 0.75
    assert not table["in_training_set"].any()
    assert table["notice"].str.contains("not for clinical decisions").all()
    assert "not for clinical decisions" in capsys.readouterr().out


def test_a_patient_alone_gets_the_same_answer(cohort, trained, measured):
    together = predict(measured(part(cohort, slice(90, 96))), trained)
    alone = part(cohort, slice(93, 94))
    alone.participants["target"] = alone.participants["target"].str.lower()
    assert predict(measured(alone), trained).iloc[0].dropna().equals(together.iloc[3].dropna())


def test_each_doubt_is_marked(cohort, trained, measured):
    new = part(cohort, slice(90, 98))
    old, rare, gap, duplicate, failed, warned, shifted, unknown = new.fd.index
    people = new.participants
    people.loc[old, "age"], people.loc[rare, "target"], people.loc[gap, "age"] = 104, "VIM", np.nan
    new.fd.loc[duplicate], new.fd.loc[shifted] = cohort.fd.iloc[0], new.fd.loc[shifted] - 0.3
    project = measured(SimulatedCohort(people.drop(unknown), new.fd))
    edit_sidecar(project, failed, "QC", Status="fail", Reasons=["half a brain"])
    edit_sidecar(project, warned, "QC", Status="warn", Reasons=["coarse voxels"])
    table = predict(project, trained)
    expected = {
        old: ("caution", "outside the training range: age"),
        gap: ("caution", "imputed from the training set: age"),
        duplicate: ("caution", "in the training set"),
        warned: ("caution", "coarse voxels"),
        rare: ("none", "target is VIM"),
        failed: ("none", "half a brain"),
        shifted: ("none", "most regions lie outside"),
        unknown: ("none", "most clinical covariates are missing"),
    }
    for person, (status, words) in expected.items():
        assert table.at[person, "status"] == status
        assert words in table.at[person, "reason"]
        assert words in (project.out / "predict" / f"{person}.html").read_text()
        assert table.filter(regex="^(probability|predicted)").loc[person].count() == 11 * (
            status != "none"
        )


def test_an_effect_is_the_change_from_not_knowing_the_feature(cohort, trained, measured):
    new = part(cohort, slice(90, 92))
    new.participants.iloc[1], new.fd.iloc[1] = new.participants.iloc[0], new.fd.iloc[0]
    new.fd.loc[:, "Amygdala_R"] = [cohort.fd["Amygdala_R"].min(), np.nan]
    project = measured(new)
    table, effects = predict(project, trained), project.table("contributions", "predict")
    effect = effects.set_index(["participant_id", "name"]).at[("sub-0091", "Amygdala_R"), "effect"]
    assert effect < 0
    assert effect == pytest.approx(table["probability"].iloc[0] - table["probability"].iloc[1])
    assert table["top_features"].iloc[0].startswith(effects["name"][0])


@pytest.mark.parametrize("change", [{"Engine": "fsl"}, {"Version": 2}, {"AtlasSHA256": "other"}])
def test_another_method_is_refused(cohort, trained, measured, capsys, change):
    project = measured(part(cohort, slice(90, 91)))
    edit_sidecar(project, "sub-0091", "Method", **change)
    assert predict(project, trained, code=65) is None
    assert f"{next(iter(change))} is " in capsys.readouterr().err


def test_another_measure_and_outside_tables_are_refused(cohort, trained, measured, capsys):
    project = measured(part(cohort, slice(90, 92)))
    predict(project, trained, "--measure", "volume_mm3", code=65)
    assert "Measure is volume_mm3, not fd" in capsys.readouterr().err
    predict(project, trained, table=True, code=65)
    assert "how the --features table was made is unknown" in capsys.readouterr().err
    for features in ([], ["--features", trained.out / "group" / "features.tsv"]):
        assert project.run("predict", "--model", FROZEN, *features, table=False) == 65
        assert "trained on an outside table" in capsys.readouterr().err


def test_a_missing_clinical_column_is_refused(cohort, trained, measured, capsys):
    new = part(cohort, slice(90, 92))
    del new.participants["leads"]
    predict(measured(new), trained, code=65)
    assert "no column 'leads'" in capsys.readouterr().err


def test_the_model_is_json_with_its_performance_and_no_ids(trained):
    (path,) = (trained.out / "group" / "model").iterdir()
    assert "sub-" not in path.read_text()
    saved = pd.DataFrame(json.loads(path.read_text())["About"]["Performance"])
    reported = trained.table("classification").query(
        "protocol == 'cv' and features != 'clinical+volume'"
    )
    assert_allclose(saved["auc"], reported["auc"])


@pytest.mark.parametrize("frozen", [FROZEN, FROZEN.with_name("frozen_format_2")])
def test_a_model_of_each_format_predicts_as_it_did(fdbids, tmp_path, frozen):
    """These files were made once, from simulated people. Never make them again."""
    options = ["--model", frozen, "--features", frozen / "fd.tsv", "--skip-bids-validation"]
    fdbids(frozen, tmp_path, "predict", *options)
    now, then = (
        pd.read_csv(folder / "predictions.tsv", sep="\t")
        for folder in (tmp_path / "predict", frozen)
    )
    pd.testing.assert_frame_equal(now[then.columns], then, atol=1e-8)
    assert now["predicted_low"].isna().all() == (frozen == FROZEN)


def test_curves_and_sites_are_saved_with_the_model(tmp_path):
    cohort = confounded_cohort(110, ["curve", "two sites"], 3)
    change, clinical = cohort.participants["change"], cohort.participants[["age", "site"]]
    clinical, fd = clinical.astype({"site": str}), cohort.fd.iloc[:, :6]
    everyone, data = (
        ModelData.from_frames(
            "outcome", change[rows], change[rows] > 0, clinical[rows], fd[rows], site="site"
        )
        for rows in (slice(None), slice(80))
    )
    steps = fitting_steps(data, repeats=1, seed=0, cache=tmp_path)[1:]  # without dhg's
    answers = [permutation_test(data, 1, 0), *(step() for step in steps)]
    save_model(tmp_path, saved_model(data, evaluate(data, answers), {}))
    model = load_model(tmp_path)
    values = model.preprocessing.transform(everyone.values[80:])
    fold = hold_out(everyone, (everyone.rows[:80], everyone.rows[80:]), 0, {})
    expected = fold["heldout"].query("model == 'hgnn' and features == 'clinical+fd'")
    assert len(model.preprocessing.terms) == 1
    assert_allclose(
        model.classifiers["clinical+fd"]["hgnn"].predict_proba(values)[:, 1],
        expected["probability"],
    )
    expected = fold["heldout_values"].query("features == 'clinical+fd'")
    assert_allclose(model.regressors["clinical+fd"].predict(values)[0], expected["predicted"])


def test_a_saved_model_is_the_public_estimator_and_predicts_without_torch():
    script = (
        "import sys; from pathlib import Path; from fdbids.cli import predict;"
        "from fdbids.group import HypergraphClassifier;"
        "model = predict.load_model(Path(sys.argv[1]));"
        "network = model.classifiers['clinical+fd']['hgnn'];"
        "network.predict_proba([model.features['low']]);"
        "assert type(network) is HypergraphClassifier and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, FROZEN], check=True)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda text: text[:500], "damaged"),
        (lambda text: "[]", "not an fdbids model"),
        (lambda text: text.replace('"SelfWeight": ', '"SelfWeight": 1'), "checksum"),
        (lambda text: text.replace('"FormatVersion": 1', '"FormatVersion": 9'), "Upgrade fdbids"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(trained, tmp_path, capsys, spoil, words):
    path = Path(shutil.copy(FROZEN / "model.json", tmp_path))
    path.write_text(spoil(path.read_text()))
    assert trained.run("predict", "--model", tmp_path) == 65
    assert words in capsys.readouterr().err


def test_a_missing_model_is_refused(trained, tmp_path, capsys):
    assert trained.run("predict", "--model", tmp_path) == 66
    assert "group/model" in capsys.readouterr().err


def test_a_failed_scan_gets_no_prediction_through_the_groups_table(cohort, trained, measured):
    project = measured(part(cohort, slice(90, 95)))
    person = cohort.fd.index[91]
    edit_sidecar(project, person, "QC", Status="fail", Reasons=["Too dark."])
    assert project.run("group", "--keep", person, table=False) == 0
    table = predict(project, trained, "--features", project.out / "group" / "features.tsv")
    assert table.index[table["probability"].isna()].tolist() == [person]
    assert "QC" in table.at[person, "reason"]
