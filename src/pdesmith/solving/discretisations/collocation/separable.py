"""The nearest separable operator, solved by diagonalising each axis (Lynch, Rice and Thomas, 1964).

Each equation keeps the terms of its own field that differentiate along one axis at most, with their
coefficients averaged across the other axes. For constant coefficients that is the whole equation.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from typing import Any

import numpy as np
from scipy.linalg import schur
from scipy.linalg.lapack import ztrsyl

from pdesmith.numerics import Array
from pdesmith.solving.discretisations.collocation.equations import Block, Equations, Term
from pdesmith.solving.discretisations.grids.axis import along, dense, tensor
from pdesmith.solving.system import Jet


@dataclass(frozen=True)
class _Line:
    """One axis, in variables that are the values at interior nodes followed by the constrained quantities."""

    inner: int
    to_unknowns: Array
    from_values: Array
    lifting: Array
    eigenvalues: Array
    to_modes: Array
    from_modes: Array
    operator: Array

    @cached_property
    def conditioning(self) -> float:
        return float(np.linalg.norm(self.to_modes, 1) * np.linalg.norm(self.from_modes, 1))

    @cached_property
    def schur(self) -> tuple[Array, Array]:
        triangle, unitary = schur(self.operator, output="complex")
        return triangle, unitary


class Separable:
    def __init__(self, equations: Equations, terms: Sequence[Sequence[Term]]) -> None:
        self.equations = equations
        self.pairs = list(zip(equations.blocks, terms, strict=True))
        self._lines: dict[tuple[int, int, complex], _Line] = {}

    @cached_property
    def is_exact(self) -> bool:
        """Whether this is the whole operator: one field, constant coefficients and no mixed derivative."""
        return (self.equations.shape[0], self.equations.anchors) == (1, {}) and all(
            (term.coefficient == term.coefficient.flat[0]).all()
            and sum(term.jet.orders)
            == (max(term.jet.orders) if block.rule.axis is None else term.jet.orders[block.rule.axis])
            for block, terms in self.pairs
            for term in terms
        )

    def solver(self, shift: complex) -> Callable[[Array], Array]:
        try:
            parts = [self._field_solver(field, shift) for field in range(self.equations.shape[0])]
        except np.linalg.LinAlgError:
            return lambda right: np.full(self.equations.shape, np.nan)

        def solve(right: Array) -> Array:
            """The pressure comes first, and pushes on the rest."""
            found = {field: parts[field](right) for field in self.equations.system.pressures}
            for block, terms in self.pairs[: len(parts)] if found else ():
                pushes = (
                    t.coefficient * tensor(t.bases, found[t.jet.field]) for t in terms if t.jet.field in found
                )
                right = right.copy()
                right[block.rows] -= np.ravel(sum(pushes))
            return np.array([found[i] if i in found else part(right) for i, part in enumerate(parts)])

        return solve

    def _field_solver(self, field: int, shift: complex) -> Callable[[Array], Array]:
        (interior, terms), *constraints = [
            (block, [t for t in terms if t.jet.field == field])
            for block, terms in self.pairs
            if block.rule.equation == field
        ]
        if field in self.equations.system.pressures:
            terms = [self._schur_complement(field)]
        count = len(interior.shape)
        scale = _scale(terms, interior.shape)
        by_axis = [[pair for pair in constraints if pair[0].rule.axis == axis] for axis in range(count)]
        lines = [self._line(field, axis, shift, terms, scale, by_axis[axis]) for axis in range(count)]
        flat = sum(shift**t.jet.rate * (t.coefficient / scale).mean() for t in terms if not any(t.jet.orders))
        invert = _inverse(lines, flat)
        inside = tuple(slice(line.inner) for line in lines)

        def solve(right: Array) -> Array:
            values = np.zeros(self.equations.shape[1:], np.result_type(right, shift))
            forcing = right[interior.rows].reshape(interior.shape) / scale
            for axis, (line, pairs) in enumerate(zip(lines, by_axis, strict=True)):
                if pairs:
                    given = np.concatenate(
                        [right[block.rows].reshape(block.shape) for block, _ in pairs], axis
                    )
                    edge = (*inside[:axis], slice(line.inner, None))
                    values[edge] = tensor([later.from_values for later in lines[axis + 1 :]], given)
                    forcing = forcing - along(
                        line.lifting, values[(*edge, *inside[axis + 1 :])], axis - count
                    )
            solved = invert(forcing)
            values[inside] = solved if np.iscomplexobj(values) else solved.real
            return tensor([line.to_unknowns for line in lines], values)

        return solve

    def _schur_complement(self, pressure: int) -> Term:
        """In viscous flow, a pressure causes a divergence of about itself over the viscosity."""
        divergence = next(term for term in self.pairs[pressure][1] if sum(term.jet.orders) == 1)
        velocity, along = divergence.jet.field, divergence.jet.orders
        momentum = {term.jet: term.coefficient for term in self.pairs[velocity][1]}
        push = momentum.get(Jet(pressure, 0, along), 1.0)
        viscosity = momentum[Jet(velocity, 0, tuple(2 * order for order in along))]
        flat = Jet(pressure, 0, (0,) * len(along))
        return Term(flat, -divergence.coefficient * push / viscosity, divergence.bases)

    def _line(
        self,
        field: int,
        axis: int,
        shift: complex,
        terms: Sequence[Term],
        scale: Array,
        constraints: Sequence[tuple[Block, Sequence[Term]]],
    ) -> _Line:
        own = [term for term in terms if 0 < term.jet.orders[axis] == sum(term.jet.orders)]
        edges = [[t for t in part if t.jet.orders[axis] == sum(t.jet.orders)] for _, part in constraints]
        key = (field, axis, shift if any(t.jet.rate for part in (own, *edges) for t in part) else 0)
        if key not in self._lines:
            grid_axis = self.equations.grid[axis]
            at_nodes = dense(grid_axis.basis(int(self.equations.layout.orders[axis, field]), 0))
            operator = _averaged(own, axis, shift, scale) + 0 * at_nodes
            variables = np.vstack(
                [at_nodes, *[_averaged(part, axis, shift, 1.0) + 0 * at_nodes[:1] for part in edges]]
            )
            self._lines[key] = _diagonalised(
                _Matrices(operator, variables, grid_axis.fit(np.eye(grid_axis.size), -2))
            )
        return self._lines[key]


@dataclass(frozen=True)
class _Matrices:
    """Equal when their content is, so that a new Jacobian with the same diffusion reuses the work."""

    operator: Array
    variables: Array
    fitting: Array

    def __hash__(self) -> int:
        return hash(self.operator.shape)

    def __eq__(self, other: object) -> bool:
        return all(map(np.array_equal, vars(self).values(), vars(other).values()))


@lru_cache(maxsize=8)
def _diagonalised(matrices: _Matrices) -> _Line:
    inner, rows = len(matrices.operator), 1 / abs(matrices.variables).max(axis=1)
    to_unknowns = np.linalg.inv(matrices.variables * rows[:, None]) * rows
    interior, lifting = np.hsplit(matrices.operator @ to_unknowns, [inner])
    eigenvalues, from_modes = np.linalg.eig(interior)
    from_values = matrices.variables @ matrices.fitting
    return _Line(
        inner, to_unknowns, from_values, lifting, eigenvalues, np.linalg.inv(from_modes), from_modes, interior
    )


def _inverse(lines: Sequence[_Line], flat: complex) -> Callable[[Array], Array]:
    """Solves ``flat*u + (the sum of each axis's operator) u = f`` on the interior nodes."""
    if np.prod([line.conditioning for line in lines]) > 1e13:
        # Strong convection makes the eigenvectors nearly parallel. Triangular forms are slower but stable.
        triangles, unitaries = zip(*(line.schur for line in lines), strict=True)
        back = [unitary.conj().T for unitary in unitaries]
        return lambda forcing: tensor(unitaries, _substitute(triangles, flat, tensor(back, forcing)))
    spectrum = flat + reduce(np.add.outer, [line.eigenvalues for line in lines])
    # A mode that this operator cannot see is left to GMRES, which works on the true one.
    lowest = np.partition(abs(spectrum).ravel(), 1)[1]
    gains = 1 / np.where(abs(spectrum) < 1e-9 * lowest, lowest, spectrum)
    to_modes, from_modes = [line.to_modes for line in lines], [line.from_modes for line in lines]
    return lambda forcing: tensor(from_modes, tensor(to_modes, forcing) * gains)


def _substitute(triangles: Sequence[Array], flat: complex, forcing: Array) -> Array:
    """Back substitution with an upper triangular operator along each axis (Bartels and Stewart, 1972)."""
    first, *others = triangles
    if len(others) == 1:
        solution, scale, _ = ztrsyl(first + flat * np.eye(len(first)), others[0].conj(), forcing, tranb="C")
        return np.asarray(solution / scale)
    solution = np.zeros_like(forcing)
    for row in reversed(range(len(first))):
        solution[row] = _substitute(
            others, flat + first[row, row], forcing[row] - np.tensordot(first[row], solution, 1)
        )
    return solution


def _scale(terms: Sequence[Term], shape: tuple[int, ...]) -> Array:
    """What to divide the equation by so that its leading coefficients vary least."""
    highest = max((sum(term.jet.orders) for term in terms), default=0)
    leading = [abs(term.coefficient) for term in terms if sum(term.jet.orders) == highest]
    rates = [abs(term.coefficient) for term in terms if term.jet.rate and not any(term.jet.orders)]
    size = reduce(np.add, rates or leading, np.zeros(shape))
    return np.asarray(np.maximum(size, 1e-8 * size.max() or 1.0))


def _averaged(terms: Sequence[Term], axis: int, shift: complex, scale: Any) -> Any:
    """The matrix of some terms along one axis, with their coefficients averaged across the others."""
    total: Any = 0
    for term in terms:
        profile = (
            np.moveaxis(term.coefficient / scale, axis, 0)
            .reshape(term.coefficient.shape[axis], -1)
            .mean(axis=1)
        )
        total = total + (shift**term.jet.rate if term.jet.rate else 1) * profile[:, None] * dense(
            term.bases[axis]
        )
    return total
