"""A cheap simulator for one space dimension: spectral in space, Radau collocation in time.

The whole trajectory is the unknown, and Newton's method starts from the data. Each iteration marches
a linear problem, so a poor candidate cannot blow up on the way, and the same factors give sensitivities.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from pdesmith.discovery.samples import SampledFields
from pdesmith.discovery.terms import Candidate, LibraryTerm, is_local, order_of, written_out
from pdesmith.numerics.least_squares import gauss_newton
from pdesmith.numerics.linear import LinearMap, dense_lu
from pdesmith.numerics.radau import radau_tableau
from pdesmith.numerics.stepping import EqualSteps, Step, march
from pdesmith.weakform import Array, GridAxis
from pdesmith.weakform.grid import separable
from pdesmith.weakform.integrals import compiled, slope_of

STAGES = 3
Fitted = tuple[Candidate, Array]
"""An equation and its coefficients."""


class NotSimulatedError(Exception):
    """The message says why, in words that can follow "not simulated:"."""


@dataclass(frozen=True)
class CollocationNodes:
    """Nodes along one axis, with the matrices that differentiate on them and interpolate to the data."""

    nodes: Array
    derivative: Array
    to_data: Array

    @classmethod
    def fourier(cls, axis: GridAxis, period: float, count: int) -> "CollocationNodes":
        count += 1 - count % 2
        nodes, waves = np.arange(count) * period / count, 2j * np.pi * np.fft.fftfreq(count, period / count)
        analysis = np.fft.fft(np.eye(count), axis=0) / count
        derivative = np.exp(np.outer(nodes, waves)) * waves @ analysis
        to_data = np.exp(np.outer(axis.nodes - axis.nodes[0], waves)) @ analysis
        return cls(axis.nodes[0] + nodes, derivative.real, to_data.real)

    @classmethod
    def chebyshev(cls, axis: GridAxis, count: int) -> "CollocationNodes":
        basis, unit = np.polynomial.chebyshev, -np.cos(np.linspace(0, np.pi, count))
        analysis = np.linalg.inv(basis.chebvander(unit, count - 1))
        derivative = basis.chebvander(unit, count - 2) @ basis.chebder(analysis) * 2 / axis.length
        to_data = basis.chebvander(2 * (axis.nodes - axis.nodes[0]) / axis.length - 1, count - 1) @ analysis
        return cls(axis.nodes[0] + (unit + 1) * axis.length / 2, derivative, to_data)

    @classmethod
    def radau(cls, axis: GridAxis, steps: int) -> "CollocationNodes":
        """`derivative` takes the four nodes of one step to its three stages."""
        length, tableau = axis.length / steps, radau_tableau(STAGES)
        nodes = np.append(0, np.arange(steps)[:, None] + tableau.nodes)
        # The tableau's matrices act on the changes from a step's start to its stages.
        start, to_changes = np.eye(STAGES + 1)[0], np.column_stack([-np.ones(STAGES), np.eye(STAGES)])
        place = (axis.nodes - axis.nodes[0]) / length
        step = place.astype(int).clip(0, steps - 1)
        to_data = np.zeros((len(axis), len(nodes)))
        columns = STAGES * step[:, None] + np.arange(STAGES + 1)
        np.put_along_axis(to_data, columns, start + tableau.interpolation(place - step) @ to_changes, axis=1)
        derivative = tableau.derivative @ to_changes / length
        return cls(axis.nodes[0] + nodes * length, derivative, to_data)


class Simulator:
    """A state has the shape (times, components, nodes). A component is the real or imaginary part of a
    field, or of its rate if the field's equation is of second order in time."""

    def __init__(
        self, samples: SampledFields, laws: Sequence[Fitted], nodes: int, steps: int, period: float
    ) -> None:
        """`period` is zero on a bounded axis."""
        self.samples, self.jets, self.steps, self.period = samples, samples.jets, steps, period
        time, space = samples.grid.axes
        self.x, self.time = space.name, CollocationNodes.radau(time, steps)
        self.space = (
            CollocationNodes.fourier(space, period, nodes)
            if period
            else CollocationNodes.chebyshev(space, nodes)
        )
        self.orders = {candidate.field: order_of(candidate.target, "t", self.jets) for candidate, _ in laws}
        self.components = [
            (name, order, unit) for name, unit in samples.parts for order in range(self.orders.get(name, 0))
        ]
        self.shape = len(self.time.nodes), len(self.components), len(self.space.nodes)
        self.powers = [np.linalg.matrix_power(self.space.derivative, order) for order in range(9)]
        self._from_data = [
            axis.interpolation(to.nodes, 8).toarray() for axis, to in ((time, self.time), (space, self.space))
        ]

    @staticmethod
    def check(samples: SampledFields) -> None:
        if samples.steady or len(samples.space) != 1:
            raise NotSimulatedError("the search simulates only data with time and one space axis")

    @staticmethod
    def nodes_for(samples: SampledFields) -> int:
        """Enough for all that stands above the noise."""
        return round(1.5 * samples.smoother.counts[samples.space[0]] + 12)

    def sampled(self, values: Array, subscript: str = "") -> Array:
        """Data, or a derivative of it, at the simulator's times and nodes."""
        return separable(self._from_data, self.samples.grid.differentiate(values, subscript, 4))

    def state_of_data(self) -> Array:
        smooth = self.samples.smooth
        return np.stack([self.sampled((smooth[n] / unit).real, "t" * k) for n, k, unit in self.components], 1)

    def at_data(self, state: Array) -> Array:
        """Each component at the data's samples."""
        return np.stack([separable([self.time.to_data, self.space.to_data], c) for c in state.swapaxes(0, 1)])

    def rate(self, values: Array) -> Array:
        """The time derivative at every stage."""
        index = STAGES * np.arange(self.steps)[:, None] + np.arange(STAGES + 1)
        return (
            np.tensordot(self.time.derivative, values[index], (1, 1)).swapaxes(0, 1).reshape(values[1:].shape)
        )


class Linearised:
    """The equations near one state: the step from it towards a solution, and responses to any forcing."""

    def __init__(self, simulator: Simulator, state: Array, laws: Sequence[Fitted]) -> None:
        if not all(is_local(term) for candidate, _ in laws for term in candidate.terms):
            raise NotSimulatedError("the search simulates no fractional Laplacian")
        self.simulator, self.state, self.jets = simulator, state, simulator.jets
        coordinates = {"t": simulator.time.nodes[1:, None], simulator.x: simulator.space.nodes}
        self._values: dict[sp.Symbol, Any] = {sp.Symbol(name): v for name, v in coordinates.items()}
        self.residual = np.zeros_like(state[1:])
        self._slopes: dict[tuple[int, int, int, bool], Array] = {}
        """By equation, component, order in space, and whether it multiplies the component's rate."""
        for row, (name, order, _) in enumerate(simulator.components):
            if order + 1 < simulator.orders[name]:  # the next component is this one's rate
                self.residual[:, row] = simulator.rate(state[:, row]) - state[1:, row + 1]
                ones = np.ones_like(state[1:, 0])
                self._slopes |= {(row, row, 0, True): ones, (row, row + 1, 0, False): -ones}
        for candidate, coefficients in laws:
            for weight, term in [
                (1.0, LibraryTerm(candidate.target)),
                *zip(-coefficients, candidate.terms, strict=True),
            ]:
                self._add(candidate.field, weight, term)
        self.held = [] if simulator.period else self._boundary_nodes()
        """(equation, component, node) wherever a boundary value stands in place of an equation."""
        if not all(np.isfinite(values).all() for values in (self.residual, *self._slopes.values())):
            raise NotSimulatedError("a term has no finite value on the way")
        self._steps = [self._factor(step) for step in range(simulator.steps)]

    def forcing(self, field: str, term: LibraryTerm, weight: float = 1.0) -> Array:
        """A term on the right side of a field's equation, in the shape of the residual."""
        values = weight * term.unit * self._evaluate(written_out(term.expression, self.jets), term)
        forcing = np.zeros_like(self.residual)
        for row, unit in self._equations(field):
            forcing[:, row] = (values / unit).real
        return forcing

    def response(self, forcing: Array, start: Array | None = None, boundary: Array | None = None) -> Array:
        """The change of the state for each last index of `forcing`, `start` and `boundary`."""
        forcing, count = forcing.copy(), forcing.shape[-1]
        for index, (row, _, node) in enumerate(self.held):
            forcing[:, row, node] = 0 if boundary is None else boundary[:, index]
        change = np.zeros((*self.state.shape, count))
        change[0] = 0 if start is None else start
        forcing = forcing.reshape(len(self._steps), -1, count)

        def stepper(last: Step, size: float) -> Step:
            index = round(last.time)  # time is counted in steps
            inverse, coupling = self._steps[index]
            stages = inverse(forcing[index] - coupling @ last.state).reshape(STAGES, -1, count)
            return Step(last.time + size, stages[-1], size, stages=stages)

        first, steps = Step(0.0, change[0].reshape(-1, count)), len(self._steps)
        for index, step in enumerate(march(stepper, EqualSteps(steps), first, [steps])):
            change[1 + STAGES * index :][:STAGES] = step.stages.reshape(STAGES, *change.shape[1:])
        return change

    def on_boundary(self, state: Array) -> Array:
        """The values that stand in place of equations, at every stage."""
        return state[1:, [component for _, component, _ in self.held], [node for *_, node in self.held]]

    def _equations(self, field: str) -> list[tuple[int, complex]]:
        last = field, self.simulator.orders[field] - 1
        return [(row, c[2]) for row, c in enumerate(self.simulator.components) if c[:2] == last]

    def _holders(self, name: str, subscript: str) -> tuple[list[tuple[int, complex]], bool]:
        """The components that a derivative is taken of, and whether it is of their rate."""
        order, highest = subscript.count("t"), self.simulator.orders[name]
        if order > highest:
            raise NotSimulatedError(f"{name} has a higher time derivative than its own equation gives")
        held = name, min(order, highest - 1)
        return [(i, c[2]) for i, c in enumerate(self.simulator.components) if c[:2] == held], order == highest

    def _evaluate(self, expression: sp.Expr, term: LibraryTerm) -> Any:
        symbols, program = compiled(expression)
        return program(*[term.constants[s] if s in term.constants else self._value(s) for s in symbols])[0]

    def _value(self, symbol: sp.Symbol) -> Any:
        if symbol not in self._values:
            simulator, (name, subscript) = self.simulator, self.jets.found_in(symbol)[symbol]
            if name in simulator.orders:
                holders, is_rate = self._holders(name, subscript)
                field = np.sum([unit * self.state[:, index] for index, unit in holders], 0)
                values = simulator.rate(field) if is_rate else field[1:]
                self._values[symbol] = values @ simulator.powers[subscript.count(simulator.x)].T
            else:
                self._values[symbol] = simulator.sampled(simulator.samples.smooth[name], subscript)[1:]
        return self._values[symbol]

    def _add(self, field: str, weight: float, term: LibraryTerm) -> None:
        self.residual += self.forcing(field, term, weight)
        expression = written_out(term.expression, self.jets)
        for symbol, (name, subscript) in self.jets.found_in(expression).items():
            holders, is_rate = (
                self._holders(name, subscript) if name in self.simulator.orders else ([], False)
            )
            for column, direction in holders:
                slope = (
                    weight
                    * term.unit
                    * self._evaluate(slope_of(expression, symbol, direction, self.jets), term)
                )
                for row, unit in self._equations(field):
                    key = row, column, subscript.count(self.simulator.x), is_rate
                    self._slopes[key] = self._slopes.get(key, 0 * self.state[1:, 0]) + (slope / unit).real

    def _boundary_nodes(self) -> list[tuple[int, int, int]]:
        """Half the order at each end, and for an odd order one more where waves enter."""
        held, components = [], self.simulator.components
        for field, in_time in self.simulator.orders.items():
            for row, _ in self._equations(field):
                slopes = {key: slope for key, slope in self._slopes.items() if key[0] == row}
                own = {key: slope for key, slope in slopes.items() if components[key[1]][0] == field}
                leading = max(own, key=lambda key: key[2])
                order = leading[2]
                if order == 0 and any(key[2] for key in slopes):
                    raise NotSimulatedError("the boundary conditions of this system are not known")
                for end, inward in ((0, 1), (-1, -1)):
                    enters = order % 2 and own[leading][:, end].mean() * inward * (-1) ** (order // 2) > 0
                    held += [(row, row + 1 - in_time, end + inward * i) for i in range(order // 2 + enters)]
        return held

    def _factor(self, step: int) -> tuple[LinearMap, Array]:
        """The inverse of the matrix of one step's stages, and their coupling to the step's start."""
        _, components, nodes = self.simulator.shape
        matrix = np.zeros((STAGES, components, nodes, STAGES + 1, components, nodes))
        for (row, column, order, is_rate), slope in self._slopes.items():
            blocks = slope[STAGES * step : STAGES * (step + 1), :, None] * self.simulator.powers[order]
            if is_rate:
                matrix[:, row, :, :, column] += (
                    self.simulator.time.derivative[:, None, :, None] * blocks[:, :, None]
                )
            else:
                matrix[range(STAGES), row, :, range(1, STAGES + 1), column] += blocks
        for row, component, node in self.held:
            matrix[:, row, node] = 0
            matrix[range(STAGES), row, node, range(1, STAGES + 1), component, node] = 1
        flat, size = matrix.reshape(STAGES * components * nodes, -1), components * nodes
        return dense_lu(flat[:, size:]), flat[:, :size].copy()


def predict(simulator: Simulator, laws: Sequence[Fitted], start: Array) -> Mapping[str, Array]:
    """The fields at the data's samples, from a starting state and the data's boundary values."""
    data = simulator.state_of_data()
    sizes = np.abs(data).max((0, 2), keepdims=True) + 1e-300

    def trials(state: Array) -> Iterator[Array]:
        near = Linearised(simulator, state, laws)
        parts = -near.residual, start - state[0], near.on_boundary(data - state)
        yield state + near.response(*[part[..., None] for part in parts])[..., 0]

    def is_settled(before: Array, after: Array) -> bool:
        """Newton's next change would be about the square of this one."""
        return bool(np.abs((after - before) / sizes).max() < 2e-3)

    # Full steps, with no monotonicity test: for a poor law the changes often grow before they converge.
    state, has_converged = gauss_newton(data, trials, 8, is_settled=is_settled)
    if not has_converged:
        raise NotSimulatedError("the simulation does not converge")
    fields: dict[str, Array] = dict.fromkeys(simulator.orders, np.zeros(()))
    for (name, order, unit), values in zip(simulator.components, simulator.at_data(state), strict=True):
        if order == 0:
            fields[name] = fields[name] + unit * values
    return fields
