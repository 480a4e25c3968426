"""Finalists are simulated, and fitted to the raw data with their initial state and boundary values."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from pdesmith.discovery.frame import CandidateFit, RegressionFrame, finite
from pdesmith.discovery.refit.simulation import STAGES, Fitted, Linearised, NotSimulatedError, Simulator
from pdesmith.discovery.samples import SampledFields
from pdesmith.discovery.search import Standing, ranked
from pdesmith.discovery.terms import Candidate, LibraryTerm, cost, is_local, order_of
from pdesmith.numerics.least_squares import gauss_newton, least_squares
from pdesmith.runs import emit
from pdesmith.weakform import Array

ITERATIONS = 8
REFINEMENTS = 5
MOST_FITS = 8
RESOLVED = 60.0
"""In χ², between two grids. What the finer one leaves is several times smaller than any term's cost."""
CLOSE = 12.0
"""A rival within this loss of the leader gets a simulation of its own."""
COLUMNS_A_STEP = 30
"""How many terms can be carried through a simulation for the price of one Gauss-Newton step."""
BATCH = 64
BOUNDARY_DEGREES = (1, 2, 3, 5, 8, 12, 18, 27, 40, 60, 90)
BOUNDARY_COST = 4.0
FLOPS = 1.2e10
"""Work is counted, not timed, so that a busy machine gives the same answer."""


class UnstableError(NotSimulatedError):
    """The fault lies with one equation, not with the data or the budget."""


class Trajectories:
    """The contest for one field's equation, within a budget. The other fields keep the terms of `laws`."""

    def __init__(self, samples: SampledFields, laws: Sequence[Fitted], field: str, seconds: float) -> None:
        self.samples, self.laws, self.field, self.seconds = samples, laws, field, seconds
        self.fitters: list[_Fitter] = []

    @property
    def spent(self) -> float:
        return sum(fitter.spent for fitter in self.fitters)

    @property
    def count(self) -> int:
        return self.fitters[-1].count

    def screened(self, finalists: Sequence[CandidateFit]) -> list[CandidateFit]:
        """In the order of their simulations on a coarse grid, where no weak form can rank them."""
        losses, period = {}, self._periods[0]
        for index, fit in enumerate(finalists[:MOST_FITS]):
            with suppress(NotSimulatedError):
                squares = self._fitted(0, period, fit.candidate, fit.coefficients)[0].squares()
                losses[index] = squares + sum(cost(term, self.samples.jets) for term in fit.candidate.terms)
        if not losses:
            raise NotSimulatedError("no finalist can be fitted to the readings")
        return [finalists[index] for index in sorted(losses, key=losses.__getitem__)]

    @property
    def _periods(self) -> list[float]:
        """Smooth data can look periodic by chance, and free boundary values cost it little."""
        samples, x = self.samples, self.samples.space[0]
        return (samples.possible_periods[x] if samples.smoother.counts[x] > 24 else []) or [0.0]

    def _first(self, finalists: Sequence[CandidateFit]) -> RegressionFrame:
        """The best finalist that can be simulated sets the grid for all."""
        *earlier, last = finalists[:3]
        for fit in earlier:
            with suppress(UnstableError):
                return self._resolved(fit.candidate, fit.coefficients)
        return self._resolved(last.candidate, last.coefficients)

    def _resolved(self, candidate: Candidate, coefficients: Array) -> RegressionFrame:
        """The candidate's frame, on the first grid where refining has hardly moved its simulation."""
        samples, x = self.samples, self.samples.space[0]
        tried = [self._fitted(0, period, candidate, coefficients) for period in self._periods]
        coarse, frame = min(tried, key=lambda pair: pair[0].squares())
        if period := coarse.simulator.period:
            samples.periods[x] = period  # a simulation tells it far better than the ends alone
        for level in range(1, REFINEMENTS):
            fine, frame = self._fitted(level, period, candidate, frame.own.coefficients)
            if fine.distance(coarse) < RESOLVED:
                return frame
            coarse = fine
        raise NotSimulatedError("the fit still changes as its grid is refined")

    def _fitted(
        self, level: int, period: float, candidate: Candidate, coefficients: Array
    ) -> tuple["_Fitter", RegressionFrame]:
        nodes = Simulator.nodes_for(self.samples) * 1.25**level
        steps = max(self.samples.smoother.counts["t"], 12) * 1.5**level
        simulator = Simulator(self.samples, self.laws, round(nodes), round(steps), period)
        if self.spent + (4 if level else 14) * _price(simulator) > self.seconds:
            raise NotSimulatedError("a fit on a fine enough grid would take longer than the time budget")
        self.fitters.append(fitter := _Fitter(simulator, self.laws, self.field))
        return fitter, fitter.frame(candidate, coefficients)

    def _usable(self, frame: RegressionFrame, library: Sequence[LibraryTerm]) -> list[LibraryTerm]:
        """The plainest terms that the budget allows, less those that would need more boundary values."""
        simulator, jets = self.fitters[-1].simulator, self.samples.jets
        highest = max(
            order_of(term.expression, simulator.x, jets)
            for term in [LibraryTerm(frame.anchor.target), *frame.anchor.terms]
        )
        terms = [
            t for t in library if simulator.period or order_of(t.expression, simulator.x, jets) <= highest
        ]
        terms = list(filter(is_local, terms))
        affordable = (self.seconds - self.spent) / 2 / self.fitters[-1].price * COLUMNS_A_STEP
        return sorted(terms, key=lambda term: cost(term, jets))[: max(int(affordable), 0)]

    def contest(
        self,
        finalists: Sequence[CandidateFit],
        library: Sequence[LibraryTerm],
        search: Callable[[RegressionFrame, list[LibraryTerm]], Standing],
    ) -> Standing:
        """Simulate the finalists, and whatever `search` finds near the leader, best first.

        Those that the budget does not reach keep their scores from the leader's frame.
        """
        frame = self._first(finalists)
        fitter, frames = self.fitters[-1], {frame.anchor.form: frame}
        waiting, leader = (
            [fit for fit in finalists if not fit.candidate.form[1] >= frame.anchor.form[1]],
            None,
        )
        standing = Standing(frame, [])
        while leader is not (best := min(frames.values(), key=lambda frame: frame.own.loss)):
            leader, standing = best, search(best, self._usable(best, library))
            close = [fit for fit in standing.fits if fit.loss < best.own.loss + CLOSE]
            for fit in [*close[:MOST_FITS], *waiting[:MOST_FITS]]:
                if fit.candidate.form not in frames and self.spent + 4 * fitter.price < self.seconds:
                    with suppress(
                        NotSimulatedError
                    ):  # an equation that cannot be simulated has no better claim
                        frames[fit.candidate.form] = fitter.frame(fit.candidate, fit.coefficients)
        estimated = ranked(best, [fit.candidate for fit in [*standing.fits, *finalists]]).fits
        fits = [fit for fit in estimated if fit.candidate.form not in frames]
        fits += [frame.own for frame in frames.values()]
        return Standing(best, sorted(fits, key=lambda fit: fit.loss))


def _price(simulator: Simulator) -> float:
    """The seconds that one Gauss-Newton step takes."""
    times, components, nodes = simulator.shape
    samples, size = simulator.samples, components * nodes
    rows = components * np.prod(samples.grid.shape) if _is_uneven(samples) else 0
    work = (40 * simulator.steps + 6 * times) * size**3 + 8 * rows * (size + 40) ** 2
    return float(work / FLOPS + 4e-4 * simulator.steps)


def _is_uneven(samples: SampledFields) -> bool:
    return any(np.ndim(size) for _, size in samples.noise)


class _Iterate(NamedTuple):
    """A simulation and its equations. The first of `laws` is the one under test."""

    state: Array
    laws: Sequence[Fitted]
    linearisation: tuple[Linearised, Array, Array] | None = None
    """Of the step that led here: the equations, the columns of all unknowns but the first law's
    coefficients, and the residual that is left."""


class _Fitter:
    """Gauss-Newton on coefficients, initial state and boundary values, on one grid."""

    def __init__(self, simulator: Simulator, laws: Sequence[Fitted], field: str) -> None:
        self.simulator, self.field = simulator, field
        self.samples = samples = simulator.samples
        self.others = [law for law in laws if law[0].field != field]
        self.price, self.spent, self.count = _price(simulator), 0.0, 0
        # Under even noise the data enters by its projection on what the simulator can represent: the same
        # fit, in fewer rows.
        (left, self.in_time), (right, self.in_space) = (
            (np.eye(len(along.to_data)), along.to_data)
            if _is_uneven(samples)
            else np.linalg.qr(along.to_data)
            for along in (simulator.time, simulator.space)
        )
        self.observed = [i for i, (_, order, _) in enumerate(simulator.components) if order == 0]
        self.parts = parts = [(simulator.components[i][0], simulator.components[i][2]) for i in self.observed]
        sizes = [np.atleast_2d(np.abs(samples.noise[samples.parts.index(part)].size)) for part in parts]
        self.levels = np.stack(np.broadcast_arrays(*sizes))
        """By part, time and place."""
        data = np.stack([left.T @ samples.part(*part) @ right for part in parts], 1)
        self.data = (data / self.levels.swapaxes(0, 1)).ravel()
        self.guess = self.state = simulator.state_of_data()
        self.sizes = self.guess.std((0, 2)) + 1e-300
        self.degree: int | None = None

    def frame(self, anchor: Candidate, coefficients: Array) -> RegressionFrame:
        """Linearised at the best simulation of `anchor`."""

        def trials(point: _Iterate) -> Iterator[_Iterate]:
            self.spent += self.price
            emit("progress", f"Simulating {anchor}")
            with np.errstate(all="ignore"):
                following = self._step(Linearised(self.simulator, point.state, point.laws), point.laws)
            yield following

        def is_settled(before: _Iterate, after: _Iterate) -> bool:
            return bool(np.sum(self._seen((after.state - before.state)[..., None]) ** 2) < 10)

        start = _Iterate(self.state, [(anchor, coefficients), *self.others])
        (state, laws, last), has_converged = gauss_newton(start, trials, ITERATIONS, is_settled=is_settled)
        if not has_converged or last is None:
            raise UnstableError("the fit does not converge")
        near, free, residual = last
        self.count += 1
        if self.state is self.guess:
            self.state = state
        basis = np.linalg.qr(free / np.linalg.norm(free, axis=0))[0]
        columns = partial(self._columns, near, basis)

        def column(term: LibraryTerm) -> Array:
            return columns([term])[:, 0]

        target = residual + (columns(anchor.terms) @ laws[0][1] if anchor.terms else 0)
        none = np.zeros((len(target), 0))
        noise_dof = len(self.data) - basis.shape[1]
        frame = RegressionFrame(
            anchor, laws[0][1], self.samples.jets, target, column, (none, none), noise_dof
        )
        frame.together = columns
        return frame

    def squares(self) -> float:
        """χ² between the first simulation and the raw data."""
        simulated = self.simulator.at_data(self.state)[self.observed]
        pairs = zip(self.parts, simulated, self.levels, strict=True)
        return float(sum(np.sum(((self.samples.part(*part) - values) / s) ** 2) for part, values, s in pairs))

    def distance(self, coarser: "_Fitter") -> float:
        """χ² between the first simulations of two fitters, beyond the noise that more unknowns take up."""
        first, second = (f.simulator.at_data(f.state) for f in (self, coarser))
        squares = np.sum(((first - second)[self.observed] / self.levels) ** 2)
        return float(squares - (self.state[0].size - coarser.state[0].size))

    def _columns(self, near: Linearised, basis: Array, terms: Sequence[LibraryTerm]) -> Array:
        self.spent += len(terms) * self.price / COLUMNS_A_STEP
        batches = [terms[first : first + BATCH] for first in range(0, len(terms), BATCH)]
        forcings = (np.stack([finite(near.forcing(self.field, t)) for t in batch], -1) for batch in batches)
        columns = np.hstack([self._rows(near.response(forcing)) for forcing in forcings])
        return np.asarray(columns - basis @ (basis.T @ columns))

    def _seen(self, states: Array) -> Array:
        """What the data would show of some states, in units of its noise."""
        values = np.tensordot(self.in_time, states[:, self.observed], 1)
        return np.asarray(self.in_space @ values / self.levels.swapaxes(0, 1)[..., None]).reshape(
            len(self.data), -1
        )

    def _rows(self, states: Array) -> Array:
        """Below those, a loose hold on the initial state, for the parts of it that the data cannot see."""
        return np.vstack(
            [self._seen(states), (states[0] / self.sizes[:, None, None]).reshape(-1, states.shape[-1])]
        )

    def _step(self, near: Linearised, laws: Sequence[Fitted]) -> _Iterate:
        terms = [near.forcing(candidate.field, term) for candidate, _ in laws for term in candidate.terms]
        size, held = near.state[0].size, len(near.held)
        most = np.clip(round(1.5 * self.samples.smoother.counts["t"]), 18, BOUNDARY_DEGREES[-1])
        degree = self.degree or min(int(most), self.simulator.steps * STAGES // 2)
        first = 1 + len(terms)
        count = first + size + held * degree
        forcing, start = np.zeros((*near.residual.shape, count)), np.zeros((size, count))
        forcing[..., :first] = np.stack([-near.residual, *terms], -1)
        start[:, first : first + size] = np.eye(size)
        times = self.simulator.time.nodes
        shapes = np.polynomial.legendre.legvander(2 * (times[1:] - times[0]) / np.ptp(times) - 1, degree - 1)
        boundary = np.zeros((len(shapes), held, count))
        boundary[..., 0] = -near.on_boundary(near.state)
        boundary[..., first + size :] = np.kron(shapes[:, None], np.eye(held))
        responses = near.response(forcing, start.reshape(*near.state.shape[1:], count), boundary)
        design = self._rows(responses[..., 1:])
        wanted = np.concatenate([self.data, (self.guess[0] / self.sizes[:, None]).ravel()])
        target = wanted - self._rows((near.state + responses[..., 0])[..., None])[:, 0]
        if not np.isfinite(np.sum(design**2) + target @ target):
            raise UnstableError("the equation is unstable")
        if self.degree is None:
            self.degree = _boundary_degree(design, target, held, degree)
            design = design[:, : count - 1 - held * (degree - self.degree)]
        solution = _solved(design, target)
        change = responses[..., 0] + responses[..., 1 : 1 + len(solution)] @ solution
        steps = np.split(solution[: len(terms)], np.cumsum([len(law[1]) for law in laws])[:-1])
        laws = [(law[0], law[1] + step) for law, step in zip(laws, steps, strict=True)]
        free, residual = design[:, len(steps[0]) :], target - design @ solution
        return _Iterate(near.state + change, laws, (near, free, residual))


def _triangle(design: Array, target: Array) -> Array:
    return np.asarray(np.linalg.qr(np.column_stack([design, target]), mode="r"))


def _solved(design: Array, target: Array) -> Array:
    """Least squares through the triangle of a QR, which is cheaper for so tall a matrix."""
    triangle = _triangle(design, target)
    return least_squares(triangle[:, :-1], triangle[:, -1])[0]


def _boundary_degree(design: Array, target: Array, held: int, most: int) -> int:
    """The number of polynomials in time that the boundary values need. Their columns come last, by degree."""
    gains = _triangle(design, target)[:-1, -1] ** 2
    fixed = design.shape[1] - held * most
    degrees = [degree for degree in BOUNDARY_DEGREES if degree < most] + [most]
    return min(degrees, key=lambda d: BOUNDARY_COST * held * d - gains[: fixed + held * d].sum())
