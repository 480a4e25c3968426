"""The tables ``[outputs]`` and ``[events]``."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import sympy as sp
from sympy.core.relational import Relational

from pdesmith.errors import InputError
from pdesmith.language import naming
from pdesmith.language.functionals import Threshold
from pdesmith.language.meaning import Scope
from pdesmith.language.syntax import Source


def read_quantities(
    outputs: Mapping[str, Source], events: Mapping[str, Source], scope: Scope, lumped: Collection[str]
) -> tuple[dict[str, sp.Expr], dict[str, Threshold]]:
    """Each in the parameters, t, the `lumped` unknowns and the functionals."""
    for name in sorted(outputs.keys() & scope.declared):
        raise InputError(f"outputs.{name}: {name} is already declared; give the output a name of its own")
    if events and "t" not in scope.jets.coordinates:
        raise InputError("events: a steady problem has no times; add t to [domain]")
    named = dict(scope.definitions)
    scope, trees = (
        replace(scope, definitions=named),
        {n: source.expression() for n, source in outputs.items()},
    )

    def number(source: Source, value: sp.Expr) -> sp.Expr:
        allowed = {*scope.parameters, *lumped, "t"}
        for symbol in sorted(value.free_symbols - (scope.functionals or {}).keys(), key=str):
            if symbol.name not in allowed:
                hint = f"write at({symbol}, ...), integral({symbol}), mean({symbol}) or maximum({symbol})"
                raise source.error(f"{symbol} is not a single number; {hint}", 0)
        return value

    for name in naming.in_order_of_use("outputs", trees, scope.declared):
        named[name] = number(outputs[name], scope.scalar(outputs[name], trees[name]))
    found = {}
    for name, source in events.items():
        if len(sides := source.sides()) == 2:
            left, right = (scope.scalar(source, tree) for tree in sides)
            found[name] = Threshold(number(source, left - right), is_inequality=False)
        elif isinstance(test := scope.value(source, sides[0]), Relational):
            found[name] = Threshold(number(source, test.gts - test.lts), is_inequality=True)
        else:
            raise source.error("an event is an equation or one comparison, such as mean(u) = 0.5", 0)
    return {name: named[name] for name in outputs}, found
