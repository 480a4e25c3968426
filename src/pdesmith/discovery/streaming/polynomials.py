"""Polynomials fitted to many short runs of samples at once, with gaps."""

import numpy as np

from pdesmith.weakform import Array

RIDGE = 1e-11
"""Keeps a run with too few samples solvable. Its fit is then seen to be uncertain."""


def normal_equations(runs: Array, design: Array) -> tuple[Array, Array]:
    """The matrices and right sides for `runs` of shape (..., run, sample), in which NaN is a gap.

    `design` has shape (..., sample, term).
    """
    present, (samples, terms) = np.isfinite(runs), design.shape[-2:]
    pairs = (design[..., None] * design[..., None, :]).reshape(*design.shape[:-1], -1)
    matrices = (present.astype(float) @ pairs).reshape(*runs.shape[:-1], terms, terms)
    return matrices + RIDGE * samples * np.eye(terms), np.where(present, runs, 0) @ design
