"""A structure fitted to all the records, and how well it transfers from some to the others."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import product

import numpy as np
from scipy.linalg import cho_solve, cholesky
from scipy.linalg.lapack import dpotri

from pdesmith.discovery.coefficient_fields.frame import StructureFrame
from pdesmith.discovery.coefficient_fields.smoothness import first_guess, likeliest, variances
from pdesmith.discovery.coefficient_fields.stretch import Summand
from pdesmith.discovery.coefficient_fields.structure import Part, Smoothness, Structure
from pdesmith.discovery.holdout import Score
from pdesmith.numerics.least_squares import gauss_newton
from pdesmith.weakform import Array

FREE = 100.0
"""A constant, or a field's mean, may be this many times what would explain the whole target."""
MOST_TUNINGS = 12
LONGEST_STEP = 0.5
"""Of the logarithm of an inner constant."""


class Posterior:
    """Penalised least squares. The unknowns are in units of their prior spread."""

    def __init__(self, gram: Array, moments: Array, energy: float) -> None:
        self.factor = cholesky(gram + np.eye(len(gram)), lower=True, check_finite=False)
        self.mean = cho_solve((self.factor, True), moments, check_finite=False) if len(gram) else moments
        self.cost = float(energy - moments @ self.mean)
        """χ² and the penalty. Under the right structure it is as large as the noise's χ²."""
        self.deviance = self.cost + 2 * float(np.log(self.factor.diagonal()).sum())
        """Minus twice the log of the data's probability, whatever the unknowns are."""

    @cached_property
    def covariance(self) -> Array:
        lower = dpotri(self.factor, lower=True)[0] if len(self.factor) else self.factor
        return np.asarray(lower + np.tril(lower, -1).T)


class StructureFit:
    """With the penalties and ratios that the structure holds; `tuned` chooses them."""

    def __init__(self, frame: StructureFrame, structure: Structure) -> None:
        frame.prepare(block for part in structure.parts for block in frame.blocks(part))
        parts = tuple(
            replace(p, smoothness=first_guess(scale_of(frame, p))) if p.axes and not p.smoothness else p
            for p in structure.parts
        )
        self.frame, self.structure = frame, replace(structure, parts=parts)
        ends = np.cumsum([0, *[frame.blocks(part)[0].size for part in parts]])
        self.places = {part: slice(*ends[i : i + 2]) for i, part in enumerate(parts)}
        self.spreads = np.concatenate([np.zeros(0), *[spreads_of(frame, part) for part in parts]])
        self.moments = np.hstack([np.zeros((len(frame.rows), 0)), *[moments_of(frame, p) for p in parts]])
        self.moments *= self.spreads
        self.cost, self.deviance = self.joint.cost, self.joint.deviance

    @cached_property
    def grams(self) -> Array:
        grams = np.empty((len(self.frame.rows), len(self.spreads), len(self.spreads)))
        for (part, rows), (other, columns) in product(self.places.items(), repeat=2):
            grams[:, rows, columns] = products_of(self.frame, part, other)
        grams *= np.outer(self.spreads, self.spreads)
        return grams

    @cached_property
    def joint(self) -> Posterior:
        return self.posterior(list(range(len(self.frame.rows))))

    def lightened(self) -> "StructureFit":
        """With its scores but not its matrices, as a search keeps hundreds. They return on demand."""
        self.transfer = self.transfer
        for name in ("grams", "joint", "left_out"):
            vars(self).pop(name, None)
        return self

    def posterior(self, among: list[int]) -> Posterior:
        """From some of the stretches."""
        return Posterior(
            self.grams[among].sum(0), self.moments[among].sum(0), self.frame.energies[among].sum()
        )

    @cached_property
    def left_out(self) -> list[Posterior]:
        """Without each stretch in turn."""
        every = range(len(self.frame.rows))
        return [self.posterior([other for other in every if other != index]) for index in every]

    @cached_property
    def transfer(self) -> float:
        """The deviance of each stretch as the others predict it, summed. A field counts only as far as
        those others determine it."""
        return sum(self.deviance - others.deviance for others in self.left_out)

    def score(self, among: list[int] | None = None) -> Score:
        """The share of each stretch's target that the estimates from the others predict."""
        among = among or list(range(len(self.frame.rows)))
        means = {index: self.left_out[index].mean for index in among}
        explained = sum(m @ (2 * self.moments[i] - self.grams[i] @ m) for i, m in means.items())
        missed = float(self.frame.energies[among].sum() - explained)
        return Score(self.frame.r2(missed, among), len(self.structure.parts))

    @cached_property
    def excess(self) -> float:
        return self.frame.excess(self.cost)

    @property
    def misfit(self) -> float:
        """The share of the target that is left beyond the noise."""
        return float(np.sqrt(self.excess / (self.frame.signals.sum() or 1.0)))

    @property
    def is_explained(self) -> bool:
        return self.frame.explains(self.cost)

    def weights(self, part: Part) -> Array:
        return np.asarray((self.spreads * self.joint.mean)[self.places[part]])

    def covariance(self) -> Array:
        return np.asarray(self.joint.covariance * np.outer(self.spreads, self.spreads))

    def summands(self) -> list[Summand]:
        return [
            (shape, part.axes, ratio * self.weights(part))
            for part in self.structure.parts
            for shape, ratio in zip(part.filled, part.ratios, strict=True)
        ]

    def tuned(self, hopeless: float = np.inf) -> "StructureFit":
        """With the likeliest penalties, ratios and inner constants, unless the deviance cannot come down
        to `hopeless`."""
        attempts = iter(range(MOST_TUNINGS))  # shared by all iterations, so rejected steps count too

        def trials(fit: StructureFit) -> Iterator[StructureFit]:
            share = 1.0
            for _ in attempts:
                parts, smoothing, moving = [], 0.0, 0.0
                for part in fit.structure.parts:
                    (smoothness, first), (moved, second) = fit._smoother(part), fit._moved(part, share)
                    parts.append(replace(moved, smoothness=smoothness))
                    smoothing, moving = smoothing + first, moving + second
                if (gain := smoothing + moving) < 1 or fit.deviance - 10 * gain > hopeless:
                    return
                yield StructureFit(fit.frame, replace(fit.structure, parts=tuple(parts)))
                if not moving > 1:
                    return
                share /= 3  # shapes that look alike make the step overshoot

        return gauss_newton(self, trials, MOST_TUNINGS, lambda fit: fit.deviance)[0]

    def _smoother(self, part: Part) -> tuple[Smoothness | None, float]:
        if not part.smoothness:
            return None, 0.0
        place = slice(self.places[part].start + 1, self.places[part].stop)
        covariance, spreads = self.joint.covariance[place], self.spreads[place]
        unsure = covariance[:, place].diagonal()
        # This is 1 - unsure, but does not round to zero for a mode that the penalty holds fast.
        learnt = np.einsum("ij,rij->i", covariance, self.grams[:, place]).clip(0)
        precisions, pulls = learnt / unsure / spreads**2, self.joint.mean[place] / unsure / spreads
        return likeliest(self.frame.modes, part.axes, part.smoothness, precisions, pulls)

    def _moved(self, part: Part, share: float) -> tuple[Part, float]:
        count = len(part.shapes) - 1
        if not count and not part.inner:
            return part, 0.0
        curvature, slope = self.tangent_system(part)
        change = share * np.linalg.lstsq(curvature, slope)[0]
        change /= max(1, np.abs(change[count:]).max(initial=0) / LONGEST_STEP)
        ratios = (part.ratios[0], *map(float, part.ratios[1:] + change[:count]))
        inner = tuple(map(float, part.inner * np.exp(change[count:])))
        return replace(part, ratios=ratios, inner=inner), float(slope @ change)

    def tangent_system(self, part: Part) -> tuple[Array, Array]:
        """The Gauss-Newton equations for a part's `tangents`, with all else free to follow."""
        frame, weights = self.frame, self.weights(part)
        tangents = [Part((shape,), part.axes, part.rung) for shape in part.tangents(frame.jets)]
        own = [[weights @ products_of(frame, a, b).sum(0) @ weights for b in tangents] for a in tangents]
        cross = np.array([weights @ self.overlap(tangent) for tangent in tangents])
        moments = np.array([moments_of(frame, tangent).sum(0) @ weights for tangent in tangents])
        return own - cross @ self.joint.covariance @ cross.T, moments - cross @ self.joint.mean

    def overlap(self, part: Part) -> Array:
        """The products of another part's columns with the scaled columns of this fit."""
        products = [products_of(self.frame, part, own).sum(0) for own in self.structure.parts]
        return np.asarray(
            np.hstack([np.zeros((self.frame.blocks(part)[0].size, 0)), *products]) * self.spreads
        )


def moments_of(frame: StructureFrame, part: Part) -> Array:
    return np.asarray(sum(r * frame.moments(b) for r, b in zip(part.ratios, frame.blocks(part), strict=True)))


def products_of(frame: StructureFrame, first: Part, second: Part) -> Array:
    rows, columns = (list(zip(p.ratios, frame.blocks(p), strict=True)) for p in (first, second))
    if len(rows) == len(columns) == 1 and rows[0][0] == columns[0][0] == 1:
        return frame.products(rows[0][1], columns[0][1])
    return np.asarray(sum(r * s * frame.products(a, b) for r, a in rows for s, b in columns))


def scale_of(frame: StructureFrame, part: Part) -> float:
    """The size that a smooth coefficient would need to explain the whole target."""
    power = products_of(frame, part, part)[:, :5, :5].sum(0).diagonal().mean()
    return float(np.sqrt(frame.energies.sum() / power)) if power > 0 and frame.energies.any() else 1.0


def spreads_of(frame: StructureFrame, part: Part) -> Array:
    size, mean = frame.blocks(part)[0].size, FREE * scale_of(frame, part)
    rest = variances(frame.modes, part.axes, size, part.smoothness) if part.smoothness else np.zeros(0)
    return np.concatenate([[mean], np.minimum(np.sqrt(rest), mean)])
