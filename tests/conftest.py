import gc
import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

# Numba's threads wait by spinning, which beside other workers makes a generated solver many times slower.
os.environ.setdefault("NUMBA_NUM_THREADS", "1")

gc.set_threshold(10_000)  # as the command does; SymPy makes many objects and little garbage

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest tests go first, or one of them would still run when the other workers are idle."""
    items.sort(key=lambda item: item.path.parent.name not in ("development", "formats"))
    gc.freeze()


@pytest.fixture(scope="session")
def public_data():
    """The folder of other people's data files, which is not part of the project."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data files are not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def number_in():
    """The number in a text at the place of NUMBER in some words. Its last digits depend on the machine."""

    def find(text, words):
        found = re.search(re.escape(words).replace("NUMBER", r"(-?\d+\.?\d*(?:e[-+]?\d+)?)"), text)
        assert found, f"{words!r} is not in {text!r}"
        return float(found[1])

    return find


@pytest.fixture(scope="session")
def surface():
    """The functions that list the public surface."""
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("formats") / "surface.py")))


@pytest.fixture
def cli(tmp_path):
    """Run the command in `tmp_path`. With --json, the parsed output is in `.answer`."""

    def run(*arguments):
        command = [sys.executable, "-m", "pdesmith", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert "Traceback" not in done.stderr, done.stderr
        done.answer = json.loads(done.stdout) if "--json" in arguments else None
        return done

    return run
