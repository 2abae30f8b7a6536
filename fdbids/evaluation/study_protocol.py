"""The study's protocol: one 70/15/15 split. It is reported, and never decides anything."""

import os
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from fdbids.evaluation.cross_validation import predict_rows
from fdbids.models.classifiers import fit_classifiers
from fdbids.models.selection import FeatureSelection, InnerFold, LassoSelection, select_features
from fdbids.stats.added_value import nested_f_test
from fdbids.stats.encoding import standardise
from fdbids.stats.model_data import CLINICAL, FD, WITH_FD, ModelData
from fdbids.stats.normality import normality_tables
from fdbids.stats.penalised import normalised, ridge_coefficients
from fdbids.stats.results import Tables, joined, labelled
from fdbids.stats.splits import three_way_split

# dhg's time grows with the square of the cohort. Larger ones get the same steps in a batch of one.
_MOST_PARTICIPANTS_ON_DHG = 500
_SMALLEST_SUBGROUP = 10
_NOT_VALID = "not valid for inference: the regions are chosen from the same participants"


def runs_on_dhg(data: ModelData) -> bool:
    """Whether dhg itself trains this protocol's networks."""
    return len(data.ids) <= _MOST_PARTICIPANTS_ON_DHG


def _load_dhg(cache: Path) -> None:
    """dhg makes a folder in HOME as it loads: have it do so in ``cache``."""
    with patch.dict(os.environ, HOME=str(cache)):
        import dhg  # noqa: F401


def _lasso_tables(data: ModelData, training: np.ndarray, lasso: LassoSelection) -> Tables:
    steps = np.arange(len(lasso.alphas))
    path = (
        np.array([lasso.path.by_feature(step) for step in steps.tolist()])
        / data.outcome[training].std()
    )
    features = pd.DataFrame({"name": data.names, "kind": data.kinds}).loc[lasso.candidates]
    ridge = pd.Series(
        ridge_coefficients(*data.part(training, lasso.columns), data.outcome[training]),
        lasso.columns,
    )
    by_alpha = {
        "alpha": lasso.alphas,
        "auc": lasso.scores.mean(axis=0),
        "auc_sd": lasso.scores.std(axis=0, ddof=1),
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


def _subgroup_ridge(data: ModelData, columns: np.ndarray) -> list[Tables]:
    """Ridge coefficients of the selected features within each category, such as STN and GPi."""
    tables = []
    for name, levels in data.levels.items():
        others = columns[(data.names[columns] != name) | (data.kinds[columns] != CLINICAL)]
        for code, level in enumerate(levels):
            rows = np.flatnonzero(data.column(name) == code)
            if len(rows) >= _SMALLEST_SUBGROUP and len(others):
                ridge = ridge_coefficients(*data.part(rows, others), data.outcome[rows])
                table = pd.DataFrame({"name": data.names[others], "ridge": ridge})
                tables.append(
                    {"subgroup_ridge": labelled(table, column=name, level=level, n=len(rows))}
                )
    return tables


def _variance_analysis(
    data: ModelData, training: np.ndarray, lasso: LassoSelection
) -> list[Tables]:
    regions = np.intersect1d(lasso.columns, data.columns(FD))
    note = _NOT_VALID if len(regions) else f"no region was selected; the test is {_NOT_VALID}"
    models = {
        features: (data.outcome[training], standardise(*data.part(training, columns)))
        for features, columns in ((CLINICAL, data.columns(CLINICAL)), (WITH_FD, lasso.columns))
    }
    return [
        {"variance": nested_f_test(data, training, regions, "paper", note)},
        _lasso_tables(data, training, lasso),
        normality_tables(models, data.name, data.target),
        *_subgroup_ridge(data, lasso.columns),
    ]


def paper_protocol(data: ModelData, seed: int, cache: Path) -> Tables:
    """Select and train on 70%, choose k and the epoch on 15%, and test on the rest."""
    training, validation, test = three_way_split(data.labels, data.duplicates, seed)
    if on_dhg := runs_on_dhg(data):
        _load_dhg(cache)
    part = np.full(len(data.ids), "training", dtype=object)
    part[validation], part[test] = "validation", "test"
    tables = [
        {"split": pd.DataFrame({"task": data.name, "participant_id": data.ids, "part": part})}
    ]
    for features in data.feature_sets:
        chosen = select_features(data, training, features, seed, as_study=True)
        selection = FeatureSelection(
            training, chosen.columns, [InnerFold(training, validation, chosen.columns)]
        )
        classifiers = fit_classifiers(data, selection, seed, "dhg" if on_dhg else "torch")
        predictions = predict_rows(data, test, features, classifiers)
        inputs = pd.DataFrame({"name": data.names, "kind": data.kinds}).loc[chosen.columns]
        tables.append(
            {
                "heldout": labelled(predictions, task=data.name, protocol="paper"),
                "k_search": labelled(
                    classifiers["hgnn"].search_, task=data.name, features=features
                ),
                "paper_features": labelled(inputs, task=data.name, features=features),
            }
        )
        if features == WITH_FD and isinstance(chosen, LassoSelection):
            tables += _variance_analysis(data, training, chosen)
    return joined(tables)
