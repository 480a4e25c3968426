"""Regions, Gmsh files, the names of sides, and what a run writes."""

import subprocess
import sys

import meshio
import numpy as np
import pytest
import xarray as xr
from scipy.spatial import Delaunay

from pdesmith import InputError

SQUARE = "rectangle(0, 1, 0, 1)"
FORMAT_4 = """$MeshFormat
4.1 0 8
$EndMeshFormat
$PhysicalNames
2
1 7 "inlet"
2 8 "body"
$EndPhysicalNames
$Entities
0 1 1 0
1 0 0 0 0 1 0 1 7 0
1 0 0 0 1 1 0 1 8 0
$EndEntities
$Nodes
1 4 1 4
2 1 0 4
1
2
3
4
0 0 0
1 0 0
1 1 0
0 1 0
$EndNodes
$Elements
2 3 1 3
1 1 1 1
1 1 4
2 1 2 2
2 1 2 3
3 1 4 3
$EndElements
"""


def write_mesh(path, dimension, binary=False):
    """The unit square or cube, with elements turned either way and the side x = 0 named inlet."""
    points = np.stack(np.meshgrid(*[np.linspace(0, 1, 2)] * dimension), -1).reshape(-1, dimension)
    points = np.vstack([points, np.full(dimension, 0.4)])
    body = Delaunay(points, qhull_options="QJ")
    cells = body.simplices[(body.simplices == len(points) - 1).any(axis=1)]
    facets = np.sort(cells)[:, :-1]
    inlet = facets[(points[facets, 0] == 0).all(axis=1)]
    kinds = ("line", "triangle", "tetra")[dimension - 2 :]
    tags = [np.full(len(inlet), 1), np.full(len(cells), 2)]
    meshio.Mesh(
        np.pad(points, [(0, 0), (0, 3 - dimension)]),
        [(kinds[0], inlet), (kinds[1], cells)],
        cell_data={"gmsh:physical": tags, "gmsh:geometrical": tags},
        field_data={"inlet": np.array([1, dimension - 1])},
    ).write(path, file_format="gmsh22", binary=binary)
    return {"mesh": str(path)}


@pytest.mark.parametrize("saved", ["text", "binary", "4.1", "4.1 on Windows"])
def test_a_gmsh_file_names_the_sides(solved, holds, tmp_path, saved):
    domain = write_mesh(tmp_path / "part.msh", 2, binary=saved == "binary")
    if "4.1" in saved:
        (tmp_path / "part.msh").write_text(FORMAT_4, newline="\r\n" if "Windows" in saved else "\n")
    sides = {"inlet": "u = sin(y)", "x > 0.99": "u_n + u = 2*E*sin(y)", "all": "u_n = n_y*exp(x)*cos(y)"}
    holds(solved("laplace(u) = 0", domain, sides, rtol=1e-8), u=lambda x, y: np.exp(x) * np.sin(y))


def test_a_gmsh_file_of_tetrahedra(solved, holds, tmp_path):
    sides = {"inlet": "u = z^2", "all": "u_n = n_x + 2*z*n_z"}
    solution = solved("u_xx + u_yy + u_zz = 2", write_mesh(tmp_path / "part.msh", 3), sides, points=7)
    holds(solution, u=lambda x, y, z: x + z**2)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "not a readable Gmsh file"),
        ("solid part\nendsolid", "not a readable Gmsh file"),
        (FORMAT_4[:-30], "cut short"),
        (FORMAT_4.replace("1 1 0\n0 1 0", "2 0 0\n0 1 0"), "no volume"),
        (FORMAT_4.replace("0 1 0\n$EndNodes", "0.9 0.1 0\n$EndNodes"), "overlap"),
        (FORMAT_4.replace("0 1 0\n$EndNodes", "0 1 1\n$EndNodes"), "plane of constant z"),
        (FORMAT_4.replace("2 1 2 2\n2 1 2 3\n3 1 4 3", "2 1 3 1\n2 1 2 3 4"), "has quad elements"),
        (FORMAT_4.replace("inlet", "entry"), "no such side.*the sides are entry, 7, all"),
    ],
)
def test_a_faulty_mesh_file_is_refused(solved, tmp_path, text, words):
    (tmp_path / "part.msh").write_text(text)
    with pytest.raises(InputError, match=words):
        solved("laplace(u) = 0", {"mesh": str(tmp_path / "part.msh")}, {"inlet": "u = 0", "all": "u = 0"})


@pytest.mark.parametrize(
    ("region", "sides", "words"),
    [
        ("disk(0, 0, 1) - disk(0, 0, 2)", "u = 0", "is empty"),
        ("disk(0, 0, 1) * disk(5, 0, 1)", "u = 0", "is empty"),
        ("polygon((0, 0), (1, 1), (1, 0), (0, 1))", "u = 0", "crosses itself, at its edges 1 and 3"),
        ("polygon((0, 0), (1, 1), (2, 2))", "u = 0", "on one line"),
        (SQUARE, {"lft": "u = 0", "all": "u = 0"}, "did you mean 'left'.*bottom, left, right, top"),
        (SQUARE, {"left": "u = 0"}, "has no condition"),
        (SQUARE, {"x > 2": "u = 0", "all": "u = 0"}, "no part of the boundary"),
        (SQUARE, {"x < 0.5": "u = 0", "top": "u = 1", "all": "u = 0"}, "overlap near"),
        (SQUARE, {"sin(3*x) < y": "u = 0", "all": "u = 1"}, "ends partway"),
    ],
)
def test_a_faulty_region_or_side_is_refused(solved, region, sides, words):
    with pytest.raises(InputError, match=words):
        solved("laplace(u) = 0", region, sides)


def test_a_side_may_be_part_of_an_edge(solved, holds):
    sides = {"x > 0.3 and y > 0.999": "u_n = x", "all": "u = x*y"}
    holds(solved("laplace(u) = 0", SQUARE, sides), u=lambda x, y: x * y)


def test_the_command_writes_the_grid_the_mesh_and_the_pictures(cli, tmp_path):
    cli("example", "plate_with_hole")
    done = cli("solve", "plate_with_hole.toml", "--rtol", "1e-2", "--points", "21", "--out", "run", "--json")
    assert (done.returncode, done.answer["method"]) == (0, "elements")
    grid = xr.load_dataset(tmp_path / "run/solution.nc")
    assert grid.x.values[[0, -1]].tolist() == [0, 4]
    assert np.isnan(grid.u[0, 0]) and np.isfinite(grid.u[-1, -1])
    mesh = meshio.read(tmp_path / "run/solution.vtu")
    corner = np.linalg.norm(mesh.points - [4, 4, 0], axis=1).argmin()
    assert mesh.point_data["u"][corner] == pytest.approx(float(grid.u[-1, -1]))
    assert mesh.cell_data["error_estimate"][0].max() == pytest.approx(done.answer["error_estimate"])
    assert "estimated error in space in each element" in (tmp_path / "run/report.html").read_text()


def test_a_solve_on_a_box_does_not_load_ngsolve():
    problem = (
        "pdesmith.Problem('laplace(u) = 0', domain=dict(x=[0, 1], y=[0, 1]), boundary=dict(all='u = x'))"
    )
    script = f"import sys, pdesmith; assert pdesmith.solve({problem}).ok; sys.exit('ngsolve' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
