"""Solve a problem to a tolerance, with an error estimate."""

from pdesmith.solving.driver import solve
from pdesmith.solving.request import Request
from pdesmith.solving.solution import Solution

__all__ = ["Request", "Solution", "solve"]
