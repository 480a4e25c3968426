"""A known equation and a few measurements give its parameters, with intervals."""

from pdesmith.calibration.fitting import FitRequest, fit
from pdesmith.calibration.result import Fit

__all__ = ["Fit", "FitRequest", "fit"]
