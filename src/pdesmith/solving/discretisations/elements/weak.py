"""From typed equations to balance laws, ``source + div(flux) = 0``, whose weak form is immediate."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import sympy as sp

from pdesmith.language import Jets, Partial, Problem, Program, to_text
from pdesmith.solving.discretisations.elements.points import without_point_sources
from pdesmith.solving.stops import Unsuitable


@dataclass(frozen=True)
class Balance:
    """Neither part holds more than first derivatives in space."""

    source: sp.Expr
    flux: tuple[sp.Expr, ...]


class Laws:
    """One balance for each of `names`: the fields, then the Laplacian of each field of fourth order."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.axes = problem, problem.axes
        self.slopes = cache(self._slopes)
        self.laplacians = {
            field: f"laplace({field})"
            for field in problem.fields
            if any(self.order(residual, problem.unknowns, field) > 2 for residual in problem.residuals)
        }
        self.names = (*problem.fields, *self.laplacians.values())
        self.unknowns = replace(problem.jets, names=self.names)
        self.jets = replace(problem.jets, names=(*self.names, *problem.data))
        written = [problem.with_values(equation.left - equation.right) for equation in problem.equations]
        parted = [without_point_sources(e, self.jets, self.unknowns, self.axes) for e in written]
        equations = [self._lowered(rest) for rest, _ in parted]
        self.point_sources = [sources for _, sources in parted]
        for field, name in self.laplacians.items():
            equations.append(sp.Add(*[self.jets.symbol(field, a * 2) for a in self.axes]) - sp.Symbol(name))
        self.residuals = [self.jets.expand(equation) for equation in equations]
        self.multipliers = [name for name in self.names if self._is_multiplier(name)]
        """Fields like the pressure: they take one order less, and no conditions of their own."""
        self.balances = [self._by_parts(equation, sp.S.One) for equation in equations]
        self.diffusive = [
            name
            for name, balance in zip(self.names, self.balances, strict=True)
            if self.order(sp.Tuple(*balance.flux)) > 0
        ]
        self._check_structure()

    def order(self, expression: sp.Basic, jets: Jets | None = None, field: str | None = None) -> int:
        """The highest order in space, of one field or of any; -1 if there is none."""
        found = (jets or self.unknowns).found_in(expression).values()
        return max((len(s.replace("t", "")) for name, s in found if field in (None, name)), default=-1)

    def _slopes(self, expression: sp.Expr) -> dict[tuple[str, str], sp.Expr]:
        """The derivative with respect to each unknown and subscript; if complex, its holomorphic part."""
        found = self.unknowns.found_in(expression)
        slopes = zip(found.values(), self.jets.slopes(expression, found), strict=True)
        return {parts: slope for parts, slope in slopes if slope != 0}

    def with_laplacians(self, expression: sp.Expr, least: int) -> sp.Expr | None:
        """In terms of `laplacians`, if that leaves no derivative of order `least` of their fields."""
        first, *others = self.axes

        def reduced(field: str, subscript: str) -> sp.Expr:
            if subscript.count(first) < 2 or len(subscript.replace("t", "")) < least:
                return self.jets.symbol(field, subscript)
            rest = subscript.replace(first, "", 2)
            across = [reduced(field, rest + axis * 2) for axis in others]
            return self.jets.symbol(self.laplacians[field], rest) - sp.Add(*across)

        def too_high(e: sp.Expr) -> dict[sp.Symbol, tuple[str, str]]:
            found = self.unknowns.found_in(e).items()
            return {s: parts for s, parts in found if parts[0] in self.laplacians and self.order(s) >= least}

        result = expression.xreplace({s: reduced(*parts) for s, parts in too_high(expression).items()})
        lowered = result.xreplace(dict.fromkeys(too_high(result), sp.S.Zero))
        return lowered if self.agree(result, lowered) else None

    def agree(self, first: sp.Expr, second: sp.Expr) -> bool:
        """Whether two expressions are equal at random values of their symbols."""
        symbols, random = (
            sorted((first - second).free_symbols | first.free_symbols | second.free_symbols, key=str),
            np.random.default_rng(0),
        )
        values = [random.uniform(*self.problem.domain.get(s.name, (0.1, 1)), 200) for s in symbols]
        jets = self.unknowns.found_in(first - second)
        slopes = [self.jets.slope(e, s) for s in jets for e in (first, second)]
        with np.errstate(all="ignore"):
            results = [np.nan_to_num(r) for r in Program([first, second, *slopes], symbols)(*values)]
        scale = max(np.max(np.abs(r)) for r in results)
        return all(
            np.max(np.abs(a - b)) <= 1e-13 * scale for a, b in zip(results[::2], results[1::2], strict=True)
        )

    def _lowered(self, equation: sp.Expr) -> sp.Expr:
        expanded = self.jets.expand(equation)
        if self.order(expanded) <= 2:
            return equation
        for least in (2, 3):
            if (lowered := self.with_laplacians(expanded, least)) is not None:
                return lowered
        highest = max(self.unknowns.found_in(expanded), key=self.order)
        raise Unsuitable(
            f"the term in {highest} has no weak form here: derivatives above the second must combine into "
            "derivatives of a Laplacian, as in laplace(laplace(u))"
        )

    def _is_multiplier(self, name: str) -> bool:
        own = self.residuals[self.names.index(name)]
        highest = max(self.order(residual, field=name) for residual in self.residuals)
        return highest == 1 and self.order(own) == 1 and self.order(own, field=name) < 1

    def _is_plain(self, expanded: sp.Expr) -> bool:
        return self.order(expanded) <= 1 and not expanded.has(sp.DiracDelta)

    def _needs_parts(self, term: sp.Expr) -> bool:
        expanded = self.jets.expand(term)
        return not self._is_plain(expanded) or any(
            self.order(expanded, field=p) > 0 for p in self.multipliers
        )

    def _by_parts(self, term: sp.Expr, factor: sp.Expr) -> Balance:
        """The balance of ``factor*term``."""
        jets = self.jets
        if not self._needs_parts(term):
            return Balance(factor * jets.expand(term), (sp.S.Zero,) * len(self.axes))
        if term.is_Add:
            parts = [self._by_parts(part, factor) for part in term.args]
            return Balance(sp.Add(*[p.source for p in parts]), tuple(map(sp.Add, *[p.flux for p in parts])))
        if term.is_Mul and len(deep := [part for part in term.args if self._needs_parts(part)]) == 1:
            others = sp.Mul(*[part for part in term.args if part is not deep[0]])
            return self._by_parts(deep[0], factor * jets.expand(others))
        if isinstance(term, Partial) and term.args[1].name == "t":
            return self._by_parts(jets.expand(term), factor)
        if isinstance(term, Partial) or term.is_Symbol:
            inner, axis = self._peeled(term)
            source = -jets.differentiate(factor, axis) * inner
            if self._is_plain(source) and self._is_plain(inner):
                return Balance(source, tuple(factor * inner * int(a == axis) for a in self.axes))
        if any(sp.Symbol("t") in delta.free_symbols for delta in jets.expand(term).atoms(sp.DiracDelta)):
            raise Unsuitable("a step in time is differentiated; solve for the field less that step")
        if isinstance(term, Partial) and jets.expand(term.args[0]).has(sp.DiracDelta):
            raise Unsuitable(
                "a flux holds the derivative of a jump; for a step in a potential V, solve for w = c*exp(V)"
            )
        raise Unsuitable(
            f"the term {to_text(factor * term, 4):.120} has no weak form here; write it as the derivative of "
            "a flux that holds first derivatives at most, as in div(k*grad(u))"
        )

    def _peeled(self, term: sp.Expr) -> tuple[sp.Expr, str]:
        """What is differentiated, and along which axis."""
        if isinstance(term, Partial):
            return self.jets.expand(term.args[0]), term.args[1].name
        ((name, subscript),) = self.jets.found_in(term).values()
        return self.jets.symbol(name, subscript[1:]), subscript[0]

    def _check_structure(self) -> None:
        for name, residual in zip(self.names, self.residuals, strict=True):
            if max(self.jets.order(other, name, "t") for other in self.residuals) > 2:
                raise Unsuitable(f"{name} has more than two derivatives in time")
            is_differentiated = any(self.order(other, field=name) > 0 for other in self.residuals)
            is_constraint = name in self.multipliers and any(
                self.order(residual, field=f) > 0 for f in self.diffusive
            )
            if name not in self.diffusive and (is_differentiated or not self.diffusive) and not is_constraint:
                raise Unsuitable(
                    f"the equation for {name} needs a term of second order in space, such as laplace({name})"
                )
