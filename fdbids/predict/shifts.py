"""Catching values in other units, or on another level, than those of the training set.

A shifted value is often still inside the training range, and gives a plausible wrong answer. A
cohort shows smaller shifts than one patient does, so both are examined.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from fdbids.models.saved import SavedModel
from fdbids.stats.model_data import FD

_SMALLEST_COHORT = 5
OTHER_UNITS = 5  # a factor by which both the size and the spread of a column differ
_BEYOND_CHANCE, _BEYOND_DOUBT = 3, 4  # standard errors
# Shifts in SDs of the training set, from which a caution is given and a prediction is refused.
_COLUMN_LIMITS, _LEVEL_LIMITS = (1, 3), (0.5, 1)
_IMPOSSIBLE = 6  # SDs, for one patient's covariate


class Doubt(NamedTuple):
    reason: str
    refuses: bool = True


def _direction(shift: float) -> str:
    return f"{abs(shift):.1f} SD {'higher' if shift > 0 else 'lower'}"


def _shift(z: np.ndarray, training_size: int, limits: tuple[float, float]) -> tuple[float, int]:
    """The typical z-score, and how many of the limits it passes beyond chance."""
    if not len(z := z[~np.isnan(z)]):
        return 0, 0
    # One wrong value moves the mean, and the median of a 0/1 column is never at its mean.
    shift = float(min(np.median(z), z.mean(), key=abs))
    # From three values on, a median varies π/2 times as much as a mean.
    errors = abs(shift) / np.sqrt((np.pi / 2 if len(z) > 2 else 1) / len(z) + 1 / training_size)
    passed = (abs(shift) > np.array(limits)) & (errors > np.array([_BEYOND_CHANCE, _BEYOND_DOUBT]))
    return shift, int(passed.sum())


def _level(model: SavedModel, values: np.ndarray, used: np.ndarray, whose: str) -> Iterator[Doubt]:
    is_region = (model.features["kind"] == FD).to_numpy()
    # What covariates predict is not extrapolated, so a wrong age is not blamed on the regions.
    within = np.clip(values, *model.features[["low", "high"]].to_numpy().T)
    z = model.profile.level_z_scores(np.where(is_region, values, within), is_region)
    shift, passed = _shift(z, model.about["People"], _LEVEL_LIMITS)
    if passed:
        yield Doubt(
            f"{whose} regional values are {_direction(shift)} overall than expected from the "
            "training set: check that they were measured in the same way, on similar scanners",
            passed == 2 and bool(is_region[used].any()),
        )


def cohort_doubts(model: SavedModel, values: np.ndarray, used: np.ndarray) -> Iterator[Doubt]:
    """What applies to every patient, from their values in the ``used`` column indices."""
    profile, z = model.profile, model.profile.z_scores(values)
    for column in used:
        known = pd.Series(values[~np.isnan(z[:, column]), column])
        if len(known) < _SMALLEST_COHORT:
            continue
        name, mean, sd = (
            model.features["name"].iloc[column],
            profile.mean[column],
            profile.sd[column],
        )
        figures = (
            f"{known.mean():.3g} ± {known.std():.2g} in this cohort, and {mean:.3g} ± {sd:.2g} in "
            "the training set"
        )
        size, spread = np.hypot(known.mean(), known.std()) / np.hypot(mean, sd), known.std() / sd
        shift, passed = _shift(z[:, column], model.about["People"], _COLUMN_LIMITS)
        if min(size, spread) > OTHER_UNITS or (spread and max(size, spread) < 1 / OTHER_UNITS):
            yield Doubt(f"{name} seems to be in other units than in the training set ({figures})")
        elif passed:
            reason = f"this cohort's {name} is {_direction(shift)} than the training set's"
            yield Doubt(f"{reason} ({figures})", passed == 2)
    if len(values) > 2:  # so that one patient cannot decide the median
        yield from _level(model, values, used, "this cohort's")


def patient_doubts(model: SavedModel, values: np.ndarray, used: np.ndarray) -> Iterator[Doubt]:
    """What can be told from one patient's row of values."""
    z, as_percent = model.profile.z_scores(values), model.profile.z_scores(100 * values)
    is_outside = (values < model.features["low"]) | (values > model.features["high"])
    is_fraction = (abs(values) < 1) & (values != 0) & (z < -2) & (abs(as_percent) < 3)
    is_wrong = (model.features["kind"] != FD) & (is_fraction | is_outside & (abs(z) > _IMPOSSIBLE))
    for column in np.flatnonzero(is_wrong):
        yield Doubt(
            f"{model.features['name'].iloc[column]} is {values[column]:g}, and about "
            f"{model.profile.mean[column]:.3g} in the training set: check its units"
        )
    yield from _level(model, values[None], used, "this patient's")
