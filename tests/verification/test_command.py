"""The command, its report, and the helper for users' own tests."""

import json

import pytest

from pdesmith import InputError, verify
from pdesmith.testing import assert_solves


def test_a_pass_is_recorded_with_its_pictures(cli, corpus, tmp_path):
    entry = corpus("burgers_differences")
    done = cli("verify", entry.path, entry.problem, "--order", "2", "--json", "--out", "run")
    assert (done.returncode, done.answer["status"], done.answer["findings"]) == (0, "passed", [])
    assert done.answer["order"] == pytest.approx(2, abs=0.05)
    assert json.loads((tmp_path / "run/result.json").read_text()) == done.answer
    assert (tmp_path / "run/report.html").read_text().count("<img") == 2


def test_a_failure_names_the_term(cli, corpus, tmp_path, number_in):
    entry = corpus("burgers_differences")
    (tmp_path / "solver.py").write_text(entry.text(" - u * u_x", ""))
    done = cli("verify", "solver.py", entry.problem, "--no-report")
    assert done.returncode == 1
    assert abs(number_in(done.stdout, "equation: u*u_x has coefficient NUMBER, expected 1")) <= 0.01


@pytest.mark.parametrize("name", ["plate_steady", "schroedinger_splitting", "vortex_spectral"])
def test_every_shape_of_output_has_a_report(corpus, tmp_path, name):
    verify(corpus(name).function(), corpus(name).problem, out=tmp_path)
    assert (tmp_path / "report.html").read_text().count("<img") == 2


def test_a_solvers_words_stay_text_in_the_report(corpus, tmp_path):
    def solve(case):
        raise ValueError("<script>")

    verify(solve, corpus("plate_steady").problem, out=tmp_path)
    assert "&lt;script&gt;" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"solver": "missing.py"}, "does not exist"),
        ({"order": 0}, "`order`"),
        ({"max_seconds": float("nan")}, "`max_seconds`"),
        ({"max_memory": -1}, "`max_memory`"),
        ({"allow": ["missing"]}, "not a folder"),
        ({"solver": print, "require_sandbox": True}, "cannot run in the sandbox"),
        ({"time_order": 2}, "steady"),
        ({"solver": print, "command": "true"}, "not a function"),
        ({"offline": True}, "not a folder"),
        ({"offline": True, "command": "true"}, "takes no `command"),
    ],
)
def test_bad_input_is_refused(corpus, tmp_path, change, words):
    entry = corpus("plate_steady")
    with pytest.raises(InputError, match=words):
        verify(**{"solver": entry.path, "problem": entry.problem, "out": tmp_path / "run", **change})
    assert not (tmp_path / "run").exists()


def test_assert_solves(corpus, number_in):
    entry = corpus("wave_leapfrog")
    assert assert_solves(entry.path, entry.problem, order=2).ok
    with pytest.raises(AssertionError) as raised:
        assert_solves(entry.function("speed**2 * np.diff", "speed * np.diff"), entry.problem, order=2)
    found = number_in(str(raised.value), "u_xx has coefficient NUMBER, expected 4")
    assert found == pytest.approx(2, abs=0.011)  # one unit of the last digit that is printed
