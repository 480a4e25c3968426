import tomllib
from pathlib import Path

import pytest

CORPUS = Path(__file__).parent / "corpus"


class Entry:
    """A solver of the corpus, with its problem."""

    def __init__(self, name):
        self.path, self.problem = CORPUS / f"{name}.py", CORPUS / f"{name}.toml"

    def text(self, old=None, new=None):
        text = self.path.read_text()
        assert old is None or text.count(old) == 1
        return text if old is None else text.replace(old, new)

    def function(self, *edit):
        names = {}
        exec(compile(self.text(*edit), self.path, "exec"), names)
        return names["solve"]


@pytest.fixture(scope="session")
def corpus():
    return Entry


def pytest_generate_tests(metafunc):
    if "sound" in metafunc.fixturenames:
        names = sorted(path.stem for path in CORPUS.glob("*.py"))
        metafunc.parametrize("sound", list(map(Entry, names)), ids=names)
    if "fault" in metafunc.fixturenames:
        table = tomllib.loads((CORPUS / "faults.toml").read_text())
        faults = {f"{s}.{name}": {**f, "solver": Entry(s)} for s in table for name, f in table[s].items()}
        metafunc.parametrize("fault", list(faults.values()), ids=list(faults))
