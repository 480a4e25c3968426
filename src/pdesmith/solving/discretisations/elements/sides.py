"""Which key of ``[boundary]`` each piece of the boundary falls under."""

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from pdesmith.errors import InputError, suggestion
from pdesmith.language import Jets, Problem, to_function
from pdesmith.language.domain import parted_key, side_meanings, side_test
from pdesmith.language.meaning import Scope
from pdesmith.numerics import Array
from pdesmith.solving.discretisations.elements.gmsh import Groups
from pdesmith.solving.discretisations.elements.mesh import BoundaryPiece, Mesh


class Sides:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.groups = Groups({}, {})
        """Those of the mesh file, once it is read."""
        self._measured = sorted({f.side for f in problem.functionals.values() if f.side})
        scope = Scope(Jets((), problem.axes), problem.parameters)
        tests = {key: side_test(key, scope) for key in (*problem.boundary, *self._measured)}
        self._tests = {key: problem.with_values(test) for key, test in tests.items() if test is not None}

    def switches(self, mesh: Mesh) -> list[sp.Expr]:
        """Where these are zero, a side may end partway along one of the mesh's pieces."""
        splitting = [
            test
            for key, test in self._tests.items()
            if any(0 < self._share(key, mesh, piece) < 1 for piece in mesh.pieces)
        ]
        return [c.lhs - c.rhs for test in splitting for c in sorted(test.atoms(Relational), key=str)]

    def classify(self, places: Array) -> Array:
        """For each place, a number whose bits tell which of the tests it passes."""
        passed = [self._passes(key, places) * 2.0**bit for bit, key in enumerate(self._tests)]
        return np.asarray(sum(passed, np.zeros(len(places))))

    def keys(self, mesh: Mesh) -> list[str]:
        """One for each of the mesh's pieces."""
        given = [key for key in self.problem.boundary if key != "all"]
        names = [self._names(mesh, piece) for piece in mesh.pieces]
        for key in given:
            if key in self.groups.unusable:
                raise InputError(f"boundary.{key}: {self.groups.unusable[key]}")
            if not any(key in own for own in names):
                raise InputError(f"boundary.{key}: {self._absence(key, names)}")
        keys = []
        for piece, own in zip(mesh.pieces, names, strict=True):
            overruled = {parted_key(key)[0] for key in given if key in own and key in self._tests}
            matches = [key for key in given if key in own and key not in overruled] or ["all"]
            if len({self._demands(key) for key in matches}) > 1:
                raise InputError(
                    f"boundary: {' and '.join(map(repr, matches))} overlap {self._near(piece)}, and their "
                    "conditions conflict; give them the same ones, or let each part have one key. A key such "
                    'as "bottom and x < 0.5" overrules "bottom"'
                )
            if matches[0] not in self.problem.boundary:
                raise InputError(
                    f'boundary: the side {self._near(piece)} has no condition; name it, or add "all"'
                )
            keys.append(matches[0])
        return keys

    def measured(self, mesh: Mesh) -> dict[str, list[int]]:
        """The pieces of each side over which an output is taken."""
        names, labels = (
            [["all", *self._names(mesh, piece)] for piece in mesh.pieces],
            {test: name for name, test in self.problem.sides.items()},
        )
        found = {
            key: [p.index for p, own in zip(mesh.pieces, names, strict=True) if key in own]
            for key in self._measured
        }
        for key in (key for key, pieces in found.items() if not pieces):
            why = self.groups.unusable.get(key) or self._absence(key, [own[1:] for own in names])
            raise InputError(f"the side {labels.get(key, key)!r} of an output: {why}")
        return found

    def _demands(self, key: str) -> frozenset[sp.Expr]:
        return frozenset(self.problem.with_values(c.residual) for c in self.problem.boundary.get(key, ()))

    def _passes(self, key: str, places: Array) -> Array:
        return to_function(self._tests[key], self.problem.axes)(*places.T) > 0

    def _share(self, key: str, mesh: Mesh, piece: BoundaryPiece) -> float:
        """A test that picks out a hole needs a margin, which leaves alone a side with its own key."""
        passed = self._passes(key, piece.points)
        is_named = parted_key(key)[0] is None and self.problem.boundary.keys() & self._own_names(mesh, piece)
        is_rim = passed.any() and not passed[piece.is_inner].any()
        if is_named and is_rim and any(self._passes(key, other.points).all() for other in mesh.pieces):
            return 0.0
        return float(passed.mean())

    def _own_names(self, mesh: Mesh, piece: BoundaryPiece) -> list[str]:
        if self.problem.mesh:
            return list(self.groups.of_piece[piece.name])
        flush = [
            f"{axis}{sign}"
            for axis, along, vertices in zip(self.problem.axes, piece.points.T, mesh.vertices.T, strict=True)
            for sign, end in (("-", vertices.min()), ("+", vertices.max()))
            if abs(along - end).max() < 1e-9 * mesh.diameter
        ]
        return [name for name, sides in side_meanings(self.problem.axes).items() if set(sides) & set(flush)]

    def _names(self, mesh: Mesh, piece: BoundaryPiece) -> list[str]:
        names = self._own_names(mesh, piece)
        for key in [key for key in self._tests if parted_key(key)[0] in (None, *names)]:
            share = self._share(key, mesh, piece)
            if 0 < share < 1 and not self.problem.mesh:
                raise InputError(
                    f"boundary.{key}: this ends partway along the side {self._near(piece)}; "
                    "there it must be bounded by straight lines or circles"
                )
            names += [key] if share > 0.5 else []
        return names

    def _absence(self, key: str, names: list[list[str]]) -> str:
        if key in self._tests:
            return "no part of the boundary meets this condition"
        known = sorted(
            {name for own in names for name in own} - self._tests.keys(),
            key=lambda name: (name.isdigit(), name),
        )
        return (
            f"no such side{suggestion(key, known)} (the sides are {', '.join([*known, 'all'])}; "
            'a condition such as "x < 0.5" names one too)'
        )

    def _near(self, piece: BoundaryPiece) -> str:
        return "near " + described(self.problem.axes, piece.points[len(piece.points) // 2])


def described(axes: tuple[str, ...], place: Array) -> str:
    rounded = np.where(abs(place) < 1e-7 * abs(place).max(), 0, place)
    return f"({', '.join(f'{axis} = {value:.4g}' for axis, value in zip(axes, rounded, strict=True))})"
