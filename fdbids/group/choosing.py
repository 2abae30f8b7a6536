"""Which features a model gets, decided from its training rows alone."""

from dataclasses import dataclass

import numpy as np

from fdbids.group.encoding import standardise
from fdbids.group.folds import Split, stratified_folds
from fdbids.group.metrics import auc
from fdbids.group.regression import SIGNIFICANCE, partial_correlations, q_values
from fdbids.group.selection import LassoPath, alpha_grid
from fdbids.group.task import CLINICAL, FD, Task


@dataclass(frozen=True)
class Choice:
    """The columns chosen on the training rows, and again within each inner fold of them.

    Choosing again keeps the inner folds' scores honest, and they set the calibration.
    """

    columns: np.ndarray
    inner: list[tuple[Split, np.ndarray]]


@dataclass(frozen=True)
class LassoChoice(Choice):
    candidates: np.ndarray
    path: LassoPath
    alphas: np.ndarray
    merit: np.ndarray  # by inner fold and alpha; higher is better
    step: int  # the alpha chosen

    def predict(self, task: Task, rows: np.ndarray) -> np.ndarray:
        return self.path.predict(task.part(rows, self.candidates)[0])[:, self.step]


def choose_by_lasso(
    task: Task, rows: np.ndarray, features: str, seed: int, *, as_study: bool = False
) -> LassoChoice:
    """Keep every clinical feature, and the regions that LASSO selects.

    The study penalises clinical features too, and takes the alpha with the best AUC, among those
    that leave it a region to compare with. Otherwise they are unpenalised, so that regions enter
    only for what they add, and alpha minimises squared error, which is steadier.
    """
    candidates, alphas = task.columns(features), alpha_grid(len(rows))
    clinical = task.kinds[candidates] == CLINICAL
    unpenalised = 0 if as_study else int(clinical.sum())

    def fit(rows: np.ndarray) -> LassoPath:
        return LassoPath.fit(*task.part(rows, candidates), task.outcome[rows], alphas, unpenalised)

    def judge(path: LassoPath, rows: np.ndarray) -> np.ndarray:
        predicted = path.predict(task.part(rows, candidates)[0]).T
        if as_study:
            return auc(task.labels[rows], predicted)
        return -np.mean((predicted - task.outcome[rows]) ** 2, axis=1)

    def kept(path: LassoPath) -> np.ndarray:
        return candidates[clinical | (path.by_feature(step) != 0)]

    splits = stratified_folds(rows, task.labels, task.twins, seed)
    paths = {fold: fit(training) for fold, (training, _) in enumerate(splits)}
    merit = np.array([judge(paths[fold], held) for fold, (_, held) in enumerate(splits)])
    path, mean_merit = fit(rows), merit.mean(axis=0)
    if as_study:
        has_region = [path.by_feature(step)[~clinical].any() for step in range(len(alphas))]
        mean_merit = np.where(has_region, mean_merit, -np.inf) if any(has_region) else mean_merit
    step = int(mean_merit.argmax())
    inner = [(split, kept(paths[fold])) for fold, split in enumerate(splits)]
    return LassoChoice(kept(path), inner, candidates, path, alphas, merit, step)


def _differing(task: Task, rows: np.ndarray, features: str) -> np.ndarray:
    columns, regions = task.columns(features), task.columns(FD)
    if features == CLINICAL:
        return columns
    covariates = standardise(*task.part(rows, task.columns(CLINICAL)))
    p = partial_correlations(task.part(rows, regions)[0], task.outcome[rows], covariates)["p"]
    differs = (q_values(p) < SIGNIFICANCE).to_numpy(copy=True)
    differs[p.fillna(1).argmin()] = True  # a classifier needs at least one
    return np.setdiff1d(columns, regions[~differs])


def choose_by_tests(task: Task, rows: np.ndarray, features: str, seed: int) -> Choice:
    """The regions that differ between the groups, given the covariates."""
    splits = stratified_folds(rows, task.labels, task.twins, seed)
    inner = [(split, _differing(task, split[0], features)) for split in splits]
    return Choice(_differing(task, rows, features), inner)


def choose(
    task: Task, rows: np.ndarray, features: str, seed: int, *, as_study: bool = False
) -> Choice:
    if task.name == "compare":
        return choose_by_tests(task, rows, features, seed)
    return choose_by_lasso(task, rows, features, seed, as_study=as_study)
