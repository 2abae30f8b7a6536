"""What the FD values in the public table of Schoen et al. follow.

    FDBIDS_TEST_DATA=... python -m benchmarks.published

Their code is not public. This counts boxes on the plain atlas, with no participant's scan, and
compares that with the cohort's mean in each region.
"""

from functools import partial

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.processing import resample_from_to
from sklearn.mixture import GaussianMixture

from benchmarks.running import real_data
from fdbids import data, fractal_dimension

OFFSETS = 10


def grid_bound_dimension(mask: np.ndarray, smallest: int = 2, slips: bool = True) -> float:
    """The lowest count over diagonal offsets of one grid, whose last partial box is dropped.

    A region in that last box has no count at the largest sizes. A widely copied Python function
    then drops the count and keeps its size, so that each count slips to the next larger size.
    """
    voxels, counts = np.argwhere(mask), []
    sizes = np.unique(np.floor(np.logspace(np.log2(smallest), 7, 20, base=2)))
    for size in sizes:
        whole_boxes = np.ceil(np.array(mask.shape) / size) - 1
        shifted = ((voxels - offset) // size for offset in np.linspace(0, size, OFFSETS))
        inside = (boxes[(boxes < whole_boxes).all(axis=1)] for boxes in shifted)
        counts.append(min(len(np.unique(boxes @ [1, 1e3, 1e6])) for boxes in inside))
    counts, first = np.unique(counts, return_index=True)  # a repeated count is used once
    if not counts[0]:
        counts, first = counts[1:], first[:-1] if slips else first[1:]
    return np.polyfit(-np.log(sizes[first]), np.log(counts), 1)[0]


def is_bimodal(values: pd.Series) -> bool:
    """Two normal components of at least a fifth each, whose means lie 4 pooled SDs apart."""
    fit = GaussianMixture(2, reg_covar=1e-8, random_state=0).fit(values.to_frame())
    distance = np.ptp(fit.means_) / np.sqrt(fit.covariances_.mean())
    return fit.weights_.min() > 0.2 and distance > 4


def main() -> None:
    folder = real_data() / "ucsf-cohort"
    fd = pd.read_csv(folder / "derivatives/fd.tsv", sep="\t", index_col=0)
    age = pd.read_csv(folder / "participants.tsv", sep="\t", index_col=0)["age"]
    left = [name for name in fd if name.endswith("_L")]
    means, names = fd.mean(), pd.read_csv(data.ATLAS_NAMES, sep="\t", index_col="name")["index"]
    sides = (means[left] - means[[name[:-1] + "R" for name in left]].to_numpy()).abs()
    print(f"Largest left-right difference of means: {sides.max():.2f} ({sides.idxmax()[:-2]})")
    print(f"Median SD between patients: {fd.std().median():.3f}")
    print(f"Bimodal regions: {fd.apply(is_bimodal).sum()}")
    print(f"Median correlation with age: {fd.corrwith(age).median():.2f}")

    grid = nib.load(real_data() / "mni152/MNI152_T1_1mm_brain.nii.gz")
    labels = np.asarray(resample_from_to(nib.load(data.ATLAS), grid, order=0).dataobj)
    counts = {
        "FSL's 1 mm grid": grid_bound_dimension,
        "that grid, from boxes of 1 mm": partial(grid_bound_dimension, smallest=1),
        "that grid, without the slip": partial(grid_bound_dimension, slips=False),
        "that grid, mirrored": lambda mask: grid_bound_dimension(mask[::-1]),
        "every grid position, as fd": fractal_dimension,
    }
    for name, count in counts.items():
        ours = pd.Series({region: count(labels == names[region]) for region in fd})
        print(f"Correlation of the means with the plain atlas on {name}: {means.corr(ours):.2f}")


if __name__ == "__main__":
    main()
