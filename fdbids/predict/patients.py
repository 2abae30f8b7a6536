"""New patients' values beside a model's features, and what speaks against predicting from them."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fdbids.errors import BadData
from fdbids.messages import list_of
from fdbids.models.saved import SavedModel, fingerprints
from fdbids.predict.shifts import Doubt, cohort_doubts, patient_doubts
from fdbids.stats.encoding import as_codes
from fdbids.stats.model_data import FD
from fdbids.tables.cells import name_key

_WHOLE_NUMBER, _CODE = re.compile(r"0*(\d+)(?:\.0+)?"), re.compile(r"-?[\d.]+")


def as_spelt_in(levels: list[str], column: pd.Series) -> pd.Series:
    """Categories in the model's spelling, whatever their letter case or trailing zeros."""
    spellings = {name_key(level): level for level in levels}

    def spelt(value: Any) -> str:
        if not isinstance(value, str):
            return f"{value:.15g}"
        if value in levels:
            return value
        if whole := _WHOLE_NUMBER.fullmatch(value):  # 01 and 1.0 are 1, but site 1.10 is not 1.1
            return whole[1] if whole[1] in levels else value
        return value if _CODE.fullmatch(value) else spellings.get(name_key(value), value)

    return column.astype(object).map(spelt, na_action="ignore").astype(object)


def _as_in_training(model: SavedModel, column: pd.Series) -> pd.Series:
    if column.name in model.levels:
        return as_spelt_in(model.levels[column.name], column)
    try:
        return pd.to_numeric(column)
    except ValueError as error:
        raise BadData(
            f"The model needs numbers in column {column.name!r}, which holds "
            f"{list_of(column.dropna().unique(), 5)}. Write it as in the training table."
        ) from error


class Patients:
    """``clinical`` has the model's covariates in order, and the same index as ``regions``."""

    def __init__(self, model: SavedModel, clinical: pd.DataFrame, regions: pd.DataFrame) -> None:
        if lacking := [name for name in model.names(FD) if name not in regions]:
            raise BadData(
                f"The features lack regions that the model was trained on: {list_of(lacking)}. Use "
                "the same atlas and names."
            )
        columns = {name: _as_in_training(model, column) for name, column in clinical.items()}
        clinical, regions = pd.DataFrame(columns, clinical.index), regions[model.names(FD)]
        self.model, self.ids, self.used = model, regions.index, model.used_columns
        self.given = np.hstack([clinical.to_numpy(object), regions.to_numpy(object)])
        self.values = np.hstack([as_codes(clinical, model.levels), regions.to_numpy(float)])
        self.names, kinds, low, high = (
            model.features[key].to_numpy() for key in ("name", "kind", "low", "high")
        )
        self._is_region = kinds == FD
        self._is_covariate = ~self._is_region & (self.names != model.about["Site"])
        self._missing = np.isnan(self.values)
        self._unknown = self._missing & pd.notna(self.given)  # a category that the model lacks
        self._outside = (self.values < low) | (self.values > high)
        identical = np.isin(fingerprints(self.values[:, self._is_region]), model.fingerprints)
        self._in_training_set = identical | model.profile.recognises(self.values, self._is_region)
        self._cohort_doubts = [*self._other_codes(), *cohort_doubts(model, self.values, self.used)]

    def _other_codes(self) -> Iterator[Doubt]:
        """With codes 1 and 2 for the model's 0 and 1, even the code that it knows is wrong."""
        for column in np.flatnonzero(self._unknown.any(axis=0) & self._is_covariate):
            name, codes = self.names[column], set(pd.Series(self.given[:, column]).dropna())
            levels = self.model.levels[name]
            if all(map(_CODE.fullmatch, levels)) and set(levels) - codes:
                yield Doubt(
                    f"{name} is coded {list_of(sorted(codes))} here, and {list_of(levels)} in the "
                    "training set: write it as there"
                )

    @property
    def notes(self) -> list[str]:
        """The cautions that apply to the whole cohort."""
        is_refused = any(doubt.refuses for doubt in self._cohort_doubts)
        return [] if is_refused else [f"Caution: {doubt.reason}." for doubt in self._cohort_doubts]

    def _objections(self, row: int) -> Iterator[str]:
        for column in np.flatnonzero(self._unknown[row] & self._is_covariate):
            name = self.names[column]
            known = list_of(self.model.levels[name])
            yield f"{name} is {self.given[row, column]}, and the model knows only {known}"
        kinds = {"clinical covariates": self._is_covariate, "regions": self._is_region}
        for kind, columns in kinds.items():
            if 2 * self._missing[row, columns].sum() > columns.sum():
                names = self.names[self._missing[row] & columns]
                yield f"most {kind} are missing: {list_of(names, 5)}"
        if self._outside[row, self._is_region].sum() > max(2, self._is_region.sum() / 2):
            yield "most regions lie outside the training range: were they measured in another way?"

    def assessment(self, row: int) -> dict[str, Any]:
        """One patient's ``status`` and ``reason``, and the marks that lead to a caution."""
        doubts = [*self._cohort_doubts, *patient_doubts(self.model, self.values[row], self.used)]
        for doubt in (*map(Doubt, self._objections(row)), *doubts):
            if doubt.refuses:
                return {"status": "none", "reason": doubt.reason}
        names, used = self.names[self.used], self.used
        outside = ", ".join(names[(self._outside | self._unknown)[row, used]])
        imputed = ", ".join(names[(self._missing & ~self._unknown)[row, used]])
        seen = bool(self._in_training_set[row])
        cautions = {
            "in the training set, so the prediction is too confident": seen,
            f"outside the training range: {outside}": outside,
            f"missing, and imputed from the training set: {imputed}": imputed,
        }
        reasons = [text for text, applies in cautions.items() if applies]
        reason = "; ".join(reasons + [doubt.reason for doubt in doubts])
        return {
            "status": "caution" if reason else "ok",
            "reason": reason or None,
            "in_training_set": seen,
            "outside_training_range": outside or None,
            "imputed": imputed or None,
        }
