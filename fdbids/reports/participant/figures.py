"""The pictures of one result. They come from stored images that hold the brain alone."""

import io

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from fdbids.anatomy.cortex.parcels import ribbon_labels
from fdbids.anatomy.images.volume import Volume, resample
from fdbids.anatomy.tissue import Tissue
from fdbids.bids.publishing import stored
from fdbids.bids.results import Result
from fdbids.fractal.boxcount import BOX_SIZES, fit_dimension
from fdbids.reports.page import BLUE, VERMILION, data_uri
from fdbids.reports.participant import slices
from fdbids.workflow.engines import ENGINES

# The same on every page, so that participants can be compared.
_FD_RANGE = (2.3, 2.7)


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


def box_count_plot(counts: dict[str, list[float]]) -> str:
    """Every region's counts on log-log axes, with the lowest and highest FD picked out."""
    figure = Figure((7.5, 3.4), dpi=110)
    axes = figure.add_axes((0.09, 0.14, 0.5, 0.82))
    lines = [np.column_stack([np.log2(BOX_SIZES), np.log10(row)]) for row in counts.values()]
    axes.add_collection(LineCollection(lines, colors="0.75", linewidths=0.5))
    slopes = {name: fit_dimension(BOX_SIZES, row).dimension for name, row in counts.items()}
    for pick, colour, marker in ((max, BLUE, "o"), (min, VERMILION, "s")):
        name = pick(slopes, key=slopes.__getitem__)
        label = f"{'Highest' if pick is max else 'Lowest'} fd, {slopes[name]:.3f}:\n{name[:36]}"
        axes.plot(
            np.log2(BOX_SIZES), np.log10(counts[name]), color=colour, marker=marker, label=label
        )
    axes.set_xticks(np.log2(BOX_SIZES), map(str, BOX_SIZES))
    axes.set(xlabel="Box side (mm, log scale)", ylabel="log10 of the mean box count")
    for text in axes.legend(loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False).get_texts():
        text.set_parse_math(False)
    content = io.BytesIO()
    figure.savefig(content, format="png", metadata={"Software": None})
    return data_uri(content.getvalue())
