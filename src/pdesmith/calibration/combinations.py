"""Where the data leave parameters free: which products or sums of them are still known."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from pdesmith.calibration.noise import NoiseModel
from pdesmith.calibration.objective import Iterate, LinearModel, Objective
from pdesmith.numerics import Array


@dataclass(frozen=True)
class KnownCombination:
    formula: str
    value: float
    gradient: Array
    """In z."""
    is_exact: bool
    """Whether a finite move that keeps it also kept the fit. If not, it holds only near these values."""


def known_combinations(
    objective: Objective, model: LinearModel, noise: NoiseModel, valleys: Array
) -> list[KnownCombination]:
    """`valleys` are directions in z that are free beside those that the linear model shows."""
    unknowns, point = objective.unknowns, model.point
    values, slopes = unknowns.values(point.z), unknowns.slopes(point.z)
    tangled = np.flatnonzero(~model.is_determined(np.eye(len(values))) | valleys.any(axis=0))
    null = (np.vstack([model.null / model.norms, valleys]) * slopes)[:, tangled]
    if len(tangled) <= len(null):
        return []
    names, own = [unknowns.names[k] for k in tangled], values[tangled]
    found: list[list[KnownCombination]] = []
    for is_product in (True, False):
        rows = _echelon(null / own) if is_product else _echelon(null / abs(own)) / abs(own)
        rows = np.array([_rounded(row / row[np.flatnonzero(row)[0]]) for row in rows])
        is_exact = _keeps_fit(objective, point, noise, tangled, rows, is_product)
        found.append([])
        for row in rows:
            value = float(np.prod(own**row) if is_product else row @ own)
            gradient = np.zeros(len(values))
            gradient[tangled] = row * (value / own if is_product else 1) * slopes[tangled]
            formula = _product(names, row) if is_product else _sum(names, row)
            found[-1].append(KnownCombination(formula, value, gradient, is_exact))
        if is_exact:
            return found[-1]
    return found[0] if all(np.isfinite(one.value) for one in found[0]) else found[1]


def _echelon(null: Array) -> Array:
    """Rows that span what is orthogonal to `null`. Each holds one early unknown, and the last few."""
    count, basis, last = null.shape[1], np.linalg.svd(null, full_matrices=False)[2], list[int]()
    for k in reversed(range(count)):
        if (
            len(last) < len(basis)
            and np.linalg.svd(basis[:, [*last, k]], compute_uv=False)[-1] > 1e-3 / count
        ):
            last.append(k)
    rows = np.eye(count)
    rows[:, last] = -(np.linalg.pinv(basis[:, last]) @ basis).T
    rows = np.delete(rows, last, axis=0)
    return np.where(abs(rows) > 2e-3, rows, 0)


def _rounded(row: Array) -> Array:
    simple = np.array([float(Fraction(one).limit_denominator(4)) for one in row])
    return np.where(abs(simple - row) < 0.01 * abs(row), simple, [float(f"{one:.4g}") for one in row])


def _keeps_fit(
    objective: Objective, point: Iterate, noise: NoiseModel, tangled: Array, rows: Array, is_product: bool
) -> bool:
    unknowns, values = objective.unknowns, objective.unknowns.values(point.z)
    free = np.linalg.svd(rows if is_product else rows * abs(values[tangled]))[2][len(rows) :].sum(axis=0)
    for move in np.outer([0.4, -0.4, 0.1, -0.1], free / abs(free).max()):
        moved = values.copy()
        moved[tangled] = (
            values[tangled] * np.exp(move) if is_product else values[tangled] + abs(values[tangled]) * move
        )
        if ((unknowns.low <= moved) & (moved <= unknowns.high)).all():
            predicted = objective.predicted(unknowns.to_z(moved), point)
            signal = abs(point.slopes[:, tangled]).max() * abs(move).max()
            return predicted is not None and bool(abs(predicted - point.predicted).max() < 5e-3 * signal)
    return False


def _product(names: Sequence[str], powers: Array) -> str:
    def factors(sign: int) -> list[str]:
        pairs = zip(names, sign * powers, strict=True)
        return [name if power == 1 else f"{name}^{power:.4g}" for name, power in pairs if power > 0]

    above, below = "*".join(factors(1)), factors(-1)
    return above + (f"/({'*'.join(below)})" if below[1:] else f"/{below[0]}" if below else "")


def _sum(names: Sequence[str], weights: Array) -> str:
    terms = [
        f"{'-' if weight < 0 else '+'} {name if abs(weight) == 1 else f'{abs(weight):.4g}*{name}'}"
        for name, weight in zip(names, weights, strict=True)
        if weight
    ]
    return " ".join(terms).removeprefix("+ ")
