"""N4 bias correction (Tustison et al. 2010), at one level.

It gives the field of ITK's filter with the same settings. ITK fits scattered points one by one. On
a grid the same fit is separable, and twenty times as fast.
"""

import numpy as np
from scipy import fft, ndimage

from fdbids.anatomy.images.interpolation import separable

# One level with a finer mesh and bolder steps does as well as N4's usual three.
CONTROL_POINTS = 6
FWHM = 0.3  # of the blur that the bias is taken to add to the histogram of log intensities
ITERATIONS = 25
_BINS, _PADDED_BINS = 200, 512
_WIENER_NOISE = 0.01


def _sharpened(values: np.ndarray) -> np.ndarray:
    """The expected true value behind each one, once the blur is taken out of their histogram."""
    width = max(float(np.ptp(values)), 1e-6) / (_BINS - 1)
    positions = (values - values.min()) / width + (_PADDED_BINS - _BINS) // 2
    below, above = np.divmod(positions, 1)
    counts = np.bincount(below.astype(int), 1 - above, _PADDED_BINS)
    counts += np.bincount(below.astype(int) + 1, above, _PADDED_BINS)
    bins, sigma = np.arange(_PADDED_BINS), FWHM / width / np.sqrt(8 * np.log(2))
    distances = np.minimum(bins, _PADDED_BINS - bins) / sigma
    blur = fft.rfft(np.exp(-(distances**2) / 2) / (sigma * np.sqrt(2 * np.pi))).real
    sharp = fft.irfft(fft.rfft(counts) * blur / (blur**2 + _WIENER_NOISE)).clip(0)
    weighted, total = fft.irfft(fft.rfft([bins * sharp, sharp]) * blur)
    expected = np.divide(weighted, total, out=np.zeros(_PADDED_BINS), where=total != 0)
    return values + (np.interp(positions, bins, expected) - positions) * width


def _cubic_splines(side: int) -> np.ndarray:
    """A row for each voxel of an axis, and a column for each control point."""
    places = np.linspace(1, CONTROL_POINTS - 2, side)[None]
    splines = [
        ndimage.map_coordinates(point, places, order=3, prefilter=False)
        for point in np.eye(CONTROL_POINTS)
    ]
    return np.transpose(splines)


def log_bias(image: np.ndarray, tissue: np.ndarray) -> np.ndarray:
    """The logarithm of the bias at each voxel, from those of a mask where the image is positive."""
    splines = [_cubic_splines(side) for side in image.shape]
    # Each voxel proposes the smallest control values that would fit it alone. Each control point
    # takes their mean, weighted by the square of its spline (Lee et al. 1997).
    proposals = [(each**3).T / np.sum(each**2, axis=1) for each in splines]
    weights = np.maximum(separable(tissue, [(each**2).T for each in splines]), 1e-30)
    logarithm, (field, residual) = np.log(image[tissue]), np.zeros((2, *image.shape), np.float32)
    for _ in range(ITERATIONS):
        corrected = (logarithm - field[tissue]).astype(float)
        residual[tissue] = corrected - _sharpened(corrected)
        field += separable(separable(residual, proposals) / weights, splines)
    return field
