"""Files from Gmsh, by ``meshes/make.py``. Each is solved to a closed form, or refused with a reason."""

from pathlib import Path

import numpy as np
import pytest

import pdesmith
from pdesmith import InputError

MESHES = Path(__file__).with_name("meshes")


def mesh(name):
    return {"mesh": str(MESHES / f"{name}.msh")}


def named(pattern):
    return sorted(path.stem for path in MESHES.glob(f"{pattern}.msh"))


def test_a_side_in_two_groups(holds):
    solution = pdesmith.solve(MESHES / "two_groups.toml", points=21)
    holds(solution, u=lambda x, y: x * y)
    assert solution.evaluate("u", x=0.5, y=1) == pytest.approx(0.5)


@pytest.mark.parametrize("name", named("square_*"))
def test_a_square_however_it_is_saved(solved, holds, name):
    """Each condition holds on its own sides alone, so a facet in the wrong group spoils the answer."""
    sides = {"hot": "u = x + y - 1", "cold floor": "u_n = -x", "all": "u_n = -y"}
    holds(solved("laplace(u) = 0", mesh(name), sides), u=lambda x, y: x * y)


@pytest.mark.parametrize("name", named("cube_*"))
def test_a_cube_however_it_is_saved(solved, holds, name):
    sides = {"hot": "u = x*y*z + (1 - x)*(1 - y)*(1 - z)", "3": "u_n = -x*y", "all": "u_n = -z*(x + y)"}
    holds(solved("laplace(u) = 0", mesh(name), sides, points=5), u=lambda x, y, z: x * y * z)


@pytest.mark.parametrize("top", ["sensor", "2", "4"])
@pytest.mark.parametrize("name", ["square_41", "square_22"])
def test_each_group_of_a_side_names_it(solved, holds, name, top):
    sides = {top: "u = exp(x)*sin(1)", "all": "u_n = exp(x)*(n_x*sin(y) + n_y*cos(y))"}
    holds(solved("laplace(u) = 0", mesh(name), sides), u=lambda x, y: np.exp(x) * np.sin(y))


def test_groups_that_agree_may_overlap(solved, holds):
    sides = {"hot": "u = x*y", "sensor": "y*x = u", "all": "u = 0"}
    holds(solved("laplace(u) = 0", mesh("square_41"), sides), u=lambda x, y: x * y)


def test_groups_that_no_condition_names_do_no_harm(solved, holds):
    for name in ("layers", "save_all_22"):
        holds(solved("laplace(u) = 0", mesh(name), "u = x*y"), u=lambda x, y: x * y)


@pytest.mark.parametrize(
    ("name", "keys", "words"),
    [
        *((name, ["hot", "sensor"], "overlap near .*y = 1.*conflict") for name in ("square_41", "square_22")),
        ("square_41", ["plate"], "a physical surface, not a side"),
        ("square_41", ["pin"], "a physical point, not a side"),
        ("layers", ["joint"], "wholly off the outer boundary"),
        ("layers", ["edges"], "partly off the outer boundary"),
        ("save_all_22", ["hot"], "Mesh.SaveAll, only format 4.1"),
        ("parametric_41", [], "Mesh.SaveParametric"),
        ("parametric_22", [], "Mesh.SaveParametric"),
        ("format_1", [], "format 2.2 or 4.1"),
        ("format_40", [], "format 2.2 or 4.1"),
        ("quadrangles", [], "has quad elements"),
        ("outline", [], "put it in a physical group too"),
        ("curved", [], "curved elements"),
        ("part_1", [], "one part of a partitioned mesh"),
        ("cube_41", [], "never uses z"),
    ],
)
def test_what_cannot_be_honoured_is_refused_with_the_reason(solved, name, keys, words):
    sides = {key: f"u = {value}" for value, key in enumerate(["all", *keys])}
    with pytest.raises(InputError, match=words):
        solved("laplace(u) = 0", mesh(name), sides)
