import numpy as np
import pytest
from scipy.optimize import least_squares

import pdesmith


@pytest.fixture
def noisy():
    random = np.random.default_rng(0)
    return lambda values, level: values + level * random.normal(size=np.shape(values))


@pytest.fixture(scope="session")
def lumped():
    """A problem in time alone, whose `starts` are all fitted and positive."""

    def make(equations, starts, initial, end, fixed=None, **tables):
        tables = {"fit": {name: [0, np.inf] for name in starts}, "domain": {"t": [0, end]}} | tables
        return pdesmith.Problem(equations, parameters=starts | (fixed or {}), initial=initial, **tables)

    return make


@pytest.fixture(scope="session")
def decay(lumped):
    return lumped("c_t = -k*c", {"k": 1, "a": 1}, {"c": "a"}, 10)


@pytest.fixture(scope="session")
def agrees():
    """With least squares on a closed form: to a twentieth of a standard error, and those to 2%."""

    def check(found, residual, truth, is_stated=False):
        assert found.ok, found.message
        sizes = np.array(list(truth.values()), float)
        best = least_squares(
            lambda shares: residual(*shares * sizes), sizes**0, "3-point", ftol=1e-13, gtol=1e-13
        )
        variance = 1 if is_stated else 2 * best.cost / (len(best.fun) - len(truth))
        errors = np.sqrt(np.linalg.inv(best.jac.T @ best.jac).diagonal() * variance)
        for name, value, error in zip(truth, best.x * sizes, errors * sizes, strict=True):
            assert found.parameters[name]["value"] == pytest.approx(value, abs=error / 20), name
            assert found.parameters[name]["standard_error"] == pytest.approx(error, rel=0.02), name

    return check
