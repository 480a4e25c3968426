"""A slow machine gives the same verdict as a fast one, or says that time ran out. The clock is faked."""

import itertools
from types import SimpleNamespace

import pytest

from pdesmith import load, verify
from pdesmith.solving import request
from pdesmith.verification import child, refinement, verifying
from pdesmith.verification.reference import reference_for

# A solver of the corpus, and an edit of it.
SOLVERS = {
    "sound": ("burgers_differences", ()),
    "wrong term": ("burgers_differences", ("(nu * u_xx", "(1.02 * nu * u_xx")),
    "wrong as written": (
        "fisher_pypde",
        ("rate * state * (1 - state)", "rate * state * (1 - state) * (state.data > 0.05)"),
    ),
}


@pytest.fixture
def judged(corpus, monkeypatch):
    def judge(name, seconds_per_run, **options):
        entry, now = corpus(SOLVERS[name][0]), [0.0]
        solve = entry.function(*SOLVERS[name][1])

        def timed(case):
            now[0] += seconds_per_run
            return solve(case)

        clock = SimpleNamespace(monotonic=lambda: now[0], process_time=lambda: now[0])
        for module in (child, refinement, verifying, request):
            monkeypatch.setattr(module, "time", clock)
        return verify(timed, entry.problem, **options)

    return judge


def untimed(verdict):
    runs = [(run.case, run.n, run.error) for run in verdict.runs]
    return verdict.status, verdict.message, verdict.findings, verdict.notes, runs


@pytest.mark.parametrize("name", SOLVERS)
def test_a_slow_machine_makes_the_same_runs(judged, name):
    assert untimed(judged(name, 5)) == untimed(judged(name, 0))


@pytest.mark.parametrize("name", SOLVERS)
@pytest.mark.parametrize("short_by", [1, 2, 3])
def test_a_verdict_that_is_cut_short_says_so(judged, name, short_by):
    due = len(judged(name, 0).runs)
    cut = judged(name, 120 / (due - short_by + 0.5))
    assert len(cut.runs) < due
    assert cut.status == "inconclusive"
    assert "max_seconds" in cut.message


def test_a_reference_ends_by_its_work_or_says_that_time_ran_out(corpus, monkeypatch):
    problem = load(corpus("shock_volumes").problem)
    monkeypatch.setattr(request, "time", SimpleNamespace(monotonic=lambda: 0.0))
    assert not reference_for(problem, 1e-9, 1e-9, "l1", work=0.1, seconds=5).is_out_of_time
    monkeypatch.setattr(request, "time", SimpleNamespace(monotonic=itertools.count().__next__))
    assert reference_for(problem, 1e-9, 1e-9, "l1", work=0.1, seconds=5).is_out_of_time
