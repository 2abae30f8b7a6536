"""One prediction problem, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import radius_neighbors_graph

from fdbids.stats.encoding import as_codes, levels_of

CLINICAL, FD, VOLUME = "clinical", "fd", "volume"
WITH_FD, WITH_VOLUME, WITH_BOTH = "clinical+fd", "clinical+volume", "clinical+volume+fd"
SelectionMethod = Literal["lasso", "tests"]

# With fewer regions than this, two participants can agree in all of them by chance.
_REGIONS_TO_IDENTIFY, _REGIONS_TO_ALLOW_ROUNDING = 5, 20
_ROUNDING = 0.03  # the root mean square difference of two copies, in SDs


def duplicate_groups(regions: pd.DataFrame) -> np.ndarray:
    """A number for each participant, shared by those whose regional values are the same.

    Values may differ by rounding, which is far less than a rescan changes them.
    """
    if regions.shape[1] < _REGIONS_TO_IDENTIFY:
        return np.arange(len(regions))
    spread = (regions.quantile(0.75) - regions.quantile(0.25)) / 1.35
    z = (regions - regions.median()) / spread.where(spread > 0, regions.std())
    tolerance = _ROUNDING if regions.shape[1] >= _REGIONS_TO_ALLOW_ROUNDING else _ROUNDING / 100
    near = radius_neighbors_graph(z.fillna(0).to_numpy(), tolerance * np.sqrt(regions.shape[1]))
    return pd.factorize(connected_components(near, directed=False)[1])[0]


@dataclass(frozen=True)
class ModelData:
    """What the models predict, and from what.

    Participants are rows. Features are columns: clinical covariates, then FD, then log volumes.
    """

    name: str  # labels the results, in their column ``task``
    target: str  # the name of the column that is predicted
    ids: np.ndarray
    outcome: np.ndarray
    labels: np.ndarray  # True for the positive class
    duplicates: np.ndarray  # see ``duplicate_groups``
    values: np.ndarray
    names: np.ndarray
    kinds: np.ndarray
    categorical: np.ndarray
    levels: dict[str, list[str]]
    selection: SelectionMethod
    feature_sets: tuple[str, ...]
    site: str | None
    is_classified: bool = True  # False where a class is too small, so that only regression runs

    @classmethod
    def from_frames(
        cls,
        name: str,
        outcome: pd.Series,
        labels: pd.Series,
        clinical: pd.DataFrame,
        regions: pd.DataFrame,
        volumes: pd.DataFrame | None = None,
        *,
        selection: SelectionMethod = "lasso",
        feature_sets: Sequence[str] = (CLINICAL, WITH_FD, WITH_VOLUME),
        site: str | None = None,
    ) -> "ModelData":
        """Gather tables that all have the same index of participants.

        Parameters
        ----------
        name : the label of the results.
        outcome, labels : the outcome as a number, and whether it is in the positive class.
        clinical : the clinical covariates. Columns of text are categories.
        regions, volumes : each region's measure, and its volume where that is known.
        selection : how regions are selected: by "lasso" regression of the outcome, which also
            gives linear models of it, or by "tests" of each region between the classes.
        feature_sets : the sets that get models. Those that lack a kind of column are dropped.
        site : the column of ``clinical`` whose categories are held out in turn.

        Examples
        --------
        >>> table = pd.DataFrame({"change": [9.0, -4.0], "age": [60, 70], "Putamen_L": [2.3, 2.2]})
        >>> change = table["change"]
        >>> data = ModelData.from_frames(
        ...     "outcome", change, change > 0, table[["age"]], table[["Putamen_L"]]
        ... )
        >>> data.feature_sets
        ('clinical', 'clinical+fd')
        """
        levels = levels_of(clinical)
        blocks = {CLINICAL: clinical, FD: regions}
        values = [as_codes(clinical, levels), regions.to_numpy(dtype=float)]
        if volumes is not None:
            # FD follows the logarithm of volume, which makes that the fair rival.
            blocks[VOLUME] = volumes
            values.append(np.log(volumes.where(volumes > 0).to_numpy(dtype=float)))
        names = np.array([column for block in blocks.values() for column in block], dtype=object)
        kinds = np.repeat(list(blocks), [block.shape[1] for block in blocks.values()])
        return cls(
            name,
            str(outcome.name),
            outcome.index.to_numpy(),
            outcome.to_numpy(dtype=float),
            labels.to_numpy(dtype=bool),
            duplicate_groups(regions),
            np.hstack(values),
            names,
            kinds,
            (kinds == CLINICAL) & np.isin(names, list(levels)),
            levels,
            selection,
            tuple(each for each in feature_sets if set(each.split("+")) <= set(kinds)),
            site,
        )

    @property
    def rows(self) -> np.ndarray:
        return np.arange(len(self.ids))

    @property
    def is_continuous(self) -> bool:
        """Whether the outcome says more than its class does."""
        return len(np.unique(self.outcome)) > 2

    @property
    def strata(self) -> np.ndarray:
        """What the folds are balanced for: the class, or else the half of the outcomes."""
        if self.is_classified:
            return self.labels
        return np.argsort(np.argsort(self.outcome, kind="stable")) >= len(self.ids) / 2

    def without(self, kind: str) -> "ModelData":
        """The data less one kind of column, and less the feature sets that need it."""
        kept = self.kinds != kind
        arrays = ("values", "names", "kinds", "categorical")
        return replace(
            self,
            **{name: getattr(self, name)[..., kept] for name in arrays},
            feature_sets=tuple(each for each in self.feature_sets if kind not in each.split("+")),
        )

    def columns(self, features: str) -> np.ndarray:
        """The column indices of a feature set, with the clinical columns first."""
        columns = np.flatnonzero(np.isin(self.kinds, features.split("+")))
        return columns[np.argsort(self.kinds[columns] != CLINICAL, kind="stable")]

    def part(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those values, and which of their columns are categories."""
        return self.values[np.ix_(rows, columns)], self.categorical[columns]

    def index_of(self, name: str) -> int:
        """The column index of one clinical covariate."""
        return int(np.flatnonzero((self.kinds == CLINICAL) & (self.names == name))[0])

    def column(self, name: str) -> np.ndarray:
        """The values, or codes, of one clinical covariate."""
        return self.values[:, self.index_of(name)]
