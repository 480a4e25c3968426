"""Extrapolation and orders, on sequences whose limit is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pdesmith.numerics.extrapolation import extrapolate, rms
from pdesmith.verification import rates

CELLS = 0.5 ** np.arange(3, 8)


@given(st.integers(0, 1000), st.sampled_from([1, 2, 4]), st.sampled_from([0, 0.01]))
def test_the_limit_is_found_even_along_the_leading_error(seed, order, size):
    first, second = np.random.default_rng(seed).standard_normal((2, 20))
    errors = [(h**order - size) * first + h ** (order + 1) * second for h in CELLS]
    limit = extrapolate(errors, CELLS, np.full(5, np.nan))
    assert rms(limit.best + size * first) < 1e-5
    assert limit.exceeds(1e-4) == bool(size)


def test_rounding_in_single_precision_is_not_a_lower_order():
    errors = [8.4e-3, 2.1e-3, 5.2e-4, 1.4e-4, 4.7e-5, 2.6e-5]
    assert rates.meets(*rates.observed(errors, 1e-3, is_single=True), 2, is_last_word=True)


def test_the_newest_run_always_counts():
    steps = np.array([1, 1 / 2, 1 / 4, 1 / 8, 1 / 20])  # a rule in both cell and step is degenerate here
    errors = [np.array([h**0.7, np.sin(1 / h)]) for h in CELLS]
    assert extrapolate(errors, CELLS, steps).doubt > 1e-3


@pytest.mark.parametrize(
    ("errors", "answer"),
    [
        (CELLS**2, True),
        (CELLS**2 + 3 * CELLS**3, True),
        (CELLS, False),
        (CELLS**1.5, False),
        (CELLS**2 + 0.002 * CELLS, None),
        ([1e-2, 1e-6, 1e-6, 1e-6], True),
        ([4e-4, 2e-4, 1e-4, 5e-5, 2.5e-5], False),
    ],
)
def test_second_order_is_told_from_first(errors, answer):
    assert rates.meets(*rates.observed(list(errors), 1e-4), 2, is_last_word=False) is answer
