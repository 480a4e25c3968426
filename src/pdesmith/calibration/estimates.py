"""What a finished search says of each parameter, and whether that deserves the word fitted."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pdesmith.calibration.adequacy import Adequacy
from pdesmith.calibration.combinations import known_combinations
from pdesmith.calibration.objective import Iterate, LinearModel
from pdesmith.calibration.search import MinimumSearch
from pdesmith.numerics import Array


@dataclass
class Estimates:
    """The tables are as in ``result.json``."""

    parameters: dict[str, dict[str, Any]] = field(default_factory=dict)
    correlations: dict[str, dict[str, float]] = field(default_factory=dict)
    combinations: dict[str, dict[str, Any]] = field(default_factory=dict)
    alternatives: list[dict[str, float]] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    """Why the parameters are not identified."""
    warnings: list[str] = field(default_factory=list)


def estimated(search: MinimumSearch, model: LinearModel, adequacy: Adequacy) -> Estimates:
    unknowns, point, noise, found = search.objective.unknowns, search.point, search.noise, Estimates()
    values, slopes, unit = unknowns.values(point.z), unknowns.slopes(point.z), noise.unit(point.predicted)
    covariance, is_known = model.covariance(unit), model.is_determined(np.eye(len(values)))
    spreads = np.sqrt(covariance.diagonal())
    intervals = np.array([_interval(search, k) for k in range(len(values))])
    for k, name in enumerate(unknowns.names):
        error = float(spreads[k] * abs(slopes[k])) if is_known[k] else None
        found.parameters[name] = {
            "value": float(values[k]),
            "standard_error": error,
            "interval": intervals[k].tolist(),
        }
        if adequacy.widening is not None and error and adequacy.widening.max() > 1.001:
            found.parameters[name]["widened_interval"] = _widened(
                search, k, intervals[k], adequacy.widening[k]
            )
    known = np.flatnonzero(is_known)
    signs = np.sign(slopes) / np.where(is_known, spreads, 1)
    found.correlations = {
        unknowns.names[a]: {unknowns.names[b]: float(covariance[a, b] * signs[a] * signs[b]) for b in known}
        for a in known
    }
    _judge(search, model, intervals, found)
    for one in known_combinations(search.objective, model, noise, _valleys(search, is_known)):
        error = float(np.sqrt(one.gradient @ covariance @ one.gradient))
        interval = [one.value - noise.quantile * error, one.value + noise.quantile * error]
        found.combinations[one.formula] = {"value": one.value, "standard_error": error, "interval": interval}
        found.combinations[one.formula]["is_exact"] = one.is_exact
    if found.combinations:
        where = "" if all(one["is_exact"] for one in found.combinations.values()) else ", near these values,"
        found.doubts.append(f"what the data fix{where} is {_listed(list(found.combinations))}")
    for other in search.others:
        _add_alternative(search, other, intervals, is_known, found)
    return found


def _interval(search: MinimumSearch, k: int) -> Array:
    """Without a profile, the bounds."""
    unknowns, ends = search.objective.unknowns, []
    for side in (-1, 1):
        end = search.profiles[k, side].end if (k, side) in search.profiles else side * np.inf
        is_upper = side * unknowns.scale[k] > 0
        ends.append(
            unknowns.values(np.full(len(unknowns), end))[k]
            if np.isfinite(end)
            else (unknowns.high if is_upper else unknowns.low)[k]
        )
    return np.sort(ends)


def _widened(search: MinimumSearch, k: int, interval: Array, factor: float) -> list[float]:
    unknowns = search.objective.unknowns
    value = unknowns.values(search.point.z)[k]
    is_log = unknowns.is_log[k] and interval.all()
    ends = value * (interval / value) ** factor if is_log else value + factor * (interval - value)
    return list(ends.clip(unknowns.low[k], unknowns.high[k]).tolist())


def _judge(search: MinimumSearch, model: LinearModel, intervals: Array, found: Estimates) -> None:
    unknowns, tangled = search.objective.unknowns, []
    for k, name in enumerate(unknowns.names):
        value, (low, high), bounds = (
            found.parameters[name]["value"],
            intervals[k],
            (unknowns.low[k], unknowns.high[k]),
        )
        if (k, 1) not in search.profiles:
            tangled += [] if found.parameters[name]["standard_error"] else [name]
        elif (low, high) == bounds:
            found.doubts.append(f"any {name} within its bounds fits about as well")
        elif not np.isfinite([low, high]).all():
            limit = f"above {low:.4g}" if np.isfinite(low) else f"below {high:.4g}"
            found.doubts.append(f"the data only show that {name} is {limit}")
        elif not found.parameters[name]["standard_error"]:
            found.doubts.append(
                f"{name} has no effect near {value:.4g}, and lies between {low:.4g} and {high:.4g}"
            )
        else:
            for end, bound in zip((low, high), bounds, strict=True):
                if end == bound and abs(value - bound) < found.parameters[name]["standard_error"] / 20:
                    found.warnings.append(
                        f"{name} rests on its bound, {bound:g}; the data may be pulling it beyond"
                    )
                elif end == bound:
                    found.warnings.append(f"the interval of {name} reaches its bound, {bound:g}")
        if any(search.profiles[k, side].is_cut for side in (-1, 1) if (k, side) in search.profiles):
            found.warnings.append(f"the interval of {name} ends where the problem can no longer be solved")
    if tangled:
        found.doubts.insert(0, f"{_listed(tangled)} cannot be told apart")


def _valleys(search: MinimumSearch, is_known: Array) -> Array:
    """The direction in z of a profile that stays low, if nothing is wholly free."""
    lost = [one.heading for one in search.profiles.values() if np.isinf(one.end) and one.heading is not None]
    shared = [np.where(abs(way) > 0.05 * abs(way).max(), way, 0) for way in lost if is_known.all()]
    return np.array([way for way in shared if np.count_nonzero(way) > 1][:1]).reshape(-1, len(is_known))


def _add_alternative(
    search: MinimumSearch, other: Iterate, intervals: Array, is_known: Array, found: Estimates
) -> None:
    unknowns = search.objective.unknowns
    values, best, widths = (
        unknowns.values(other.z),
        unknowns.values(search.point.z),
        np.ptp(intervals, axis=1),
    )
    differs = is_known & ((values < intervals[:, 0]) | (values > intervals[:, 1]))
    seen = np.reshape([list(one.values()) for one in found.alternatives], (-1, len(values)))
    if (
        not differs.any()
        or (abs(seen - values) < np.maximum(widths / 2, 0.02 * abs(values))).all(axis=1).any()
    ):
        return
    found.alternatives.append(dict(zip(unknowns.names, values.tolist(), strict=True)))
    named = ", ".join(f"{unknowns.names[k]} = {values[k]:.4g}" for k in np.flatnonzero(differs))
    order = np.argsort(abs(best))
    # The same numbers under other names or signs are the same answer; the start has chosen among them.
    is_mirror = (abs(np.sort(abs(values)) - abs(best)[order]) < widths[order] / 10).all()
    (found.warnings if is_mirror else found.doubts).append(
        f"{named} fits as well; bounds that exclude one of the two settle it"
    )


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
