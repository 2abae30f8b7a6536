"""Speed and memory of the group and predict levels, beside dhg's plain training loop.

    python benchmarks/group.py [--nprocs 2] [--quick]

All cohorts are simulated. The peer is timed in the same run, on one thread like our workers.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from fdbids.demo.cohort import simulate_cohort, write_cohort, write_results
from fdbids.group.choosing import choose
from fdbids.group.fitting import KS, MAX_EPOCHS, RECIPE, weighted_nodes
from fdbids.group.folds import repeated_folds
from fdbids.group.network import Trial, validation_scores
from fdbids.group.on_dhg import fit_network_on_dhg
from fdbids.group.plan import DEFAULT_CLINICAL
from fdbids.group.task import CLINICAL, WITH_FD, Task

RUN = Path(__file__).parents[1] / "run.py"


def cpu_seconds(function: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def training_times(features: str) -> tuple[float, float, float]:
    """CPU seconds a network: ours, dhg's loop alone, and dhg's with building its hypergraph.

    Ours always includes building the hypergraphs, and validating after every epoch.
    """
    cohort = simulate_cohort()
    outcome, clinical = cohort.participants["delta_ledd"], cohort.participants[[*DEFAULT_CLINICAL]]
    task = Task.from_frames("outcome", outcome, outcome > 0, clinical, cohort.fd)
    rows, _ = repeated_folds(task.labels, task.twins, 1, 0)[1, 1]
    trials = [
        Trial(*weighted_nodes(task, training, columns), task.part(held, columns)[0])
        for (training, held), columns in choose(task, rows, features, 0).inner
    ]
    batches = [cpu_seconds(validation_scores, trials, KS, MAX_EPOCHS, RECIPE, 0) for _ in range(5)]

    def on_dhg(epochs: int) -> float:
        each = [
            cpu_seconds(fit_network_on_dhg, trial.nodes, trial.labels, k, epochs, RECIPE, 0)
            for trial, k in zip(trials, KS[::2], strict=True)
        ]
        return float(np.mean(each))

    on_dhg(1)  # torch loads parts of itself on first use
    setup, whole = on_dhg(1), on_dhg(MAX_EPOCHS + 1)
    return float(np.median(batches)) / (len(trials) * len(KS)), whole - setup, whole


def command(*arguments: object) -> tuple[float, float]:
    """Wall seconds, and the peak of all the processes' resident memory in GB."""
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as log:
        words = [sys.executable, RUN, *map(str, arguments)]
        run = psutil.Popen(words, stdout=subprocess.DEVNULL, stderr=log)
        while run.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in [run, *run.children(True)]))
            time.sleep(0.1)
        if run.returncode:
            log.seek(0)
            sys.exit(log.read())
    return time.perf_counter() - start, peak / 2**30


def prepare(folder: Path, people: int, regions: int, seed: int = 0) -> tuple[Path, Path]:
    cohort = simulate_cohort(people, regions=regions, seed=seed)
    bids, out = folder / "bids", folder / "out"
    write_cohort(bids, cohort)
    write_results(out, bids, cohort.fd)
    return bids, out


def whole_runs(scratch: Path, quick: bool) -> dict[str, list[object]]:
    bids, out = prepare(scratch / "study", 220, 90)
    table = ["--features", bids / "derivatives" / "fd.tsv"]
    runs: dict[str, list[object]] = {
        "group, 220 people, table": [bids, scratch / "table", "group", *table],
        "group, 220 people, derivatives": [bids, out, "group"],
        "predict, 100 people": [
            *prepare(scratch / "new", 100, 90, 1),
            "predict",
            "--model",
            out / "group" / "model",
        ],
    }
    if not quick:
        runs["group, 220 people, 400 regions"] = [*prepare(scratch / "wide", 220, 400), "group"]
        runs["group, 2,200 people, derivatives"] = [*prepare(scratch / "long", 2200, 90), "group"]
    return runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nprocs", type=int, default=2)
    parser.add_argument("--quick", action="store_true", help="leave out the two large runs")
    options = parser.parse_args()

    print(
        f"| Network, {MAX_EPOCHS} epochs | Ours, ms | dhg's loop, ms | Ratio | With dhg's set-up |"
    )
    print("|---|---|---|---|---|")
    with threadpool_limits(1):
        for features in (CLINICAL, WITH_FD):
            ours, loop, whole = training_times(features)
            ratios = f"{loop / ours:.0f} | {whole / ours:.0f}"
            print(f"| {features} | {1e3 * ours:.1f} | {1e3 * loop:.0f} | {ratios} |")

    print("\n| Run | Seconds | In the time of so many dhg networks | Peak GB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, arguments in whole_runs(Path(scratch), options.quick).items():
            seconds, memory = command(*arguments, "--nprocs", options.nprocs)
            print(f"| {name} | {seconds:.1f} | {seconds / whole:.0f} | {memory:.2f} |", flush=True)


if __name__ == "__main__":
    main()
