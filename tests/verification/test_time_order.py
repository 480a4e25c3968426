"""The order in time alone. The expected orders are the textbook's."""

import numpy as np
import pytest

from pdesmith import verify

OWN_STEP, LAST_STAGE = "0.4 * dx * dx / D", "f(t + h, q)"


@pytest.mark.parametrize(
    "step", [OWN_STEP, "case.dt", f"case.dt or {OWN_STEP}", f"min(case.dt or 1, {OWN_STEP})"]
)
def test_a_wrong_stage_time_is_of_first_order(practice, step):
    entry = practice("wrong_stage_time")
    verdict = verify(entry.function(OWN_STEP, step), entry.problem, time_order=3)
    assert verdict.status == "failed", str(verdict)
    assert verdict.time_order == pytest.approx(1, abs=0.1)
    assert "case.source" in verdict.findings[0].message
    mended = verify(
        entry.function(OWN_STEP, step, LAST_STAGE, "f(t + h / 2, q)"), entry.problem, time_order=3
    )
    assert mended.ok, str(mended)
    assert mended.time_order == pytest.approx(3, abs=0.1)


def test_the_order_is_measured_unasked_if_the_solver_takes_a_step(corpus):
    entry = corpus("sound_staggered")
    assert verify(entry.function(), entry.problem).time_order == pytest.approx(4, abs=0.1)


@pytest.mark.parametrize(("weight", "status"), [(1, "passed"), (0.95, "failed")])
def test_lax_wendroff_is_of_second_order_with_its_whole_correction(corpus, weight, status):
    def solve(case):
        x, h = np.linspace(*case.domain["x"], case.n, endpoint=False, retstep=True)
        gap = case.times[1] - case.times[0]
        steps = round(gap / case.dt) if case.dt else int(np.ceil(gap / (0.8 * h)))
        frames, courant = [case.initial["u"](x)], case.parameters["c"] * gap / steps / h
        for _ in case.times[1:]:
            u = frames[-1]
            for _ in range(steps):
                behind, ahead = np.roll(u, 1), np.roll(u, -1)
                u = u - courant / 2 * (ahead - behind) + weight * courant**2 / 2 * (ahead - 2 * u + behind)
            frames.append(u)
        return {"t": case.times, "x": x, "u": np.array(frames)}

    verdict = verify(solve, corpus("drift_averages").problem, time_order=2)
    assert verdict.status == status, str(verdict)


def test_a_step_that_cannot_be_set_is_inconclusive(practice):
    entry = practice("tolerance_floor")
    assert verify(entry.function(), entry.problem, time_order=2).status == "inconclusive"
