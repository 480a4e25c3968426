"""Newton's method, time stepping, linear algebra, least squares and extrapolation, on plain arrays."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
