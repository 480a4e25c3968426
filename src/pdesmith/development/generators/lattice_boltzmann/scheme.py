"""The equilibrium, forcing and collision of a scheme, derived from the fluxes of its equation."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations_with_replacement, product
from typing import Any

import sympy as sp

from pdesmith.development.generators.lattice_boltzmann.stencils import Stencil
from pdesmith.development.source import SourcePrinter

# The product (τ⁺ - 1/2)(τ⁻ - 1/2) that puts a boundary exactly halfway for a parabolic profile.
_MAGIC = {"scalar": sp.Rational(1, 8), "flow": sp.Rational(3, 16), "stokes": sp.Rational(3, 16)}
_FLOW_RATES = {"e": 1.64, "epsilon": 1.54, "q": 1.9}  # Lallemand and Luo (2000)
_RATES = {"flow": _FLOW_RATES, "stokes": _FLOW_RATES, "scalar": dict.fromkeys(_FLOW_RATES, 1.0)}
_MEANINGS = {
    "scalar": "The share of φ in each population: its flux is u φ, and its second moment (θ + u u) φ.",
    "flow": "Less the weights: the momentum is u, and its flux rho/3 + u u.",
    "stokes": "Less the weights: the momentum is u, and its flux rho/3.",
}


@dataclass(frozen=True)
class Scheme:
    """`kind` is "scalar", "flow", or "stokes" for flow without the advection of momentum."""

    kind: str
    stencil: Stencil
    collision: str
    precision: str
    rates: Mapping[str, float] = field(default_factory=dict)
    """Those of MRT that are not the usual ones."""

    @property
    def title(self) -> str:
        rates = ", ".join(f"s_{name} = {rate:g}" for name, rate in self._rates.items())
        collision = f"{self.collision} collision ({rates})" if rates else f"{self.collision} collision"
        return f"{self.stencil.name} with {collision} in {self.precision}"

    @property
    def name(self) -> str:
        suffix = "_f32" if self.precision == "float32" else ""
        own = "".join(
            f"_{name}{rate:g}" for name, rate in self._rates.items() if rate != _RATES[self.kind][name]
        )
        return f"{self.kind}_{self.stencil.name}_{self.collision}{own.replace('.', 'p')}{suffix}".lower()

    @property
    def _rates(self) -> dict[str, float]:
        rates = _RATES[self.kind] | dict(self.rates)
        return {name: rate for name, rate in rates.items() if name in self._moments}

    @cached_property
    def _moments(self) -> dict[str, list[sp.Matrix]]:
        """Those that MRT relaxes at rates of their own. The viscous ones keep the rate of BGK."""
        groups = self.stencil.moment_basis() if self.collision == "MRT" else {}
        own = {name: groups.get(name, []) for name in ("e", "epsilon", "q")}
        own["e"] += groups.get("stress", []) if self.kind == "scalar" else []
        return {name: rows for name, rows in own.items() if rows}

    def symbols(self, prefix: str) -> list[sp.Symbol]:
        return [sp.Symbol(prefix + axis) for axis in "xyz"[: self.stencil.dimension]]

    def equilibrium(self) -> list[sp.Expr]:
        """Its moments are the conserved quantity, the flux of that, and the flux of the flux."""
        u, rho, axes = self.symbols("u"), sp.Symbol("rho"), range(self.stencil.dimension)
        if self.kind == "scalar":
            return self.stencil.with_moments(self._gaussian_moments())
        moments: dict[tuple[int, ...], sp.Expr] = {(): rho, **{(a,): u[a] for a in axes}}
        for a, b in combinations_with_replacement(axes, 2):
            moments[a, b] = (
                int(a == b) * self.stencil.sound_squared * rho + int(self.kind == "flow") * u[a] * u[b]
            )
        return self.stencil.with_moments(moments)

    def _gaussian_moments(self) -> dict[tuple[int, ...], sp.Expr]:
        """To second order in u. The higher moments matter where the variances θ differ, or are zero."""
        u, variances, small = self.symbols("u"), self.symbols("theta_"), sp.Dummy()
        moments = {}
        for powers in sorted(product(range(3), repeat=len(u)), key=sum):
            along = [(1, small * u[a], variances[a] + (small * u[a]) ** 2)[k] for a, k in enumerate(powers)]
            series = sp.expand(sp.Mul(*along))
            key = tuple(a for a, k in enumerate(powers) for _ in range(k))
            moments[key] = sum(series.coeff(small, order) for order in range(3))
        return moments

    def forcing(self) -> list[sp.Expr]:
        """The derivative of the equilibrium along the force, which is the forcing of Guo et al."""
        changes = dict(zip(self.symbols("u"), self.symbols("f"), strict=True))
        changes[sp.Symbol("rho")] = -sp.Symbol("drain")
        return [
            sum(f.diff(moment) * change for moment, change in changes.items()) for f in self.equilibrium()
        ]

    def template_values(self, typed_constants: bool) -> dict[str, Any]:
        """The scheme as source text. Numba needs typed constants to stay in single precision."""
        stencil, is_flow = self.stencil, self.kind != "scalar"
        text = SourcePrinter(cast="real" if typed_constants and self.precision == "float32" else "").doprint
        g, n = ([sp.Symbol(f"{letter}{q}") for q in range(len(stencil.weights))] for letter in "gn")
        u, variances = ([s.name for s in self.symbols(prefix)] for prefix in ("u", "theta_"))

        def weighted(populations: list[sp.Expr]) -> list[str]:
            pairs = zip(stencil.weights, populations, strict=True)
            return [
                f"{text(w)} * ({text(sp.collect(sp.expand(f / w), self.symbols('theta_')))})"
                for w, f in pairs
            ]

        stress, shear_squared = self._shear(n)
        omega, half = sp.Symbol("omega"), sp.S.Half
        rated = [(name, k, row) for name, rows in self._moments.items() for k, row in enumerate(rows)]
        moments = {sp.Symbol(f"{name}_{k}"): (sp.nsimplify(self._rates[name]), row) for name, k, row in rated}
        other_rate = text(sp.factor(1 / (half + _MAGIC[self.kind] / (1 / omega - half))))
        # At small diffusivities the magic rate is so slow that it disperses what is advected.
        other_rate = f"{'max' if typed_constants else 'jnp.maximum'}({text(sp.S.One)}, {other_rate})"
        return {
            "title": f"{self.title}, for {'incompressible flow' if is_flow else 'advection and diffusion'}.",
            "moments": {
                m.name: f"({text(rate - omega)}) * ({text(row.dot(n) / row.dot(row))})"
                for m, (rate, row) in moments.items()
            },
            "shares": [text(sp.Add(*[row[q] * m for m, (_, row) in moments.items()])) for q in range(len(n))],
            "tag": self.name.title().replace("_", ""),
            "meaning": _MEANINGS[self.kind],
            "lattice": stencil.name,
            "is_in_xlb": stencil.name in ("D2Q9", "D3Q19", "D3Q27"),
            "is_flow": is_flow,
            "is_trt": self.collision == "TRT",
            "precision": self.precision,
            "q": len(g),
            "velocities": list(stencil.velocities),
            "opposites": stencil.opposites,
            "pairs": list(enumerate(stencil.opposites)),
            "weights": ", ".join(map(str, stencil.weights)),
            "sound": stencil.sound_squared,
            "half": text(half),
            "u": u,
            "variances": variances,
            "force": [s.name for s in self.symbols("f")],
            "arguments": ["rho", *u] if is_flow else [*u, *variances],
            "equilibrium": weighted(self.equilibrium()),
            "forcing": weighted(self.forcing()),
            "density": text(stencil.moment(g)),
            "momentum": [text(stencil.moment(g, a)) for a in range(len(u))],
            "stress": {name: text(value) for name, value in stress.items()},
            "shear_squared": text(shear_squared),
            "other_rate": other_rate,
        }

    def _shear(self, departures: list[sp.Expr]) -> tuple[dict[sp.Symbol, sp.Expr], sp.Expr]:
        """The second moments Π of the departure from equilibrium, and 2 E:E/ω², for E = -ω Π/(2 cs²)."""
        d, pairs = self.stencil.dimension, combinations_with_replacement(range(self.stencil.dimension), 2)
        names = {(a, b): sp.Symbol(f"p{'xyz'[a]}{'xyz'[b]}") for a, b in pairs}
        # Written as differences, the traceless part cannot round to a negative square.
        squares = [2 * p**2 for (a, b), p in names.items() if a != b]
        squares += [(names[a, a] - names[b, b]) ** 2 / d for a, b in names if a != b]
        moments = {name: self.stencil.moment(departures, *axes) for axes, name in names.items()}
        return moments, sp.Add(*squares) / (2 * self.stencil.sound_squared**2)
