"""The scheme and the claims that a task's prose names, as keys of ``[algorithm]``."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pdesmith.development.algorithm import Algorithm, read_algorithm
from pdesmith.errors import InputError
from pdesmith.language import Problem

_RK = r"(?:runge kutta|rk)"
# Each match is taken out of the text, so a longer name stands before any name within it.
_NAMES: list[tuple[str, str | None, Any]] = [
    (r"spectral (?:radius|gap|norm)", "", ""),
    (
        r"(?:compressible |isentropic |isothermal |\d d )?euler(?:'s)? (?:equations?|system|flow)|compressible euler",
        "",
        "",
    ),
    (r"fourier(?:'s)? (?:law|number)", "", ""),
    (
        r"finite elements?|galerkin|\bdg\b|spectral elements?|chebyshev|legendre|semi lagrangian|multigrid",
        None,
        "*",
    ),
    (
        r"radial basis|particle in cell|smoothed particle|monte carlo|boundary elements?|neural|physics informed",
        None,
        "*",
    ),
    (
        r"cumulant|entropic|\bkbc\b|regulari[sz]ed (?:bgk|collision|lattice)|cascaded|central moments?|smagorinsky",
        None,
        "lattice",
    ),
    (
        r"\bhll[cde]\b|\broe\b|exact riemann|godunov(?:'s)? flux|\bausm|osher flux|engquist|\bppm\b|piecewise parabolic",
        None,
        "",
    ),
    (
        r"\bweno ?(?:z|m|js ?7|[379])\b|\b[ct]?eno\b|\bteno\d?|\bcweno|hancock|kurganov|well balanced|hydrostatic reconstruction",
        None,
        "",
    ),
    (r"van albada|koren", None, ""),
    (
        r"lax wendroff|maccormack|beam warming|du ?fort|newmark|\badi\b|alternating direction|peaceman|douglas",
        None,
        "",
    ),
    (
        r"strang|lie trotter|operator splitting|split step|integrating factor|\betd ?(?:rk ?)?[123]\b|\bifrk|rosenbrock",
        None,
        "",
    ),
    (
        r"adams|\bcnab|\bab[2-5]\b|\bs?bdf ?[3-6]\b|dormand|fehlberg|\brk ?45\b|radau|gauss legendre|\brkc\b|yoshida",
        None,
        "",
    ),
    (
        r"implicit midpoint|theta (?:method|scheme)|\bsav\b|ssp ?(?:rk)? ?\(?(?:5 ?,? ?4|10 ?, ?4|4)|low storage",
        None,
        "",
    ),
    (
        r"compact (?:finite|differen|scheme|stencil|\w+ order)|pad[eé]\b|summation by parts|\bsbp\b|\byee\b|staggered grid|\bpml\b",
        None,
        "",
    ),
    (r"(?:local lax friedrichs|rusanov|\bllf\b)", "flux", "rusanov"),
    (r"lax friedrichs", None, ""),
    (r"\bhll\b|harten lax van leer", "flux", "hll"),
    (r"minmod", "limiter", "minmod"),
    (r"\bmc\b|monotoni[sz]ed central", "limiter", "mc"),
    (r"van leer(?:'s)?(?! muscl)", "limiter", "van_leer"),
    (r"superbee", "limiter", "superbee"),
    (r"\bweno(?: ?js)? ?5?", "reconstruction", "weno5"),
    (r"muscl|piecewise linear", "reconstruction", "muscl"),
    (r"piecewise constant (?:reconstruction|states?)", "reconstruction", "constant"),
    (r"\bmrt\b|multi(?:ple)? relaxation", "collision", "MRT"),
    (r"\btrt\b|two relaxation", "collision", "TRT"),
    (r"\bl?bgk\b|single relaxation|\bsrt\b", "collision", "BGK"),
    (r"etd ?rk ?4|exponential (?:time differencing|integrator)(?: runge kutta)?", "stepper", "etdrk4"),
    (r"eyre|convex (?:concave )?splitting", "stepper", "convex_splitting"),
    (r"\bsbdf ?2|(?:imex|semi implicit) bdf ?2?", "stepper", "sbdf2"),
    (r"(?:imex|semi implicit|implicit explicit) (?:backward |forward )?euler", "stepper", "imex_euler"),
    (rf"(?:\bimex|semi implicit(?:ly)?|implicit explicit)(?: {_RK})?", "stepper", "imex"),
    (r"crank nicolson|trapezoidal rule", "stepper", "crank_nicolson"),
    (r"(?:backward|implicit) euler", "stepper", "backward_euler"),
    (r"(?:forward|explicit) euler|\bftcs\b", "stepper", "euler"),
    (r"\bbdf ?2?\b", "stepper", "bdf2"),
    (rf"\bs?dirk ?2?\b|diagonally implicit(?: {_RK})?", "stepper", "sdirk2"),
    (r"leap ?frog|verlet", "stepper", "leapfrog"),
    (r"(?:(?:ssp|tvd) ?(?:rk)?|\brk) ?\(?3|shu osher", "stepper", "ssprk3"),
    (r"(?:(?:ssp|tvd) ?(?:rk)?|\brk) ?\(?2|heun", "stepper", "ssprk2"),
    (r"\brk ?4\b|classical runge kutta", "stepper", "rk4"),
    (r"(?:explicit )?midpoint (?:method|rule|step)", "stepper", "midpoint"),
    (r"\bssp\b|strong stability preserving|runge kutta", "stepper", "runge_kutta"),
    (r"\bimplicit(?:ly)?\b", "stepper", "implicit"),
    (r"lattice boltzmann|\blbm\b", "method", "lattice_boltzmann"),
    (r"finite volumes?|\bfvm\b", "method", "finite_volume"),
    (
        r"finite differences?|cent(?:ral|red|ered) differences?|\bfdm\b|\w+ point (?:stencil|laplacian)",
        "method",
        "finite_difference",
    ),
    (r"spectral|fourier|\bfft\b", "method", "spectral"),
]
_VAGUE = {"runge_kutta", "implicit", "imex"}
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth")
_ORDER = rf"\b(?:({'|'.join(_ORDINALS)}|[1-9](?:st|nd|rd|th)) order|order (?:of )?([1-9])\b(?![.,]\d))"
_OF_TIME = r"\b(?:time|temporal|runge|rk\d?|ssp\w*|tvd|etd\w*|s?bdf\d?|imex|implicit|explicit|crank|euler|stepp\w+|heun|exponential)\b"
_OF_THE_EQUATION = r"\W*(?:\w+ )?(?:equation|pde|derivative|system|moment|tensor|reaction|kinetic|term|operator|polynomial|equilibri|decay|loss|dispersion|hyperbolic|form\b|phase)"
_DISOWNED = (
    r"\b(?:rather than|instead of|unlike|not|no|never|without|(?:compar\w+|agrees?|check\w*) (?:\w+ )?(?:with|to|against)"
    r"|than|replac\w+|reduces to|recovers|beyond)\b[^.,;:()\n]*"
)
_CLAIMS = {
    "conserves": r"conserv\w+ (?:the |total )*mass|mass (?:\w+ ){0,3}conserv",
    "positive": r"positivity|(?:stay|remain|keep)\w* (?:\w+ ){0,3}(?:positive|non ?negative)",
}
_LATTICE_KEYS = ("method", "collision", "lattice", "rates")


@dataclass(frozen=True)
class Described:
    algorithm: Algorithm
    """The block's own, with what the prose adds."""
    beyond: tuple[str, ...] = ()
    """The schemes named that no built-in generator has."""


def described(prose: str, algorithm: Algorithm, problem: Problem) -> Described:
    """Raises InputError if the prose names one thing and the block another, or if it leaves a choice."""
    text = re.sub(r"[*_`$\\{}]", "", re.sub(r"[ \t–‑-]+|(?<!\n)\n(?![\n#*-])", " ", prose.lower()))
    text = re.sub(_DISOWNED, " ", text)
    named, beyond, rest = defaultdict[str, list[Any]](list), list[tuple[str, str]](), text
    for pattern, key, value in _NAMES:
        if found := re.search(pattern, rest):
            rest = re.sub(pattern, " ", rest)
            if key is None:
                beyond.append((found[0], value))
            elif key:
                named[key].append(value)
    named["lattice"] = [name.upper() for name in dict.fromkeys(re.findall(r"\bd[1-3]q\d\d?\b", text))]
    stated = algorithm.model_dump(exclude_unset=True)
    is_lattice = "lattice_boltzmann" in [algorithm.method or "", *named["method"]] or (
        not algorithm.method and any(named[key] or key in stated for key in ("collision", "lattice"))
    )
    if is_lattice and algorithm.method in (
        None,
        "lattice_boltzmann",
    ):  # the others can only be its parts or its peers
        named = defaultdict(
            list, {key: named[key] for key in _LATTICE_KEYS} | {"method": ["lattice_boltzmann"]}
        )
        beyond = [(name, kind) for name, kind in beyond if kind == "lattice"]
    named["stepper"] = _steppers(named["stepper"])
    for key, value in _numbers(prose, text, is_spectral="spectral" in [algorithm.method, *named["method"]]):
        named[key] += [] if value in named[key] else [value]
    if "upwind" in rest and not is_lattice and "finite_volume" not in [algorithm.method, *named["method"]]:
        beyond += [] if any(named[key] for key in ("flux", "limiter", "reconstruction")) else [("upwind", "")]
    for key, pattern in _CLAIMS.items():  # of the mass, which is taken to be the first field
        named[key] = [list(problem.fields[:1])] if key not in stated and re.search(pattern, text) else []
    chosen = {
        key: _chosen(key, values, stated) for key, values in named.items() if values and not algorithm.open
    }
    return Described(read_algorithm(stated | chosen), tuple(name for name, _ in beyond))


def _steppers(named: list[str]) -> list[str]:
    """Without a family whose member is named too, or the two halves of an IMEX scheme."""
    if {"backward_euler", "euler"} <= {*named} or (
        {"backward_euler", "euler"} & {*named} and "imex" in named
    ):
        return ["imex_euler"]
    return [name for name in named if name not in _VAGUE] or named[:1]


def _numbers(prose: str, text: str, is_spectral: bool) -> Iterator[tuple[str, Any]]:
    for found in re.finditer(_ORDER, text):
        word = found[1] or found[2]
        order = _ORDINALS.index(word) + 1 if word in _ORDINALS else int(word[0])
        after = re.split(rf"[.,;:()\n]|\bwith\b|\bon\b|{_ORDER}", text[found.end() :])[0]
        before = re.split(rf"[.;\n]|,(?! *$)|\band\b|\bwith\b|{_ORDER}", text[: found.start()])[-1]
        if re.match(_OF_THE_EQUATION, after) or re.search(
            r"near|at the (?:wall|bound|side)|closure|one sided|ghost", after
        ):
            continue
        if re.search(r"space and (?:in )?time|time and (?:in )?space", after) or after.startswith(" leap"):
            yield from [("time_order", order), *([] if is_spectral else [("order", order)])]
        elif re.search(_OF_TIME, own := re.split(r"\band\b", after)[0]) or is_spectral:
            yield "time_order", order
        else:
            is_time = re.search(_OF_TIME, before) and not re.search(
                r"spa[ct]|differen|stencil|smooth|weno|muscl", own
            )
            yield "time_order" if is_time else "order", order
    for found in re.finditer(
        r"(?:\bcfl|courant)(?: number| factor)?(?: of| is| =|:)? ?(\d*\.\d+|\d)\b", text
    ):
        yield "cfl", float(found[1])
    if diagonal := re.search(r"diag\W*\(([^)]*)\)", prose):
        entries = [entry.strip() for entry in diagonal[1].split(",")]
        rates = {
            name: entries[place] for name, place in (("e", 1), ("epsilon", 2), ("q", 4)) if len(entries) == 9
        }
        if numbers := {
            name: float(rate) for name, rate in rates.items() if re.fullmatch(r"[01](\.\d*)?", rate)
        }:
            yield "rates", numbers


def _chosen(key: str, values: list[Any], stated: dict[str, Any]) -> Any:
    told = " and ".join(map(str, values))
    if key in stated:
        is_member = key == "stepper" and (values[0] in _VAGUE or stated[key] in _VAGUE)
        if stated[key] not in values and not is_member:
            raise InputError(
                f"the prose has {told}, but the toml block has algorithm.{key} = {stated[key]!r}"
            )
        return values[0] if is_member and stated[key] in _VAGUE else stated[key]
    if len(values) > 1:
        raise InputError(f"the prose names {told}; set algorithm.{key} to the one that is to be built")
    return values[0]
