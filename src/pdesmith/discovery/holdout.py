"""Scores on data that a fit has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pdesmith.discovery.frame import RegressionFrame
from pdesmith.discovery.refit.simulation import Fitted, NotSimulatedError, Simulator, predict
from pdesmith.discovery.samples import SampledFields
from pdesmith.discovery.terms import Candidate
from pdesmith.numerics.least_squares import least_squares
from pdesmith.weakform import Array, Grid, GridAxis

FOLDS = 7
LOPSIDED = 0.005
LARGEST_STATE = 260
RESOLVED = 1e-7
"""The share of the spectrum's energy that a prediction from clean data may leave out."""


@dataclass(frozen=True)
class Score:
    r2: float
    terms: int

    @property
    def nrmse(self) -> float:
        return float(np.sqrt(1 - self.r2))

    @property
    def confidence(self) -> float:
        return 100 * max(1 - self.nrmse, 0)

    @property
    def reward(self) -> float:
        return float(max(self.r2, 0) * (1 - 0.3 * np.log10(max(self.terms, 1))))

    def to_dict(self) -> dict[str, float]:
        return {"confidence": self.confidence, "r2": self.r2, "nrmse": self.nrmse, "reward": self.reward}


class Holdout:
    """Blocks that share no samples and no windows. Each in turn is predicted from the others."""

    def __init__(self, frames: Sequence[RegressionFrame]) -> None:
        self.frames = frames

    @classmethod
    def within(cls, frame: RegressionFrame) -> "Holdout":
        """Of a frame whose rows have independent errors. Its blocks interleave, for a transient may hold
        all that is known of a coefficient."""

        def block(rows: Array) -> RegressionFrame:
            none, share = np.zeros((len(rows), 0)), round(frame.noise_dof * len(rows) / len(frame.target))
            return RegressionFrame(
                frame.anchor,
                frame.coefficients,
                frame.jets,
                frame.target[rows],
                lambda term: frame.column(term)[rows],
                (none, none),
                share,
            )

        return cls([block(np.arange(first, len(frame.target), FOLDS)) for first in range(FOLDS)])

    @property
    def is_lopsided(self) -> bool:
        """Whether half the blocks hold next to no signal, so that the rest cannot predict one another."""
        signals = [max(frame.target @ frame.target - frame.noise_dof, 0) for frame in self.frames]
        return bool(sum(sorted(signals)[: len(signals) // 2]) < LOPSIDED * sum(signals))

    def coefficients(self, candidate: Candidate, without: int) -> Array:
        others = [frame for frame in self.frames if frame is not self.frames[without]]
        design = np.vstack([frame.columns(candidate.terms) for frame in others])
        return least_squares(design, np.concatenate([frame.target for frame in others]))[0]

    def score(self, candidate: Candidate) -> Score:
        """R² is the share of the target's signal that is predicted: what noise must leave does not count."""
        if not candidate.terms:
            return Score(0.0, 0)
        missed = sum(
            np.sum((frame.target - frame.columns(candidate.terms) @ self.coefficients(candidate, index)) ** 2)
            for index, frame in enumerate(self.frames)
        )
        noise = sum(frame.noise_dof for frame in self.frames)
        missed = max(missed - noise, 0) + np.sqrt(2 * noise)  # so much could hide in the noise
        total = max(sum(frame.target @ frame.target for frame in self.frames) - noise, 0)
        return Score(
            float(1 - missed / total) if total else 0.0, len({t.expression for t in candidate.terms})
        )


@dataclass(frozen=True)
class Prediction:
    """The last block of time, simulated from its start with coefficients from the blocks before it."""

    start: float
    end: float
    error: float
    """The root mean square difference from the denoised data, over that data's standard deviation."""
    unchanged: float
    """The same for the prediction that nothing changes."""


def prediction(samples: SampledFields, laws: Sequence[Fitted]) -> Prediction:
    Simulator.check(samples)
    time, space = samples.grid.axes
    rows = slice(-len(samples.blocks[-1].grid["t"]) - 1, None)
    if samples.inside is not None and not samples.inside[rows].all():
        raise NotSimulatedError("part of the field is not known in the last stretch of time")
    grid = Grid(GridAxis("t", time.nodes[rows]), space)
    future = SampledFields(
        {name: values[rows] for name, values in samples.smooth.items()}, grid, samples.inputs
    )
    future.noisy = False
    period = samples.periods.get(space.name, 0.0)
    components = len(Simulator(future, laws, 3, 1, period).components)
    nodes = min(_nodes(samples, bool(period)), LARGEST_STATE // components)
    simulator = Simulator(future, laws, nodes, int(np.clip(len(grid["t"]) // 3, 4, 16)), period)
    before = Simulator(samples.blocks[-2], laws, nodes, 1, period)
    with np.errstate(all="ignore"):
        fields = predict(simulator, laws, before.state_of_data()[-1])
    truth = {name: future.values[name] for name in fields}

    def error(guesses: dict[str, Array]) -> float:
        return max(
            float(np.sqrt(np.mean(np.abs(guesses[n] - v) ** 2)) / (v.std() or 1)) for n, v in truth.items()
        )

    if not np.isfinite(missed := error(dict(fields))):
        raise NotSimulatedError("the simulation does not converge")
    unchanged = error({name: values[:1] for name, values in truth.items()})
    return Prediction(float(grid["t"].nodes[0]), float(time.nodes[-1]), missed, unchanged)


def _nodes(samples: SampledFields, periodic: bool) -> int:
    space = samples.grid.axes[1]
    if samples.noisy:
        return Simulator.nodes_for(samples)
    if not periodic:
        return min(len(space) // 2, 64)
    power = sum(np.mean(np.abs(np.fft.rfft(samples.part(*part))) ** 2, 0) for part in samples.parts)
    tail = np.cumsum(np.asarray(power)[:0:-1])
    return min(2 * int(np.sum(tail > RESOLVED * tail[-1])) + 16, len(space))
