"""Runs on a real SLURM: the one that `make slurm-start` starts, and never anyone's cluster."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import yaml
from execution.test_interruptions import is_gone, wait_until
from scanfiles import digests, place, segmented_set

from fdbids.demo.scans import write_scans

ROOT = Path(__file__).parents[2]


def slurm(*command, **options):
    return subprocess.check_output(list(map(str, command)), text=True, **options)


def queue(*options):
    return slurm("squeue", "--noheader", "--format=%A", *options).split()


@pytest.fixture(scope="module", autouse=True)
def _test_cluster():
    config = Path(os.getenv("SLURM_CONF", ""))
    if not (config.is_file() and "ClusterName=fdbids-test\n" in config.read_text()):
        pytest.skip("SLURM_CONF does not name the test SLURM; run `make slurm-test`")
    if subprocess.run(["scontrol", "ping"], capture_output=True).returncode:
        pytest.skip("the test SLURM is not up; run `make slurm-test`")


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Folders with awkward names, an environment whose TMPDIR can be watched, and a plugin file."""
    base = tmp_path / "Ann's study"
    (scratch := base / "t m p").mkdir(parents=True)
    monkeypatch.chdir(base)
    env = {**os.environ, "TMPDIR": str(scratch)}
    env.pop("LOGNAME", None)

    def plugin(name, **arguments):
        (file := base / "plugin.yml").write_text(
            yaml.safe_dump({"plugin": name, "plugin_args": arguments})
        )
        return "--use-plugin", file

    yield SimpleNamespace(base=base, out=base / "out put", scratch=scratch, env=env, plugin=plugin)
    slurm("scancel", "--partition=test")
    wait_until(lambda: not queue())


@pytest.fixture(scope="module")
def mixed(fdbids, tmp_path_factory):
    """A damaged scan and two that are registered, with what a local run makes of them."""
    bids, out = write_scans(tmp_path_factory.mktemp("b i d s"), 2), tmp_path_factory.mktemp("out")
    place(bids, "sub-bad_T1w.nii.gz", b"not an image")
    local = fdbids(bids, out, "participant", code=65)
    return SimpleNamespace(bids=bids, files=digests(out), error=local.stderr.splitlines()[-1])


@pytest.fixture(scope="module")
def phantoms(tmp_path_factory):
    return segmented_set(tmp_path_factory.mktemp("phantoms"), 2)


def measuring(phantoms, run):
    return phantoms, run.out, "participant", "--derivatives", phantoms / "derivatives/own"


def start(*arguments, env):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(
        [sys.executable, ROOT / "run.py", *arguments],
        env=env,
        text=True,
        **pipes,
    )


def job_at_work(scratch):
    """Wait for an image of a head on disk. Returns the job, its worker and all its processes."""
    head = wait_until(lambda: next(scratch.glob("fdbids-*/*/*/conform/head.nii"), None))
    for job in queue("--states=R"):
        rows = slurm("scontrol", "listpids", job).splitlines()[1:]
        with suppress(psutil.NoSuchProcess):
            processes = [psutil.Process(int(row.split()[0])) for row in rows]
            if workers := [p for p in processes if Path(p.cwd()).is_relative_to(head.parents[2])]:
                return job, workers[0], processes
    return job_at_work(scratch)  # the worker was between two nodes


def array_script():
    return re.search(r"```bash\n(#!.*?)```", (ROOT / "docs/install.md").read_text(), re.S)[1]


def submit_array(bids, run, tasks):
    (script := run.base / "array.sh").write_text(array_script())
    env = {**run.env, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    slurm("sbatch", f"--array={tasks}", script, bids, run.out, cwd=run.base, env=env)


def test_a_plugin_equals_a_local_run_with_one_job_a_scan(fdbids, mixed, run):
    # Nothing that decides a result may depend on the environment being handed on.
    template = f'#!/bin/bash\nexport TMPDIR="{run.scratch}"'
    plugin = run.plugin("SLURM", sbatch_args="--export=NONE --comment='a; b'", template=template)
    before = set(queue("--states=all"))
    done = fdbids(mixed.bids, run.out, "participant", *plugin, code=65, env=run.env)
    assert done.stderr.splitlines()[-1] == mixed.error
    assert "2 measured, 0 already done, 1 failed" in done.stdout
    assert digests(run.out) == mixed.files
    assert len(set(queue("--states=all")) - before) == 3
    assert not list(run.scratch.iterdir())
    assert not list(run.out.glob(".fdbids/staging/*"))


def test_the_documented_array_equals_a_local_run(mixed, run):
    submit_array(mixed.bids, run, "0-2")
    wait_until(lambda: not queue())
    assert digests(run.out) == mixed.files
    assert mixed.error in next(run.base.glob("*_0.log")).read_text()
    assert not list(run.scratch.iterdir())


def test_scancel_ends_an_array_task_with_its_worker_and_files(mixed, run):
    submit_array(mixed.bids, run, "1")
    job, worker, processes = job_at_work(run.scratch)
    assert os.getpgid(worker.pid) == worker.pid
    slurm("scancel", job)
    wait_until(lambda: not queue() and all(map(is_gone, processes)))
    assert not list(run.scratch.iterdir())


def test_a_cancelled_job_costs_one_scan_and_leaves_no_head(fdbids, phantoms, run):
    command = [*measuring(phantoms, run), *run.plugin("SLURM", sbatch_args="--exclusive")]
    submitter = start(*command, env=run.env)
    job, worker, processes = job_at_work(run.scratch)
    worker.suspend()  # or it might finish first
    slurm("scancel", job)
    out, err = submitter.communicate(timeout=600)
    assert submitter.returncode == 1
    assert "1 measured, 0 already done, 1 failed" in out
    [log] = run.out.glob("logs/*_slurm.txt")
    assert f"ended without a result; its log is {log}" in err
    assert "CANCELLED" in log.read_text()
    assert not list(run.base.rglob("crash-*"))
    assert all(map(is_gone, processes))
    assert not list(run.scratch.iterdir())

    again = fdbids(*command, "-w", work := run.base / "w k", env=run.env)
    assert "1 measured, 1 already done" in again.stdout
    assert len(list(work.glob("*/*/conform/head.nii"))) == 1
    assert not log.exists()


def test_a_killed_worker_is_reported_as_it_is_locally(phantoms, run):
    one = ("--participant-label", "0")
    submitter = start(*measuring(phantoms, run), *one, *run.plugin("SLURM"), env=run.env)
    job_at_work(run.scratch)[1].kill()
    assert "Its worker was killed" in submitter.communicate(timeout=600)[1]
    assert submitter.returncode == 1
    assert not list(run.scratch.iterdir())


def test_stopping_fdbids_cancels_its_jobs_and_no_others(phantoms, run):
    other = slurm("sbatch", "--parsable", "--hold", "--wrap=true", cwd=run.base).strip()
    submitter = start(
        *measuring(phantoms, run), *run.plugin("SLURM", sbatch_args="--hold"), env=run.env
    )
    wait_until(lambda: len(queue()) == 3)
    submitter.send_signal(signal.SIGINT)
    assert "Traceback" not in submitter.communicate(timeout=600)[1]
    assert submitter.returncode == 130
    assert queue() == [other]


def test_max_jobs_holds_and_jobs_cancelled_while_waiting_do_not_hang_the_run(phantoms, run):
    plugin = run.plugin("SLURM", sbatch_args="--hold", max_jobs=1)
    submitter = start(*measuring(phantoms, run), *plugin, env=run.env)
    for _ in range(2):
        [job] = wait_until(queue)
        slurm("scancel", job)
    assert submitter.communicate(timeout=600)[1].count("never started") == 2
    assert submitter.returncode == 1


def test_options_that_slurm_refuses_stop_the_run_at_once(fdbids, phantoms, run):
    plugin = run.plugin("SLURMGraph", sbatch_args="--partition=absent")
    refused = fdbids(*measuring(phantoms, run), *plugin, code=64)
    assert "invalid partition" in refused.stderr
    assert not queue()
