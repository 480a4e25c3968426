"""The linearised weak form, solved directly or, when large and definite, by conjugate gradients."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ngsolve as ng
import numpy as np
from netgen.meshing import NgException

from pdesmith.numerics import Array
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
        self._form = self._new_form(condense=True)
        try:
            with _silenced():
                self._inverse = self._inverted()
        except NgException as error:
            # NGSolve has one class for all its errors.
            if "alloc" in str(error) or "memory" in str(error):
                raise MemoryError from None
            raise Breakdown(Reason.SINGULAR) from None

    def _inverted(self) -> Any:
        form = self._form
        bddc = ng.Preconditioner(form, "bddc", inverse="sparsecholesky") if self.is_iterative else None
        if not np.isfinite(form.Assemble().mat.AsVector().FV().NumPy()).all():
            raise Breakdown(Reason.NO_DERIVATIVE)
        if self.is_iterative:
            return ng.solvers.CGSolver(form.mat, bddc, tol=1e-8, maxiter=1000)
        return form.mat.Inverse(self._free, inverse="umfpack")

    def solve(self, load: Array) -> Array:
        form, right, left = self._form, self._vector(load), self._vector(0)
        right.data += form.harmonic_extension_trans * right
        left.data = self._inverse * right
        left.data += form.harmonic_extension * left
        left.data += form.inner_solve * right
        return np.array(left.FV().NumPy())

    def apply(self, vector: Array) -> Array:
        product = self._vector(0)
        self.space.set_state(self._state)
        self._new_form(nonassemble=True).Apply(self._vector(vector), product)
        return np.array(product.FV().NumPy())

    def _vector(self, values: Array | float) -> Any:
        vector = ng.BaseVector(self._ng.ndof, self._ng.is_complex)
        vector.FV().NumPy()[:] = values
        return vector

    def _new_form(self, **flags: bool) -> Any:
        space, (trials, tests) = self.space, self._ng.TnT()
        form, laws = ng.BilinearForm(self._ng, check_unused=False, **flags), space.laws
        # One integrand for each test function, since NGSolve pairs every trial function with every test.
        for name, place in dict.fromkeys((term.name, term.place) for term in self._terms):
            parts = [
                space.coefficient(slope, place)
                * self._rates[subscript.count("t")]
                * space.part(trials, field, subscript.strip("t"), place)
                * space.part(tests, name, term.axis, place)
                for term in self._terms
                if (term.name, term.place) == (name, place)
                for (field, subscript), slope in laws.slopes(term.expression).items()
            ]
            if parts:
                form += sum(parts[1:], parts[0]).Compile() * space.measure(place)
        return form


@contextmanager
def _silenced() -> Iterator[None]:
    """NGSolve reports a singular matrix on standard output, which belongs to the JSON answer."""
    kept, nowhere = os.dup(1), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    try:
        yield
    finally:
        ctypes.CDLL(None if os.name == "posix" else "ucrtbase").fflush(None)
        os.dup2(kept, 1)
        os.close(kept)
        os.close(nowhere)


def pinned(space: ElementSpace) -> list[int]:
    """For each floating field, one value that is held, at a vertex of the largest element."""
    vertex = int(space.mesh.cells[space.mesh.sizes.argmax(), 0])
    return [space.span(name).start + vertex for name in space.task.floating]


def is_iterative(space: ElementSpace) -> bool:
    return space.mesh.dimension == 3 and space.ng.ndof > ITERATE_FROM and space.task.is_definite
