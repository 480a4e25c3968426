"""Streamline upwinding (SUPG), which keeps an unresolved layer from spreading wiggles over the domain."""

import numpy as np
import sympy as sp

from pdesmith.data.formulas import formula
from pdesmith.solving.discretisations.elements.mesh import Mesh
from pdesmith.solving.discretisations.elements.task import ElementTask

WIDTH = sp.Dummy("h")
"""An element's size over its order."""


def upwind_fluxes(task: ElementTask, mesh: Mesh, order: int) -> list[sp.Expr]:
    """What to add to the flux along each axis, for one steady linear equation whose drift dominates.

    It is a multiple of the equation's own residual, so the exact solution is unchanged, and it vanishes
    in elements that are small enough for diffusion to hold its own.
    """
    laws, problem = task.laws, task.problem
    if not (problem.steady and task.is_linear) or laws.names[1:] or problem.jets.is_complex:
        return []
    (name,), (balance,), (residual,) = laws.names, laws.balances, laws.residuals
    drift = [laws.slopes(balance.source).get((name, axis), sp.S.Zero) for axis in laws.axes]
    diffusion = laws.slopes(balance.flux[0]).get((name, laws.axes[0]), sp.S.Zero)
    speed = sp.sqrt(sp.Add(*[part**2 for part in drift], 1e-90))
    if not np.any(formula(problem, speed / abs(diffusion))(*mesh.centres.T) * mesh.sizes / order > 8):
        return []
    delay = sp.Piecewise(
        (WIDTH / (2 * speed) - abs(diffusion) / speed**2, WIDTH * speed > 2 * abs(diffusion)), (0, True)
    )
    smooth = residual.xreplace(dict.fromkeys(residual.atoms(sp.DiracDelta), sp.S.Zero))
    return [sp.sign(diffusion) * delay * part * smooth for part in drift]
