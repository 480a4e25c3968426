"""Errors that a whole frame or a whole pixel shares: a gain, an offset, or a slip in time.

From one slice to the next they are white, which tells them from the field. Their rough part is taken out
of the data. Their smooth part cannot be told from the field without an equation, so it joins the noise.
"""

from dataclasses import dataclass, replace

import numpy as np

from pdesmith.discovery.noise import differences, noise_level, orthonormal_splines, spread
from pdesmith.weakform import Array, Grid
from pdesmith.weakform.grid import along, separable

SIGNIFICANT = 1.6
"""Times the scatter that white noise would give to an effect."""
FEWEST_SLICES = 24
DROP_RATE = 0.03
ALIKE = 0.99
LEFT = 0.2
"""Of the rough part, after it is taken out: the patterns come from the data, and are not exact."""
FAINTEST = 5e-4
"""Of the field's spread. Fainter noise is a solver's or a file's, and no instrument's."""
_WORDS = {
    (True, "gain"): "The gain of {name} flickers by {size:.1%} from frame to frame",
    (True, "offset"): "The zero of {name} jumps by {size:.2g} from frame to frame",
    (True, "slip"): "The frames of {name} are early or late by about {size:.2g} in t",
    (False, "gain"): "The gain of {name} differs by {size:.1%} from pixel to pixel",
    (False, "offset"): "The zero of {name} differs by {size:.2g} from pixel to pixel",
}


@dataclass(frozen=True)
class SharedError:
    """`pattern` times one number for each slice across `axis`. Those are ``z @ modes`` for a white z."""

    field: str
    axis: int
    pattern: Array
    modes: Array
    is_bound: bool = False
    """Whether it is only allowed for, and may well be far smaller."""

    def during(self, rows: slice) -> "SharedError":
        return replace(
            self, pattern=self.pattern[rows], modes=self.modes if self.axis else self.modes[:, rows]
        )


def without_effects(
    name: str, values: Array, grid: Grid, notes: list[str]
) -> tuple[Array, list[SharedError]]:
    level, left = noise_level(values, grid), list[SharedError]()
    for axis in (0, 1) if values.ndim == 2 else (0,):
        if level <= FAINTEST * values.std() or len(grid.axes[axis]) < FEWEST_SLICES:
            continue
        patterns = _patterns(values, grid, axis)
        if (
            "slip" in patterns
            and abs(np.corrcoef(patterns["slip"].ravel(), patterns["gain"].ravel())[0, 1]) > ALIKE
        ):
            del patterns["slip"]  # in a field that only fades, a late frame is a dim one
        if sizes := _sizes(values, grid, axis, patterns, level):
            basis = _signal_basis(values, grid, axis, [patterns[kind] for kind in sizes], level)
            raw = values
            for _ in range(3):
                chosen = [
                    pattern for kind, pattern in _patterns(values, grid, axis, basis).items() if kind in sizes
                ]
                values = raw - _shared_part(raw - along(basis.T @ basis, raw, axis), chosen, axis)[0]
            modes = LEFT * np.eye(len(basis.T)) + (1 - LEFT) * basis.T @ basis
            for (kind, size), pattern in zip(sizes.items(), chosen, strict=True):
                left.append(SharedError(name, axis, pattern, size * modes))
                notes.append(f"{_WORDS[not axis, kind].format(name=name, size=size)}; that is allowed for.")
    return values, left


def unseen_drops(name: str, values: Array, grid: Grid) -> SharedError:
    """A camera that has dropped frames may have dropped more, where the field changed too little to tell."""
    count, step = len(values), float(np.median(np.diff(grid["t"].nodes)))
    modes = DROP_RATE**0.5 * step * np.tri(count).T
    return SharedError(name, 0, _patterns(values, grid, 0)["slip"], modes, is_bound=True)


def _patterns(values: Array, grid: Grid, axis: int, basis: Array | None = None) -> dict[str, Array]:
    """From the field, smoothed along the axis."""
    basis = (
        orthonormal_splines(grid.axes[axis], max(len(grid.axes[axis]) // 4, 6)) if basis is None else basis
    )
    others = [orthonormal_splines(other, min(max(len(other) // 2, 6), 100)) for other in grid.axes]
    bases = [basis if index == axis else other for index, other in enumerate(others)]
    smooth = separable([one.T for one in bases], separable(bases, values))
    patterns = {"gain": smooth, "offset": np.ones(values.shape)}
    return patterns if axis else patterns | {"slip": grid.differentiate(smooth, "t", 4)}


def _shared_part(values: Array, patterns: list[Array], axis: int) -> tuple[Array, Array, Array]:
    """By least squares in each slice: the fit, its amplitudes, and their variances under unit noise."""
    moved = np.moveaxis(values, axis, 0)
    design = np.stack(
        [np.moveaxis(pattern, axis, 0).reshape(len(moved), -1) for pattern in patterns], axis=-1
    )
    norms = np.sqrt((design**2).mean(axis=(0, 1))) + 1e-300
    design = design / norms
    inverse = np.linalg.inv(design.swapaxes(1, 2) @ design + 1e-6 * design.shape[1] * np.eye(len(patterns)))
    amplitudes = inverse @ (design.swapaxes(1, 2) @ moved.reshape(len(moved), -1, 1))
    fit = np.moveaxis((design @ amplitudes).reshape(moved.shape), 0, axis)
    return fit, amplitudes[..., 0] / norms, inverse.diagonal(axis1=1, axis2=2) / norms**2


def _sizes(
    values: Array, grid: Grid, axis: int, patterns: dict[str, Array], level: float
) -> dict[str, float]:
    """Of the effects that differences of two orders agree on, as they would not on a part of the field."""
    found, scatters, length = [], [], len(grid.axes[axis])
    counts = np.array([length] if axis else [length, max(length // 3, 8), max(length // 8, 8)])
    for order in (4, 6):
        rough = differences(values, grid.axes[axis].nodes, order, axis)
        inner = [one.take(range(order // 2, one.shape[axis] - order // 2), axis) for one in patterns.values()]
        fit, amplitudes, variances = _shared_part(rough, inner, axis)
        # Noise may be uneven, or alike along the other axes; so it is measured on patterns like these.
        decoys = [np.flip(one, tuple(set(range(one.ndim)) - {axis})) * _ripple(one, axis) for one in inner]
        _, null, null_variances = _shared_part(rough - fit, decoys, axis)
        usual = max(level, spread(null / np.sqrt(null_variances)))
        # A field that fades shows its gain in a few slices only.
        common = slice(1, -1) if order == 4 else slice(None)
        scores = (amplitudes / np.sqrt(variances) / usual)[common]
        ranked = np.take_along_axis(scores, variances[common].argsort(axis=0), 0)
        scatters.append([[spread(column) for column in ranked[:count].T] for count in counts])
        if has_fronts(rough - fit):
            return {}
        weights = 1 / variances
        found.append(
            np.sqrt(np.maximum((weights * amplitudes**2 - usual**2).sum(axis=0) / weights.sum(axis=0), 0))
        )
    low, high = np.array(scatters)
    is_real = ((high > SIGNIFICANT * (1 + 2 / np.sqrt(counts[:, None]))) & (high > 0.8 * low)).any(axis=0)
    return {
        kind: float(size)
        for kind, size, real in zip(patterns, found[1], is_real, strict=True)
        if real and size
    }


def has_fronts(rough: Array) -> bool:
    """What differences leave of a field gathers at its fronts, while noise is spread about."""
    return bool((abs(rough) > 4.5 * spread(rough)).mean() > 0.003)


def _ripple(like: Array, axis: int) -> Array:
    other = like.ndim - 1 if axis == 0 else 0
    shape = [-1 if index == other else 1 for index in range(like.ndim)]
    return np.asarray(np.cos(np.linspace(0, 5 * np.pi, like.shape[other])).reshape(shape))


def _signal_basis(values: Array, grid: Grid, axis: int, patterns: list[Array], level: float) -> Array:
    """Splines enough for the field along the axis, by Mallows' Cp on what the patterns cannot explain."""
    length, risks = len(grid.axes[axis]), {}
    for count in sorted({min(round(6 * 1.25**rung), length // 2, 200) for rung in range(17)}):
        basis = orthonormal_splines(grid.axes[axis], count)
        rough = values - along(basis.T @ basis, values, axis)
        rough = rough - _shared_part(rough, patterns, axis)[0]
        # A pattern's own shape changes along the axis, so a few of its directions count as field.
        risks[count] = float((rough**2).sum()) / level**2 + 1.5 * count * values.size / length
    return orthonormal_splines(
        grid.axes[axis], min(round(1.6 * min(risks, key=risks.__getitem__)), int(0.7 * length))
    )
