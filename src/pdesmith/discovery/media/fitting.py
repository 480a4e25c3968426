"""A structure fitted to all the records, and how well it transfers from some to the others."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve, cholesky
from scipy.linalg.lapack import dpotri

from pdesmith.discovery.media.frame import Frame
from pdesmith.discovery.media.smoothness import first_guess, likeliest, variances
from pdesmith.discovery.media.stretch import Summand
from pdesmith.discovery.media.structure import Part, Structure
from pdesmith.weakform import Array

FREE = 100.0
"""A constant, or a field's mean, may be this many times what would explain the whole target."""
MOST_TUNINGS = 6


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


class Fit:
    """With the penalties and ratios that the structure holds; `tuned` chooses them."""

    def __init__(self, frame: Frame, structure: Structure) -> None:
        frame.prepare(block for part in structure.parts for block in frame.blocks(part))
        parts = tuple(
            replace(p, smoothness=first_guess(scale_of(frame, p))) if p.axes and not p.smoothness else p
            for p in structure.parts
        )
        self.frame, self.structure = frame, replace(structure, parts=parts)
        ends = np.cumsum([0, *[frame.blocks(part)[0].size for part in parts]])
        self.places = {part: slice(*ends[i : i + 2]) for i, part in enumerate(parts)}
        self.spreads = np.concatenate([np.zeros(0), *[spreads_of(frame, part) for part in parts]])
        self.grams, self.moments = (
            np.zeros((len(frame.rows), ends[-1], ends[-1])),
            np.zeros((len(frame.rows), ends[-1])),
        )
        for part, place in self.places.items():
            self.moments[:, place] = moments_of(frame, part) * self.spreads[place]
            for other, columns in self.places.items():
                self.grams[:, place, columns] = products_of(frame, part, other)
        self.grams *= np.outer(self.spreads, self.spreads)
        self.joint = self.posterior(list(range(len(frame.rows))))

    def posterior(self, among: list[int]) -> Posterior:
        """From some of the stretches."""
        return Posterior(
            sum(self.grams[i] for i in among), self.moments[among].sum(0), self.frame.energies[among].sum()
        )

    @cached_property
    def left_out(self) -> list[Posterior]:
        """Without each stretch in turn."""
        every = range(len(self.grams))
        return [self.posterior([other for other in every if other != index]) for index in every]

    @cached_property
    def transfer(self) -> float:
        """The deviance of each stretch as the others predict it, summed. A field counts only as far as
        those others determine it."""
        return sum(self.joint.deviance - others.deviance for others in self.left_out)

    def misfit(self, index: int, given: Posterior) -> float:
        """The χ² of one stretch under the estimates from others."""
        mean = given.mean
        return float(self.frame.energies[index] - mean @ (2 * self.moments[index] - self.grams[index] @ mean))

    @cached_property
    def excess(self) -> float:
        return self.frame.excess(self.joint.cost)

    @property
    def is_explained(self) -> bool:
        return self.frame.explains(self.joint.cost)

    def weights(self, part: Part) -> Array:
        return np.asarray((self.spreads * self.joint.mean)[self.places[part]])

    def covariance(self) -> Array:
        return np.asarray(self.joint.covariance * np.outer(self.spreads, self.spreads))

    def summands(self) -> list[Summand]:
        return [
            (shape, part.axes, ratio * self.weights(part))
            for part in self.structure.parts
            for shape, ratio in zip(part.shapes, part.ratios, strict=True)
        ]

    def tuned(self, hopeless: float = np.inf) -> "Fit":
        """With the likeliest penalties and ratios, unless the deviance cannot come down to `hopeless`."""
        fit = self
        for _ in range(MOST_TUNINGS):
            steps = [fit._step(part) for part in fit.structure.parts]
            gain = sum(gain for _, gain in steps)
            if gain < 1 or fit.joint.deviance - 10 * gain > hopeless:
                break
            trial = Fit(fit.frame, replace(fit.structure, parts=tuple(part for part, _ in steps)))
            if trial.joint.deviance > fit.joint.deviance:
                break
            fit = trial
        return fit

    def _step(self, part: Part) -> tuple[Part, float]:
        if not part.smoothness:
            return part, 0.0
        place = slice(self.places[part].start + 1, self.places[part].stop)
        covariance, spreads = self.joint.covariance[place], self.spreads[place]
        unsure = covariance[:, place].diagonal()
        learnt = np.einsum("ij,rij->i", covariance, self.grams[:, place]).clip(
            0
        )  # 1 - unsure, without rounding
        precisions, pulls = learnt / unsure / spreads**2, self.joint.mean[place] / unsure / spreads
        smoothness, gain = likeliest(self.frame.modes, part.axes, part.smoothness, precisions, pulls)
        if len(part.shapes) == 1:
            return replace(part, smoothness=smoothness), gain
        curvature, slope = self.ratio_system(part)
        change = np.linalg.lstsq(curvature, slope)[0]
        ratios = (part.ratios[0], *map(float, part.ratios[1:] + change))
        return replace(part, smoothness=smoothness, ratios=ratios), gain + float(slope @ change)

    def ratio_system(self, part: Part) -> tuple[Array, Array]:
        """The Gauss-Newton equations for a part's ratios but the first, with all else free to follow."""
        frame, weights, blocks = self.frame, self.weights(part), self.frame.blocks(part)[1:]
        own = np.array([[weights @ frame.products(a, b).sum(0) @ weights for b in blocks] for a in blocks])
        singles = [replace(part, shapes=(block.shape,), ratios=(1.0,)) for block in blocks]
        cross = np.array([weights @ self.overlap(single) for single in singles])
        slope = (
            np.array([frame.moments(block).sum(0) @ weights for block in blocks]) - cross @ self.joint.mean
        )
        return own - cross @ self.joint.covariance @ cross.T, slope

    def overlap(self, part: Part) -> Array:
        """The products of another part's columns with the scaled columns of this fit."""
        products = [products_of(self.frame, part, own).sum(0) for own in self.structure.parts]
        return np.asarray(
            np.hstack([np.zeros((self.frame.blocks(part)[0].size, 0)), *products]) * self.spreads
        )


def moments_of(frame: Frame, part: Part) -> Array:
    return np.asarray(sum(r * frame.moments(b) for r, b in zip(part.ratios, frame.blocks(part), strict=True)))


def products_of(frame: Frame, first: Part, second: Part) -> Array:
    rows, columns = (list(zip(p.ratios, frame.blocks(p), strict=True)) for p in (first, second))
    if len(rows) == len(columns) == 1 and rows[0][0] == columns[0][0] == 1:
        return frame.products(rows[0][1], columns[0][1])
    return np.asarray(sum(r * s * frame.products(a, b) for r, a in rows for s, b in columns))


def scale_of(frame: Frame, part: Part) -> float:
    """The size that a smooth coefficient would need to explain the whole target."""
    power = products_of(frame, part, part)[:, :5, :5].sum(0).diagonal().mean()
    return float(np.sqrt(frame.energies.sum() / power)) if power > 0 and frame.energies.any() else 1.0


def spreads_of(frame: Frame, part: Part) -> Array:
    size, mean = frame.blocks(part)[0].size, FREE * scale_of(frame, part)
    rest = variances(frame.modes, part.axes, size, part.smoothness) if part.smoothness else np.zeros(0)
    return np.concatenate([[mean], np.minimum(np.sqrt(rest), mean)])
