"""Shock speeds and the entropy condition."""

import numpy as np
import pytest

from pdesmith import Problem, load, verify
from pdesmith.verification.diagnosis.entropy import Characteristics

ROE = "np.where(u + right > 0, u * u, right * right) / 2"
GODUNOV = "np.maximum(np.maximum(u, 0) ** 2, np.minimum(right, 0) ** 2) / 2"


def burgers(start, end=0.4):
    domain = {"x": [0, 2], "t": [0, end]}
    return Problem("u_t + u*u_x = 0", domain=domain, boundary={"x": "periodic"}, initial={"u": start})


def test_a_bore_at_the_wrong_speed(practice):
    verdict = verify(practice("wrong_bore").function(), practice("wrong_bore").problem)
    assert verdict.status == "failed"
    assert "conserves q" in verdict.findings[0].message


def test_an_expansion_shock(practice):
    entry = practice("expansion_shock")
    assert "entropy" in verify(entry.function(), entry.problem).findings[0].message
    assert verify(entry.function(ROE, GODUNOV), entry.problem).ok


def test_a_transonic_fan_is_tried_though_the_problem_has_none(practice):
    verdict = verify(practice("expansion_shock").function(), burgers("where(0.5 < x < 1.5, 1, 0.2)"))
    assert "transonic" in verdict.message
    assert "entropy" in verdict.findings[0].message


def test_a_smooth_problem_needs_no_flux_form(practice):
    upwind = practice("expansion_shock").function("F - np.roll(F, 1)", "u * (u - np.roll(u, 1))")
    verdict = verify(upwind, burgers("0.6 + 0.2*sin(pi*x)"))
    assert verdict.ok, str(verdict)
    assert "shocks: the problem as written has none" in verdict.untested


def test_the_edges_of_a_fan_in_shallow_water_are_conjugate_depths(practice):
    waves = Characteristics(load(practice("wrong_bore").problem), "x")
    (deep, inflow), (shallow, outflow) = waves.transonic_fan(np.array([2.0, 0.0]), np.ones(2))
    froude = outflow / np.sqrt(9.81 * shallow**3)
    assert froude > 1
    assert inflow == pytest.approx(outflow)
    assert deep / shallow == pytest.approx((np.sqrt(1 + 8 * froude**2) - 1) / 2)  # Belanger's equation
