"""The pictures of one result. They come from stored images that hold the brain alone."""

import numpy as np
import pandas as pd

from fdbids.anatomy.cortex.parcels import ribbon_labels
from fdbids.anatomy.images.volume import Volume, resample
from fdbids.anatomy.tissue import Tissue
from fdbids.bids.publishing import stored
from fdbids.bids.results import Result
from fdbids.fractal.boxcount import BOX_SIZES, fit_dimension
from fdbids.reports.names import region_title
from fdbids.reports.page import BLUE, VERMILION, data_uri, render
from fdbids.reports.participant import slices
from fdbids.workflow.engines import ENGINES

# The same on every page, so that participants can be compared.
_FD_RANGE = (2.3, 2.7)
_FRAME = {"left": 100, "right": 470, "top": 12, "bottom": 320}  # of the box counts, in pixels


def _load(result: Result, role: str) -> Volume:
    return Volume.load(stored(result, role))


def _cortex_pictures(
    brain: np.ndarray, ribbon: np.ndarray, labels: np.ndarray, table: pd.DataFrame
) -> dict[str, str]:
    pictures = {"ribbon": slices.close_view(brain, ribbon)}
    local = table[table["kind"] == "cortex"].set_index("index")["fd_local"]
    if local.notna().any():
        (low, high), values = _FD_RANGE, np.full(ribbon.shape, np.nan, np.float32)
        parcels = ribbon_labels(ribbon, labels, local.index)
        values[ribbon] = (local.reindex(parcels[ribbon]) - low) / (high - low)
        scale = (str(low), str(high))
        pictures["local"] = slices.mosaic(brain, values, slices.with_values, scale=scale)
    return pictures


def brain_pictures(result: Result, table: pd.DataFrame) -> dict[str, str]:
    """By name, the pictures that a result's images allow, as data URIs."""
    if stored(result, "preview").name not in result.sidecar["Outputs"]:
        return {}
    brain, labels = _load(result, "preview"), _load(result, "aligned_labels")
    pictures = {
        "mask": slices.mosaic(brain.data, brain.data, slices.with_outline),
        "regions": slices.mosaic(brain.data, labels.data, slices.with_regions),
    }
    ribbon = np.zeros(brain.data.shape, bool)
    if stored(result, "tissue").name in result.sidecar["Outputs"]:
        ribbon = _load(result, "tissue").data == Tissue.RIBBON
        pictures |= _cortex_pictures(brain.data, ribbon, labels.data, table)
    pictures["thumbnail"] = slices.thumbnail(brain.data, ribbon)
    if ENGINES[result.sidecar["Method"]["Engine"]].has_warp:
        shown = brain.with_data(slices.in_mosaic(brain.data.shape))
        template = resample(_load(result, "warped_template"), shown).data
        pictures["template"] = slices.mosaic(brain.data, template, slices.with_template_edges, True)
    return pictures


def _legend(name: str) -> str:
    """XML allows no control character."""
    return "".join(filter(str.isprintable, region_title(name)))[:50]


def box_count_plot(counts: dict[str, list[float]]) -> str:
    """Every region's counts on log-log axes, with the lowest and highest FD picked out.

    It is drawn from a template, since loading Matplotlib's figures costs each worker half a second.
    """
    logarithms = np.log10(list(counts.values()))
    decades = range(int(np.floor(logarithms.min())), int(logarithms.max()) + 2)
    ends = (decades[0], decades[-1]), (_FRAME["bottom"], _FRAME["top"])
    xs = np.linspace(_FRAME["left"] + 20, _FRAME["right"] - 20, len(BOX_SIZES))
    lines = {
        name: " ".join(f"{x:.0f},{y:.1f}" for x, y in zip(xs, row, strict=True))
        for name, row in zip(counts, np.interp(logarithms, *ends), strict=True)
    }
    slopes = {name: fit_dimension(BOX_SIZES, row).dimension for name, row in counts.items()}
    picked = [
        (lines[name], style, f"{word} fd, {slopes[name]:.3f}", _legend(name))
        for word, pick, style in (("Highest", max, (BLUE, 0)), ("Lowest", min, (VERMILION, 6)))
        for name in [pick(slopes, key=slopes.__getitem__)]
    ]
    drawing = render(
        "box_counts.svg",
        sizes=zip(xs, BOX_SIZES, strict=True),
        counts=[(np.interp(decade, *ends), f"{10**decade:,}") for decade in decades],
        lines=lines.values(),
        picked=picked,
        **_FRAME,
    )
    return data_uri(drawing.encode(), "image/svg+xml")
