from importlib.util import find_spec

import numpy as np
import pytest

import pdesmith
from pdesmith import Problem

collect_ignore_glob = [] if find_spec("ngsolve") else ["test_*.py"]


@pytest.fixture
def solved():
    """Solve on a region, given as text, or on any `domain`."""

    def solve(equations, region, boundary, *, t=None, initial=None, fields=None, definitions=None, **options):
        domain = {**({"region": region} if isinstance(region, str) else region), **({"t": t} if t else {})}
        boundary = boundary if isinstance(boundary, dict) else {"all": boundary}
        problem = Problem(
            equations,
            domain=domain,
            boundary=boundary,
            initial=initial,
            fields=fields,
            definitions=definitions,
        )
        return pdesmith.solve(problem, **{"rtol": 1e-5, "frames": 3, "points": 41, **options})

    return solve


@pytest.fixture
def holds():
    """Assert that a solve converged, and that its estimate bounds its error against NumPy formulas."""

    def check(solution, **exact):
        assert solution.ok, solution.message
        dataset, estimates = solution.to_xarray(), solution.to_dict()["field_errors"]
        for name, formula in exact.items():
            field = dataset[name]
            truth = formula(*np.meshgrid(*[field[d].values for d in field.dims], indexing="ij"))
            assert np.isfinite(field.values).mean() > 0.2
            assert np.nanmax(abs(field.values - truth)) <= estimates[name] + 1e-11 * np.nanmax(abs(truth))

    return check
