"""Integrals of terms against test functions, and regression on them.

`Windows` hides how the data is sampled; `WeakForm` turns any term of the problem language into one
number a window; `fit_terms` is the whole path from arrays to coefficients.
"""

from pdesmith.weakform.grid import Array, Grid, GridAxis
from pdesmith.weakform.integrals import Coverage, Noise, WeakForm
from pdesmith.weakform.masked import Masked
from pdesmith.weakform.regression import TermFit, fit_terms
from pdesmith.weakform.windows import Lattice, Windows

__all__ = [
    "Array",
    "Coverage",
    "Grid",
    "GridAxis",
    "Lattice",
    "Masked",
    "Noise",
    "TermFit",
    "WeakForm",
    "Windows",
    "fit_terms",
]
