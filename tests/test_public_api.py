"""What has been released stays. Add to these lists; never remove from them or reorder them."""

import inspect

import pytest
from typer.main import get_command

import pdesmith
import pdesmith.testing
from pdesmith.cli import app

ARGUMENTS = {
    "load": "path",
    "Problem": "equations domain boundary initial parameters definitions exact fields folder",
    "Model": "name vision base_url vision_base_url replay max_requests max_tokens timeout",
    "discover": "data fields inputs axes coords crop uncertainty own_coefficients unknown_fields "
    "hypotheses require forbid threshold rounds simulation_seconds vision without_panels "
    "finite_differences model scheduler out force report",
    "solve": "problem tol rtol norm points frames method parameters max_seconds max_memory vtk "
    "out force report",
    "verify": "solver problem order source max_seconds max_memory allow require_sandbox "
    "out force report seed",
    "develop": "task into library model dry_run resume max_seconds unsafe out force report seed",
}
MEMBERS = {
    "Problem": "from_toml to_toml with_parameters to_sympy",
    "Discovery": "status ok message equations latex terms confidence alternatives notes data_sets media "
    "figures save_problem simulate plot to_sympy to_xarray to_dict",
    "Solution": "ok evaluate plot to_xarray to_netcdf to_vtk to_dict",
    "Verdict": "status ok message order findings notes plot to_xarray to_dict",
    "Development": "status ok message files tester verdict patch plot to_xarray to_dict",
}
ERRORS = ["InputError", "ModelError", "PdesmithError"]
FLAGS = {
    "discover": "--field --input --axes --coord --crop --uncertainty --own-coefficients "
    "--unknown-fields --hypothesis --require --forbid --threshold --rounds "
    "--simulation-seconds --no-vision --without-panel --finite-differences --scheduler "
    "--out --force --json --no-report --seed --model --vision-model --base-url "
    "--vision-base-url --replay --max-requests --max-tokens --model-timeout",
    "inspect": "--field --input --axes --coord --crop --uncertainty --json",
    "solve": "--tol --rtol --norm --points --frames --method --set --sweep --scheduler "
    "--max-seconds --max-memory --vtk --out --force --json --no-report --seed",
    "verify": "--order --no-source --max-seconds --max-memory --allow --require-sandbox --out "
    "--force --json --no-report --seed",
    "develop": "--into --library --dry-run --resume --max-seconds --unsafe --out --force --json "
    "--no-report --seed --model --vision-model --base-url --vision-base-url --replay "
    "--max-requests --max-tokens --model-timeout",
    "analyst": "--tol --free --out --force --json --no-report --seed --model --vision-model "
    "--base-url --vision-base-url --replay --max-requests --max-tokens --model-timeout",
    "trials": "--model -n --count --into --library --base-url --max-requests --max-tokens "
    "--model-timeout --max-seconds --unsafe --scheduler --out --force --json --no-report "
    "--seed",
    "mcp": "--root --transport --host --port",
    "example": "--out --force",
}


def test_the_names():
    assert set(pdesmith.__all__) == {*ARGUMENTS, *MEMBERS, *ERRORS}
    assert all(issubclass(getattr(pdesmith, name), pdesmith.PdesmithError) for name in ERRORS)
    assert list(inspect.signature(pdesmith.testing.assert_solves).parameters)[:2] == ["solver", "problem"]


@pytest.mark.parametrize("name", ARGUMENTS)
def test_arguments(name):
    released = ARGUMENTS[name].split()
    assert list(inspect.signature(getattr(pdesmith, name)).parameters)[: len(released)] == released


@pytest.mark.parametrize("name", MEMBERS)
def test_members(name):
    kind = getattr(pdesmith, name)
    assert set(MEMBERS[name].split()) <= {*dir(kind), *inspect.get_annotations(kind)}


@pytest.mark.parametrize("name", FLAGS)
def test_flags(name):
    parameters = get_command(app).commands[name].params
    assert set(FLAGS[name].split()) <= {
        flag for one in parameters for flag in (*one.opts, *one.secondary_opts)
    }
