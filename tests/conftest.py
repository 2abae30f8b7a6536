import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

RUN = Path(__file__).parents[1] / "run.py"


@pytest.fixture(scope="session")
def real_data():
    """The folder of real scans and tables, which is not part of the project."""
    folder = os.environ.get("FDBIDS_TEST_DATA")
    if not folder:
        pytest.skip("FDBIDS_TEST_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def fdbids():
    """Run the command as a user would, in a process of its own."""

    def run(*arguments, code=0, **options):
        command = [sys.executable, RUN, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=1800, **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == code, done.stdout + done.stderr
        return done

    return run
