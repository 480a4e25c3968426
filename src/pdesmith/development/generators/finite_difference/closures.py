"""The conditions on each side, solved for the values and the normal derivatives that they fix."""

from collections.abc import Iterator, Sequence

import sympy as sp

from pdesmith.development.generators.evolution import Evolution, variable
from pdesmith.development.generators.family import refusal
from pdesmith.development.generators.writing import ArrayPrinter, Definition, bindings, unpacked
from pdesmith.development.source import Verbatim
from pdesmith.language import Condition


class Closures:
    def __init__(self, evolution: Evolution) -> None:
        self.evolution, self.problem, self.jets = evolution, evolution.problem, evolution.jets
        self.values: dict[str, dict[sp.Symbol, sp.Expr]] = {}
        self.slopes: dict[str, dict[sp.Symbol, sp.Expr]] = {}
        for side, conditions in self.problem.boundary.items():
            imposed = [condition for condition in conditions if not condition.surplus]
            plain = [c for c in imposed if not any(sub for _, sub in self._jets(c).values())]
            self.values[side] = self._solved(side, plain)
            self.slopes[side] = self._solved(side, [c for c in imposed if c not in plain])

    @property
    def expressions(self) -> list[sp.Expr]:
        return [
            value
            for table in (self.values, self.slopes)
            for given in table.values()
            for value in given.values()
        ]

    @property
    def held(self) -> tuple[tuple[str, str], ...]:
        return tuple((side, symbol.name) for side, given in self.values.items() for symbol in given)

    @property
    def has_plain_values(self) -> bool:
        """Whether values are given, and none in terms of a field."""
        values = [value for given in self.values.values() for value in given.values()]
        return bool(values) and not self.problem.unknowns.found_in(*values)

    def methods(self) -> Iterator[Definition]:
        text, body = ArrayPrinter().doprint, []
        for side, given in (pair for pair in self.values.items() if pair[1]):
            body += self._preamble(side, given)
            body += [
                f'self.on("{side}", state, "{symbol}")[...] = {text(value)}'
                for symbol, value in given.items()
            ]
        if body:
            yield Definition("values(self, t: float, state: Array) -> None", body)
        body = []
        for side, given in (pair for pair in self.slopes.items() if pair[1]):
            body += self._preamble(side, given)
            by_field: dict[str, list[str]] = {}
            for symbol, value in sorted(given.items(), key=lambda pair: len(pair[0].name)):
                along = {s: self._on_side(side, s, given) for s in self.problem.unknowns.found_in(value)}
                body.append(f"{variable(symbol.name)} = {text(value.xreplace(along))}")
                field, subscript = self.jets.split(symbol) or ("", "")
                by_field.setdefault(field, []).append(f"{len(subscript)}: {variable(symbol.name)}")
            body += [
                f'found["{side}", "{field}"] = {{{", ".join(rows)}}}' for field, rows in by_field.items()
            ]
        if body:
            signature = "slopes(self, t: float, state: Array) -> dict[tuple[str, str], dict[int, Any]]"
            yield Definition(signature, ["found = {}", *body, "return found"])

    def _jets(self, condition: Condition) -> dict[sp.Symbol, tuple[str, str]]:
        return self.problem.unknowns.found_in(self.jets.expand(condition.operator))

    def _solved(self, side: str, conditions: Sequence[Condition]) -> dict[sp.Symbol, sp.Expr]:
        """Each is solved for its highest normal derivative, in which it must be linear."""
        unknowns: list[sp.Symbol] = []
        for condition in conditions:
            found = self._jets(condition)
            normal = [s for s, (_, sub) in found.items() if set(sub) <= {side[0]} and s not in unknowns]
            if not normal or (any(sub for _, sub in found.values()) and not any(found[s][1] for s in normal)):
                raise refusal(
                    condition.text, condition.operator, "a condition fixes a value or a normal derivative"
                )
            unknowns.append(max(normal, key=lambda s: (len(found[s][1]), found[s][0] == condition.field)))
        if not conditions:
            return {}
        given = [Verbatim(f'self.at(self.boundary["{side}"]["{c.key}"], t, point)') for c in conditions]
        operators = sp.Matrix([self.evolution.named(self.jets.expand(c.operator)) for c in conditions])
        matrix = operators.jacobian(unknowns)
        rest = sp.Matrix(given) - operators.xreplace(dict.fromkeys(unknowns, sp.S.Zero))
        solved: dict[sp.Symbol, sp.Expr] = {}
        # One at a time where that works, since a later condition may be nonlinear in an earlier unknown.
        for row in sorted(range(len(unknowns)), key=lambda row: len(unknowns[row].name)):
            if operators[row].has(*set(unknowns) - {*solved, unknowns[row]}) or matrix[row, row].has(
                unknowns[row]
            ):
                break
            solved[unknowns[row]] = (
                given[row] - operators[row].xreplace({unknowns[row]: sp.S.Zero})
            ) / matrix[row, row]
        else:
            return solved
        if matrix.has(*unknowns) or matrix.det() == 0:
            raise refusal(conditions[0].text, unknowns[0], "a condition must be linear in what it fixes")
        return dict(zip(unknowns, matrix.LUsolve(rest), strict=True))

    def _preamble(self, side: str, given: dict[sp.Symbol, sp.Expr]) -> list[str]:
        axes, held = self.problem.axes, sp.Tuple(*given.values())
        lines = [f'point = self.place("{side}")']
        lines += [unpacked(axes, "point")] if held.has(*map(sp.Symbol, axes)) else []
        lines += bindings(self.evolution, held, "*point" if self.problem.steady else "t, *point")
        found = self.problem.unknowns.found_in(held).values()
        states = dict.fromkeys(
            self.jets.symbol(name, "t" * sub.count("t")).name for name, sub in found if side[0] not in sub
        )
        return lines + [f'{variable(state)} = self.on("{side}", state, "{state}")' for state in states]

    def _on_side(self, side: str, symbol: sp.Symbol, given: dict[sp.Symbol, sp.Expr]) -> sp.Expr:
        """A derivative from what is known on a side: the values, and the normal derivatives found so far."""
        field, subscript = self.jets.split(symbol) or ("", "")
        across = "".join(letter for letter in subscript if letter in (side[0], "t"))
        known, along = self.jets.symbol(field, across), "".join(c for c in subscript if c not in across)
        if side[0] in across and known not in given:
            raise refusal(
                f"boundary.{side}", symbol, "a condition may hold only normal derivatives that are fixed"
            )
        return Verbatim(f'self.along("{side}", {variable(known.name)}, "{along}")') if along else known
