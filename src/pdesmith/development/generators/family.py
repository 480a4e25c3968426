"""What the generators share when they recognise an equation, or refuse it."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from pdesmith.errors import InputError
from pdesmith.language import Problem, to_function, to_text

SAMPLES = 400


def refusal(where: object, term: sp.Expr | str, reason: str) -> InputError:
    text = term if isinstance(term, str) else to_text(term.as_coeff_Mul()[1] if term.is_Mul else term, 4)
    return InputError(
        f"the built-in generator cannot take {text:.120} in {str(where)!r:.160}: {reason}; "
        "set another algorithm.method, or pass --model"
    )


def terms_of(expression: sp.Expr) -> tuple[sp.Expr, ...]:
    """With products multiplied out, but not the insides of functions and powers."""
    if expression.is_Add:
        return tuple(term for part in expression.args for term in terms_of(part))
    expanded = sp.expand_mul(expression, deep=False)
    return terms_of(expanded) if expanded.is_Add else (expanded,)


def linear_in(
    problem: Problem, expression: sp.Expr, symbols: Sequence[sp.Symbol]
) -> tuple[list[sp.Expr], list[sp.Expr]]:
    """The coefficient, free of fields, of each symbol; and the terms that are not of that form."""
    coefficients, others = dict.fromkeys(symbols, sp.S.Zero), []
    # Only these are multiplied out: a reaction stays as it was written, however long that would make it.
    parts = [terms_of(part) if part.has(*symbols) else [part] for part in sp.Add.make_args(expression)]
    for term in sp.Add.make_args(sp.Add(*chain(*parts))):
        factor, held = term.as_independent(*problem.unknowns.found_in(term), as_Add=False)
        if held in coefficients:
            coefficients[held] += factor
        elif term != 0:
            others.append(term)
    return list(coefficients.values()), others


def samples(problem: Problem, *expressions: sp.Expr) -> NDArray[Any]:
    """Values at scattered points, with fields and derivatives of every size and sign."""
    random = np.random.default_rng(0)
    values = {name: random.uniform(*problem.domain[name], SAMPLES) for name in problem.coordinates}
    sizes = 10 ** random.uniform(-3, 3, SAMPLES)
    values |= {s.name: sizes * random.normal(size=SAMPLES) for s in problem.unknowns.found_in(*expressions)}
    return np.array(
        [to_function(problem.with_values(e), list(values))(*values.values()) for e in expressions]
    )


def vanishes(problem: Problem, *parts: sp.Expr) -> bool:
    """Whether the parts cancel. SymPy's own simplification is slow, and misses cases."""
    values = samples(problem, *parts)
    values = values[:, np.isfinite(values).all(axis=0)]
    return values.size > 0 and bool((abs(values.sum(axis=0)) <= 1e-9 * abs(values).sum(axis=0)).all())


def is_constant(problem: Problem, expression: sp.Expr) -> bool:
    return {symbol.name for symbol in expression.free_symbols} <= problem.parameters.keys()
