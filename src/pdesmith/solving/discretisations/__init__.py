"""The discretisations, in the order in which they are tried. Each declines what it cannot do well."""

from pkgutil import resolve_name
from typing import Any

from pdesmith.errors import require_extra
from pdesmith.solving.protocol import Discretisation
from pdesmith.solving.task import Task

DISCRETISATIONS = {
    "fourier": f"{__name__}.fourier:Fourier",
    "chebyshev": f"{__name__}.chebyshev:Chebyshev",
    "waves": f"{__name__}.waves:TravellingKinks",
    "adaptive": f"{__name__}.piecewise:PiecewiseChebyshev",
    "volumes": f"{__name__}.volumes.method:Volumes",
    "monotone": f"{__name__}.monotone.method:Monotone",
    "delays": f"{__name__}.delays:Delays",
    "elements": f"{__name__}.elements.adaptivity:Elements",
}


def discretised(name: str, task: Task) -> Discretisation[Any, Any, Any]:
    """Loaded on demand: Fourier needs no SciPy, and NGSolve takes half a second to load."""
    if name == "elements":
        require_extra("fem", "ngsolve")
    discretisation: Discretisation[Any, Any, Any] = resolve_name(DISCRETISATIONS[name])(task)
    return discretisation
