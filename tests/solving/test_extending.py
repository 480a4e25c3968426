"""A discretisation and a stepper, each added as docs/architecture.md says."""

from dataclasses import replace

import numpy as np
import pytest

import pdesmith
from pdesmith.language import numeric
from pdesmith.numerics.runge_kutta import TABLEAUX, Tableau, runge_kutta
from pdesmith.numerics.stepping import EqualSteps, Step, march
from pdesmith.solving import discretisations
from pdesmith.solving.discretisations.grids.axis import per_field
from pdesmith.solving.discretisations.grids.periodic import PeriodicAxis
from pdesmith.solving.discretisations.grids.refinement import GridDiscretisation
from pdesmith.solving.discretisations.grids.runs import GridRun
from pdesmith.solving.experiments.laboratory import Laboratory, Setting
from pdesmith.solving.stops import Unsuitable

SSPRK3 = Tableau(((1,), (1 / 4, 1 / 4), (1 / 6, 1 / 6, 2 / 3)), is_explicit=True)


class CentralDifferences(GridDiscretisation):
    """For ``u_t = f(t, x, u, u_x, u_xx)`` on a ring."""

    name, time_order, cost = "differences", 3, 1e-7
    reason = "central differences of second order"

    def __init__(self, task):
        if task.problem.periodic != {"x"} or task.system.rates != [1]:
            raise Unsuitable("they need one field on a ring")
        self.task = task

    def first_grid(self):
        return (PeriodicAxis(self.task.system.ranges[0][0], self.task.system.lengths[0], 16),)

    def next_grid(self, run):
        return (replace(run.grid[0], size=2 * run.grid[0].size),), True

    def solved_on(self, grid, substeps, previous):
        system, times, (axis,) = self.task.system, self.task.times, grid
        mesh, h, jets = [axis.nodes()], axis.length / axis.size, system.jets(system.residuals[0])
        residual = system.compile(system.residuals, list(jets), mesh)

        def rate(t, u):
            left, right = np.roll(u, 1), np.roll(u, -1)
            derivatives = u, (right - left) / (2 * h), (right - 2 * u + left) / h**2
            return -residual(t, *[0 if jet.rate else derivatives[jet.orders[0]] for jet in jets.values()])[0]

        start = Step(times[0], system.initial_state(mesh)[0])
        count = substeps * int(np.ceil((times[1] - times[0]) / h**2))
        stepper = runge_kutta(SSPRK3, lambda stage: stage.base + stage.size * rate(*stage.before))
        steps = march(stepper, EqualSteps(count), start, times[1:])
        frames = np.array(
            [start.state, *[step.state for step, is_frame in self.task.framed(steps) if is_frame]]
        )
        return GridRun(
            grid=grid, frames=frames, magnitudes=per_field(frames, 1), steps=count * len(times[1:])
        )


def drifting(**tables):
    given = {"boundary": {"all": "periodic"}, "initial": {"u": "sin(x)"}, "parameters": {"D": 0.1}}
    return pdesmith.Problem("u_t + u_x = D*u_xx", domain={"x": [0, "2*pi"], "t": [0, 1]}, **given | tables)


def test_a_new_discretisation_gets_the_controller_and_the_solution(monkeypatch, meets, tmp_path):
    monkeypatch.setitem(discretisations.DISCRETISATIONS, "differences", f"{__name__}:CentralDifferences")
    solution = meets(
        drifting(), {"u": "exp(-t/10)*sin(x - t)"}, rtol=1e-3, method="differences", out=tmp_path
    )
    assert solution.method == "differences" and (tmp_path / "report.html").exists()
    errors = [run["space_error"] for run in solution.experiments if run["space_error"]]
    assert errors == sorted(errors, reverse=True) and len(errors) > 1
    with pytest.raises(pdesmith.InputError, match="one field on a ring"):
        pdesmith.solve(drifting(boundary={"all": "u = 0"}), method="differences")


def test_a_new_tableau_steps_any_experiment_at_its_order(monkeypatch):
    monkeypatch.setitem(TABLEAUX, "ssprk3", SSPRK3)
    uniform = pdesmith.Problem(
        "u_t = u_xx/100 - u^2",
        domain={"x": [0, 1], "t": [0, 1]},
        boundary={"all": "periodic"},
        initial={"u": "1"},
        exact={"u": "1/(1 + t)"},
    )
    coarse, fine = (Laboratory(uniform).run(Setting(8, nt, "ssprk3")).max_error for nt in (40, 80))
    assert np.log2(coarse / fine) == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize("method", ["fourier", "chebyshev"])
def test_other_values_of_a_parameter_compile_nothing(method, meets):
    problem = drifting()
    pdesmith.solve(problem, rtol=1e-6, frames=5, method=method).to_xarray()
    compiled = numeric._planned.cache_info().misses
    for value in (0.2, 0.37):
        meets(problem, {"u": f"exp(-{value}*t)*sin(x - t)"}, method=method, parameters={"D": value})
    assert numeric._planned.cache_info().misses == compiled
