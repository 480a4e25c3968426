"""For flow in three dimensions: the block triangular preconditioner of Elman, Silvester and Wathen."""

from collections.abc import Callable
from typing import Any

import ngsolve as ng
import numpy as np
import sympy as sp

from pdesmith.numerics import Array
from pdesmith.numerics.linear import LinearMap
from pdesmith.solving.discretisations.elements.space import ElementSpace, WeakTerm


def schur_complement(space: ElementSpace, pressure: str) -> WeakTerm | None:
    """In viscous flow, a pressure causes a divergence of about itself over the viscosity."""
    laws = space.laws
    for (velocity, axis), spread in laws.slopes(laws.balances[laws.names.index(pressure)].source).items():
        if axis in laws.axes:
            flux = laws.slopes(laws.balances[laws.names.index(velocity)].flux[laws.axes.index(axis)])
            if (pressure, "") in flux and (velocity, axis) in flux:
                gain = -spread * flux[pressure, ""] / flux[velocity, axis]
                return WeakTerm(gain * sp.Symbol(pressure), pressure)
    return None


def block_triangular(
    space: ElementSpace, product: LinearMap, own_form: Callable[[str, list[WeakTerm]], Any], pinned: list[int]
) -> LinearMap:
    """`product` is the whole operator, and `own_form` makes some terms of one field on its own space."""
    laws, blocks = space.laws, {}
    for name in laws.names:
        is_pressure = name in laws.multipliers
        terms = [schur_complement(space, name)] if is_pressure else space.terms
        form = own_form(name, [term for term in terms if term and term.name == name])
        blocks[name] = form, ng.Preconditioner(form, "bddc", inverse="umfpack")
        form.Assemble()

    def inverse(name: str, right: Array) -> Array:
        form, bddc = blocks[name]
        vector = form.mat.CreateColVector()
        vector.FV().NumPy()[:] = right[space.span(name)]
        return np.array((bddc.mat * vector).Evaluate().FV().NumPy())

    def solve(right: Array) -> Array:
        found = np.zeros_like(right)
        for name in laws.multipliers:
            span = space.span(name)
            found[span] = inverse(name, right)
            # Holding one value leaves the constant nearly free, which no mass matrix knows.
            for dof in (dof for dof in pinned if span.start <= dof < span.stop):
                vertices = slice(span.start, span.start + len(space.mesh.vertices))
                found[vertices] += (
                    right[vertices].sum() / blocks[name][0].mat[dof - span.start, dof - span.start]
                )
                found[dof] = 0
        right = right - product(found)
        for name in (name for name in laws.names if name not in laws.multipliers):
            found[space.span(name)] = inverse(name, right)
        return found

    return solve
