"""SymPy to the problem language, and to LaTeX."""

import sympy as sp
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from pdesmith.language.calculus import Delay, Fractional, Partial
from pdesmith.language.functions import FUNCTIONS

_NAMES = {function.symbolic: name for name, function in FUNCTIONS.items()}


def to_text(expression: sp.Expr, digits: int | None = None) -> str:
    """Text that reads back as the same expression, unless numbers are cut to `digits` for people."""
    return str(_Printer(digits).doprint(expression)).replace("**", "^")


def to_latex(expression: sp.Expr, digits: int = 4) -> str:
    rounded = expression.xreplace({f: sp.Float(f, digits) for f in expression.atoms(sp.Float)})
    return str(sp.latex(rounded.replace(Partial, lambda e, x: sp.Function(rf"\partial_{x}")(e))))


class _Printer(StrPrinter):  # type: ignore[misc]
    def __init__(self, digits: int | None) -> None:
        super().__init__()
        self.digits = digits

    def _print_Float(self, number: sp.Float) -> str:
        return repr(float(number)) if self.digits is None else f"{float(number):.{self.digits}g}"

    def _print_Exp1(self, _: sp.Expr) -> str:
        return "exp(1)"  # E may be the name of a parameter

    def _print_Function(self, call: sp.Expr) -> str:
        if isinstance(call, Partial):
            return f"d{call.args[1]}({self._print(call.args[0])})"
        return f"{_NAMES.get(call.func, call.func.__name__)}({self.stringify(call.args, ', ')})"

    def _print_Fractional(self, call: Fractional) -> str:
        return f"(-laplace)^{self.parenthesize(call.args[1], PRECEDENCE['Pow'])}*{self._print(call.args[0])}"

    def _print_Delay(self, call: Delay) -> str:
        return f"{self._print(call.args[0])}(t - {self.parenthesize(call.args[1], PRECEDENCE['Add'])})"

    _print_Max = _print_Min = _print_Function

    def _print_Piecewise(self, choice: sp.Piecewise) -> str:
        (value, test), *rest = choice.args
        return f"where({self.stringify([test, value, sp.Piecewise(*rest)], ', ')})"

    def _print_And(self, tests: sp.And) -> str:
        return " and ".join(f"({self._print(test)})" for test in tests.args)

    def _print_Or(self, tests: sp.Or) -> str:
        return " or ".join(f"({self._print(test)})" for test in tests.args)

    def _print_Not(self, test: sp.Basic) -> str:
        return str(self._print(test.to_nnf()))

    _print_ITE = _print_Not
