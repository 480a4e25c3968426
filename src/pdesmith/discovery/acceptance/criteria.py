"""Every threshold that stands between an equation and its acceptance.

A loss is twice a negative log-probability, so a lead of 7 is odds of 33 to 1.
``benchmarks/bench_acceptance.py`` measures the rate of wrong acceptance that they give.
"""

from functools import partial

from pdesmith.discovery.acceptance.checks import Criterion

_refutes = partial(Criterion, otherwise="exhausted")
_doubts = partial(Criterion, otherwise="ambiguous")
MOST, LEAST = "at most", "at least"

# Is the equation right?
CHANGE = _refutes("change", "fields that change", LEAST, 1)
TERMS = _refutes("terms", "terms that explain more than noise would", LEAST, 1)
RESIDUAL = _refutes("residual", "the residual, over what the errors of the data allow", MOST, 1)
PATTERN = _refutes("pattern", "a pattern in what the simulation leaves, in standard deviations", MOST, 3.5)
SHORT = _refutes("short record", "simulations that come down to the noise of so few readings", LEAST, 1)
SHARING = _refutes("sharing", "data sets that disagree", MOST, 0)
UNPROPOSED = _refutes("unproposed", "the lead in loss of an equation that was not proposed", MOST, 7)
LOWER_ORDER = _refutes("lower order", "equations of lower order in time that fit", MOST, 0)
BETTER = _refutes("transfer", "structures, not proposed, that transfer better", MOST, 0)
MEDIUM = _refutes("one medium", "media that explain all the data", LEAST, 1)
CONFIDENCE = _refutes("confidence", "the confidence on held-out data, in percent", LEAST, 80)
MISSING = _refutes("missing function", "the gain from any function of one variable, over chance", MOST, 1)
AUDIT = _refutes("audit", "parts of the data, kept from the search, that the equation fails", MOST, 0)

# Is it the only one?
SYMMETRY = _doubts("symmetry", "symmetries of the data that many equations share", MOST, 0)
CLOCK = _doubts("clock", "terms of a time series that are functions of time", MOST, 0)
NONLOCAL = _doubts("nonlocal", "fractional Laplacians that were not expected", MOST, 0)
PATCHWORK = _doubts("patchwork", "unusual functions of one variable", MOST, 1)
LEAD = _doubts("lead", "the lead in loss over the nearest rival", LEAST, 7)
WIDE_LEAD = 14.0
"""In place of that where the residual is no noise, or a fitted constant lets a function pass for others."""
EXTENSION = _doubts("extension", "the lead in loss over the equation with a further term", LEAST, 2)
RIVALS = _doubts("rivals", "other structures that transfer as well", MOST, 0)
RANGE = _doubts("range", "the range of a field under a power, over its largest size", LEAST, 0.5)
SEARCH = _doubts("search", "simulations of rivals that the time did not allow", MOST, 0)
EXCITATIONS = _doubts("excitations", "data sets from different starts", LEAST, 2)
SEALED = _doubts("sealed signal", "sealed intervals that show more than noise", LEAST, 1)

# Is it a law, or a disguise?
SIGNIFICANCE = _doubts("significance", "the smallest coefficient, in standard errors", LEAST, 2)
FORECAST = _doubts("forecast", "the error of a forecast, over that of no change", MOST, 1.5)
FAIR_FORECAST = 0.2
"""A forecast within this share of the field's spread loses to nothing."""
DAMPING = _doubts("damping", "the damping rate of a second-order law, times the time step", MOST, 2)
OPERATOR = _doubts("operator", "simpler laws of which this is a derivative or a filtered form", MOST, 0)
ONE_POWER = _doubts("one power", "how far the decay rates are from one power of the wavenumber", LEAST, 0.05)
