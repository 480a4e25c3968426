"""A case as source code, for a solver in C, Fortran or Julia to include."""

import re
import textwrap
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sympy as sp
from sympy.printing.codeprinter import PrintMethodNotImplementedError
from sympy.printing.fortran import FCodePrinter
from sympy.printing.julia import JuliaCodePrinter

from pdesmith.errors import InputError
from pdesmith.language import Problem
from pdesmith.verification.case import Case
from pdesmith.verification.cases import Name
from pdesmith.verification.waves import normal_of


@dataclass(frozen=True)
class Routine:
    name: str
    arguments: Sequence[str]
    steps: Sequence[tuple[sp.Symbol, sp.Expr]]
    """Assignments, the last of which is to the result."""


@dataclass(frozen=True)
class Declarations:
    integers: Mapping[str, int]
    reals: Mapping[str, float]
    times: Sequence[float]
    routines: Sequence[Routine]


def includes(case: Case, problem: Problem, formulas: Mapping[Name, sp.Expr]) -> dict[str, str]:
    """The text of each file, by its name."""
    if problem.jets.is_complex:
        raise InputError("a command gets real formulas only; write a complex field as two real ones")
    taken: set[str] = set()
    times = [] if case.times is None else case.times.tolist()
    reals = {"case_dt": case.dt or 0.0}
    for axis, ends in case.domain.items():
        reals |= {_identifier(f"domain {axis}{end}", taken): x for end, x in zip("-+", ends, strict=True)}
    reals |= {_identifier(f"parameter {name}", taken): value.real for name, value in case.parameters.items()}
    routines = [_routine(problem, name, formula, taken) for name, formula in formulas.items()]
    declared = Declarations({"case_n": case.n, "case_frames": len(times)}, reals, times, routines)
    texts = {}
    for name, (writer, comment) in _LANGUAGES.items():
        try:
            texts[name] = "\n".join(writer(declared)) + "\n"
        except PrintMethodNotImplementedError:
            texts[name] = comment.format(
                "This language lacks a function that the formulas use; see case.json."
            )
    return texts


def _identifier(words: str, taken: set[str]) -> str:
    """``boundary x- u`` gives ``boundary_x_low_u``. Fortran ignores case, so a twin gets a number."""
    words = re.sub(r"(?<= \w)([-+])(?= |$)", lambda end: "_low" if end[1] == "-" else "_high", words)
    spelled = "".join(c if c.isascii() else unicodedata.name(c, "_").split()[-1].lower() for c in words)
    name = base = re.sub(r"[\W_]+", "_", spelled).strip("_")[:58]
    count = 1
    while name.lower() in taken:
        name = f"{base}_{(count := count + 1)}"
    taken.add(name.lower())
    return name


def _routine(problem: Problem, name: Name, formula: sp.Expr, taken: set[str]) -> Routine:
    letters = problem.axes if name[0] == "initial" else problem.coordinates
    symbols = [*map(sp.Symbol, letters), *(normal_of(problem) if name[2:] and not problem.is_box else ())]
    plain = {symbol: sp.Symbol(f"a{place}", real=True) for place, symbol in enumerate(symbols)}
    formula = formula.xreplace(plain).replace(sp.DiracDelta, lambda *_: sp.S.Zero)
    formula = formula.xreplace({number: number.evalf(17) for number in formula.atoms(sp.NumberSymbol)})
    shared, (value,) = sp.cse(formula, sp.numbered_symbols("v"), order="none")
    # A test cannot be held in a real variable.
    tests: dict[sp.Symbol, Any] = {}
    steps = []
    for symbol, part in [*shared, (sp.Symbol("value"), value)]:
        if isinstance(part := part.xreplace(tests), sp.Expr):
            steps.append((symbol, part))
        else:
            tests[symbol] = part
    words = " ".join(["definition" if name[0] == "definitions" else name[0], *name[1:]])
    return Routine(_identifier(words, taken), [symbol.name for symbol in plain.values()], steps)


def _c(declared: Declarations) -> Iterator[str]:
    yield "#include <math.h>"
    yield from (f"enum {{ {name} = {value} }};" for name, value in declared.integers.items())
    yield from (f"static const double {name} = {float(value)!r};" for name, value in declared.reals.items())
    yield f"static const double case_times[] = {{{', '.join(map(repr, declared.times or [0.0]))}}};"
    for routine in declared.routines:
        arguments = ", ".join(f"double {name}" for name in routine.arguments) or "void"
        yield f"static inline double {routine.name}({arguments}) {{"
        yield from (
            f"  const double {name} = {sp.ccode(part, math_macros={})};" for name, part in routine.steps
        )
        yield "  return value;\n}"


class _FortranPrinter(FCodePrinter):  # type: ignore[misc]
    """Whole numbers are real but in exponents, since merge and max need arguments of one kind."""

    def _print_Integer(self, number: sp.Integer) -> str:
        return f"{number}d0"

    _print_Zero = _print_Integer

    def _print_Pow(self, power: sp.Pow) -> str:
        if power.exp.is_Integer:
            return f"({self._print(power.base)})**({power.exp})"
        return str(super()._print_Pow(power))

    def _print_sign(self, call: sp.sign) -> str:
        (x,) = call.args
        return str(self._print(sp.Piecewise((1, x > 0), (-1, x < 0), (0, True))))

    def _format_code(self, lines: list[str]) -> list[str]:
        return lines  # wrapped later, with the rest of the statement


def _fortran(declared: Declarations) -> Iterator[str]:
    printer = _FortranPrinter({"standard": 2008, "source_format": "free", "strict": True})

    def double(value: float) -> str:
        return f"{value:.17e}".replace("e", "d")

    lines = ["module pdesmith_case", "implicit none"]
    lines += [f"integer, parameter :: {name} = {value}" for name, value in declared.integers.items()]
    lines += [f"real(8), parameter :: {name} = {double(value)}" for name, value in declared.reals.items()]
    times = ", ".join(map(double, declared.times))
    lines += [f"real(8), parameter :: case_times(case_frames) = [real(8) :: {times}]", "contains"]
    for routine in declared.routines:
        lines.append(
            f"elemental real(8) function {routine.name}({', '.join(routine.arguments)}) result(value)"
        )
        lines += [f"real(8), intent(in) :: {name}" for name in routine.arguments]
        lines += [f"real(8) :: {name}" for name, _ in routine.steps[:-1]]
        lines += [*[f"{name} = {printer.doprint(part)}" for name, part in routine.steps], "end function"]
    for line in [*lines, "end module"]:
        yield "&\n&".join(textwrap.wrap(line, 120, drop_whitespace=False))


def _julia(declared: Declarations) -> Iterator[str]:
    printer = JuliaCodePrinter({"strict": True})
    yield from (f"const {name} = {value}" for name, value in declared.integers.items())
    yield from (f"const {name} = {float(value)!r}" for name, value in declared.reals.items())
    yield f"const case_times = Float64{list(declared.times)}"
    for routine in declared.routines:
        yield f"function {routine.name}({', '.join(routine.arguments)})"
        yield from (f"    {name} = {printer.doprint(part)}" for name, part in routine.steps)
        yield "    return float(value)\nend"


_LANGUAGES: dict[str, tuple[Callable[[Declarations], Iterator[str]], str]] = {
    "case.h": (_c, "#error {}\n"),
    "case.f90": (_fortran, "! {}\n"),
    "case.jl": (_julia, 'error("{}")\n'),
}
