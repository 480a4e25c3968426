"""Solvers in other languages: the files that they get, and those that they write."""

import shutil
import subprocess
from pathlib import Path

import meshio
import numpy as np
import pytest
import xarray as xr

from pdesmith import InputError, Problem, load, verify
from pdesmith.testing import Case, assert_solves
from pdesmith.verification import Crash, bubblewrap_works, written_case
from pdesmith.verification.commands import case_files
from pdesmith.verification.outputs import read_output
from pdesmith.verification.results import read_results

FOLDER = Path(__file__).parent / "languages"
ROD, BUILD = FOLDER / "rod.toml", "cc rod.c -lm -o rod && ./rod"
AWKWARD = Problem(
    "u_t = D*u_xx + d*u + κ",
    parameters={"D": 1, "d": 2},
    definitions={
        "κ": "where(x < 0.5 and t > 0, 0, 2) + max(x, 1)/3 + abs(x - 1)^1.5 + sech(x) + sign(x) + erf(pi*x)"
    },
    domain={"x": [0, 1], "t": [0, 1]},
    boundary={"x": "u = 0"},
    initial={"u": "0"},
)
PRINTERS = {
    "main.c": (
        '#include <stdio.h>\n#include "case.h"\nint main(void) { printf("%.17g", CALL); }',
        "cc main.c -lm",
    ),
    "main.f90": ("use pdesmith_case\nprint *, CALL\nend", "gfortran case.f90 main.f90"),
}


@pytest.mark.parametrize("name", PRINTERS)
def test_a_compiler_agrees_with_numpy(name, tmp_path):
    program, build = PRINTERS[name]
    call = "parameter_d_2*definition_kappa(case_times[4], domain_x_high/4)"
    call = call if name == "main.c" else call.replace("[4]", "(5)")
    for file, text in (case_files(written_case(AWKWARD), 8) | {name: program.replace("CALL", call)}).items():
        (tmp_path / file).write_text(text, "utf-8")
    printed = subprocess.check_output(f"{build} && ./a.out", shell=True, cwd=tmp_path)
    assert float(printed) == pytest.approx(2 * Case.of(AWKWARD, 8).definitions["κ"](0.5, 0.25), rel=1e-13)


def test_a_c_program_passes():
    verdict = assert_solves(FOLDER / "rod.c", ROD, order=2, command=BUILD)
    assert "the start, boundary values, a source" in verdict.tested[0]


def test_a_fortran_program_passes_with_its_walls_built_in():
    verdict = assert_solves(FOLDER / "rod.f90", ROD, command="gfortran case.f90 rod.f90 && ./a.out")
    assert "case.boundary" in verdict.untested[0]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [("- u[i] * u[i]", "- 1.02 * u[i] * u[i]", "u^2 has coefficient -1.02"), ("FILE", "FIL", "FIL")],
)
def test_a_fault_in_c_is_found(old, new, words, tmp_path):
    (tmp_path / "rod.c").write_text((FOLDER / "rod.c").read_text().replace(old, new))
    assert words in verify(tmp_path / "rod.c", ROD, command=BUILD).findings[0].message


@pytest.mark.skipif(not bubblewrap_works(), reason="needs bubblewrap")
def test_a_command_is_confined(tmp_path):
    (private := tmp_path / "private.txt").write_text("error: a secret")
    verdict = verify(FOLDER / "rod.c", ROD, command=f"touch {tmp_path}/mark; cat {private}; exit 1")
    assert verdict.isolation == "bubblewrap"
    assert "secret" not in str(verdict)
    assert not (tmp_path / "mark").exists()


def test_cases_are_written_out_and_judged_later(tmp_path):
    cases = tmp_path / "cases"
    for _ in range(4):
        if (verdict := verify(cases, ROD, offline=True)).status != "inconclusive":
            break
        for name in (cases / "waiting.txt").read_text().split():
            shutil.copy(FOLDER / "rod.c", cases / name)
            subprocess.run(BUILD, shell=True, cwd=cases / name, check=True)
    assert verdict.ok, str(verdict)
    assert not (cases / "waiting.txt").exists()
    for path in cases.glob("*/result.csv"):
        np.savetxt(
            path, np.loadtxt(path, delimiter=",", skiprows=1) * [1, 1, 1.01], header="t x u", comments=""
        )
    assert verify(cases, ROD, offline=True).status != "passed"


def test_a_saved_case_loads_the_same(tmp_path):
    case = Case.of(AWKWARD, 16, dt=0.05)
    case.save(tmp_path / "case.json")
    loaded, x = Case.load(tmp_path / "case.json"), np.linspace(0, 1, 7)
    assert (loaded.n, loaded.dt, loaded.parameters) == (16, 0.125 / 3, {"D": 1, "d": 2})
    assert loaded.definitions["κ"](0.3, x) == pytest.approx(case.definitions["κ"](0.3, x), rel=1e-14)
    (tmp_path / "case.json").write_text('{"n": 8}')
    with pytest.raises(InputError, match="not a saved case"):
        Case.load(tmp_path / "case.json")


def output_in(folder, problem):
    return read_output(read_results(folder, problem, 0), written_case(problem), 8, frozenset())


def test_netcdf_with_an_axis_for_each_field(corpus, tmp_path):
    t, faces = np.linspace(0, 1, 9), np.linspace(0, 1, 11)
    centres = faces[:-1] + 0.05
    fields = {"p": (("x", "time"), np.outer(centres, t)), "u": (("time", "x_u"), np.outer(t, faces**2))}
    xr.Dataset(fields, {"time": t, "x": centres, "x_u": faces}).to_netcdf(
        tmp_path / "result.nc", engine="h5netcdf"
    )
    output = output_in(tmp_path, load(corpus("sound_staggered").problem))
    assert output.fields["p"] == pytest.approx(np.outer(t, centres))
    assert output.fields["u"] == pytest.approx(np.outer(t, centres**2))


@pytest.mark.parametrize("suffix", [".vtu", ".csv"])
def test_a_mesh_in_a_file(corpus, tmp_path, suffix):
    problem = load(corpus("holed_skfem").problem)
    mesh = Case.of(problem, 16).mesh
    x, y = mesh.points.T
    if suffix == ".vtu":
        meshio.Mesh(np.c_[x, y, 0 * x], [("triangle", mesh.cells)], {"u": x * y}).write(
            tmp_path / "result.vtu"
        )
    else:
        np.savetxt(tmp_path / "result.csv", np.c_[x * y, y, x], delimiter=",", header="u,y,x", comments="")
    nodes, values = output_in(tmp_path, problem).own["u"]
    assert len(values) == len(x)
    assert values == pytest.approx(nodes.points.prod(axis=0))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("t,x,v\n0,0,1\n0,1,1\n", "none of the fields"),
        ("x,u\n0,1\n1,1\n", 'no "t"'),
        ("t,x,u\n0,0,1\n1,1,1\n", "same nodes"),
        ("t,x,u\n0,0,1\n0,nan,1\n0,1,1\n", "no finite number"),
    ],
)
def test_a_bad_table_is_named(text, words, tmp_path):
    (tmp_path / "result.csv").write_text(text)
    with pytest.raises(Crash, match=words):
        output_in(tmp_path, load(ROD))


def test_a_result_cannot_be_a_link_to_another_file(tmp_path):
    (tmp_path / "other.csv").write_text("t,x,u\n0,0,1\n0,1,1\n")
    (folder := tmp_path / "case").mkdir()
    (folder / "result.csv").symlink_to(tmp_path / "other.csv")
    with pytest.raises(Crash, match="outside"):
        output_in(folder, load(ROD))
