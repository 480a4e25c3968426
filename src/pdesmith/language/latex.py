"""The LaTeX commands that are read, and the names of the Greek letters."""

import re

GREEK = dict(
    zip(
        "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ",
        re.findall(
            r"\w+",
            "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
            "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega",
        ),
        strict=True,
    )
)
VARIANTS = ("varepsilon", "vartheta", "varkappa", "varrho", "varphi")
_FUNCTIONS = (
    *("sin", "cos", "tan", "cot", "sec", "csc", "sinh", "cosh", "tanh", "coth", "sech", "csch"),
    *("arcsin", "arccos", "arctan", "exp", "ln", "log", "min", "max", "arg", "erf", "erfc"),
)
NAMES = {name: name for name in (*GREEK.values(), *VARIANTS, *_FUNCTIONS, "hbar", "ell")} | {"infty": "inf"}
SIGNS = {
    "partial": "∂",
    "nabla": "∇",
    "cdot": "·",
    "times": "*",
    "sqrt": "\\sqrt",
    "dot": "\\dot",
    "ddot": "\\ddot",
    "lvert": "\\lvert",
    "rvert": "\\rvert",
    "vert": "|",
    "lt": "<",
    "gt": ">",
    "land": "and",
    "lor": "or",
    **dict.fromkeys(("le", "leq", "leqslant"), "<="),
    **dict.fromkeys(("ge", "geq", "geqslant"), ">="),
    **dict.fromkeys(("frac", "dfrac", "tfrac"), "\\frac"),
}
UPRIGHT = ("mathrm", "mathit", "text", "textrm", "operatorname")
BOLD = ("mathbf", "boldsymbol", "bm", "vec")
SIZES = ("left", "right", *(big + side for big in ("big", "Big", "bigg", "Bigg") for side in ("", "l", "r")))
SPACES = ("quad", "qquad", "displaystyle", "textstyle", "nonumber", "notag")
COMMANDS = frozenset((*NAMES, *SIGNS, *UPRIGHT, *BOLD, *SIZES, *SPACES, "begin", "rm", "label", "tag"))

_SPELT = str.maketrans(GREEK)


def spelt_out(name: str) -> str:
    """What all spellings of a name share: ``phi_0`` for ``φ_0`` and ``varphi_0``."""
    return (name.removeprefix("var") if name.startswith(VARIANTS) else name).translate(_SPELT)
