"""Whether a solver solves the equation that it claims to, and if not, what it solves."""

from pdesmith.verification.cases import written_case
from pdesmith.verification.outputs import Crash, Output
from pdesmith.verification.sandbox import Sandbox
from pdesmith.verification.solver import Solver
from pdesmith.verification.verdict import Finding, Verdict
from pdesmith.verification.verifying import Demands, verify

__all__ = ["Crash", "Demands", "Finding", "Output", "Sandbox", "Solver", "Verdict", "verify", "written_case"]
