"""Running the command as a user does, with its time and memory, and printing tables."""

import json
import os
import resource
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import nibabel as nib
import pandas as pd
import psutil

RUN = Path(__file__).parents[1] / "run.py"
RESULTS = Path(__file__).parent / "results"


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    total_gb: float
    largest_process_gb: float


def real_data():
    if not os.getenv("FDBIDS_TEST_DATA"):
        sys.exit("Set FDBIDS_TEST_DATA to the folder of real scans; see docs/benchmarks.md.")
    return Path(os.environ["FDBIDS_TEST_DATA"]).resolve()


def _children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def fdbids(*arguments, codes=(0,)):
    """Memory is resident, and sampled every 0.1 s."""
    start, cpu, total, largest = time.perf_counter(), _children_cpu(), 0, 0
    with tempfile.TemporaryFile("w+") as log:
        run = psutil.Popen([sys.executable, RUN, *map(str, arguments)], stdout=log, stderr=log)
        while run.poll() is None:
            with suppress(psutil.Error):
                sizes = [process.memory_info().rss for process in [run, *run.children(True)]]
                total, largest = max(total, sum(sizes)), max(largest, *sizes)
            with suppress(psutil.TimeoutExpired):
                run.wait(0.1)
        if run.returncode not in codes:
            log.seek(0)
            sys.exit(log.read())
    return Cost(time.perf_counter() - start, _children_cpu() - cpu, total / 2**30, largest / 2**30)


def show(title, rows, digits=3):
    """Print a dictionary of rows, each a dictionary of columns."""
    table = pd.DataFrame.from_dict(rows, orient="index")
    print(f"\n## {title}\n{table.round(digits).to_string()}", flush=True)


def derived_set(name, scans, changes):
    """A BIDS data set in RESULTS with each scan after each change, told apart by acq-."""
    root = RESULTS / name
    for scan in scans:
        person = scan.name.split("_")[0]
        (anat := root / person / "anat").mkdir(parents=True, exist_ok=True)
        for change in changes:
            path = anat / f"{person}_acq-{change.__name__.replace('_', '')}_T1w.nii.gz"
            if not path.exists():
                change(nib.load(scan)).to_filename(path)
    (root / "dataset_description.json").write_text(
        json.dumps({"Name": name, "BIDSVersion": "1.11.0"})
    )
    return root
