"""Checks of a built image, for pytest: ``make container-test``. They need root and buildah."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from benchmarks.truth import measures
from fdbids.demo.cohort import write_cohort
from fdbids.demo.scans import write_scans

USER = 54321  # in no passwd file
MAX_GB = 2.5
# buildah cannot make the root read-only, nor, without a runtime, take the network away.
SANDBOX = """
set -e
root=$1 data=$2 out=$3 user=$4
shift 4
mount --bind -o ro "$root" "$root"
mount --bind -o ro "$data" "$root/data"
mount --bind "$out" "$root/out"
mount --rbind /dev "$root/dev"
mount -t proc proc "$root/proc"
mount -t tmpfs tmpfs "$root/tmp"
exec chroot --userspec="$user:$user" --groups= "$root" env -i HOME=/home "$@"
"""


def buildah(*arguments):
    return subprocess.check_output(["buildah", *arguments], text=True).strip()


@pytest.fixture(scope="module")
def container():
    name = buildah("from", "--pull-never", os.environ["FDBIDS_TEST_IMAGE"])
    yield name
    buildah("rm", name)


@pytest.fixture(scope="module")
def root(container):
    folder = Path(buildah("mount", container))
    for name in ("data", "out"):
        (folder / name).mkdir()
    return folder


@pytest.fixture(scope="module")
def config(container):
    return json.loads(buildah("inspect", container))["OCIv1"]["config"]


@pytest.fixture
def inside(root, config, tmp_path):
    """Run a command with ``data`` at /data, and the test's folder ``out`` at /out."""
    (out := tmp_path / "out").mkdir()
    os.chown(out, USER, USER)

    def run(data, *command):
        sandbox = ["unshare", "--mount", "--net", "sh", "-c", SANDBOX, "sh", root, data, out]
        done = subprocess.run(
            [*sandbox, str(USER), *config["Env"], *command], capture_output=True, text=True
        )
        print(done.stdout, done.stderr)
        assert done.returncode == 0
        return done

    return run


@pytest.fixture
def app(inside, config):
    def run(data, *arguments):
        done = inside(data, *config["Entrypoint"], "/data", "/out", *arguments)
        for complaint in ("Traceback", "Warning:", "Read-only", "Permission denied", "Matplotlib"):
            assert complaint not in done.stderr

    return run


def test_the_sandbox_is_what_it_claims(inside, tmp_path):
    script = "id -u; tail -n+3 /proc/net/dev | cut -d: -f1; touch /data/x ~/x /var/tmp/x || true"
    tmp_path.chmod(0o777)
    done = inside(tmp_path, "sh", "-c", script)
    assert done.stdout.split()[:2] == [str(USER), "lo"]
    assert inside(tmp_path, "tail", "-n+2", "/proc/net/route").stdout == ""
    assert done.stderr.count("Read-only file system") == 3


def test_the_image_is_small_and_has_no_cuda(root, config, inside, tmp_path):
    without_fsl = [f"--exclude={root}{e[7:]}" for e in config["Env"] if e.startswith("FSLDIR=")]
    size = int(subprocess.check_output(["du", "-sb", *without_fsl, root]).split()[0]) / 1e9
    print(f"{size:.2f} GB unpacked")
    assert size <= MAX_GB
    torch = inside(tmp_path, "python", "-c", "import torch; print(torch.__version__)")
    assert torch.stdout.endswith("+cpu\n")
    assert not list(root.glob("opt/fdbids/lib/*/site-packages/nvidia*"))
    assert not (root / "etc/pip.conf").exists()


def test_a_scan_is_measured_and_pooled(app, tmp_path):
    """A real head, which needs deepbet, where FDBIDS_TEST_DATA is set; else a simulated brain."""
    if real := os.getenv("FDBIDS_TEST_DATA"):
        bids, label = Path(real, "heads"), "chris"
    else:
        bids, label = write_scans(tmp_path / "bids", 1), "sim01"
    app(bids, "participant", "--participant-label", label)
    assert measures(tmp_path / "out", "fd").notna().sum(axis=None) == 90
    assert (tmp_path / f"out/sub-{label}.html").exists()
    app(bids, "group", "--participant-label", label)
    assert f"sub-{label}" in (tmp_path / "out/group/features.tsv").read_text()


def test_a_cohort_is_analysed_and_its_model_applied(app, tmp_path):
    write_cohort(cohort := tmp_path / "cohort")
    features = ("--features", "/data/derivatives/fd.tsv")
    app(cohort, "group", *features, "--repeats", "1", "--permutations", "19")
    assert "hgnn" in (tmp_path / "out/group/classification.tsv").read_text()
    assert (tmp_path / "out/group/report.html").exists()
    app(cohort, "predict", *features)
    assert (tmp_path / "out/predict/predictions.tsv").exists()
