"""The pictures of a fit."""

from collections.abc import Sequence

import numpy as np

from pdesmith.calibration.predictions import FittedCurve
from pdesmith.calibration.search import MinimumSearch
from pdesmith.data.readings import Readings
from pdesmith.figures.readings import Trace, Traces

MOST_PLOTS = 12


def fit_plots(
    readings: Sequence[Readings], search: MinimumSearch, curves: Sequence[FittedCurve]
) -> list[Traces]:
    """Curves where the readings lie along lines, and else each reading against its prediction."""
    groups: dict[tuple[int, str, str], list[Trace]] = {}
    for curve in curves:
        own, label = readings[curve.experiment], ", ".join(f"{c} = {x:.4g}" for c, x in curve.fixed.items())
        dots = own.places[curve.along][curve.rows], own.values[curve.rows]
        trace = Trace(label, dots, (curve.nodes, curve.values), search.noise.quantile * curve.errors)
        groups.setdefault((curve.experiment, curve.quantity, curve.along), []).append(trace)
    plots = [
        Traces(f"{name} [{k + 1}]" if readings[1:] else name, along, traces)
        for (k, name, along), traces in groups.items()
    ]
    whole, predicted = readings[0].joined(*readings[1:]), search.point.predicted
    for name in dict.fromkeys(whole.quantities.tolist()):
        if not any(curve.quantity == name for curve in curves):
            rows = whole.quantities == name
            ends = np.array([predicted[rows].min(), predicted[rows].max()])
            plots.append(
                Traces(
                    f"{name}, measured",
                    "predicted",
                    [Trace("", (predicted[rows], whole.values[rows]), (ends, ends))],
                )
            )
    return plots[:MOST_PLOTS]


def residual_plots(readings: Sequence[Readings], search: MinimumSearch) -> list[Traces]:
    whole, predicted, noise = readings[0].joined(*readings[1:]), search.point.predicted, search.noise
    residuals = noise.standardised(predicted) / np.sqrt(noise.unit(predicted))
    scales = {c: x for c, x in whole.places.items() if len(np.unique(x[np.isfinite(x)])) > 1} | {
        "predicted": predicted
    }
    groups = {name: whole.quantities == name for name in dict.fromkeys(whole.quantities.tolist())}
    return [
        Traces(
            "residual ÷ noise",
            along,
            [Trace(name, (x[rows], residuals[rows])) for name, rows in groups.items()],
            level=0,
        )
        for along, x in scales.items()
    ]


def profile_plots(search: MinimumSearch) -> list[Traces]:
    """The root of the rise is nearly straight, so that is what is interpolated."""
    from scipy.interpolate import PchipInterpolator

    unknowns, plots = search.objective.unknowns, []
    for k in sorted({k for k, _ in search.profiles})[:MOST_PLOTS]:
        points = {z: side * root for side in (-1, 1) for z, root in search.profiles[k, side].points}
        places, roots = np.array(sorted((points | {search.point.z[k]: 0.0}).items())).T
        if len(places) > 1:
            line = np.linspace(places[0], places[-1], 201)
            values = [unknowns.values(np.repeat(z[:, None], len(unknowns), 1))[:, k] for z in (places, line)]
            trace = Trace("", (values[0], roots**2), (values[1], PchipInterpolator(places, roots)(line) ** 2))
            plots.append(Traces("rise in χ²", unknowns.names[k], [trace], level=search.noise.quantile**2))
    return plots
