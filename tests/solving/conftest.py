"""Problems with known answers. The sources come from SymPy's own calculus, not from pdesmith's."""

import re

import numpy as np
import pytest
import sympy as sp

import pdesmith

COORDINATES = {name: sp.Symbol(name, real=True) for name in "xyzrqt"}


def _expression(text, exact=()):
    names = {**COORDINATES, "abs": sp.Abs}
    for field, subscript in re.findall(r"\b([a-z])(?:_([a-z]+))?\b", text):
        if field in exact:
            value = _expression(exact[field])
            for letter in subscript:
                value = value.diff(COORDINATES[letter])
            names[f"{field}_{subscript}" if subscript else field] = value
    return sp.sympify(text.replace("^", "**"), names)


def _text(expression):
    return str(expression).replace("re(", "real(").replace("im(", "imag(")


def _manufactured(operators, exact, domain, boundary):
    """Each operator, in the equations and on the sides, is set equal to its value on `exact`."""

    def balanced(operator, side=None):
        value = _expression(operator, exact)
        if side:
            value = value.subs(COORDINATES[side[0]], domain[side[0]][side[1] == "+"])
        return f"{operator} = {_text(value)}"

    conditions = {
        side: given if given == "periodic" else [balanced(o, None if side == "all" else side) for o in given]
        for side, given in boundary.items()
    }
    initial = {}
    for field in exact if "t" in domain else ():
        rates = [sub.count("t") for sub in re.findall(rf"\b{field}_([a-z]+)", " ".join(operators))]
        for name in [field, f"{field}_t"][: max(rates, default=0)]:
            initial[name] = _text(_expression(name, exact).subs(COORDINATES["t"], domain["t"][0]))
    return pdesmith.Problem([*map(balanced, operators)], domain=domain, boundary=conditions, initial=initial)


def _relative_error(solution, exact, norm="max"):
    """The true error of the worst field; `exact` holds formulas, or functions of the coordinates."""
    data, errors = solution.to_xarray(), []
    for field, truth in exact.items():
        dims = data[field].dims
        if isinstance(truth, str):
            truth = sp.lambdify([COORDINATES[d] for d in dims], _expression(truth), ["scipy", "numpy"])
        with np.errstate(all="ignore"):
            expected = truth(*np.meshgrid(*[data[d].values for d in dims], indexing="ij"))
        gap = np.where(np.isfinite(expected), abs(data[field].values - expected), 0)
        space = tuple(i for i, d in enumerate(dims) if d != "t")
        power = {"l1": 1, "l2": 2}.get(norm)
        error = ((gap**power).mean(axis=space) ** (1 / power) if power else gap).max()
        errors.append(error / np.nanmax(abs(expected)))
    return np.max(errors)


@pytest.fixture(scope="session")
def manufactured():
    return _manufactured


@pytest.fixture(scope="session")
def relative_error():
    return _relative_error


@pytest.fixture(scope="session")
def meets():
    """Solve, and require both the claim of convergence and its truth."""

    def check(problem, exact, rtol=1e-6, **options):
        solution = pdesmith.solve(problem, rtol=rtol, **{"frames": 5, **options})
        assert solution.status == "converged", solution.message
        assert _relative_error(solution, exact, options.get("norm", "max")) <= rtol
        return solution

    return check
