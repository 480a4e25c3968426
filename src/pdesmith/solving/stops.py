"""The ways in which a solve ends without converging. Code reads the reason, and people the message."""

from collections.abc import Callable
from enum import Enum
from typing import Any

import numpy as np


class Reason(Enum):
    """Each value is the template of a message."""

    OUT_OF_TIME = "the {limit:g} s of --max-seconds ran out"
    TOO_SLOW = "going on needs more than the {limit:g} s of --max-seconds"
    TOO_LARGE = "going on needs more than the {limit} of --max-memory"
    OUT_OF_MEMORY = "the memory ran out"
    INTERRUPTED = "interrupted"

    ILL_POSED = (
        "the problem is ill-posed{where}: ever shorter waves grow ever faster, as in backward diffusion; "
        "check the sign of the highest derivative, and for a condition at the final time, let t run "
        "backwards from it"
    )
    UNRESOLVABLE = (
        "something changes at {name} = {place:.6g} within 1e-10 of the range, which no grid can resolve; "
        "write it as a jump with where(...), or shorten the range"
    )
    BLOW_UP = "the solution blows up at t = {time:.4g}"
    QUENCHED = (
        "the solution ends at t = {time:.4g}: it stays finite, but its rate of change blows up, as where a "
        "divisor reaches zero"
    )
    SINGULAR = (
        "the problem is singular, or within rounding of it: it has no solution or many. "
        "Hold the solution on some side against rigid motion, or move a coefficient off its resonance"
    )
    NOT_FINITE = "the equations or the conditions are not finite and real everywhere in the domain"
    NET_FLOW = (
        "the boundary values carry a net flow that the equation for {name} forbids; "
        "balance inflow and outflow, or open a side with a condition on the traction"
    )
    INCOMPATIBLE = (
        "the data are incompatible: only fluxes of {name} are given, and they do not balance its sources, so "
        "there is no steady state. Balance them, or give the value of {name} on some side"
    )

    UNSUITABLE = "{why}"
    CONFLICT = "{complaint}"
    NO_ROOT = "Newton's method found no solution; there may be none, or [initial] can give a first guess"
    ILL_CONDITIONED = "the linear equations are too ill-conditioned to be solved to the tolerance"
    NO_DERIVATIVE = "the equations have no finite derivative at the values reached"
    UNSTABLE = "the steps became unstable near t = {time:.4g}"
    STUCK = "no time step gets past t = {time:.6g}"
    MAY_BLOW_UP = "no step succeeds beyond t = {time:.4g}; the solution may blow up there"
    STEPPED_OVER = "a term changes within a range of {name} that the time steps pass over"
    WEAK_RESIDUAL = (
        "the grids agree, but the weak residual does not: between the nodes the equations are out of balance "
        "by about {size:.1e} in the solution, as at a front that should move and does not"
    )
    POLE_CROSSED = (
        "the grids agree on a solution that passes through the pole at {term} = 0, so it is none; "
        "[initial] can give a first guess nearer to the true one"
    )
    STRAYED = "a run came near to a pole"
    OUT_OF_RANGE = "{term} becomes negative, where the equations take its root or logarithm"
    BACKWARD_DIFFUSION = "a diffusivity changes its sign within the solution, so the problem is ill-posed"
    UNSETTLED = (
        "{name} does not settle as the grid is refined; an integral may diverge, or a value be infinite"
    )
    GRAZING = "{name} comes so near to happening, or happens so gently, that its time cannot be told"
    NO_MODES = (
        "the eigenvalues do not stand apart from the rest of the spectrum; say where to look with --near"
    )
    BEYOND_SHIFT = "ever lower eigenvalues turn up; say where to look with --near"
    SENSITIVE = (
        "{name} moves by {size:.0e} from grid to grid, and finer ones do not help. The operator is so far "
        "from normal that it magnifies rounding; take the drift out, as by u = v*exp(b*x/2) for b*u_x - u_xx"
    )
    ROUNDING = "rounding errors are larger than the tolerance"
    STEPS_DO_NOT_HELP = "shorter time steps no longer help"
    GRIDS_DO_NOT_HELP = "finer grids do not lower the largest error"
    ELEMENTS_DO_NOT_HELP = (
        "smaller elements do not lower the error at {place}. If the solution jumps or is unbounded there, "
        "bound the mean with --norm l2 or --norm l1, or if that is a corner or a point source, "
        "leave it out with --skip-corners"
    )
    FOLDED = "a curved element folds over near {place}; do two shapes touch there, or barely miss each other?"
    PLATE_CORNER = (
        "at the re-entrant corner {place} the solution has infinite bending energy. It solves the two "
        "equations for the field and its Laplacian, but is not the plate's deflection"
    )


TIME_LIMIT = frozenset({Reason.OUT_OF_TIME, Reason.TOO_SLOW})
MEMORY_LIMIT = frozenset({Reason.TOO_LARGE, Reason.OUT_OF_MEMORY})
BUDGET = TIME_LIMIT | MEMORY_LIMIT | {Reason.INTERRUPTED}
NO_SOLUTION = frozenset(
    {
        Reason.ILL_POSED,
        Reason.UNRESOLVABLE,
        Reason.BLOW_UP,
        Reason.QUENCHED,
        Reason.SINGULAR,
        Reason.NOT_FINITE,
        Reason.NET_FLOW,
        Reason.INCOMPATIBLE,
    }
)
"""The problem is at fault. After any reason that is neither here nor in `BUDGET`, another method may try."""
DISPROVED = frozenset(
    {
        Reason.WEAK_RESIDUAL,
        Reason.POLE_CROSSED,
        Reason.OUT_OF_RANGE,
        Reason.BACKWARD_DIFFUSION,
        Reason.SENSITIVE,
    }
)
"""A second witness contradicts the grids, whose estimates then mean nothing."""


class Stop(Exception):
    def __init__(self, reason: Reason, **details: Any) -> None:
        super().__init__(reason)
        self.reason, self.details = reason, details

    def __str__(self) -> str:
        return self.reason.value.format(**self.details)


class Unsuitable(Stop):
    """A discretisation cannot take this problem, or cannot go further with it."""

    def __init__(self, why: str) -> None:
        super().__init__(Reason.UNSUITABLE, why=why)


class OutOfScope(Unsuitable):
    """It is meant for another kind of problem, which tells nothing of what is amiss with this one."""


class Breakdown(Stop):
    """One run cannot go on. Another grid or shorter steps may do better."""


def attempt(work: Callable[[], object]) -> Stop | None:
    """Why `work` stopped short, if it did."""
    with np.errstate(all="ignore"):
        try:
            work()
        except Stop as stop:
            stop.__traceback__ = stop.__context__ = None  # they would keep the grids in memory
            return stop
        except MemoryError:
            return Stop(Reason.OUT_OF_MEMORY)
        except KeyboardInterrupt:
            return Stop(Reason.INTERRUPTED)
    return None
