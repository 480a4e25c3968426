"""Where a problem's given functions are narrow or not smooth.

Two grids that both step over a narrow source agree with each other and are both wrong, and no
amount of sampling is sure to hit the source. But it is narrow only through an outer function, as in
exp(-1e9*(x - a)^2), whose argument is tame and leads a search straight to it. So each function call
in the problem is examined around the points where its argument is nearest to zero.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from pdesmith.data.formulas import formula, samples_of
from pdesmith.language import Problem
from pdesmith.solving.request import Array

_LINE = (
    np.arange(1024) + np.random.default_rng(0).uniform(0.1, 0.9, 1024)
) / 1024  # uneven, so nothing aliases
_LINE = np.concatenate([[0], _LINE, [1]])
_CLOUD = np.concatenate([[0], *[sign * np.geomspace(1e-13, 2e-3, 150) for sign in (-1, 1)]])
_POINTLIKE = 1e-10


@dataclass
class Features:
    """What a grid must respect along one coordinate."""

    places: Array = field(default_factory=lambda: np.zeros(0))
    widths: Array = field(default_factory=lambda: np.zeros(0))
    """At each place, the distance over which something changes by half its range."""
    breaks: list[float] = field(default_factory=list)
    """Interior points with a jump or a kink across the whole domain."""
    rough: bool = False
    """There are jumps or kinks that move or lie askew, which no grid line can follow."""
    singular: bool = False
    """Something is not smooth, if only at an end or between the samples of some data."""

    def add(self, places: Array, widths: Array) -> None:
        self.places, self.widths = np.append(self.places, places), np.append(self.widths, widths)

    def missed_by(self, spacing: Array | float) -> Array:
        """Which places a grid with this spacing there could step over."""
        return np.asarray(spacing > 2 * self.widths)


def find_features(problem: Problem, accuracy: float) -> dict[str, Features]:
    """`accuracy` is the relative size below which detail in sampled data is ignored."""
    features = {name: Features() for name in problem.coordinates}
    for call, argument, is_switch in dict.fromkeys(_calls(problem)):
        _examine(problem, call, argument, is_switch, features)
    for name in problem.data:
        _examine_data(problem, name, accuracy, features)
    for name, found in features.items():
        low, high = problem.domain[name]
        apart = np.diff([low, *sorted(found.breaks)]) > _POINTLIKE * (high - low)
        found.breaks = [b for b, keep in zip(sorted(found.breaks), apart, strict=True) if keep]
        found.breaks = [b for b in found.breaks if high - b > _POINTLIKE * (high - low)]
    return features


def _calls(problem: Problem) -> Iterator[tuple[sp.Expr, sp.Expr, bool]]:
    """Each field-free call, its argument, and whether the call is not smooth where that is zero."""
    given = list(problem.residuals)
    start = {} if problem.steady else {sp.Symbol("t"): sp.Float(problem.domain["t"][0])}
    given += [] if problem.steady else [state.xreplace(start) for state in problem.initial.values()]
    for side, conditions in problem.boundary.items():
        on_side = {sp.Symbol(side[0]): sp.Float(problem.domain[side[0]][side[1] == "+"])}
        given += [c.residual.xreplace(on_side) for c in conditions if c.residual.free_symbols - {*on_side}]
    for expression in map(problem.with_values, given):
        for call in sorted(expression.atoms(sp.Function, sp.Pow, sp.Max, sp.Min, Relational), key=hash):
            if isinstance(call, sp.Max | sp.Min | Relational):
                found = [(a - b, a - b, True) for a, b in combinations(call.args, 2)]
            elif call.is_Pow and call.exp.is_Number:
                found = [] if call.exp in (2, 3, 4) else [(call, call.base, False)]
                found += [] if call.exp.is_Integer else [(call.base, call.base, True)]
            elif isinstance(call, sp.Abs | sp.sign):
                found = [(call.args[0], call.args[0], True)]
            else:
                found = (
                    [] if isinstance(call, sp.Piecewise | sp.DiracDelta) else [(call, call.args[-1], False)]
                )
            yield from (
                item for item in found if item[0].free_symbols and not problem.unknowns.found_in(item[0])
            )


def _examine(
    problem: Problem, call: sp.Expr, argument: sp.Expr, is_switch: bool, features: dict[str, Features]
) -> None:
    uses_data = bool(problem.jets.found_in(call))
    used = [
        i for i, name in enumerate(problem.coordinates) if uses_data or sp.Symbol(name) in call.free_symbols
    ]
    lows, highs = np.array([problem.domain[name] for name in problem.coordinates]).T

    def on_unit_box(expression: sp.Expr) -> Callable[[dict[int, Array]], Array]:
        function = formula(problem, expression)
        return lambda point: function(
            *[lows[i] + (highs[i] - lows[i]) * point.get(i, 0.0) for i in range(len(lows))]
        )

    value, inner = on_unit_box(call), on_unit_box(argument)
    is_wave = isinstance(call, sp.sin | sp.cos) and not is_switch
    anchors: list[dict[int, Array]] = [{}]
    if len(used) > 1:
        anchors = [dict.fromkeys(used, np.array(share)) for share in (0.07, 0.38, 0.61, 0.96)]
        anchors += [] if is_wave else [_nearest_zero(inner, used)]
    for index in used:
        found, breaks = features[problem.coordinates[index]], []
        low, length = lows[index], highs[index] - lows[index]
        for anchor in anchors:
            line, zeros = _LINE, np.zeros(0)
            if not is_wave:
                line, zeros = _search_line(lambda s, a=anchor, i=index: inner({**a, i: s}))  # type: ignore[misc]
            places, widths = (
                (zeros, 0 * zeros) if is_switch else _transitions(line, value({**anchor, index: line}))
            )
            sharp = widths < _POINTLIKE
            found.singular |= bool(sharp.any())
            found.add(low + length * places[~sharp], length * widths[~sharp])
            breaks.append(places[sharp & (places > _POINTLIKE) & (places < 1 - _POINTLIKE)])
        if all(len(b) == len(breaks[0]) and np.allclose(b, breaks[0], rtol=0, atol=1e-12) for b in breaks):
            found.breaks += list(low + length * breaks[0])
        else:
            found.rough = True
            for crossings in breaks:  # a small island must still be seen
                gaps = np.diff(crossings)
                found.add(low + length * crossings[1:][gaps > 1e-7], length * gaps[gaps > 1e-7] / 4)


def _nearest_zero(inner: Callable[[dict[int, Array]], Array], used: list[int]) -> dict[int, Array]:
    """Where the argument is nearest to zero, or else deepest inside the smaller of its two signs."""
    centre, radius, minority = dict.fromkeys(used, np.array(0.5)), 0.5, None
    for _ in range(30):
        ticks = [np.clip(centre[i] + radius * np.linspace(-1, 1, 7), 0, 1) for i in used]
        values = np.nan_to_num(inner(dict(zip(used, np.ix_(*ticks), strict=True))), nan=np.inf)
        minority = minority or (-1 if np.median(values.real) > 0 else 1)
        distance = abs(values) if np.iscomplexobj(values) else -minority * values
        best = np.unravel_index(np.argmin(distance), distance.shape)
        centre, radius = {i: tick[k] for i, tick, k in zip(used, ticks, best, strict=True)}, radius / 2
    return centre


def _search_line(inner: Callable[[Array], Array]) -> tuple[Array, Array]:
    """Points on [0, 1] that crowd towards each least magnitude of `inner`, and its zeros."""
    line, zeros = _LINE, np.zeros(0)
    for _ in range(2):  # the second pass finds a zero that hid beside another
        size = np.nan_to_num(abs(inner(line)), nan=np.inf)
        padded = np.pad(size, 1, constant_values=np.inf)
        dips = np.flatnonzero((size < padded[:-2]) & (size <= padded[2:]))[:2000]
        left, right = line[np.maximum(dips - 1, 0)], line[np.minimum(dips + 1, len(line) - 1)]
        rows = np.arange(len(dips))
        for _ in range(9):
            ticks = np.linspace(left, right, 65, axis=1)
            best = np.nan_to_num(abs(inner(ticks)), nan=np.inf).argmin(axis=1)
            left, right = ticks[rows, np.maximum(best - 1, 0)], ticks[rows, np.minimum(best + 1, 64)]
        least = ticks[rows, best]
        nearby = np.maximum(abs(inner(np.clip(least - 1e-7, 0, 1))), abs(inner(np.clip(least + 1e-7, 0, 1))))
        zeros = np.unique(np.append(zeros, least[abs(inner(least)) <= 1e-3 * nearby]))
        line = np.unique(np.clip(np.append(_LINE, least[:200, None] + _CLOUD), 0, 1))
        if not len(zeros):
            break
    return line, zeros[np.diff(zeros, prepend=-1) > _POINTLIKE]


def _transitions(line: Array, values: Array) -> tuple[Array, Array]:
    """The middle and the width of each passage between the lowest and the highest quarter of the values."""
    if np.iscomplexobj(values):
        places, widths = zip(_transitions(line, values.real), _transitions(line, values.imag), strict=True)
        return np.concatenate(places), np.concatenate(widths)
    if not np.isfinite(values).all():
        singular = line[np.isinf(values)][:1]
        return singular, 0 * singular
    low, spread = values.min(), np.ptp(values)
    level = np.where(values < low + spread / 4, -1, 0) + (values > low + 3 * spread / 4)
    outer = np.flatnonzero(level) if spread > 1e-12 * abs(values).max() else np.zeros(0, int)
    turns = np.flatnonzero(np.diff(level[outer]))
    before, after = line[outer[turns]], line[outer[turns + 1]]
    return (before + after) / 2, after - before


def _examine_data(problem: Problem, name: str, accuracy: float, features: dict[str, Features]) -> None:
    """Sampled data needs the spacing at which leaving samples out starts to lose something."""
    from scipy.interpolate import CubicSpline

    samples = samples_of(problem, name)
    for index, (axis, nodes) in enumerate(samples.coordinates.items()):
        values = np.moveaxis(samples.values, index, 0).reshape(len(nodes), -1)
        low, high = problem.domain[axis]
        features[axis].singular = True
        for stride in 2 ** np.arange(1, int(np.log2(max(len(nodes) / 4, 1))) + 1):
            kept = np.unique(np.append(np.arange(0, len(nodes), stride), len(nodes) - 1))
            lost = abs(CubicSpline(nodes[kept], values[kept])(nodes) - values).max(axis=1)
            where = (lost > accuracy * abs(values).max()) & (low <= nodes) & (nodes <= high)
            features[axis].add(nodes[where], np.gradient(nodes)[where] * stride / 2)
