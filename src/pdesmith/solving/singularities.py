"""A witness that grids cannot be: whether a solution keeps to where its equations have a meaning.

Newton's method can step over the pole of c/(K + c) to a smooth, negative root, on which all grids agree.
"""

import copy
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
import sympy as sp

from pdesmith.language import Problem, Program, to_text
from pdesmith.language.equation import Equation
from pdesmith.language.numeric import atoms
from pdesmith.numerics import Array
from pdesmith.solving.protocol import Approximation
from pdesmith.solving.stops import Reason, Stop
from pdesmith.solving.system import System
from pdesmith.solving.task import Task

_SAMPLES = {0: 1, 1: 2049, 2: 65, 3: 17}


def is_root(system: System, part: sp.Expr) -> bool:
    """A positive power of a field that is no whole number."""
    is_fraction = part.is_Pow and part.exp.is_Number and part.exp > 0 and part.exp % 1 != 0
    return bool(is_fraction and system.jets(part.base))


class Fence:
    """Keeps Newton's method from the poles of a steady problem, beyond which lie false roots.

    Once it is raised, each divisor stops at half of its value for fields of zero. A solution that stays
    short of that solves the equations as written.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self.is_raised, fields = problem, False, set(map(sp.Symbol, problem.fields))
        self.limits: dict[sp.Expr, sp.Expr] = {}
        is_open = problem.steady and not problem.jets.is_complex
        written = sp.Tuple(*[equation.left - equation.right for equation in problem.equations if is_open])
        for power in written.atoms(sp.Pow):
            if (
                power.exp.is_negative
                and set() < (base := problem.with_values(power.base)).free_symbols <= fields
            ):
                limit = base.xreplace(dict.fromkeys(fields, sp.S.Zero)) / 2
                self.limits |= {power: limit} if limit.is_finite and limit.is_nonzero else {}

    def raised(self) -> Problem:
        problem, self.is_raised = copy.copy(self.problem), True
        held = {
            power: (sp.Max if limit > 0 else sp.Min)(power.base, limit) ** power.exp
            for power, limit in self.limits.items()
        }
        sides = [(e.left.xreplace(held), e.right.xreplace(held), e.text) for e in problem.equations]
        problem.equations = tuple(Equation(a, b, problem.jets.expand(a - b), text) for a, b, text in sides)
        problem.residuals = tuple(problem.with_values(equation.residual) for equation in problem.equations)
        return problem

    def watch(self, task: Task, run: Approximation) -> None:
        if not self.is_raised and any(r.min() < 0 < r.max() for r in self._ratios(task, run)):
            raise Stop(Reason.STRAYED)

    def require_unnoticed(self, task: Task, run: Approximation) -> None:
        if self.is_raised and any(ratio.min() < 1 for ratio in self._ratios(task, run)):
            raise Stop(Reason.STRAYED)

    def _ratios(self, task: Task, run: Approximation) -> Iterator[Array]:
        """Of each divisor to its limit."""
        variables = list(map(sp.Symbol, [*task.problem.coordinates, *task.problem.fields]))
        samples = _samples(task, run)
        samples = samples[:, np.isfinite(samples).all(axis=0)]
        for power, limit in self.limits.items():
            yield _of_state(task, task.problem.with_values(power.base / limit), variables)(samples)


def require_regular(task: Task, run: Approximation) -> None:
    """Stop if the solution crosses a pole, or leaves the range of a root or log by more than its error."""
    problem, system = task.problem, task.system
    names = [*problem.coordinates, *problem.fields]
    variables = list(map(sp.Symbol, names))
    suspects = [
        (residual, part)
        for residual in system.residuals
        for part in sorted(atoms(residual, sp.Pow, sp.log), key=str)
        if not (part.is_Pow and part.exp.is_Integer and part.exp > 0)
        if system.jets(part.args[0]) and part.args[0].free_symbols <= set(variables)
    ]
    if not suspects or system.dtype is complex:
        return
    samples = _samples(task, run)
    for residual, part in suspects:
        # Just beyond a pole a term is quite another, so there only rounding is excused.
        is_divisor = part.is_Pow and part.exp.is_negative
        margins = 1e-9 * run.magnitudes if is_divisor else task.margins(run.magnitudes)
        base, equation = (_of_state(task, e, variables) for e in (part.args[0], residual))
        doubts = [
            (-m, m) if field in part.free_symbols else (0,)
            for field, m in zip(variables[-len(margins) :], margins, strict=True)
        ]
        shifts = [
            np.array([0] * len(problem.coordinates) + list(shift))[:, None] for shift in product(*doubts)
        ]
        values = np.array([base(samples), *[base(samples + shift) for shift in shifts]])
        negative, positive = samples[:, (values < 0).all(axis=0)], samples[:, (values > 0).all(axis=0)]
        term = to_text(problem.with_values(part.args[0]), 4)
        if not negative.size:
            continue
        if np.isnan(_of_state(task, part, variables)(negative)).any() and np.isnan(equation(negative)).any():
            raise Stop(Reason.OUT_OF_RANGE, term=term)
        if positive.size and _has_pole(base, equation, negative[:, :1], positive[:, :1]):
            raise Stop(Reason.POLE_CROSSED, term=term)


def _samples(task: Task, run: Approximation) -> Array:
    """The coordinates and then the fields, with shape ``(variable, sample)``."""
    problem = task.problem
    count = min(
        _SAMPLES[len(problem.axes)], 2 + int((1e6 / len(run.frames)) ** (1 / (len(problem.axes) or 1)))
    )
    points = [np.linspace(*problem.domain[axis], count) for axis in problem.axes]
    values = run.on(points).swapaxes(0, 1).reshape(len(problem.fields), -1)
    mesh = np.meshgrid(*([] if task.times is None else [task.times]), *points, indexing="ij")
    return np.vstack([*map(np.ravel, mesh), values])


def _of_state(task: Task, expression: sp.Expr, variables: list[sp.Symbol]) -> Callable[[Array], Array]:
    """Derivatives and data get arbitrary values."""
    others = sorted(expression.free_symbols - set(variables), key=str)
    fixed = dict(zip(others, np.random.default_rng(0).uniform(0.3, 0.7, len(others)), strict=True))
    program = Program([expression], variables, fixed | task.problem.constants)
    return lambda state: program(*state)[0] + 0 * state[0]


def _has_pole(
    base: Callable[[Array], Array], equation: Callable[[Array], Array], low: Array, high: Array
) -> bool:
    """Between two states on either side of a zero of `base`. That of u/(exp(u) - 1), say, is removable."""
    stride = high - low
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if base(middle) < 0 else (low, middle)
    far, near, nearest = (equation(high + share * stride) for share in (1e-5, 1e-7, 1e-9))
    return bool(abs(nearest - near) > 30 * abs(near - far) + 1e-3 * abs(far))
