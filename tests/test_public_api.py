"""What has been released stays. Add to these lists; never remove from them or reorder them."""

import inspect
import re
from pathlib import Path

import pytest

import pdesmith
import pdesmith.testing

ARGUMENTS = {
    "load": "path",
    "Problem": "equations domain boundary initial parameters definitions exact fields folder",
    "Model": "name vision base_url vision_base_url replay max_requests max_tokens timeout",
    "discover": "data fields inputs axes coords hypotheses require forbid threshold rounds "
    "simulation_seconds vision without_panels finite_differences model out force report",
    "solve": "problem tol rtol norm points frames method parameters max_seconds max_memory vtk "
    "out force report",
    "verify": "solver problem order source max_seconds max_memory allow require_sandbox "
    "out force report seed",
    "develop": "task into library model dry_run resume max_seconds unsafe out force report seed",
}
MEMBERS = {
    "Problem": "from_toml to_toml with_parameters",
    "Discovery": "status ok message equations latex terms confidence alternatives save_problem to_dict",
    "Solution": "ok evaluate to_xarray to_netcdf to_vtk to_dict",
    "Verdict": "status ok message order findings notes to_dict",
    "Development": "status ok message files tester verdict patch to_dict",
}
ERRORS = ["InputError", "ModelError", "PdesmithError"]
ROOT = Path(__file__).resolve().parents[1]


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


@pytest.mark.parametrize("page", ["README.md", "docs/solve.md"])
def test_the_first_python_example_of_a_page_runs(page):
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S)[1], names)
    assert names["solution"].status == "converged"


def test_links_in_the_manual_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https?:)([\w/]+\.\w+|LICENSE)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
