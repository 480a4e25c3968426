"""The three kinds of case that a solver is put to, each with the answer that it never sees."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import sympy as sp

from pdesmith.errors import InputError
from pdesmith.language import Problem, Program, to_text
from pdesmith.verification.cases import (
    FRAMES,
    Inputs,
    Name,
    in_chunks,
    inputs_of,
    statements_of,
    written_case,
)
from pdesmith.verification.child import Array, Function
from pdesmith.verification.manufacturing import LEAST_SHARE, CannotManufacture, Design
from pdesmith.verification.reference import ReferenceSolution, reference_for
from pdesmith.verification.waves import plain

Truth = Callable[[str, Array | None, Sequence[Array]], Array]
"""``truth(field, times, points)``: the coordinates of the points are broadcast, and time comes first."""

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
    blurs: Mapping[str, float] = field(default_factory=dict)
    """The largest error of the truth itself, relative to each field's largest magnitude."""
    is_rough: bool = False
    """Whether the data may jump at the start or in a corner, where no value is then compared."""
    detail: int = 1
    has_source: bool = False
    """Whether a source makes a formula the solution, at any time."""

    @property
    def problem(self) -> Problem:
        return self.inputs.problem


def manufactured(problem: Problem, design: Design, frames: int, name: str = "manufactured") -> StudyCase:
    """The waves are the solution, because the source and the data are made to fit them."""
    waves, expressions = design.waves, {}
    for key, (operator, _) in statements_of(problem).items():
        is_guess = key[0] == "initial" and problem.steady  # which must not be the answer
        if not (is_guess or (key[0] == "source" and key[1] in design.satisfied)):
            expressions[key] = operator
    inputs = _off_axis(
        inputs_of(problem, times_of(problem, design, frames), expressions, waves), design.singular
    )

    def truth(field: str, times: Array | None, points: Sequence[Array]) -> Array:
        depth = max(map(np.ndim, points), default=0)
        point = list(points) if times is None else [times.reshape(-1, *[1] * depth), *points]
        shape = np.broadcast_shapes(*map(np.shape, point))
        return in_chunks(lambda *at: waves.jets([(field, "")], at)[0], point, shape)

    return StudyCase(name, inputs, truth, _tolerances(problem, design), detail=design.detail, has_source=True)


def varied(
    problem: Problem,
    design: Design,
    frames: int,
    work: float,
    built_in: Set[Name],
    name: str = "varied",
) -> StudyCase:
    """The waves give only the initial and boundary data, and `solve` gives the answer."""
    try:
        changed = _with_waves(problem, design, built_in)
    except InputError as error:
        raise CannotManufacture(f"varied data does not suit this problem: {error}") from None
    tolerances = _tolerances(problem, design)
    least = min(tolerances.values())
    reference = reference_for(changed, least / 30, least / 5, "l2", work, 3 * work)
    if not isinstance(reference, ReferenceSolution):
        raise CannotManufacture(f"solve gives no answer to compare with on varied data: {reference.reason}")
    inputs = written_case(changed, times_of(problem, design, frames))
    return StudyCase(name, inputs, reference.truth, tolerances, reference.blurs, detail=design.detail)


def as_written(
    problem: Problem, reference: ReferenceSolution | None, frames: int, name: str = "as written"
) -> StudyCase:
    truth, blurs = (reference.truth, reference.blurs) if reference else (None, {})
    inputs = written_case(problem, None if problem.steady else np.linspace(*problem.domain["t"], frames))
    return StudyCase(name, inputs, truth, dict.fromkeys(problem.fields, 0.005), blurs, is_rough=True)


def times_of(problem: Problem, design: Design, frames: int = FRAMES) -> Array | None:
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


def _off_axis(inputs: Inputs, sides: Sequence[str]) -> Inputs:
    """On an axis the source is 0/0, so it is taken from just beside it."""
    problem, spelled_out = inputs.problem, inputs.expression
    assert spelled_out
    if not sides:
        return inputs
    moved = {letter: sp.Symbol(letter) for letter in problem.coordinates}
    for side in sides:
        here, there = problem.domain[side[0]][:: -1 if side[1] == "+" else 1]
        x, gap = moved[side[0]], _OFF_AXIS * (there - here)
        moved[side[0]] = sp.Piecewise((here + gap, (x - here) ** 2 < gap**2), (x, True))
    move = Program(list(moved.values()), list(map(sp.Symbol, moved)))

    def beside(function: Function) -> Function:
        return lambda *point: function(*move(*point))

    def expression(name: Name) -> sp.Expr:
        places = {sp.Symbol(letter): x for letter, x in moved.items() if name[0] == "source"}
        return spelled_out(name).xreplace(places)

    functions = {name: beside(f) if name[0] == "source" else f for name, f in inputs.functions.items()}
    return replace(inputs, functions=functions, expression=expression)


def _with_waves(problem: Problem, design: Design, built_in: Set[Name]) -> Problem:
    jets, times = problem.jets, times_of(problem, design)
    formulas = {name: design.waves.formula(name) for name in problem.fields}
    tables: dict[str, Any] = {"exact": {}}
    if times is not None:
        tables["initial"] = {
            name: problem.document["initial"][name]
            if ("initial", name) in built_in
            else to_text(design.waves.substituted(sp.Symbol(name), {"t": times[0]}))
            for name in problem.initial
        }
        tables["domain"] = {**problem.document["domain"], "t": [float(times[0]), float(times[-1])]}
        formulas = {name: f + _onset(problem, name, formulas, times) for name, f in formulas.items()}
    tables["boundary"] = dict.fromkeys(problem.periodic, "periodic")
    for side, conditions in problem.boundary.items():
        place = (
            {sp.Symbol(side[0]): sp.Float(problem.domain[side[0]][side[1] == "+"])} if problem.is_box else {}
        )
        texts = []
        for condition in (
            c for c in conditions if not c.surplus
        ):  # one holds only for the problem's own data
            value = condition.value
            if ("boundary", side, condition.key) not in built_in:
                value = jets.substitute(plain(problem, condition.operator), formulas).xreplace(place)
            texts.append(f"{to_text(condition.operator)} = {to_text(value)}")
        if texts:
            tables["boundary"][side] = texts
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
