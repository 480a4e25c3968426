"""What a discretised problem offers to Newton's method and to an implicit time stepper."""

from collections.abc import Sequence
from typing import Protocol

from pdesmith.numerics import Array


class Jacobian(Protocol):
    @property
    def is_factorised(self) -> bool:
        """Whether `solve` is exact, whatever accuracy is asked for."""

    def solve(self, shift: complex, right: Array, accuracy: float) -> Array:
        """Solve with the number `shift` in place of d/dt. The result is not finite if that is singular."""


class Dae(Protocol):
    """A differential-algebraic system ``F(t, y, y', y'') = 0``; a steady one uses y alone.

    A state lists y and its time derivatives. Each has a first dimension for a batch of times.
    """

    is_real: bool
    is_linear: bool
    has_fixed_jacobian: bool

    def residual(self, times: Array, state: Sequence[Array]) -> Array:
        """Shape ``(batch, equation)``."""

    def linearised(self, time: float, state: Sequence[Array]) -> Jacobian:
        """About a batch of one."""

    def constrained(self, times: Array, values: Array) -> Array:
        """With any unknowns that are given, rather than solved for, at their values for `times`."""

    def magnitudes(self, values: Array) -> Array:
        """The largest magnitude of each field over a batch."""

    def aim(self, magnitudes: Array) -> Array:
        """The error that matters in fields of these magnitudes."""

    def rounding(self, magnitudes: Array) -> Array:
        """The largest correction that may be put down to rounding, when a steady iteration stagnates."""
