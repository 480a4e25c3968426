"""The stencil form as loops for Numba."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import sympy as sp

from pdesmith.development.generators.evolution import source_of, variable
from pdesmith.development.generators.finite_difference.stencils import (
    StencilForm,
    array_of,
    reciprocal,
    spacing,
)
from pdesmith.development.generators.writing import ArrayPrinter, Definition


class _ScalarPrinter(ArrayPrinter):
    def _print_Piecewise(self, choice: sp.Piecewise) -> str:
        (value, test), *rest = choice.args
        return f"({self._print(value)} if {self._print(test)} else {self._print(sp.Piecewise(*rest))})"

    def _print_Rational(self, number: sp.Rational) -> str:
        return str(number)

    def _print_Mul(self, product: sp.Expr) -> str:
        factor, rest = product.as_coeff_Mul()
        if factor.is_Rational and not factor.is_Integer:  # a product is cheaper than a quotient
            return (
                f"{factor}*{self.parenthesize(rest, sp.printing.precedence.PRECEDENCE['Mul'], strict=True)}"
            )
        return super()._print_Mul(product)


@dataclass(frozen=True)
class Kernel:
    definition: Definition
    call: str
    """From a method that has `t` and the arrays."""


def kernel(
    form: StencilForm,
    name: str,
    meaning: str,
    results: Mapping[str, sp.Expr],
    own: Mapping[str, str],
    state: str,
) -> Kernel:
    """`results` are by the array that they go to. `own` are the caller's arguments, each with its type."""
    problem, text, ghosts = form.evolution.problem, _ScalarPrinter().doprint, form.radius
    steps, symbols = form.needed_by(results.values())
    accesses = [access for symbol, access in form.accesses.items() if symbol in symbols]
    arguments = {argument: (kind, argument) for argument, kind in own.items()}
    forced = [field for field in problem.fields if source_of(field) in symbols]
    if forced:
        arguments["source"] = "Array | None", f"self.sources(t, {forced})"
    for coefficient, half in dict.fromkeys(a[:2] for a in accesses if a.name in form.evolution.varies):
        options = (f', "{half}"' if half else "") + (
            ", varies=True" if form.evolution.varies[coefficient] else ""
        )
        arguments[array_of(coefficient, half)] = (
            "Array",
            f"self.sampled(self.{variable(coefficient)}, t{options})",
        )
    for parameter in form.evolution.used(symbols)[0]:
        arguments[variable(parameter)] = (
            "complex" if problem.parameters[parameter].imag else "float",
            f"self.{variable(parameter)}",
        )
    arguments |= {"t": ("float", "t")} if sp.Symbol("t") in symbols else {}
    placed = [axis for axis in form.axes if sp.Symbol(axis) in symbols]
    arguments |= {f"{axis}_nodes": ("Array", f'self.padded("{axis}")') for axis in placed}
    spaced = [axis for axis in form.axes if {reciprocal(axis), spacing(axis)} & symbols]
    arguments |= {f"h{axis}": ("float", f'self.spacing["{axis}"]') for axis in spaced}

    read = dict.fromkeys(access.name for access in accesses if access.name in form.states)
    body = [f"{variable(field)} = {state}[{form.states.index(field)}]" for field in read]
    body += [f"r{axis} = 1 / h{axis}" for axis in spaced]
    # Counting from zero shows the compiler that no index is negative, and so lets it vectorise.
    for depth, axis in enumerate(form.axes):
        loop = "prange" if depth == 0 and len(form.axes) > 1 else "range"
        body += [f"{'    ' * depth}for node_{axis} in {loop}({state}.shape[{depth + 1}] - {2 * ghosts}):"]
        body += [f"{'    ' * (depth + 1)}i{axis} = node_{axis} + {ghosts}"]
    here = ", ".join(f"i{axis}" for axis in form.axes)
    inner: Sequence[str] = [
        *[f"{axis} = {axis}_nodes[i{axis}]" for axis in placed],
        *[
            f"{source_of(f)} = 0.0 if source is None else source[{row}, {here}]"
            for row, f in enumerate(forced)
        ],
        *[f"{symbol} = {text(value)}" for symbol, value in steps],
        *[f"{target}, {here}] = {text(value)}" for target, value in results.items()],
    ]
    body += ["    " * len(form.axes) + line for line in inner]
    signature = ", ".join(f"{argument}: {kind}" for argument, (kind, _) in arguments.items())
    call = f"{name}({', '.join(value for _, value in arguments.values())})"
    return Kernel(Definition(signature, body, name, meaning), call)
