import base64
import json
import signal
import subprocess
import sys
import time
from functools import partial
from xml.etree import ElementTree

import numpy as np
import pytest
import xarray as xr

import pdesmith
from pdesmith import InputError, Problem
from pdesmith.runs import listening
from pdesmith.solving.discretisations.grids.refinement import GridDiscretisation
from pdesmith.solving.stops import Reason, Stop

PLATE = Problem(
    "u_t = a*laplace(u)",
    parameters={"a": 1},
    domain={"y": [0, 2], "x": [0, 1], "t": [0, 0.1]},
    boundary={"x": "u = 0", "y": "periodic"},
    initial={"u": "sin(pi*x)*cos(pi*y)"},
)
FRONT = Problem(
    "u_t + u*u_x = 1e-5*u_xx",
    domain={"x": [-1, 1], "t": [0, 1]},
    boundary={"all": "u = 0"},
    initial={"u": "-sin(pi*x)"},
)


def plate(t, y, x, a=1):
    return np.sin(np.pi * x) * np.cos(np.pi * y) * np.exp(-2 * a * np.pi**2 * t)


def test_evaluation_anywhere():
    solution = pdesmith.solve(PLATE, tol=1e-8, frames=3)
    x, y = np.random.default_rng(0).uniform([[0], [-5]], [[1], [5]], (2, 300))
    assert solution.evaluate("u", x=x, y=y) == pytest.approx(plate(solution.times[:, None], y, x), abs=1e-8)
    assert solution.evaluate("u", x=0.3, y=2, t=0.05) == pytest.approx(plate(0.05, 2, 0.3), abs=1e-8)
    for wrong, message in [
        ({"x": 1.1, "y": 0}, "between"),
        ({"x": 0}, "needs"),
        ({"x": 0, "y": 0, "t": 0.02}, "output times"),
    ]:
        with pytest.raises(InputError, match=message):
            solution.evaluate("u", **wrong)


def test_the_run_folder(cli, tmp_path):
    (tmp_path / "p.toml").write_text(PLATE.to_toml())
    done = cli(
        "solve", "p.toml", "--set", "a=1/2", "--points", 9, "--frames", 3, "--vtk", "--out", "run", "--json"
    )
    assert (done.returncode, done.answer["status"], done.answer["method"]) == (0, "converged", "chebyshev")
    assert done.answer == json.loads((tmp_path / "run/result.json").read_text())
    assert "data:image/webp" in (tmp_path / "run/report.html").read_text()

    data = xr.load_dataset(tmp_path / "run/solution.nc")
    expected = plate(*np.ix_(np.linspace(0, 0.1, 3), np.linspace(0, 2, 9), np.linspace(0, 1, 9)), a=0.5)
    assert data.u.dims == ("t", "y", "x") and data.format == 1
    assert data.u.values == pytest.approx(expected, abs=1e-4)

    last = ElementTree.parse(tmp_path / "run/vtk.pvd").findall(".//DataSet")[-1]
    image = ElementTree.parse(tmp_path / "run" / last.get("file"))
    values = np.frombuffer(base64.b64decode(image.find(".//DataArray").text)[8:]).reshape(9, 9)
    assert image.find("ImageData").get("Spacing").split()[:2] == ["0.125", "0.25"]
    assert values == pytest.approx(expected[-1], abs=1e-4)  # VTK's first axis, x, runs fastest


def test_complex_fields_are_stored_as_two_parts(tmp_path):
    domain = {"x": [0, "2*pi"], "t": [0, 1]}
    problem = Problem("u_t = I*u_xx", domain=domain, boundary={"x": "periodic"}, initial={"u": "exp(2*I*x)"})
    pdesmith.solve(problem, out=tmp_path, report=False)
    data = xr.load_dataset(tmp_path / "solution.nc")
    assert abs(data.u_real + 1j * data.u_imag - np.exp(2j * data.x - 4j * data.t)).max() < 1e-4


def test_data_stands_for_expressions(tmp_path, meets):
    x, t = np.linspace(1, 0, 101), np.linspace(0, 1, 81)
    variables = {"start": ("x", np.cos(x)), "edge": ("t", np.exp(-t)), "k": (("x", "t"), np.ones((101, 81)))}
    xr.Dataset(variables, {"x": x, "t": t}).to_netcdf(tmp_path / "d.nc")
    problem = Problem(
        "u_t = dx(k*u_x)",
        domain={"x": [0, 1], "t": [0, 1]},
        definitions={name: {"file": "d.nc", "variable": name} for name in ("edge", "k")},
        boundary={"left": "u = edge", "right": "u = cos(1)*edge"},
        initial={"u": {"file": "d.nc", "variable": "start"}},
        folder=tmp_path,
    )
    meets(problem, {"u": "cos(x)*exp(-t)"})
    for changes, message in [
        ({"domain": {"x": [0, 1], "t": [0, 2]}}, "covers t from 0 to 1"),
        ({"initial": {"u": {"file": "d.nc", "variable": "strat"}}}, "did you mean 'start'"),
        ({"initial": {"u": {"file": "none.nc", "variable": "u"}}}, "does not exist"),
    ]:
        with pytest.raises(InputError, match=message):
            pdesmith.solve(problem.replaced(**changes))


@pytest.mark.parametrize("method", ["fourier", "chebyshev", "adaptive", "volumes"])
def test_any_method_can_be_asked_for(method, meets):
    domain = {"x": [0, "2*pi"], "t": [0, 1]}
    problem = Problem("u_t + u_x = -u", domain=domain, boundary={"x": "periodic"}, initial={"u": "sin(x)"})
    assert meets(problem, {"u": "sin(x - t)*exp(-t)"}, rtol=1e-5, method=method).method == method


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "fourier"}, "periodic along every axis"),
        ({"method": "chebychev"}, "did you mean 'chebyshev'"),
        ({"rtol": 0}, "positive"),
        ({"tol": float("nan")}, "positive"),
        ({"frames": 1}, "from 2"),
        ({"points": 10**6}, "the output would take"),
        ({"parameters": {"b": 1}}, "not a parameter"),
    ],
)
def test_wrong_options(options, message):
    with pytest.raises(InputError, match=message):
        pdesmith.solve(PLATE, **options)


@pytest.mark.parametrize(
    ("budget", "flag"), [({"max_seconds": 0.3}, "seconds"), ({"max_memory": 1e-3}, "memory")]
)
def test_a_budget_ends_the_solve(budget, flag):
    solution = pdesmith.solve(FRONT, rtol=1e-10, frames=1000, **budget)
    assert solution.status == "not_converged" and f"`max_{flag}`" in solution.message


def test_an_interrupt_keeps_the_best_solution_so_far():
    def interrupt(event):
        if event.kind == "progress" and finished:
            raise KeyboardInterrupt
        finished.extend([event] * (event.kind == "experiment"))

    finished = []
    with listening(interrupt):
        solution = pdesmith.solve(PLATE, rtol=1e-10, frames=3)
    assert (solution.status, solution.message) == ("not_converged", "interrupted")
    assert solution.evaluate("u", x=0.5, y=0, t=0.1) == pytest.approx(plate(0.1, 0, 0.5), abs=1e-5)


def test_ctrl_c_writes_the_run(tmp_path):
    (tmp_path / "p.toml").write_text(FRONT.to_toml())
    command = [
        sys.executable,
        "-m",
        "pdesmith",
        "solve",
        "p.toml",
        "--rtol",
        "1e-10",
        "--out",
        "run",
        "--json",
        "--no-report",
    ]
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a job in the background ignores Ctrl-C
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, preexec_fn=heed) as process:
        journal = tmp_path / "run/.unfinished/events.jsonl"
        while process.poll() is None and not (journal.exists() and '"experiment"' in journal.read_text()):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        answer = json.loads(process.communicate()[0])
    assert process.returncode == 1 and answer["message"].startswith("interrupted")
    assert xr.load_dataset(tmp_path / "run/solution.nc").status == "not_converged"


def stopped_at_substeps(monkeypatch, substeps, problem, **options):
    """The budget ends in the first run with steps that short."""
    run = GridDiscretisation.run

    def limited(self, grid, count, previous):
        if count >= substeps:
            raise Stop(Reason.OUT_OF_TIME, limit=1)
        return run(self, grid, count, previous)

    monkeypatch.setattr(GridDiscretisation, "run", limited)
    return pdesmith.solve(problem, frames=2, **options)


def test_a_budget_that_ends_in_the_check_of_time_keeps_the_finest_run(monkeypatch):
    rod = pdesmith.Problem(
        "u_t = u_xx", domain={"x": [0, 1], "t": [0, 1]}, boundary={"all": "u = 0"}, initial={"u": "sin(pi*x)"}
    )
    solution = stopped_at_substeps(monkeypatch, 2, rod)
    assert not solution.ok and solution._run.counts == solution.experiments[-1]["unknowns"]


def test_an_error_in_time_is_not_blamed_on_a_jump(monkeypatch):
    soliton = pdesmith.Problem(
        "u_t + 6*u*u_x + u_xxx = 0",
        domain={"x": [-30, 30], "t": [0, 1]},
        boundary={"all": "periodic"},
        initial={"u": "2*sech(x)^2"},
    )
    finished = pdesmith.solve(soliton, rtol=1e-6, frames=2)
    solution = stopped_at_substeps(monkeypatch, finished.experiments[-1]["steps"] // 16, soliton, rtol=1e-6)
    assert solution.experiments[-1]["time_error"] > 2e-6 and solution.message.endswith("ran out")
