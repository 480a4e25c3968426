"""The three kinds of case that a solver is put to, each with the answer that it never sees."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import sympy as sp

from pdesmith.data.formulas import formula
from pdesmith.errors import InputError
from pdesmith.language import Problem, to_text
from pdesmith.verification.cases import FRAMES, Inputs, Name, in_chunks, inputs_of, written_case
from pdesmith.verification.child import Array, Function
from pdesmith.verification.manufacturing import LEAST_SHARE, CannotManufacture, Design
from pdesmith.verification.reference import ReferenceSolution, reference_for
from pdesmith.verification.waves import evaluator

Truth = Callable[[str, Array | None, Sequence[Array]], Array]
"""``truth(field, times, nodes)``, on the grid that they span."""

# A coefficient that is 1% off moves the solution by about half of 1% of that term's share.
ACCURACY = 0.003
_OFF_AXIS = 1e-4


@dataclass(frozen=True)
class StudyCase:
    name: str
    inputs: Inputs
    truth: Truth | None
    tolerances: Mapping[str, float] = field(default_factory=dict)
    """The error that a field may keep in the limit, relative to its variation."""
    blur: float = 0.0
    """The largest error of the truth itself, relative to each field's largest magnitude."""
    is_rough: bool = False
    """Whether the data may jump at the start or in a corner, where no value is then compared."""
    detail: int = 1

    @property
    def problem(self) -> Problem:
        return self.inputs.problem


def manufactured(problem: Problem, design: Design, frames: int) -> StudyCase:
    """The waves are the solution, because the source and the data are made to fit them."""
    waves = design.waves

    def data(name: Name, operator: sp.Expr, _value: sp.Expr) -> Function:
        evaluate = evaluator(problem, [operator])
        if name[0] != "source":
            return lambda *point: evaluate(waves, *point)[0]
        if name[1] in design.satisfied:
            return formula(problem, sp.S.Zero)
        return lambda *point: evaluate(waves, *_off_axis(problem, design.singular, point))[0]

    def truth(name: str, times: Array | None, nodes: Sequence[Array]) -> Array:
        grid = list(nodes) if times is None else [times, *nodes]
        shape = tuple(map(len, grid))
        return in_chunks(lambda *point: waves.jets([(name, "")], point)[0], np.ix_(*grid), shape)

    inputs = inputs_of(problem, _times(problem, design, frames), data)
    if problem.steady:  # the first guess must not be the answer
        guesses = {k: f for k, f in written_case(problem).functions.items() if k[0] == "initial"}
        inputs = replace(inputs, functions={**inputs.functions, **guesses})
    return StudyCase("manufactured", inputs, truth, _tolerances(problem, design), detail=design.detail)


def varied(problem: Problem, design: Design, frames: int, max_seconds: float) -> StudyCase:
    """The waves give only the initial and boundary data, and `solve` gives the answer."""
    try:
        changed = _with_waves(problem, design)
    except InputError as error:
        raise CannotManufacture(f"varied data does not suit this problem: {error}") from None
    tolerances = _tolerances(problem, design)
    least = min(tolerances.values())
    reference = reference_for(changed, least / 30, least / 5, "l2", max_seconds / 4, max_seconds / 2)
    if not isinstance(reference, ReferenceSolution):
        raise CannotManufacture(f"solve gives no answer to compare with on varied data: {reference.reason}")
    inputs = written_case(changed, _times(problem, design, frames))
    return StudyCase("varied", inputs, reference.truth, tolerances, reference.blur, detail=design.detail)


def as_written(problem: Problem, reference: ReferenceSolution | None, frames: int) -> StudyCase:
    truth, blur = (reference.truth, reference.blur) if reference else (None, 0.0)
    inputs = written_case(problem, None if problem.steady else np.linspace(*problem.domain["t"], frames))
    return StudyCase("as written", inputs, truth, dict.fromkeys(problem.fields, 0.005), blur, is_rough=True)


def _times(problem: Problem, design: Design, frames: int = FRAMES) -> Array | None:
    if problem.steady:
        return None
    start, end = problem.domain["t"]
    return np.linspace(start, min(start + design.duration, end), frames)


def _tolerances(problem: Problem, design: Design) -> dict[str, float]:
    """Most methods find a pressure less well than the fields that it serves, and it cannot mislead them."""
    return {
        name: 0.05 if name in problem.constraints else ACCURACY * max(share, LEAST_SHARE)
        for name, (share, _) in design.weakest.items()
    }


def _off_axis(problem: Problem, sides: Sequence[str], point: Sequence[Any]) -> list[Any]:
    """On an axis the source is 0/0, so it is taken from just beside it."""
    moved = list(point)
    for side in sides:
        (low, high), position = problem.domain[side[0]], problem.coordinates.index(side[0])
        place, step = (high, low - high) if side[1] == "+" else (low, high - low)
        is_near = abs(moved[position] - place) < _OFF_AXIS * abs(step)
        moved[position] = np.where(is_near, place + _OFF_AXIS * step, moved[position])
    return moved


def _with_waves(problem: Problem, design: Design) -> Problem:
    jets, times = problem.jets, _times(problem, design)
    formulas = {name: design.waves.formula(name) for name in problem.fields}
    tables: dict[str, Any] = {"exact": {}}
    if times is not None:
        start = {sp.Symbol("t"): sp.Float(times[0])}
        states = {name: jets.substitute(sp.Symbol(name), formulas) for name in problem.initial}
        tables["initial"] = {name: to_text(state.xreplace(start)) for name, state in states.items()}
        tables["domain"] = {**problem.document["domain"], "t": [float(times[0]), float(times[-1])]}
        formulas = {name: f + _onset(problem, name, formulas, times) for name, f in formulas.items()}
    tables["boundary"] = dict.fromkeys(problem.periodic, "periodic")
    for side, conditions in problem.boundary.items():
        place = {sp.Symbol(side[0]): sp.Float(problem.domain[side[0]][side[1] == "+"])}
        values = [jets.substitute(c.operator, formulas).xreplace(place) for c in conditions]
        texts = [f"{to_text(c.operator)} = {to_text(v)}" for c, v in zip(conditions, values, strict=True)]
        # A surplus condition holds only for the problem's own data.
        if imposed := [text for text, c in zip(texts, conditions, strict=True) if not c.surplus]:
            tables["boundary"][side] = imposed
    return problem.replaced(**tables)


def _onset(problem: Problem, name: str, formulas: dict[str, sp.Expr], times: Array) -> sp.Expr:
    """What makes the boundary data start at the rate that the equation dictates, leaving no kink."""
    jets, order = problem.jets, problem.time_order(name)
    residual = problem.residuals[problem.fields.index(name)]
    slope = jets.slope(residual, jets.symbol(name, "t" * order))
    if not (order and problem.boundary and slope.is_number and slope != 0) or problem.constraints:
        return sp.S.Zero
    excess = jets.substitute(residual, formulas).xreplace({sp.Symbol("t"): sp.Float(times[0])})
    if excess.has(sp.DiracDelta) or sp.denom(sp.together(residual)).free_symbols:
        return sp.S.Zero
    elapsed, fading = sp.Symbol("t") - times[0], 4 / (times[-1] - times[0])
    return -excess / slope * elapsed**order / sp.factorial(order) * sp.exp(-fading * elapsed)
