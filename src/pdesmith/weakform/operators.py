"""Delays and fractional Laplacians of sampled fields."""

from functools import reduce

import numpy as np
import sympy as sp

from pdesmith.language import Jets
from pdesmith.language.calculus import Delay, Nonlocal
from pdesmith.weakform.grid import Array, Grid, along


def applied(operator: Nonlocal, constant: float, values: Array, grid: Grid) -> Array:
    """Before the record begins, a delayed field keeps its first value. NaN on a grid that is not periodic."""
    if isinstance(operator, Delay):
        time = grid["t"]
        return along(time.interpolation((time.nodes - constant).clip(*time.nodes[[0, -1]]), 6), values, 0)
    space = {index: axis for index, axis in enumerate(grid.axes) if axis.name != "t"}
    if any(axis.name not in grid.periods for axis in space.values()) or constant <= 0:
        return np.full(values.shape, np.nan)
    counts = {index: round(grid.periods[axis.name] / axis.step) for index, axis in space.items()}
    squares = [(2 * np.pi * np.fft.fftfreq(counts[i], axis.step)) ** 2 for i, axis in space.items()]
    one_period = values[tuple(slice(counts.get(index)) for index in range(values.ndim))]
    spectrum = np.fft.fftn(one_period, axes=[*space]) * reduce(np.add.outer, squares) ** constant
    result = np.fft.ifftn(spectrum, axes=[*space])
    ends = [(0, whole - part) for whole, part in zip(values.shape, result.shape, strict=True)]
    return np.pad(result if np.iscomplexobj(values) else result.real, ends, "wrap")


def local_likeness(operator: Nonlocal, constant: float, highest: float, jets: Jets) -> sp.Expr:
    """Derivatives that pass noise as a fractional Laplacian does, up to the `highest` wavenumber."""
    field = operator.args[0]
    squares = np.linspace(0.02, 1, 50) ** 2
    weights = np.polynomial.polynomial.polyfit(squares, squares**constant, 2) * highest ** (2 * constant)
    likeness, derivative = sp.S.Zero, field
    for order, weight in enumerate(weights):
        likeness += float(weight / (-(highest**2)) ** order) * derivative
        derivative = sp.Add(*[jets.differentiate(derivative, 2 * a) for a in jets.coordinates if a != "t"])
    return likeness
