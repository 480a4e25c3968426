"""Where a problem's given functions are narrow or not smooth.

Two grids that both step over a narrow source agree with each other and are both wrong, and no
amount of sampling is sure to hit the source. But it is narrow only through an outer function, as in
exp(-1e9*(x - a)^2), whose argument is tame and leads a search straight to it. So each function call
in the problem is examined around the points where its argument is nearest to zero.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import combinations

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from pdesmith.data.formulas import Formula, formula, samples_of
from pdesmith.language import Partial, Problem, to_function
from pdesmith.language.numeric import atoms
from pdesmith.numerics import Array
from pdesmith.numerics.scatter import scatter

_JITTER = 0.1 + 0.8 * scatter(1024)  # so that no wave aliases
_LINE = np.concatenate([[0], (np.arange(1024) + _JITTER) / 1024, [1]])
_CLOUD = np.concatenate([[0], *[sign * np.geomspace(1e-13, 2e-3, 150) for sign in (-1, 1)]])
_POINTLIKE = 1e-10
_MOST_STOPS = 64
_STEEP = (sp.exp, sp.tanh, sp.sech, sp.erf, sp.erfc, sp.atan)

Call = tuple[sp.Expr, sp.Expr, bool]
"""A function call, its argument, and whether it has a kink where that is zero."""


@dataclass
class Features:
    """What a grid must respect along one coordinate, or along the values of a field."""

    places: Array = field(default_factory=lambda: np.zeros(0))
    widths: Array = field(default_factory=lambda: np.zeros(0))
    """At each place, the distance over which something changes by half its range."""
    breaks: list[float] = field(default_factory=list)
    """Interior points with a jump or a kink across the whole domain."""
    rough: bool = False
    """There are jumps or kinks that move or lie askew, which no grid line can follow."""
    singular: bool = False
    """Something is not smooth, if only at an end or between the samples of some data."""
    unresolvable: float | None = None
    """A place where something is too narrow for any grid, yet is not a single jump."""

    def add(self, places: Array, widths: Array) -> None:
        self.places, self.widths = np.append(self.places, places), np.append(self.widths, widths)

    def merge(self, other: "Features") -> None:
        self.add(other.places, other.widths)
        self.breaks += other.breaks
        self.rough, self.singular = self.rough or other.rough, self.singular or other.singular
        self.unresolvable = self.unresolvable if other.unresolvable is None else other.unresolvable

    def missed_by(self, spacing: Array | float) -> Array:
        """Which places a grid with this spacing there could step over."""
        return np.asarray(spacing > 2 * self.widths)

    def stepped_over(self, before: Array, after: Array, substeps: int = 1) -> Array:
        """Which changes of value pass one of the places in too long a stride."""
        low, high, found = np.minimum(before, after), np.maximum(before, after), np.zeros(before.shape, bool)
        for place, width in zip(self.places, self.widths, strict=True):
            found |= (low < place + width) & (place - width < high) & ((high - low) * substeps > 2 * width)
        return found


def find_features(problem: Problem, accuracy: float) -> dict[str, Features]:
    """By coordinate and by field. Detail in sampled data below the relative `accuracy` is ignored."""
    features = {name: Features() for name in problem.coordinates}
    ranges = tuple((name, *problem.domain[name]) for name in problem.coordinates)
    every = dict.fromkeys(_all_calls(problem))
    for call, argument, is_switch in dict.fromkeys(_along_coordinates(problem, every)):
        if problem.jets.found_in(call):
            examined = _examine(ranges, call, argument, is_switch, partial(formula, problem))
        else:
            examined = _examine_once(ranges, call, argument, is_switch)
        for name, found in examined.items():
            features[name].merge(found)
    for name in problem.data:
        _examine_data(problem, name, accuracy, features)
    for name, found in features.items():
        low, high = problem.domain[name]
        breaks = np.array([low, *sorted(found.breaks)])
        gaps = np.diff(breaks) / (high - low)
        if (crowded := (gaps > 1e-14 * (1 + abs(low) / (high - low))) & (gaps <= _POINTLIKE)).any():
            found.unresolvable = breaks[1:][crowded][0]
        found.breaks = list(breaks[1:][gaps > _POINTLIKE])
    switches = [s for r in problem.residuals for s in atoms(r, Relational, sp.sign, sp.Abs, sp.Max, sp.Min)]
    if problem.unknowns.found_in(*switches) and not problem.jets.is_complex:
        for name in problem.axes:
            features[name].singular = True  # it switches somewhere that only the solution knows
    return features | {name: _along_field(problem, name, every) for name in problem.fields}


def calls(problem: Problem) -> Iterator[Call]:
    """Those that vary with the coordinates. A field in one is taken at its initial state."""
    return _along_coordinates(problem, _all_calls(problem))


def _along_coordinates(problem: Problem, every: Iterable[Call]) -> Iterator[Call]:
    coordinates = set(map(sp.Symbol, (*problem.coordinates, *problem.data)))
    for call, argument, is_switch in every:
        if not problem.unknowns.found_in(call):
            yield call, argument, is_switch
        elif call.free_symbols & coordinates and not is_switch and not call.is_Pow:
            states = {f: problem.with_values(problem.initial.get(f, sp.S.Zero)) for f in problem.fields}
            call, argument = (problem.jets.substitute(part, states) for part in (call, argument))
            if call.free_symbols and not call.has(sp.zoo, sp.nan):
                yield call, argument, is_switch


def _all_calls(problem: Problem) -> Iterator[Call]:
    given = list(problem.residuals)
    if not problem.steady:
        given += [_at(state, "t", problem.domain["t"][0]) for state in problem.initial.values()]
    given += _weights(problem)
    for side, conditions in problem.boundary.items():
        residuals = [condition.residual for condition in conditions]
        if problem.is_box:
            residuals = [_at(r, side[0], problem.domain[side[0]][side[1] == "+"]) for r in residuals]
        given += residuals
    for expression in map(problem.with_values, given):
        for call in sorted(atoms(expression, sp.Function, sp.Pow, sp.Max, sp.Min, Relational), key=hash):
            if not call.free_symbols or isinstance(call, sp.Piecewise):
                continue
            if isinstance(call, sp.Max | sp.Min | Relational):
                yield from ((a - b, a - b, True) for a, b in combinations(call.args, 2))
            elif isinstance(call, sp.Abs | sp.sign | sp.DiracDelta):
                yield call.args[0], call.args[0], True
            elif not (call.is_Pow and call.exp.is_Number):
                yield call, call.args[-1], False
            elif call.exp not in (2, 3, 4):
                yield call, call.base, False
                yield from [] if call.exp.is_Integer else [(call.base, call.base, True)]


def _weights(problem: Problem) -> list[sp.Expr]:
    """The given functions in integrals and extremes, which their quadrature must see too."""
    known = set(map(sp.Symbol, (*problem.coordinates, *problem.parameters)))
    integrands = sp.Tuple(*[f.expression for f in problem.functionals.values() if f.kind != "at"])
    parts = integrands.atoms(sp.Function, sp.Pow, sp.Max, sp.Min, Relational)
    return sorted((part for part in parts if part.free_symbols <= known and not part.has(Partial)), key=str)


@lru_cache(maxsize=256)
def _at(expression: sp.Expr, coordinate: str, value: float) -> sp.Expr:
    return expression.xreplace({sp.Symbol(coordinate): sp.Float(value)})


def _along_field(problem: Problem, name: str, every: Iterable[Call]) -> Features:
    """Narrow ranges of a field's value in which a term changes, as a latent heat does."""
    found, symbol = Features(), sp.Symbol(name)
    own = [item for item in every if item[0].free_symbols == {symbol}]
    if not own or problem.jets.is_complex or not problem.is_box:
        return found
    given = [problem.initial.get(name, sp.S.Zero)]
    given += [c.value for conditions in problem.boundary.values() for c in conditions if c.operator == symbol]
    points = [np.linspace(*problem.domain[axis], 101) for axis in problem.coordinates]
    scale = np.nanmax([abs(formula(problem, expression)(*points)) for expression in given]) or 1.0
    low, length, switches = -100 * scale, 200 * scale, np.zeros(0)
    for call, argument, is_switch in own:
        value, inner = (
            to_function(part.xreplace({symbol: low + length * symbol}), [name]) for part in (call, argument)
        )
        line, zeros = _search_line(inner)
        places, widths = _transitions(line, value(line))
        if is_switch:
            switches = np.union1d(switches, zeros)
        elif not (call.is_Pow and len(zeros)):  # a pole is not passed, narrowly or otherwise
            found.add(places, widths)
    found.add(switches[1:] - np.diff(switches) / 2, np.diff(switches) / 4)
    narrow = (found.widths > 1e-14) & (found.widths * length < scale / 20)
    has_jumps = any(residual.has(sp.Piecewise, sp.sign) for residual in problem.residuals)
    breaks = list(low + length * switches) if has_jumps else []
    return Features(low + length * found.places[narrow], length * found.widths[narrow], breaks)


def _examine(
    ranges: tuple[tuple[str, float, float], ...],
    call: sp.Expr,
    argument: sp.Expr,
    is_switch: bool,
    with_data: Callable[[sp.Expr], Formula] | None = None,
) -> dict[str, Features]:
    names, lows, highs = zip(*ranges, strict=True)
    used = [i for i, name in enumerate(names) if with_data or sp.Symbol(name) in call.free_symbols]
    features = {names[index]: Features() for index in used}

    def on_unit_box(expression: sp.Expr) -> Callable[[dict[int, Array]], Array]:
        function = with_data(expression) if with_data else to_function(expression, names)
        return lambda point: function(
            *[lows[i] + (highs[i] - lows[i]) * point.get(i, 0.0) for i in range(len(lows))]
        )

    value, inner = on_unit_box(call), on_unit_box(argument)
    is_wave = isinstance(call, sp.sin | sp.cos) and not is_switch
    anchors: list[dict[int, Array]] = [{}]
    if len(used) > 1:
        anchors = [dict.fromkeys(used, np.array(share)) for share in (0.07, 0.38, 0.61, 0.96)]
        anchors += [] if is_wave else [_nearest_zero(inner, used)]
    if len(used) > 1 and "t" in features and not (is_wave or is_switch):
        anchors += _track(inner, value, used)
    for index in used:
        found, breaks = features[names[index]], []
        low, length = lows[index], highs[index] - lows[index]
        for anchor in anchors:
            line, zeros = _LINE, np.zeros(0)
            if not is_wave:
                line, zeros = _search_line(lambda s, a=anchor, i=index: inner({**a, i: s}))  # type: ignore[misc]
            values = value({**anchor, index: line})
            if isinstance(call, sp.exp) and not np.isfinite(values).all():  # as in a logistic step
                values = np.tanh(inner({**anchor, index: line}).real)
            places, widths = (zeros, 0 * zeros) if is_switch else _transitions(line, values)
            sharp = widths < _POINTLIKE
            found.singular |= bool(sharp.any())
            is_steep = (
                isinstance(call, _STEEP)
                and not is_switch
                and np.isfinite(inner({**anchor, index: line})).all()
            )
            # Only at zero can a number say that a switch lies just inside the range.
            is_just_inside = (
                is_switch and low == 0 and np.prod(inner({**anchor, index: np.array([0, _POINTLIKE])})) < 0
            )
            if len(used) == 1 and sharp.any() and (is_steep or is_just_inside):
                found.unresolvable = low + length * places[sharp][0]
            found.add(low + length * places[~sharp], length * widths[~sharp])
            breaks.append(places[sharp & (places > _POINTLIKE) & (places < 1 - _POINTLIKE)])
        if all(len(b) == len(breaks[0]) and np.allclose(b, breaks[0], rtol=0, atol=1e-12) for b in breaks):
            found.breaks += list(low + length * breaks[0])
        else:
            found.rough = True
            for crossings in breaks:  # a small island must still be seen
                gaps = np.diff(crossings)
                found.add(low + length * crossings[1:][gaps > 1e-7], length * gaps[gaps > 1e-7] / 4)
    return features


_examine_once = lru_cache(maxsize=256)(_examine)  # in a sweep, most calls are the same each time


def _track(
    inner: Callable[[dict[int, Array]], Array], value: Callable[[dict[int, Array]], Array], used: list[int]
) -> list[dict[int, Array]]:
    """Points on the path of a narrow feature that moves, each a few of its widths from the next."""
    time, *space = used

    def at(moment: float) -> dict[int, Array]:
        now = {time: np.array(moment)}
        return _nearest_zero(lambda point: inner(point | now), space) | now

    path, count = [at(moment) for moment in (0.07, 0.38, 0.61, 0.96)], 0.0
    for index in space:
        line = _search_line(lambda s, i=index: inner({**path[1], i: s}))[0]  # type: ignore[misc]
        width = _transitions(line, value({**path[1], index: line}))[1].min(initial=np.inf)
        count = max(count, abs(np.diff([point[index] for point in path])).sum() / max(4 * width, _POINTLIKE))
    return list(map(at, np.linspace(0, 1, min(int(count), _MOST_STOPS)))) if count > 4 else []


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
    return line, zeros[np.diff(zeros, prepend=-1) > 1e-14]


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
        if samples.is_table:
            slopes = np.diff(values[:, 0]) / np.diff(nodes)
            kinks = nodes[1:-1][abs(np.diff(slopes)) > 1e-12 * abs(slopes).max()]
            features[axis].breaks += list(kinks[(low < kinks) & (kinks < high - _POINTLIKE * (high - low))])
            continue
        for stride in 2 ** np.arange(1, int(np.log2(max(len(nodes) / 4, 1))) + 1):
            kept = np.unique(np.append(np.arange(0, len(nodes), stride), len(nodes) - 1))
            lost = abs(CubicSpline(nodes[kept], values[kept])(nodes) - values).max(axis=1)
            where = (lost > accuracy * abs(values).max()) & (low <= nodes) & (nodes <= high)
            features[axis].add(nodes[where], np.gradient(nodes)[where] * stride / 2)
