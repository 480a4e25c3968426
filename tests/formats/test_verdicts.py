"""The comparison with the release's verdicts, in benchmarks/verdicts.py."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

SCRIPT = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "verdicts.py")))
MET, MISSED = ("converged", True, 1e-9), ("not_converged", False, 1e-3)


@pytest.mark.parametrize(
    ("old", "new", "how"),
    [
        (MET, ("converged", True, 9e-7), None),
        (MET, MISSED, "an answer lost"),
        (MISSED, MET, None),
        (MISSED, ("converged", False, 1e-3), "a false claim"),
        (MISSED, ("not_converged", False, 0.1), "ten times the error"),
        (MISSED, ("crash", False, None), "a crash"),
        (("converged", False, 1e-3), MISSED, None),
        (("accepted", True, None), ("ambiguous", True, None), "an answer lost"),
        (("exhausted", None, None), ("accepted", None, None), "not scored, so judge it by eye"),
    ],
)
def test_a_worse_verdict_is_noticed(old, new, how):
    assert SCRIPT.worsening(*(SCRIPT.Verdict("classic", "case", *one, False) for one in (old, new))) == how


def test_the_record_is_read_without_loss(tmp_path):
    SCRIPT.write(tmp_path / "copy.csv", SCRIPT.read(SCRIPT.RECORD))
    assert (tmp_path / "copy.csv").read_text() == SCRIPT.RECORD.read_text()
