"""Sound solvers pass, and each single edit of one fails with the right first finding."""

import numpy as np
import pytest
import xarray as xr

from pdesmith import Problem, verify

# The orders that the methods have in theory. A spectral method has no order but a high one.
ORDERS = {"sheet_implicit": 1, "shock_volumes": 1, "slab_fipy": 1, "transport_upwind": 1, "drift_averages": 4}
SPECTRAL = {"kuramoto_spectral", "vortex_spectral"}


def test_a_sound_solver_passes_at_its_order(sound):
    verdict = verify(sound.function(), sound.problem)
    assert verdict.ok, str(verdict)
    assert not verdict.findings
    if sound.path.stem in SPECTRAL:
        assert verdict.order > 1.9
    else:
        assert verdict.order == pytest.approx(ORDERS.get(sound.path.stem, 2), abs=0.3)


def test_a_fault_is_found(fault, number_in):
    solver = fault["solver"]
    verdict = verify(solver.function(*fault["edit"]), solver.problem, order=fault.get("order"))
    assert verdict.status == "failed", str(verdict)
    first = verdict.findings[0]
    assert first.kind == fault["kind"], str(verdict)
    assert "where" not in fault or (first.term or first.side) in fault["where"], str(verdict)
    if "number" in fault:
        value, tolerance = fault["number"]
        assert number_in(first.message, fault["says"]) == pytest.approx(value, abs=tolerance)
    else:
        assert fault.get("says", "") in first.message


@pytest.mark.parametrize("name", ["burgers_differences", "heat_volumes", "kuramoto_spectral", "plate_steady"])
def test_a_demanded_order_is_met(corpus, name):
    verdict = verify(corpus(name).function(), corpus(name).problem, order=2, seed=1)
    assert verdict.ok, str(verdict)


def test_second_order_is_not_third(corpus):
    entry = corpus("wave_leapfrog")
    verdict = verify(entry.function(), entry.problem, order=3)
    assert [finding.kind for finding in verdict.findings] == ["order"]
    assert verdict.order == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize(
    ("edit", "found"),
    [
        ((), None),
        (("- u * u_x", "- 0.98 * u * u_x"), ("equation", "u*u_x", None)),
        (("(nu * u_xx", "(1.02 * nu * u_xx"), ("equation", "u_xx", None)),
        (("left(t + dt, x[0])", "-left(t + dt, x[0])"), ("boundary", None, "x-")),
    ],
)
def test_a_solver_without_a_source_is_compared_with_solve(corpus, edit, found):
    entry, names = corpus("burgers_differences"), {}
    exec(entry.text(*edit).replace(' + case.source["u"](t, x)', ""), names)
    verdict = verify(names["solve"], entry.problem, source=False)
    assert verdict.status == ("failed" if found else "passed"), str(verdict)
    assert (
        not found or (verdict.findings[0].kind, verdict.findings[0].term, verdict.findings[0].side) == found
    )


def test_a_fault_that_only_the_problem_as_written_shows(corpus):
    entry = corpus("fisher_pypde")
    tiring = entry.function("+ rate *", "+ (1 if t < 20 else 0.5) * rate *")
    longer = Problem.from_toml(
        entry.problem.read_text().replace("[0, 3]", "[0, 40]").replace("r = 1.0", "r = 0.1")
    )
    verdict = verify(tiring, longer)
    assert verdict.status == "failed"


def test_a_jump_in_conductivity_is_checked_without_a_source(corpus):
    layers = Problem(
        "u_t = div(k*grad(u))",
        definitions={"k": "where(x < 1, 1, 0.25)"},
        domain={"x": [0, 2], "t": [0, 0.2]},
        boundary={"all": "u_n = 0"},
        initial={"u": "cos(pi*x/2)"},
    )
    sample = '    k = case.definitions["k"](0.0, faces)\n'
    mean = '    k = 2 / sum(1 / case.definitions["k"](0.0, faces + side * h / 2) for side in (-1, 1))\n'
    verdict = verify(corpus("heat_volumes").function(sample, mean), layers)
    assert verdict.ok, str(verdict)
    assert any("case.source is zero" in note for note in verdict.notes)


def test_a_shock_at_the_wrong_speed_is_found_between_open_sides(corpus):
    step = Problem(
        "u_t + u*u_x = 0",
        domain={"x": [0, 1], "t": [0, 0.5]},
        boundary={"x-": "u = 1"},
        initial={"u": "where(x < 0.3, 1, 0.2)"},
    )
    periodic, behind = "(u**2 - np.roll(u, 1) ** 2) / 2", 'np.append(case.boundary["x-"]["u"](t, 0), u[:-1])'
    assert verify(corpus("shock_volumes").function(periodic, f"(u**2 - {behind} ** 2) / 2"), step).ok
    verdict = verify(corpus("shock_volumes").function(periodic, f"u * (u - {behind})"), step)
    assert [finding.kind for finding in verdict.findings][:1] == ["invariant"]


def test_a_coefficient_may_come_from_a_data_file(corpus, tmp_path):
    x = np.linspace(0, 2, 41)
    xr.Dataset({"k": ("x", 1 + np.sin(x) / 2)}, {"x": x}).to_netcdf(tmp_path / "k.nc", engine="h5netcdf")
    entry = corpus("heat_volumes")
    text = entry.problem.read_text().replace('"1 + x/2"', '{ file = "k.nc", variable = "k" }')
    problem = Problem.from_toml(text, tmp_path)
    assert verify(entry.function(), problem).ok
    verdict = verify(entry.function("(0.0, faces)", "(0.0, faces) * 1.02"), problem)
    assert (verdict.findings[0].kind, verdict.findings[0].term) == ("equation", "u_xx")
