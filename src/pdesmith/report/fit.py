"""The page of a fit: the estimates, the curves through the data, and the evidence for both."""

import tomllib
from collections.abc import Iterator

import numpy as np

from pdesmith.calibration import Fit
from pdesmith.calibration.plots import MOST_PLOTS, fit_plots, profile_plots, residual_plots
from pdesmith.calibration.rivals import DECISIVE
from pdesmith.calibration.wording import PARAMETER_COLUMNS, advice, narrowing, parameter_row, with_error
from pdesmith.figures.readings import Trace, Traces
from pdesmith.report.blocks import Block, Code, Conditions, Folded, Gallery, Table, Text, picture
from pdesmith.report.page import Page


def page(fit: Fit) -> Page:
    return Page(
        fit._answer,
        {
            "Parameters": _parameters(fit),
            "Data and fit": _curves(fit),
            "Profiles": _profiles(fit),
            "Outputs": _outputs(fit),
            "Rivals": _rivals(fit),
            "What to measure next": _next(fit),
            "Problem": _problem(fit),
        },
    )


def _parameters(fit: Fit) -> Iterator[Block]:
    yield Table(
        PARAMETER_COLUMNS, [parameter_row(*pair) for pair in (fit.parameters | fit.combinations).items()]
    )
    if 1 < len(fit.correlations) <= MOST_PLOTS:
        rows = [(name, *(f"{value:.3f}" for value in row.values())) for name, row in fit.correlations.items()]
        yield Table(("correlation", *fit.correlations), rows)
    if fit.alternatives:
        yield Text("These values fit as well")
        yield Table(
            list(fit.parameters), [[f"{value:.5g}" for value in one.values()] for one in fit.alternatives]
        )


def _curves(fit: Fit) -> Iterator[Block]:
    if fit._search.best:
        yield Text(
            "The band is the 95% interval of the curve itself; readings scatter around it by their noise"
        )
        yield Gallery([picture(plot) for plot in fit_plots(fit._readings, fit._search, fit._curves)])
        yield Gallery([picture(plot) for plot in residual_plots(fit._readings, fit._search)])


def _profiles(fit: Fit) -> Iterator[Block]:
    if fit.status != "not_converged" and (plots := profile_plots(fit._search)):
        yield Text(
            "At each dot one parameter is held, and the rest are fitted. Its interval lies under the line"
        )
        yield Gallery(list(map(picture, plots)))


def _outputs(fit: Fit) -> Iterator[Block]:
    if len(times := np.array(fit._times)) > 1:
        nothing, plots = (np.array([np.nan]),) * 2, []
        for name, one in list(fit.outputs.items())[:MOST_PLOTS]:
            half = np.diff(np.array(one["interval"], float))[:, 0] / 2
            plots.append(Traces(name, "t", [Trace("", nothing, (times, np.array(one["value"])), half)]))
        yield Gallery(list(map(picture, plots)))


def _rivals(fit: Fit) -> Iterator[Block]:
    if fit.rivals:
        yield Text(f"{fit.verdict}. A problem that is {DECISIVE:g} or more behind is ruled out")
        rows = [
            (
                one["problem"],
                one["status"],
                "" if one["aicc_behind"] is None else f"{one['aicc_behind']:.1f}",
                ", ".join(f"{name} = {with_error(estimate)}" for name, estimate in one["parameters"].items()),
            )
            for one in fit.rivals
        ]
        yield Table(("problem", "status", "AICc behind the best", "parameters"), rows)


def _problem(fit: Fit) -> Iterator[Block]:
    yield Conditions(tomllib.loads(fit._saved))
    yield Folded("As a problem file", Code(fit._saved))


def _next(fit: Fit) -> Iterator[Block]:
    if reading := fit.next_reading:
        yield Text(f"Measure {advice(reading, len(fit._problems) > 1)}")
        if reading["shrinks"]:
            rows = [(name, narrowing(share)) for name, share in reading["shrinks"].items()]
            yield Table(("parameter", "its interval narrows by"), rows)
