"""Text to and from `Equation` and `Problem`.

Expressions are SymPy trees over plain symbols without assumptions: coordinates, parameters, and one
symbol for each field and derivative (``u``, ``u_xx``). `Jets` does the calculus on them.
"""

from pdesmith.language.calculus import Jets, Partial
from pdesmith.language.conditions import Condition, separate
from pdesmith.language.document import DataRef
from pdesmith.language.equation import Equation, parse_equation, parse_expression
from pdesmith.language.files import parse_toml, read_text
from pdesmith.language.numeric import Parameter, Program, to_function
from pdesmith.language.printing import to_latex, to_text
from pdesmith.language.problem import Problem, load

__all__ = [
    "Condition",
    "DataRef",
    "Equation",
    "Jets",
    "Parameter",
    "Partial",
    "Problem",
    "Program",
    "load",
    "parse_equation",
    "parse_expression",
    "parse_toml",
    "read_text",
    "separate",
    "to_function",
    "to_latex",
    "to_text",
]
