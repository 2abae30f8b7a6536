"""Mosaics of slices through a brain. They are composed as arrays: plotting each costs seconds."""

import io
from collections.abc import Callable

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import hsv_to_rgb, to_rgb
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from fdbids.reports.page import ORANGE, SKY, data_uri

_ZOOM = 1.25  # pixels a millimetre
_FRACTIONS = (0.22, 0.36, 0.46, 0.58, 0.7, 0.82)
# For each plane: the axis that it cuts, and what lies at the picture's left and right.
_PLANES = ((2, "L", "R"), (1, "L", "R"), (0, "P", "A"))
# The close view: for each row its plane, and where that is cut.
_CLOSE = ((_PLANES[1], (0.3, 0.58)), (_PLANES[0], (0.48, 0.74)))
_CLOSE_ZOOM = 3.6
_BRIGHTEST = 235
_COLOURS = colormaps["viridis"]

Paint = Callable[..., np.ndarray]


def _grey(image: np.ndarray) -> np.ndarray:
    return np.dstack([(image / _BRIGHTEST).clip(0, 1)] * 3)


def _edges(labels: np.ndarray) -> np.ndarray:
    """Where a pixel differs from its right or lower neighbour."""
    return (np.diff(labels, axis=0, append=labels[-1:]) != 0) | (
        np.diff(labels, axis=1, append=labels[:, -1:]) != 0
    )


def with_outline(brain: np.ndarray, mask: np.ndarray) -> np.ndarray:
    picture = _grey(brain)
    picture[ndimage.binary_dilation(mask > 0) & (mask == 0)] = to_rgb(ORANGE)
    return picture


def with_template_edges(brain: np.ndarray, template: np.ndarray) -> np.ndarray:
    """The template's white matter and CSF borders. Its white matter is stored near 200."""
    picture = _grey(brain)
    picture[_edges(template > 100)] = to_rgb(SKY)
    picture[_edges(template > 178)] = to_rgb(ORANGE)
    return picture


def with_regions(brain: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Hue and lightness both vary, and borders are drawn, so no reader depends on hue alone."""
    picture, inside = _grey(brain), labels > 0
    index = labels[inside].astype(float)
    colours = hsv_to_rgb(
        np.column_stack([index * 0.618034 % 1, 0.55 + index % 3 * 0.2, np.ones_like(index)])
    )
    opacity = np.where(_edges(labels)[inside], 0.95, 0.3)[:, None]
    picture[inside] += opacity * (colours - picture[inside])
    return picture


def with_surfaces(brain: np.ndarray, ribbon: np.ndarray) -> np.ndarray:
    """Thin lines, so that the tissue on both sides can be seen."""
    picture = _grey(brain)
    picture[_edges(ribbon > 0.5)] = to_rgb("red")
    return picture


def with_values(brain: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Values from 0 to 1 in colour, on a dimmed brain. NaN is not drawn."""
    picture, known = 0.45 * _grey(brain), ~np.isnan(values)
    picture[known] = _COLOURS(values[known])[:, :3]
    return picture


def _slice(volume: np.ndarray, axis: int, fraction: float, zoom: float, smooth: bool) -> np.ndarray:
    plane = np.rot90(np.moveaxis(volume, axis, 0)[int(fraction * volume.shape[axis])])
    size = [round(side * zoom) for side in plane.shape[::-1]]
    resampling = Image.Resampling.BICUBIC if smooth else Image.Resampling.NEAREST
    return np.asarray(Image.fromarray(plane.astype(np.float32)).resize(size, resampling))


def _row(
    tiles: list[np.ndarray], width: int, left: str, right: str, margin: int = 20
) -> np.ndarray:
    row = np.hstack(tiles)
    spare = width + 2 * margin - row.shape[1]
    row = np.pad(row, ((2, 2), (spare // 2, spare - spare // 2), (0, 0)))
    image = Image.fromarray((255 * row).astype(np.uint8))
    for text, x in ((left, margin / 2), (right, image.width - margin / 2)):
        ImageDraw.Draw(image).text(
            (x, image.height / 2), text, "white", ImageFont.load_default(16), "mm"
        )
    return np.asarray(image)


def _as_picture(rows: list[np.ndarray]) -> str:
    content = io.BytesIO()
    Image.fromarray(np.vstack(rows)).save(content, "WEBP", quality=78, method=0)
    return data_uri(content.getvalue(), "image/webp")


def in_mosaic(shape: tuple[int, ...]) -> np.ndarray:
    """The voxels that a mosaic may show."""
    shown = np.zeros(shape, bool)
    for axis, side in enumerate(shape):
        np.moveaxis(shown, axis, 0)[[int(fraction * side) for fraction in _FRACTIONS]] = True
    return shown


def mosaic(
    brain: np.ndarray,
    overlay: np.ndarray,
    paint: Paint,
    smooth: bool = False,
    scale: tuple[str, str] | None = None,
) -> str:
    """Axial, coronal and sagittal rows through two RAS arrays of 1 mm, as a data URI.

    ``scale`` labels the two ends of a bar with the colours of ``with_values``.
    """
    width = round(max(brain.shape[:2]) * _ZOOM) * (len(_FRACTIONS) - 1)
    rows = []
    for axis, left, right in _PLANES:
        side = round(brain.shape[1 if axis == 0 else 0] * _ZOOM)
        fractions = _FRACTIONS if side * len(_FRACTIONS) <= width else _FRACTIONS[: width // side]
        tiles = [
            paint(_slice(brain, axis, f, _ZOOM, True), _slice(overlay, axis, f, _ZOOM, smooth))
            for f in fractions
        ]
        rows.append(_row(tiles, width, left, right))
    if scale:
        bar = _COLOURS(np.tile(np.linspace(0, 1, width - 80), (20, 1)))[..., :3]
        rows.append(_row([bar], width - 80, *scale, margin=60))
    return _as_picture(rows)


def close_view(brain: np.ndarray, ribbon: np.ndarray) -> str:
    """Two coronal and two axial slices, large enough to judge the ribbon, as a data URI."""
    width, rows = 2 * round(len(brain) * _CLOSE_ZOOM), []
    for (axis, left, right), fractions in _CLOSE:
        tiles = [
            with_surfaces(*(_slice(image, axis, f, _CLOSE_ZOOM, True) for image in (brain, ribbon)))
            for f in fractions
        ]
        rows.append(_row(tiles, width, left, right))
    return _as_picture(rows)


def thumbnail(brain: np.ndarray, ribbon: np.ndarray) -> str:
    """One small slice in each plane, with the ribbon tinted, as a data URI."""
    tiles = []
    for axis, fraction in ((2, 0.58), (1, 0.46), (0, 0.34)):
        picture = _grey(_slice(brain, axis, fraction, 1, True))
        picture[_slice(ribbon, axis, fraction, 1, False) > 0] *= (1.3, 0.55, 0.55)
        spare = max(brain.shape[1:]) - len(picture)
        tiles.append(np.pad(picture, ((spare // 2, spare - spare // 2), (0, 0), (0, 0))))
    return _as_picture([(255 * np.hstack(tiles).clip(0, 1)).astype(np.uint8)])
