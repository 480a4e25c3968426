"""Whether a solver solves the equation that it claims to, and if not, what it solves."""

from pdesmith.verification.cases import written_case
from pdesmith.verification.outputs import Crash, Output
from pdesmith.verification.sandbox import Sandbox
from pdesmith.verification.solver import Solver

__all__ = ["Crash", "Output", "Sandbox", "Solver", "written_case"]
