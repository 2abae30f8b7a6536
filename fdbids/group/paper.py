"""The study's protocol: one 70/15/15 split. It is reported, and never decides anything."""

import os
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from fdbids.group.choosing import Choice, LassoChoice, choose
from fdbids.group.encoding import standardise
from fdbids.group.fitting import Trainer, fit_classifiers
from fdbids.group.folds import three_way_split
from fdbids.group.holdout import predict_rows
from fdbids.group.network import fit_network
from fdbids.group.normality import normality_tables
from fdbids.group.selection import normalised, ridge_coefficients
from fdbids.group.tables import Tables, joined, labelled
from fdbids.group.task import CLINICAL, FD, WITH_FD, Task
from fdbids.group.variance import nested_f_test

# dhg's time grows with the square of the cohort. Larger ones get the same steps in NumPy.
MOST_PEOPLE_ON_DHG = 500
_SMALLEST_SUBGROUP = 10
_NOT_VALID = "not valid for inference: the regions are chosen from the same people"


def runs_on_dhg(task: Task) -> bool:
    return len(task.ids) <= MOST_PEOPLE_ON_DHG


def _dhg_trainer(cache: Path) -> Trainer:
    """dhg and torch make folders as they load: have them do so in ``cache``."""
    with patch.dict(os.environ, HOME=str(cache), TORCHINDUCTOR_CACHE_DIR=str(cache)):
        import torch._dynamo  # noqa: F401  (Adam would load it later)

        from fdbids.group.on_dhg import fit_network_on_dhg
    return fit_network_on_dhg


def _lasso_tables(task: Task, training: np.ndarray, lasso: LassoChoice) -> Tables:
    steps = np.arange(len(lasso.alphas))
    path = (
        np.array([lasso.path.by_feature(step) for step in steps.tolist()])
        / task.outcome[training].std()
    )
    features = pd.DataFrame({"name": task.names, "kind": task.kinds}).loc[lasso.candidates]
    ridge = pd.Series(
        ridge_coefficients(*task.part(training, lasso.columns), task.outcome[training]),
        lasso.columns,
    )
    by_alpha = {
        "alpha": lasso.alphas,
        "auc": lasso.merit.mean(axis=0),
        "auc_sd": lasso.merit.std(axis=0, ddof=1),
        "n_selected": (path != 0).sum(axis=1),
        "chosen": steps == lasso.step,
    }
    weight = pd.Series(normalised(ridge.to_numpy()), ridge.index)
    selection = features.assign(lasso=path[lasso.step], ridge=ridge, weight=weight)
    return {
        "selection": selection.fillna({"weight": 0}),
        "lasso_alpha": pd.DataFrame(by_alpha),
        "lasso_path": pd.concat(
            labelled(features.assign(coefficient=row), alpha=alpha)
            for alpha, row in zip(lasso.alphas, path, strict=True)
        ),
    }


def _subgroup_ridge(task: Task, columns: np.ndarray) -> list[Tables]:
    """Ridge coefficients of the selected features within each category, such as STN and GPi."""
    tables = []
    for name, levels in task.levels.items():
        others = columns[(task.names[columns] != name) | (task.kinds[columns] != CLINICAL)]
        for code, level in enumerate(levels):
            rows = np.flatnonzero(task.column(name) == code)
            if len(rows) >= _SMALLEST_SUBGROUP and len(others):
                ridge = ridge_coefficients(*task.part(rows, others), task.outcome[rows])
                table = pd.DataFrame({"name": task.names[others], "ridge": ridge})
                tables.append(
                    {"subgroup_ridge": labelled(table, column=name, level=level, n=len(rows))}
                )
    return tables


def _variance_analysis(
    task: Task, training: np.ndarray, lasso: LassoChoice, column: str
) -> list[Tables]:
    regions = np.intersect1d(lasso.columns, task.columns(FD))
    note = _NOT_VALID if len(regions) else f"no region was selected; the test is {_NOT_VALID}"
    models = {
        features: (task.outcome[training], standardise(*task.part(training, columns)))
        for features, columns in ((CLINICAL, task.columns(CLINICAL)), (WITH_FD, lasso.columns))
    }
    return [
        {"variance": nested_f_test(task, training, regions, "paper", note)},
        _lasso_tables(task, training, lasso),
        normality_tables(models, "outcome", column),
        *_subgroup_ridge(task, lasso.columns),
    ]


def paper_protocol(task: Task, column: str, seed: int, cache: Path) -> Tables:
    """Select and train on 70%, choose k and the epoch on 15%, and test on the rest."""
    training, validation, test = three_way_split(task.labels, task.twins, seed)
    trainer = _dhg_trainer(cache) if runs_on_dhg(task) else fit_network
    part = np.full(len(task.ids), "training", dtype=object)
    part[validation], part[test] = "validation", "test"
    tables = [
        {"split": pd.DataFrame({"task": task.name, "participant_id": task.ids, "part": part})}
    ]
    for features in task.feature_sets:
        chosen = choose(task, training, features, seed, as_study=True)
        choice = Choice(chosen.columns, [((training, validation), chosen.columns)])
        fitted = fit_classifiers(task, training, choice, seed, trainer)
        predictions = predict_rows(task, test, features, fitted.classifiers)
        inputs = pd.DataFrame({"name": task.names, "kind": task.kinds}).loc[chosen.columns]
        tables.append(
            {
                "heldout": labelled(predictions, task=task.name, protocol="paper"),
                "k_search": labelled(fitted.search, task=task.name, features=features),
                "paper_features": labelled(inputs, task=task.name, features=features),
            }
        )
        if features == WITH_FD and isinstance(chosen, LassoChoice):
            tables += _variance_analysis(task, training, chosen, column)
    return joined(tables)
