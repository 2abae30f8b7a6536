"""Fitting on some people and predicting others: one fold, or one site."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from fdbids.group.choosing import Choice, LassoChoice, choose, choose_by_lasso
from fdbids.group.classifier import Classifier
from fdbids.group.fitting import fit_classifiers
from fdbids.group.folds import Split
from fdbids.group.tables import Tables, labelled
from fdbids.group.task import CLINICAL, VOLUME, WITH_BOTH, WITH_FD, Task


def predict_rows(
    task: Task, rows: np.ndarray, features: str, classifiers: Mapping[str, Classifier]
) -> pd.DataFrame:
    tables = []
    for model, classifier in classifiers.items():
        probability = classifier.probability(task.values[rows])
        table = {
            "model": model,
            "features": features,
            "participant_id": task.ids[rows],
            "label": task.labels[rows].astype(int),
            "probability": probability,
            "predicted": (probability > classifier.threshold).astype(int),
        }
        tables.append(pd.DataFrame(table))
    return pd.concat(tables, ignore_index=True)


def _linear_errors(task: Task, split: Split, choices: Mapping[str, Choice]) -> pd.DataFrame:
    training, held = split
    outcome = task.outcome[held]
    return pd.DataFrame(
        {
            "features": features,
            "n": len(held),
            "n_regions": int((task.kinds[choice.columns] != CLINICAL).sum()),
            "squared_error": np.mean((choice.predict(task, held) - outcome) ** 2),
            "baseline_error": np.mean((task.outcome[training].mean() - outcome) ** 2),
        }
        for features, choice in choices.items()
        if isinstance(choice, LassoChoice)
    )


def _selected(task: Task, training: np.ndarray, seed: int, ours: Choice) -> pd.DataFrame:
    study = choose_by_lasso(task, training, WITH_FD, seed, as_study=True)
    return pd.DataFrame(
        {
            "column": study.candidates,
            "selected_fraction": study.path.by_feature(study.step) != 0,
            "verdict_fraction": np.isin(study.candidates, ours.columns),
        }
    )


def hold_out(
    task: Task, split: Split, seed: int, where: Mapping[str, object], classify: bool = True
) -> Tables:
    """Everything is fitted to the split's training rows. ``where`` labels the tables.

    Without ``classify`` only the linear models are fitted, which is all that the verdict needs.
    """
    training, held = split
    choices = {features: choose(task, training, features, seed) for features in task.feature_sets}
    tables = {}
    if classify:
        tables["heldout"] = pd.concat(
            predict_rows(
                task, held, features, fit_classifiers(task, training, choice, seed).classifiers
            )
            for features, choice in choices.items()
        )
    if task.name == "outcome":
        if VOLUME in task.kinds:
            choices[WITH_BOTH] = choose(task, training, WITH_BOTH, seed)
        tables["errors"] = _linear_errors(task, split, choices)
        if classify:
            tables["selected"] = _selected(task, training, seed, choices[WITH_FD])
    return {name: labelled(table, task=task.name, **where) for name, table in tables.items()}
