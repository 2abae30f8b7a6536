"""The group report shows the written numbers, as text, for whichever analyses ran."""

import base64
import io
import json
import re
import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from threadpoolctl import threadpool_limits

from benchmarks.derivatives import write_results
from fdbids.bids.results import Result
from fdbids.bids.writing import write_json, write_tsv
from fdbids.cli.main import main
from fdbids.demo.cohort import (
    OUTCOME_REGIONS,
    SimulatedCohort,
    simulate_cohort,
    write_cohort,
)
from fdbids.errors import MissingInput
from fdbids.reports import document
from fdbids.reports.charts import chart_style, save_chart
from fdbids.reports.group import page as group
from fdbids.reports.group.brain import brain_map
from fdbids.reports.outputs import GroupOutputs
from fdbids.reports.performance import calibration_bins

SCRIPT, MATH = "<script>alert(1)</script>", r"$\bad{$"
ODD_NAMES = {"Putamen_R": SCRIPT, "Pallidum_R": "=1+1", "Lingual_R": MATH}


def run_group(folder, *options):
    quick = ["--nprocs", 1, "--repeats", 1, "--permutations", 39]
    with threadpool_limits(1):
        arguments = (folder / "bids", folder / "out", "group", *quick, *options)
        assert main([str(argument) for argument in arguments]) == 0
    return folder / "out/group"


def write_medications(path, change):
    rows = [
        (person, day, "Sinemet", 100, units, 1)
        for person, percent in change.items()
        for day, units in (("2019-12-01", 10), ("2020-08-01", round(10 - percent / 10, 2)))
    ]
    columns = ["participant_id", "date", "drug", "dose", "units", "times_per_day"]
    pd.DataFrame(rows, columns=columns).to_csv(path, index=False)


def give_a_brain(result, names):
    """A block with a slab for each region, numbered with gaps, on the left side only."""
    labels = np.zeros((40, 40, 8 * len(names) + 8), np.int32)
    indices = 1000 + 7 * np.arange(len(names))
    for place, index in enumerate(indices):
        labels[5:18, 5:35, 4 + 8 * place : 12 + 8 * place] = index
    brain = np.pad(np.full(np.subtract(labels.shape, 6), 150, np.uint8), 3)
    for ending, image in (
        ("atlas-AAL_dseg", labels),
        ("desc-brainAAL_T1w", brain),
    ):
        nib.save(nib.Nifti1Image(image, np.eye(4)), result.file(f"space-aligned_{ending}.nii.gz"))
    write_tsv(result.table_file, pd.read_csv(result.table_file, sep="\t").assign(index=indices))


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    """Every analysis at once, from derivatives: the people, the folder and each figure's text."""
    folder, cohort = tmp_path_factory.mktemp("report"), simulate_cohort(70, gain=0.4)
    people = cohort.participants.rename(columns={"updrs_off": "<i>score"})
    people["subtype"] = people["subtype"].map({"PIGD": "$x$", "tremor": "NA+"})
    fd = cohort.fd[[*OUTCOME_REGIONS, *ODD_NAMES]].rename(columns=ODD_NAMES)
    given = people.drop(columns="delta_ledd").assign(surgery_date="2020-01-10")
    write_cohort(folder / "bids", SimulatedCohort(given, fd))
    write_medications(folder / "meds.csv", people["delta_ledd"])
    write_results(folder / "out", folder / "bids", fd)
    for number, src in enumerate(fd.index):
        result, status = Result(folder / "out", src, "AAL"), {9: "warn", 20: "fail"}.get(number)
        qc = {"Status": status or "pass", "Reasons": [SCRIPT] * bool(status)}
        metrics = {"Metrics": {"contrast": 100 if number == 30 else number / 10}}
        write_json(result.sidecar_file, result.sidecar | {"QC": qc | metrics})
    give_a_brain(Result(folder / "out", "sub-0003", "AAL"), fd.columns)
    (folder / "out/sub-0021.html").write_text("a page")
    texts = {}

    def save_and_read(chart, where):
        picture = save_chart(chart, where)
        found = chart.figure.findobj(lambda artist: hasattr(artist, "get_parse_math"))
        texts[chart.name] = {text.get_text() for text in found if not text.get_parse_math()}
        return picture

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(document, "save_chart", save_and_read)
        options = ["--compare", "subtype", "--severity", "<i>score"]
        group_dir = run_group(folder, "--medications", folder / "meds.csv", *options)
    return people.drop("sub-0021"), group_dir, texts


def tables_of(page):
    """By caption: the rows of each table, header first."""
    return dict(
        page.evaluate("""[...document.querySelectorAll("p.caption")].map(p => [
            p.textContent.replace(/^Table \\d+. /, ""),
            [...p.nextElementSibling.querySelector("table").rows].map(
                row => [...row.cells].map(cell => cell.textContent))])""")
    )


def table_about(page, words):
    return next(rows for caption, rows in tables_of(page).items() if words in caption)


def test_the_verdict_comes_first_and_the_tables_hold_the_data(full, browser):
    people, group_dir, _ = full
    page = browser(group_dir / "report.html")
    verdict = json.loads((group_dir / "summary.json").read_text())["Verdict"]
    assert page.locator("h1 ~ div").first.locator("p").all_inner_texts() == verdict
    assert table_about(page, "left out, and why")[1] == [
        *("sub-0021", "All", f"sub-0021 failed QC: {SCRIPT}")
    ]

    cohort = {row[0]: row[1:] for row in table_about(page, "cohort by reduction in LEDD")}
    groups = [people, people[people["delta_ledd"] <= 0], people[people["delta_ledd"] > 0]]
    assert cohort[""] == ["All", "reduction in LEDD ≤ 0", "reduction in LEDD > 0", "SMD"]
    assert "a positive value means less medication" in page.locator("body").inner_text()
    assert cohort["Participants"][:3] == [str(len(each)) for each in groups]
    assert cohort["Age"][:3] == [f"{each.age.mean():.1f} ± {each.age.std():.1f}" for each in groups]
    women = [each["sex"] == "F" for each in groups]
    assert cohort["Sex: F"][:3] == [f"{each.sum()} ({each.mean():.0%})" for each in women]
    (_, a, b), (_, p, q) = (each.age for each in groups), (each.mean() for each in women)
    differences = [
        (b.mean() - a.mean()) / np.sqrt((a.var() + b.var()) / 2),
        (q - p) / np.sqrt((p * (1 - p) + q * (1 - q)) / 2),
    ]
    shown = [float(cohort[row][3].replace("−", "-")) for row in ("Age", "Sex: F")]
    assert shown == pytest.approx(differences, abs=0.005)

    written = pd.read_csv(group_dir / "classification.tsv", sep="\t")
    row = written.query("protocol == 'cv' and model == 'hgnn' and features == 'clinical+fd'").iloc[
        0
    ]
    expected = f"{row.auc:.3f} ({row.auc_low:.3f} to {row.auc_high:.3f})"
    assert table_about(page, "means over 1 × 5")[2][1:3] == ["Clinical + FD", expected]
    assert "not valid" in table_about(page, "Its F-test")[1][-2]


def test_odd_names_stay_text_in_the_page_and_the_figures(full, browser):
    _, group_dir, texts = full
    page = browser(group_dir / "report.html")
    header, *rows = table_about(page, "comparison.tsv")
    assert header[1:3] == ["$x$", "NA+"]
    assert set(ODD_NAMES.values()) <= {row[0] for row in rows}
    assert page.locator("i").count() == 0
    assert page.locator("script").count() == 1  # the shell's own
    assert {*ODD_NAMES.values(), "Cohen's d, NA+ minus $x$"} <= texts["comparison"]


def test_regions_have_readable_names_and_a_table_can_be_copied(full, browser):
    page = browser(full[1] / "report.html")
    assert "Left superior frontal gyrus, dorsolateral" in {
        row[0] for row in table_about(page, "comparison.tsv")
    }
    page.get_by_role("button", name="Copy table").first.click()
    copied = page.evaluate("getSelection().toString()")
    assert copied.startswith("Table 1.")
    assert "\nParticipants\t69\t" in copied


def test_a_contrast_of_fd_with_volume_is_not_called_an_addition(full):
    assert "Clinical + FD\nvs Clinical + volume" in full[2]["added_value"]


def test_the_qc_table_starts_with_the_worst_and_sorts(full, browser):
    page = browser(full[1] / "report.html")
    assert [row[0] for row in table_about(page, "worst first")[1:4]] == [
        *("sub-0021", "sub-0010", "sub-0031")
    ]
    links = page.locator("td a").evaluate_all("links => links.map(a => a.href)")
    assert set(links) == {(full[1].parent / "sub-0021.html").as_uri()}
    page.get_by_text("Quality control", exact=True).click()
    page.get_by_role("columnheader", name="contrast").click()
    contrasts = [float(row[-1]) for row in table_about(page, "worst first")[1:]]
    assert contrasts == sorted(contrasts)


def test_every_figure_is_in_the_page_and_in_files_for_a_paper(full):
    _, group_dir, texts = full
    expected = {"ledd", "added_value", "lasso", "selection", "selection_brain", "comparison"}
    expected |= {
        "comparison_brain",
        "severity",
        "severity_1_fitted",
        "severity_1_brain",
        "fd_volume",
        "observed_predicted",
        "qq",
    }
    for task in ("outcome", "compare"):
        kinds = ("auc_folds", "roc_calibration", "decision_curves", "split_roc", "split_confusion")
        expected |= {f"{task}_{kind}" for kind in kinds}
    assert set(texts) == expected
    html = (group_dir / "report.html").read_text()
    for name in expected:
        png = (group_dir / f"figures/{name}.png").read_bytes()
        assert base64.b64encode(png).decode() in html
        assert round(Image.open(io.BytesIO(png)).info["dpi"][0]) == 300
        assert (group_dir / f"figures/{name}.pdf").read_bytes().startswith(b"%PDF")
        assert "</text>" in (group_dir / f"figures/{name}.svg").read_text()
    assert "on the brain of sub-0003" in html


def test_the_methods_cite_what_they_name(full):
    methods = (full[1] / "report.html").read_text().partition('id="methods-text"')[2]
    for words in (
        "39 random sign flips",
        "5 folds, 1 repeat,",
        "adjusted for age and sex",
        "Jost",
        "1 failed automatic QC",
    ):
        assert words in methods
    assert "MDS-UPDRS" not in methods
    cited = set(re.findall(r"([A-Z]\w+)(?: et al\.| and [A-Z]\w+)? \d{4}\b", methods))
    assert cited == set(re.findall(r"<li>(\w+)", methods))


def test_regions_are_drawn_on_their_own_side_and_surface(full, tmp_path):
    shutil.copy(full[1] / "summary.json", tmp_path)
    values = pd.Series({"Frontal_Mid_L": 1, "Precuneus_R": -1, "Putamen_L": 1, "Putamen_R": -1})
    (tmp_path / "features.tsv").write_text("\t".join(["participant_id", *values.index]) + "\n")
    with chart_style():
        (chart,) = brain_map(GroupOutputs(tmp_path, tmp_path), "brain", values, "d", "")
    assert "Colin27" in chart.caption
    found = {}
    for axes in chart.figure.axes[:-1]:
        red, _, blue = np.moveaxis(axes.images[0].get_array(), -1, 0)
        columns = (np.nonzero(difference > 0.2)[1] for difference in (red - blue, blue - red))
        found[axes.get_title()] = [
            c.mean() / red.shape[1] if len(c) > 300 else None for c in columns
        ]
    positive, negative = found.pop("Left, lateral")
    assert (positive < 0.4, negative) == (True, None)  # the front is on the left
    positive, negative = found.pop("Right, medial")
    assert (positive, negative > 0.6) == (None, True)
    assert found.pop("Left, medial") == [None, None]
    (left, right) = next(sides for title, sides in found.items() if "z =" in title)
    assert left < 0.5 < right


@pytest.mark.parametrize(
    ("options", "sections", "figures"),
    [
        ([], [], []),
        (
            ["--severity", "age", "--covariates", "group", "--site", "none"],
            ["Cohort", "Severity"],
            ["qq", "severity", "severity_1_fitted"],
        ),
        (
            ["--compare", "group", "--site", "none"],
            ["Cohort", "Differences by group"],
            ["comparison", "qq"],
        ),
        (["--compare", "group"], ["Cohort", "Differences by group"], []),
    ],
)
def test_only_what_ran_is_reported(tmp_path, options, sections, figures):
    fd = simulate_cohort(12).fd.iloc[:, :3].set_axis(["1", "NA", "x"], axis=1)
    fd.iloc[0, 0] = np.nan
    people = pd.DataFrame({"age": range(50, 62), "group": [0, 1] * 6, "site": [1, 2] * 6}, fd.index)
    write_cohort(tmp_path / "bids", SimulatedCohort(people, fd))
    group_dir = run_group(tmp_path, "--features", tmp_path / "bids/derivatives/fd.tsv", *options)
    html = (group_dir / "report.html").read_text()
    checks = ["Diagnostics"] * bool(figures)
    assert re.findall("<h2.*>(.*)</h2>", html) == [
        *(*sections, "Methods", "Who was included", *checks, "Quality control")
    ]
    assert sorted(path.stem for path in group_dir.glob("figures/*.pdf")) == figures
    assert "hypergraph" not in html
    assert ("Benjamini" in html) == bool(figures)
    assert not re.search(r"\bnan\b", re.sub(r'(src|data-sort)="[^"]*"', "", html))


def test_there_is_nothing_to_draw_before_a_run(tmp_path):
    with pytest.raises(MissingInput, match="without --reports-only"):
        group.write_group_report(tmp_path, tmp_path, [])


def test_repeats_do_not_narrow_the_calibration_intervals():
    labels = [1] * 10 + [0] * 30 + [1] * 30 + [0] * 10
    once = pd.DataFrame({"participant_id": range(80), "label": labels})
    once["probability"] = np.repeat([0.2, 0.8], 40)
    bins = calibration_bins(pd.concat([once] * 5, ignore_index=True))
    # Wilson's interval for 10 of 40.
    assert list(bins.iloc[0]) == pytest.approx([0.2, 0.25, 0.1419, 0.4019], abs=1e-4)
