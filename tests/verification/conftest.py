import tomllib
from pathlib import Path

import pytest

CORPUS = Path(__file__).parent / "corpus"


class Entry:
    """A solver with its problem."""

    def __init__(self, name, folder=CORPUS):
        self.path, self.problem = folder / f"{name}.py", folder / f"{name}.toml"

    def text(self, *edits):
        """With each old passage replaced by the new one that follows it."""
        text = self.path.read_text()
        for old, new in zip(edits[::2], edits[1::2], strict=True):
            assert text.count(old) == 1
            text = text.replace(old, new)
        return text

    def function(self, *edit):
        names = {}
        exec(compile(self.text(*edit), self.path, "exec"), names)
        return names["solve"]


@pytest.fixture(scope="session")
def corpus():
    return Entry


@pytest.fixture(scope="session")
def practice():
    """Small solvers with the habits and the faults of real ones."""
    return lambda name: Entry(name, CORPUS.with_name("practice"))


def pytest_generate_tests(metafunc):
    if "sound" in metafunc.fixturenames:
        names = sorted(path.stem for path in CORPUS.glob("*.py"))
        metafunc.parametrize("sound", list(map(Entry, names)), ids=names)
    if "fault" in metafunc.fixturenames:
        table = tomllib.loads((CORPUS / "faults.toml").read_text())
        faults = {f"{s}.{name}": {**f, "solver": Entry(s)} for s in table for name, f in table[s].items()}
        metafunc.parametrize("fault", list(faults.values()), ids=list(faults))
