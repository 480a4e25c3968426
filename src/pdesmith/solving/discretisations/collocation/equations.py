"""The rules of a layout on one grid: their residual and their exact linearisation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from pdesmith.errors import InputError
from pdesmith.language import separate
from pdesmith.numerics import Array
from pdesmith.solving.discretisations.collocation.layout import Layout, Rule
from pdesmith.solving.discretisations.grids.axis import (
    CollocationAxis,
    Matrix,
    Nodes,
    open_mesh,
    per_field,
    tensor,
)
from pdesmith.solving.discretisations.grids.runs import conflict
from pdesmith.solving.system import Compiled, Jet


class Bases(list[Matrix]):
    """One matrix for each axis."""

    @cached_property
    def entries(self) -> tuple[Array, Array, Array]:
        """The rows, columns and values of their Kronecker product."""
        from scipy.sparse import coo_array, kron

        product = reduce(lambda a, b: kron(a, b, format="coo"), map(coo_array, self))
        return product.row.astype(np.int64), product.col, product.data


@dataclass(frozen=True)
class Term:
    """``coefficient * derivative``: one term of a linearised rule."""

    jet: Jet
    coefficient: Array
    bases: Bases


class Site:
    """One rule on one set of nodes. A joint has two, one on either side."""

    def __init__(self, layout: Layout, grid: Sequence[CollocationAxis], rule: Rule, end: Nodes) -> None:
        self.system, self.expression = layout.system, rule.expression
        nodes = list(zip(grid, layout.nodes(rule, end), strict=True))
        self.mesh = open_mesh([axis.nodes(which) for axis, which in nodes])
        self.shape = tuple(points.size for points in self.mesh)
        self.sign = -1 if end == "before joints" else 1
        self.jets = self.system.jets(rule.expression)
        self.bases = {
            jet: Bases(
                axis.basis(which, order) for (axis, which), order in zip(nodes, jet.orders, strict=True)
            )
            for jet in self.jets.values()
        }
        self._value = self.system.compile([rule.expression], list(self.jets), self.mesh)

    @cached_property
    def _slopes(self) -> Compiled:
        return self.system.compile(self.system.slopes(self.expression), list(self.jets), self.mesh)

    def _derivatives(self, state: Sequence[Array]) -> list[Array]:
        return [tensor(bases, state[jet.rate][:, jet.field]) for jet, bases in self.bases.items()]

    def value(self, time: Any, state: Sequence[Array]) -> Array:
        return np.asarray(self._value(time, *self._derivatives(state))[0])

    def terms(self, time: float, state: Sequence[Array]) -> list[Term]:
        slopes = self._slopes(time, *[derivative[0] for derivative in self._derivatives(state)])
        finite = [
            np.where(np.isfinite(slope), self.sign * slope, 0) + np.zeros(self.shape) for slope in slopes
        ]
        return [
            Term(jet, slope, bases) for (jet, bases), slope in zip(self.bases.items(), finite, strict=True)
        ]


@dataclass(frozen=True)
class Block:
    rule: Rule
    sites: Sequence[Site]
    rows: slice

    @property
    def shape(self) -> tuple[int, ...]:
        return self.sites[0].shape


class Equations:
    """A state is a list of time derivatives from the zeroth up, each of shape ``(batch, field, *grid)``."""

    def __init__(self, layout: Layout, grid: tuple[CollocationAxis, ...]) -> None:
        self.layout, self.system, self.grid = layout, layout.system, grid
        self.shape = (len(self.system.fields), *(axis.size for axis in grid))
        self.blocks: list[Block] = []
        self.size = 0
        for rule in layout.rules:
            ends: list[Nodes] = ["before joints", "after joints"] if rule.at == "joints" else [rule.at or 0]
            if rule.axis is None or len(grid[rule.axis].nodes(ends[0])):
                sites = [Site(layout, grid, rule, end) for end in ends]
                rows = slice(self.size, self.size + math.prod(sites[0].shape))
                self.blocks.append(Block(rule, sites, rows))
                self.size = rows.stop
        self.highest_rate = max(jet.rate for block in self.blocks for jet in block.sites[0].bases)
        self.mesh = open_mesh([axis.nodes(0) for axis in grid])
        self._to_values = [axis.basis(0, 0) for axis in grid]
        self._to_inner = [
            [axis.basis(int(orders[field]), 0) for axis, orders in zip(grid, layout.orders, strict=True)]
            for field in range(self.shape[0])
        ]
        self.algebraic = np.zeros(self.size, bool)
        """Which rows hold no time derivative."""
        for block in self.blocks:
            self.algebraic[block.rows] = not any(jet.rate for jet in block.sites[0].bases)
        self.anchors = {field: self._anchor(field) for field in self.system.floating}
        """A term in one unknown of each floating field fixes its constant, and takes up any imbalance."""
        self._surplus = {r.label: Site(layout, grid, r, r.at) for r in layout.surplus if r.at in ("-", "+")}

    def _anchor(self, field: int) -> Term:
        system, shape = self.system, self.blocks[field].shape
        slopes = system.frozen_slopes(system.residuals[field]).items()
        sizes = {jet: slope.mean() / (system.lengths**jet.orders).prod() for jet, slope in slopes}
        # With the sign of a decay, it comes near to no other eigenvalue.
        decay = sum(size * 1j ** sum(jet.orders) for jet, size in sizes.items() if jet.field == field).real
        if field in system.pressures:
            decay = 1 / system.lengths.sum() / system.driven(np.ones(self.shape[0]))[field]
        bases = Bases(
            np.eye(1, axis.size).repeat(rows, 0) for axis, rows in zip(self.grid, shape, strict=True)
        )
        return Term(Jet(field, 0, (0,) * len(shape)), np.full(shape, decay or 1.0), bases)

    def centred(self, unknowns: Array) -> tuple[Array, Array]:
        """A batch with a mean of zero in each floating field; and by field, the imbalance in its units."""
        unknowns, imbalance = unknowns.copy(), np.zeros(self.shape[0])
        for field in self.anchors if len(unknowns) else ():
            imbalance[field] = abs(unknowns[:, field].reshape(len(unknowns), -1)[:, 0]).max() / 10
            means = tensor([axis.weights[None] for axis in self.grid], self.values(unknowns[:, field]))
            unknowns[:, field] -= means * self.fit(np.ones(self.shape[1:]))
        return unknowns, imbalance

    @cached_property
    def initial(self) -> Array:
        """The unknowns of the initial state, with shape ``(rate, field, *grid)``."""
        return self.fit(self.system.initial_state(self.mesh))

    def residual(self, times: Array, state: Sequence[Array]) -> Array:
        """Shape ``(batch, size)``, for one time in each batch entry."""
        time = times.reshape(-1, *[1] * len(self.grid))
        residual = np.empty((len(times), self.size), self.system.dtype)
        for block in self.blocks:
            values = [site.value(time, state) for site in block.sites]
            residual[:, block.rows] = (values[1] - values[0] if values[1:] else values[0]).reshape(
                len(times), -1
            )
        for field, anchor in self.anchors.items():
            pull = anchor.coefficient * tensor(anchor.bases, state[0][:, field])
            residual[:, self.blocks[field].rows] += pull.reshape(len(pull), -1)
        return residual

    def require_finite(self, time: float) -> None:
        """Name a rule whose given terms cannot be evaluated, before that looks like a failure to converge."""
        problem = self.system.problem
        for block in self.blocks:
            given = separate(block.rule.expression, problem.unknowns)[1]
            if not np.isfinite(self.system.compile([given], [], block.sites[0].mesh)(time)[0]).all():
                name = (
                    f"boundary {block.rule.label}"
                    if block.rule.label
                    else f"equations[{block.rule.equation}]"
                )
                raise InputError(f"{name}: not a finite real number everywhere in the domain")

    def linearise(self, time: float, state: Sequence[Array]) -> list[list[Term]]:
        """The terms of each block, about the one entry of the batch."""
        terms = [[term for site in block.sites for term in site.terms(time, state)] for block in self.blocks]
        for field, anchor in self.anchors.items():
            terms[field].append(anchor)
        return terms

    def values(self, unknowns: Array) -> Array:
        return tensor(self._to_values, unknowns)

    def fit(self, values: Array) -> Array:
        for dimension, axis in enumerate(self.grid, -len(self.grid)):
            values = axis.fit(values, dimension)
        return values

    def magnitudes(self, unknowns: Array) -> Array:
        return per_field(self.values(unknowns), len(self.grid))

    def inner_magnitudes(self, unknowns: Array) -> Array:
        """Of shape ``(field, *grid)``, but only at the nodes where each field's equation is imposed."""
        return np.array(
            [abs(tensor(bases, field)).max() for bases, field in zip(self._to_inner, unknowns, strict=True)]
        )

    def violations(self, time: float, state: Sequence[Array], magnitudes: Array) -> dict[str, float]:
        """How far each surplus condition is from holding, relative to the size that its terms could have."""
        found = {}
        for label, site in self._surplus.items():
            if all(jet.rate < len(state) for jet in site.bases):
                reach = np.array([min(axis.size, 30) for axis in self.grid]) / self.system.lengths
                terms = site.terms(time, state)
                size = sum(
                    abs(t.coefficient).max() * magnitudes[t.jet.field] * (reach**t.jet.orders).prod()
                    for t in terms
                )
                found[conflict(label)] = float(abs(site.value(time, state)).max() / (size or 1e-300))
        return found

    def tails(self, unknowns: Array) -> list[Array]:
        """For each axis, the finest detail of each field in each piece, from shape ``(field, *grid)``."""
        tails = []
        for index, axis in enumerate(self.grid):
            others = [None if i == index else matrix for i, matrix in enumerate(self._to_values)]
            tail = axis.tail(tensor(others, unknowns), index - len(self.grid))
            tails.append(tail.max(axis=tuple(i + 1 for i in range(len(self.grid)) if i != index)))
        for field, features in enumerate(self.layout.field_features):
            if len(features.places):  # a narrow range of the field's values must not fall between two nodes
                values = self.values(unknowns[field]).real
                for index, tail in enumerate(tails):
                    line = np.moveaxis(values, index, 0).reshape(values.shape[index], -1)
                    missed = np.pad(features.stepped_over(line[:-1], line[1:]).any(axis=1), 1)
                    pieces = (missed[:-1] | missed[1:]).reshape(tail.shape[1], -1).any(axis=1)
                    tail[field, pieces] += np.ptp(values)
        return tails
