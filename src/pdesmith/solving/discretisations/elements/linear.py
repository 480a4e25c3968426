"""The linearised weak form, solved directly or, when large and in three dimensions, by iteration."""

from typing import Any

import ngsolve as ng
import numpy as np
from netgen.meshing import NgException

from pdesmith.numerics import Array
from pdesmith.numerics.linear import LinearMap, gmres
from pdesmith.solving.discretisations.elements.preconditioners import block_triangular, schur_complement
from pdesmith.solving.discretisations.elements.quiet import silenced
from pdesmith.solving.discretisations.elements.space import ElementSpace, WeakTerm
from pdesmith.solving.stops import Breakdown, Reason

ITERATE_FROM = 8000
"""Unknowns in three dimensions from which conjugate gradients beat a factorisation."""


class Factorisation:
    """The derivative of the residual at the present state, with d/dt standing for `rate`."""

    def __init__(self, space: ElementSpace, rate: complex = 0, terms: list[WeakTerm] | None = None) -> None:
        self.space, self._terms = space, terms or space.terms
        # NGSolve prints a complaint about a complex constant in a form, but not about a parameter.
        self._rates = [1, *[(ng.ParameterC if rate.imag else ng.Parameter)(rate**k) for k in (1, 2)]]
        self._state = np.array(space.states[0].vec.FV().NumPy())
        is_wider = bool(rate.imag) and not space.is_complex
        self._ng = space.new_space(True) if is_wider else space.ng
        self._free = ng.BitArray(self._ng.FreeDofs(True))
        for dof in pinned(space):
            self._free.Clear(dof)
        self.is_iterative = is_iterative(space) and terms is None
        self._invert()

    def _invert(self) -> None:
        self._form = self._new_form(self._ng, self._terms, condense=True)
        try:
            with silenced():
                self._inverse = self._inverted()
        except NgException as error:
            # NGSolve has one class for all its errors.
            if "alloc" in str(error) or "memory" in str(error):
                raise MemoryError from None
            raise Breakdown(Reason.SINGULAR) from None

    def _inverted(self) -> Any:
        """The inverse, or for GMRES a map of arrays that is near to it."""
        form, space = self._form, self.space
        coarse = "sparsecholesky" if space.task.is_definite else "umfpack"
        is_coupled = self.is_iterative and not space.laws.multipliers
        bddc = ng.Preconditioner(form, "bddc", inverse=coarse) if is_coupled else None
        if not np.isfinite(form.Assemble().mat.AsVector().FV().NumPy()).all():
            raise Breakdown(Reason.NO_DERIVATIVE)
        if not self.is_iterative:
            return form.mat.Inverse(self._free, inverse="umfpack")
        if space.task.is_definite:
            return ng.solvers.CGSolver(form.mat, bddc, tol=1e-8, maxiter=1000)
        if bddc:
            return self._on_arrays(bddc)

        def own_form(name: str, terms: list[WeakTerm]) -> Any:
            return self._new_form(
                self._ng.components[space.laws.names.index(name)], terms, name, condense=True
            )

        return block_triangular(space, self._on_arrays(form.mat), own_form, pinned(space))

    def solve(self, load: Array, accuracy: float = 1e-8) -> Array:
        form, right, left = self._form, self._vector(load), self._vector(0)
        right.data += form.harmonic_extension_trans * right
        if not self.is_iterative or self.space.task.is_definite:
            left.data = self._inverse * right
        elif (found := self._by_gmres(right.FV().NumPy(), accuracy)) is not None:
            left.FV().NumPy()[:] = found
        else:  # as for short waves or strong convection
            self.space.task.budget.reserve(factor_bytes(self.space))
            self.space.set_state(self._state)
            self.is_iterative = False
            self._invert()
            return self.solve(load)
        left.data += form.harmonic_extension * left
        left.data += form.inner_solve * right
        return np.array(left.FV().NumPy())

    def _by_gmres(self, right: Array, accuracy: float) -> Array | None:
        space, is_free, product = self.space, np.array(self._free, bool), self._on_arrays(self._form.mat)
        guess = is_free * self._inverse(is_free * right)
        # Each field counts alike in the norm, whatever its units.
        sizes = np.array([abs(guess[space.span(name)]).max() for name in space.laws.names])
        sizes += space.task.driven(sizes) / 10
        counts = [component.ndof for component in self._ng.components]
        sizes = np.where(sizes > 0, sizes, sizes.max() or 1.0).repeat(counts)

        def operator(vector: Array) -> Array:
            space.task.budget.check()
            return np.asarray(is_free * self._inverse(is_free * product(vector * sizes)) / sizes)

        found, is_met = gmres(operator, guess / sizes, accuracy, restarts=5)
        return found * sizes if is_met else None

    def _on_arrays(self, matrix: Any) -> LinearMap:
        def product(values: Array) -> Array:
            image = self._vector(0)
            image.data = matrix * self._vector(values)
            return np.array(image.FV().NumPy())

        return product

    def apply(self, vector: Array) -> Array:
        product = self._vector(0)
        self.space.set_state(self._state)
        self._new_form(self._ng, self._terms, nonassemble=True).Apply(self._vector(vector), product)
        return np.array(product.FV().NumPy())

    def _vector(self, values: Array | float) -> Any:
        vector = ng.BaseVector(self._ng.ndof, self._ng.is_complex)
        vector.FV().NumPy()[:] = values
        return vector

    def _new_form(self, on: Any, terms: list[WeakTerm], only: str | None = None, **flags: bool) -> Any:
        """On the whole space, or on that of the field `only`."""
        space, laws, form = self.space, self.space.laws, ng.BilinearForm(on, check_unused=False, **flags)
        trials, tests = ([part] * len(laws.names) for part in on.TnT()) if only else on.TnT()
        # One integrand for each test function, since NGSolve pairs every trial function with every test.
        for name, place in dict.fromkeys((term.name, term.place) for term in terms):
            parts = [
                space.coefficient(slope, place)
                * self._rates[subscript.count("t")]
                * space.part(trials, field, subscript.strip("t"), place)
                * space.part(tests, name, term.axis, place)
                for term in terms
                if (term.name, term.place) == (name, place)
                for (field, subscript), slope in laws.slopes(term.expression).items()
                if only in (None, field)
            ]
            if parts:
                form += sum(parts[1:], parts[0]).Compile() * space.measure(place)
        return form


def pinned(space: ElementSpace) -> list[int]:
    """For each floating field, one value that is held, at a vertex of the largest element."""
    vertex = int(space.mesh.cells[space.mesh.sizes.argmax(), 0])
    return [space.span(name).start + vertex for name in space.task.floating]


def is_iterative(space: ElementSpace) -> bool:
    """In time, one factorisation serves so many steps that it stays the cheaper."""
    task, laws = space.task, space.laws
    factor = 1 if task.is_definite else 5 if laws.multipliers else 2  # GMRES takes more, and most for flow
    if space.mesh.dimension < 3 or space.ng.ndof <= factor * ITERATE_FROM:
        return False
    return (
        task.problem.steady
        and not task.pencil
        and not (laws.laplacians or space.is_complex)
        and {*task.floating} <= {*laws.multipliers}
        and all(schur_complement(space, name) for name in laws.multipliers)
    )


def factor_bytes(space: ElementSpace) -> float:
    return float(1500 * space.ng.ndof if space.mesh.dimension == 2 else 300 * space.ng.ndof ** (4 / 3))
