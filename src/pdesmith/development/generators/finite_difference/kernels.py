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

_STRIP = 16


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
class LoopNest:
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
) -> LoopNest:
    """`results` are by the array that they go to. `own` are the caller's arguments, each with its type."""
    problem, text = form.evolution.problem, _ScalarPrinter().doprint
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
    loops = _loops(form, state)
    body += [
        f"{'    ' * depth}{line}"
        for depth, lines in enumerate(loops)
        for line in (lines[0], *[f"    {rest}" for rest in lines[1:]])
    ]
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
    body += ["    " * len(loops) + line for line in inner]
    signature = ", ".join(f"{argument}: {kind}" for argument, (kind, _) in arguments.items())
    call = f"{name}({', '.join(value for _, value in arguments.values())})"
    return LoopNest(Definition(signature, body, name, meaning), call)


def _loops(form: StencilForm, state: str) -> list[list[str]]:
    """Each with the line that gives its index. Counting from zero shows the compiler that no index is
    negative, so that it vectorises. A solid goes in strips, which keeps a stencil's planes in the cache."""
    ghosts, loops = form.radius, list[list[str]]()
    counts = [f"{state}.shape[{place}] - {2 * ghosts}" for place in range(1, len(form.axes) + 1)]
    for axis, count in zip(form.axes, counts, strict=True):
        loop = "prange" if len(form.axes) == 2 and not loops else "range"
        loops.append([f"for node_{axis} in {loop}({count}):", f"i{axis} = node_{axis} + {ghosts}"])
    if len(loops) < 3:
        return loops
    y = form.axes[1]
    within = [
        f"for node_{y} in range(min({_STRIP}, {counts[1]} - first)):",
        f"i{y} = first + node_{y} + {ghosts}",
    ]
    strips = [
        f"for strip in prange(({counts[1]} + {_STRIP - 1}) // {_STRIP}):",
        f"first = {_STRIP} * np.intp(strip)",
    ]
    return [strips, loops[0], within, loops[2]]
