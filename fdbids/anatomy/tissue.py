"""Tissue classes from T1w intensity, and which of them make up a region's grey matter."""

import re

import numpy as np

CSF, GREY, WHITE = 1, 2, 3
# On T1w images these are nearly as bright as white matter.
_DEEP_NUCLEUS = re.compile(
    r"caudate|putamen|pallid|(?<!hypo)thal(am|_)|accumbens|ventral.?dc|nigra|red.?n", re.IGNORECASE
)
_BRIGHTEST_TISSUE = 1.25  # against white matter; vessels with contrast agent are brighter
_BINS = 1024


def class_limits(intensities: np.ndarray) -> np.ndarray:
    """The two intensities that part the three classes of k-means."""
    counts, edges = np.histogram(intensities, _BINS, (0, _BRIGHTEST_TISSUE))
    levels = (edges[1:] + edges[:-1]) / 2
    limits = np.array([0.45, 0.8])
    for _ in range(200):
        classes = np.digitize(levels, limits)
        sizes = np.bincount(classes, counts, 3)
        if not sizes.all():
            break
        means = np.bincount(classes, counts * levels, 3) / sizes
        limits = (means[1:] + means[:-1]) / 2
    return limits


def classify(brain: np.ndarray) -> np.ndarray:
    """``CSF``, ``GREY`` or ``WHITE`` for each voxel of a normalised brain; 0 outside it."""
    low, high = class_limits(brain[brain > 0])
    return (brain > 0).astype(np.uint8) + (brain > low) + (brain > high)


def grey_matter(tissue: np.ndarray, region_name: str) -> np.ndarray:
    return tissue >= GREY if _DEEP_NUCLEUS.search(region_name) else tissue == GREY
