"""Lattices, and the populations that have given moments on them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod

import sympy as sp

Velocity = tuple[int, ...]
SHELLS = {
    "D1Q3": (0, 1),
    "D2Q5": (0, 1),
    "D2Q9": (0, 1, 2),
    "D3Q7": (0, 1),
    "D3Q15": (0, 1, 3),
    "D3Q19": (0, 1, 2),
    "D3Q27": (0, 1, 2, 3),
}
"""The squared lengths of the velocities of each lattice."""
_XLB_D2Q9 = ((0, 0), (0, 1), (0, -1), (1, 0), (-1, 1), (1, -1), (-1, 0), (1, 1), (-1, -1))


@dataclass(frozen=True)
class Stencil:
    name: str

    @property
    def dimension(self) -> int:
        return int(self.name[1])

    @property
    def carries_shear(self) -> bool:
        """Without diagonal velocities there is no off-diagonal second moment, so no viscous stress."""
        return len(SHELLS[self.name]) > 2

    @cached_property
    def velocities(self) -> tuple[Velocity, ...]:
        """In XLB's order, so that its own velocity sets can be used."""
        every = _XLB_D2Q9 if self.name == "D2Q9" else product((0, -1, 1), repeat=self.dimension)
        return tuple(c for c in every if _shell(c) in SHELLS[self.name])

    @cached_property
    def opposites(self) -> tuple[int, ...]:
        return tuple(self.velocities.index(tuple(-part for part in c)) for c in self.velocities)

    @property
    def sound_squared(self) -> sp.Rational:
        """Isotropy demands 1/3. Three axes alone need less, or no weight would be left for rest."""
        return sp.Rational(1, 3 if self.carries_shear else max(3, self.dimension + 1))

    @cached_property
    def weights(self) -> tuple[sp.Rational, ...]:
        """One for each shell, such that the moments 1, x², x²y², x²y²z² are those of a Gaussian."""
        unknown = {shell: sp.Dummy() for shell in SHELLS[self.name]}
        conditions = [
            sum(unknown[_shell(c)] * prod(c[:axes]) ** 2 for c in self.velocities) - self.sound_squared**axes
            for axes in range(len(unknown))
        ]
        solution = sp.solve(conditions, list(unknown.values()))
        return tuple(solution[unknown[_shell(c)]] for c in self.velocities)

    def with_moments(self, moments: Mapping[tuple[int, ...], sp.Expr]) -> list[sp.Expr]:
        """The least populations, in the norm of the weights, with these moments: a Hermite expansion.

        A key lists axes: ``(0, 1)`` is the moment of cx·cy. Moments that earlier ones fix are left out.
        """
        rows = sp.Matrix([[prod(c[a] for a in axes) for c in self.velocities] for axes in moments])
        kept = list(rows.T.rref()[1])
        basis, weights = rows[kept, :], sp.diag(*self.weights)
        lift = weights * basis.T * (basis * weights * basis.T).inv()
        return list(lift * sp.Matrix(list(moments.values()))[kept, :])

    def moment_basis(self) -> dict[str, list[sp.Matrix]]:
        """Orthogonal moments in whole numbers, by Gram-Schmidt, in groups that share a rate: the energy `e`,
        the `stress`, and above the second order the odd moments `q` and the even ones `epsilon`."""
        axes = range(self.dimension)
        monomials = sorted(product(range(3), repeat=self.dimension), key=sum)
        kinds = {0: "conserved", 1: "conserved", 2: "stress", 3: "q", 4: "epsilon", 5: "q", 6: "epsilon"}
        rows = [
            (kinds[sum(p)], [prod(c[a] ** p[a] for a in axes) for c in self.velocities]) for p in monomials
        ]
        rows.insert(1 + self.dimension, ("e", list(map(_shell, self.velocities))))
        groups: dict[str, list[sp.Matrix]] = {}
        for name, values in rows:
            row = sp.Matrix(values)
            for other in (other for group in groups.values() for other in group):
                row -= row.dot(other) / other.dot(other) * other
            if any(row):
                groups.setdefault(name, []).append(row / sp.gcd(list(row)))
        return groups

    def moment(self, populations: list[sp.Expr], *axes: int) -> sp.Expr:
        return sp.Add(
            *[f * prod(c[a] for a in axes) for f, c in zip(populations, self.velocities, strict=True)]
        )


def _shell(velocity: Velocity) -> int:
    return sum(part**2 for part in velocity)
