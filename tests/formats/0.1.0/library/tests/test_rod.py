"""Tester of: A rod with given ends

`solve` follows pdesmith's solver contract. Run this file for the test case as VTK, or pytest for regression.
"""

import sys
from pathlib import Path
from types import SimpleNamespace

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
sys.path.insert(0, str(Path(__file__).resolve().parent))

import numpy as np
import tester_tools as tools
from solvers import scalar_d1q3_bgk as lattice
from solvers.advection_diffusion import AdvectionDiffusion, Species
from solvers.grid import Grid
from solvers.scalar_boundaries import dirichlet


def solve(case):
    a = case.parameters["a"]
    D = case.parameters["D"]
    grid = Grid.filling(
        {axis: case.domain[axis] for axis in ["x"]}, case.n, periodic=[]
    )
    species = {
        "u": Species(
            initial=case.initial["u"],
            diffusivity=D,
            velocity=[a],
            source=case.source["u"],
            boundaries={
                "x-": dirichlet(case.boundary["x-"]["u"]),
                "x+": dirichlet(case.boundary["x+"]["u"]),
            },
        ),
    }
    simulation = AdvectionDiffusion(grid, lattice, species)
    return {"t": case.times, **grid.nodes, **simulation.run(case.times)}


def written_case(n):
    """The test case of the task."""
    return SimpleNamespace(
        n=n,
        domain={"x": (0.0, 1.0)},
        times=np.linspace(0.0, 1.0, 9),
        parameters={"a": 0.5, "D": 0.1},
        definitions={},
        initial={"u": tools.broadcasting(lambda x: 1 - x)},
        source={"u": tools.broadcasting(lambda t, x: 0)},
        boundary={
            "x-": {"u": tools.broadcasting(lambda t, x: 1)},
            "x+": {"u": tools.broadcasting(lambda t, x: 0)},
        },
    )


def test_rod():
    tools.assert_as_recorded(solve, written_case, __file__)


if __name__ == "__main__":
    tools.main(solve, written_case, 32, __file__)
