import base64
from xml.etree import ElementTree

import numpy as np
import pytest

from fdbids.reports.participant.figures import box_count_plot

SIZES = np.array([1, 2, 4, 8, 16])


def drawn(counts):
    return ElementTree.fromstring(base64.b64decode(box_count_plot(counts).partition(",")[2]))


def test_the_lines_pass_through_the_counts_on_the_labelled_axes():
    counts = {"Insula_L": 9000 / SIZES**2.0, "Putamen_R": 700 / SIZES**1.5}
    plot = drawn({name: row.tolist() for name, row in counts.items()})
    texts = {text.text: text.attrib for text in plot.iterfind("{*}text")}
    ten, thousand = (float(texts[label]["y"]) - 5 for label in ("10", "1,000"))
    for row, line in zip(counts.values(), plot.find("{*}g"), strict=True):
        x, y = np.array([point.split(",") for point in line.get("points").split()], float).T
        assert 10 ** (1 + 2 * (y - ten) / (thousand - ten)) == pytest.approx(row, rel=0.01)
        assert x == pytest.approx([float(texts[str(size)]["x"]) for size in SIZES], abs=0.5)
    assert list(texts)[-4::2] == ["Highest fd, 2.000", "Lowest fd, 1.500"]
    assert "insula" in list(texts)[-3]


def test_a_name_stays_text():
    plot = drawn({"<b>&\x01</b>": [5000, 900, 150, 30, 6]})
    assert "<b>&</b>" in [text.text for text in plot.iterfind("{*}text")]
