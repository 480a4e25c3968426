"""Newton's method, linear systems, least squares and extrapolation, on seeded cases with known answers."""

import numpy as np
import pytest
from scipy import sparse

from pdesmith.numerics.extrapolation import algebraic_remainder, extrapolate
from pdesmith.numerics.least_squares import gauss_newton, least_squares
from pdesmith.numerics.linear import dense_lu, gmres, sparse_lu
from pdesmith.numerics.newton import Newton, continuation

SEEDS = pytest.mark.parametrize("seed", range(10))


def root(newton, function, jacobian, guess):
    def linearise(about):
        inverse = dense_lu(jacobian(about))
        return lambda y: inverse(function(y))

    def constant(value):
        return lambda y: np.full(len(y), value)

    with np.errstate(all="ignore"):
        return newton.solve(
            guess, size=abs, tolerance=constant(1e-10), rounding=constant(1e-14), linearise=linearise
        )


@SEEDS
def test_damping_finds_a_root_that_full_steps_overshoot_in_any_units(seed):
    random = np.random.default_rng(seed)
    answer, mixing = random.normal(size=4), random.normal(size=(4, 4)) * 10 ** random.uniform(-8, 8, (4, 1))
    case = (
        (lambda y: mixing @ np.arctan(y - answer)),
        (lambda y: mixing / (1 + (y - answer) ** 2)),
        answer + 5,
    )
    assert root(Newton(), *case) is None
    assert root(Newton(least_damping=1 / 64), *case) == pytest.approx(answer, abs=1e-10)


@SEEDS
def test_no_root_is_reported_where_there_is_none(seed):
    guess = np.random.default_rng(seed).normal(size=1) * 10
    assert root(Newton(least_damping=1 / 64), lambda y: y**2 + 1e-3, lambda y: 2 * y[None], guess) is None


def test_continuation_follows_a_root_and_stops_at_a_fold():
    def follow(function, slope):
        def solve(s, guess):
            return root(Newton(), lambda y: function(y, s), lambda y: slope(y, s)[None], guess)

        return continuation(solve, np.zeros(1), stride=1.0, least_stride=1e-4)

    far = follow(lambda y, s: np.arctan(y - 50 * s), lambda y, s: 1 / (1 + (y - 50 * s) ** 2))
    assert far == pytest.approx(50)
    assert follow(lambda y, s: y - s * np.exp(y), lambda y, s: 1 - s * np.exp(y)) is None  # folds at 1/e


@SEEDS
@pytest.mark.parametrize("factorise", [dense_lu, lambda matrix: sparse_lu(sparse.csr_array(matrix))])
def test_rows_of_any_scale_are_solved_and_a_singular_matrix_is_not(factorise, seed):
    random = np.random.default_rng(seed)
    matrix, answer = random.normal(size=(8, 8)) * 10 ** random.uniform(-30, 30, (8, 1)), random.normal(size=8)
    assert factorise(matrix)(matrix @ answer) == pytest.approx(answer, abs=1e-10)
    matrix[:, seed % 8] = 0
    assert not np.isfinite(factorise(matrix)(answer)).all()


def test_gmres_says_whether_it_converged():
    diagonal = np.linspace(1, 5, 400)
    solution, is_met = gmres(lambda v: diagonal * v, diagonal, 1e-10, restarts=1)
    assert is_met and solution == pytest.approx(1, abs=1e-8)
    assert not gmres(lambda v: np.roll(v, 1), np.eye(400)[0], 1e-10, restarts=1)[1]


@SEEDS
def test_a_straight_line_has_the_textbook_coefficients_and_covariance(seed):
    random = np.random.default_rng(seed)
    x, y = random.normal(size=30) * 10 ** random.uniform(-12, 12), random.normal(size=30)
    spread = ((x - x.mean()) ** 2).sum()
    slope = (x - x.mean()) @ y / spread
    coefficients, covariance = least_squares(np.column_stack([np.ones(30), x]), y)
    assert coefficients == pytest.approx([y.mean() - slope * x.mean(), slope], rel=1e-9, abs=0)
    assert covariance.diagonal() == pytest.approx([1 / 30 + x.mean() ** 2 / spread, 1 / spread], 1e-9, 0)


def test_gauss_newton_fits_a_decay_and_says_when_it_is_cut_short():
    t = np.linspace(0, 2, 20)

    def misfit(k):
        return np.exp(-k * t) - np.exp(-3 * t)

    def trials(k):
        (step,), _ = least_squares((t * np.exp(-k * t))[:, None], misfit(k))
        return (k + step / 2**halvings for halvings in range(20))

    def fit(iterations):
        return gauss_newton(30.0, trials, iterations, cost=lambda k: misfit(k) @ misfit(k))

    assert fit(50) == (pytest.approx(3), True) and not fit(1)[1]


@SEEDS
def test_extrapolation_finds_the_limit_of_a_power_series(seed):
    random, cells = np.random.default_rng(seed), 0.5 ** np.arange(2, 8)
    limit, first, second = random.normal(size=(3, 5))
    order = 1 + seed % 2
    results = [limit + first * h**order + second * h ** (order + 1) for h in cells]
    assert extrapolate(results, cells, np.full(6, np.nan)).best == pytest.approx(limit, abs=1e-10)


@pytest.mark.parametrize("power", [0.5, 1, 2, 4])
def test_the_remainder_of_an_algebraic_sequence(power):
    first, second, third = np.array([4.0, 6, 8]) ** -power
    share = algebraic_remainder((second - third) / (first - second), [4, 6, 8])
    assert share * (second - third) == pytest.approx(third, rel=0.01)
