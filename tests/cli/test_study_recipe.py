import json
import subprocess
import sys
from pathlib import Path

import pytest

from fdbids.cli.study import levels
from fdbids.demo.scans import write_scans
from fdbids.errors import UsageError


def study(*arguments):
    command = [Path(sys.executable).with_name("fdbids-study"), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_both_levels_get_the_recipe_and_the_options():
    first, second = levels(["--nprocs", "1", "in", "out", "--severity", "a", "b"])
    assert (first.level, first.engine, first.nprocs) == ("participant", "fsl", 1)
    assert (second.level, second.measure, second.site) == ("group", "fd_paper", "none")
    assert second.severity == ("a", "b")
    assert [each.level for each in levels(["in", "out", "--dry-run"])] == ["participant"]


@pytest.mark.parametrize("options", [["--model", "m"], ["--lobes"], ["--name", "a b"]])
def test_what_the_group_level_would_refuse_is_refused_first(options):
    with pytest.raises(UsageError, match=options[0]):
        levels(["in", "out", *options])


@pytest.mark.slow
def test_one_command_goes_from_scans_to_the_report_unless_a_scan_fails(tmp_path):
    bids, out = write_scans(tmp_path / "bids", 2), tmp_path / "out"
    (bids / "sub-sim02/anat/sub-sim02_T1w.nii.gz").write_bytes(b"")
    assert study(bids, out, "--engine", "greedy").returncode == 65
    assert not (out / "group").exists()
    assert study(bids, out, "--engine", "greedy", "--participant-label", "sim01").returncode == 0
    summary = json.loads((out / "group/summary.json").read_text())
    assert summary["Provenance"]["Measure"] == "fd_paper"
    assert (out / "group/report.html").exists()
