"""Each model-driven job through real small models. They fail the science, which tests the judges."""

import json
import os

import numpy as np
import pytest

from pdesmith.discovery.settings import PANELS
from pdesmith.language import Jets, parse_equation

pytestmark = pytest.mark.models
FAILURES_OF_THE_MODEL = ("no usable reply", "is spent")


@pytest.fixture
def job(cli, tmp_path):
    """Run a job with the served models, and check that it ends cleanly and replays without them."""
    if "TEXT_MODEL_URL" not in os.environ:
        pytest.skip("run these with make test-models, which serves the models")

    def run(*arguments, tokens, replay=True):
        model = "--model", "local:SmolLM2-135M-Instruct", "--base-url", os.environ["TEXT_MODEL_URL"]
        limits = "--max-tokens", tokens, "--model-timeout", 900
        done = cli(*arguments, *model, *limits, "--out", "run", "--json")
        (journal,) = (tmp_path / "run").rglob("events.jsonl")
        events = [json.loads(line) for line in journal.read_text().splitlines()]
        replies = [event["role"] for event in events if event["kind"] == "model_reply"]
        print(f"\n{arguments[0]}: {done.answer['status']} after replies by {', '.join(replies)}")
        print(done.answer.get("message", ""))

        assert replies, done.answer
        if done.answer["status"] == "error":
            assert done.returncode == 2
            assert any(cause in done.answer["message"] for cause in FAILURES_OF_THE_MODEL)
        else:
            assert done.returncode in (0, 1)
            assert "local:SmolLM2" in done.stdout
            assert f'"requests": {len(replies)},' in done.stdout
        if replay:
            again = cli(*arguments, "--replay", "run", "--out", "again", "--json")
            assert again.answer["status"] == done.answer["status"]
        return done.answer, events

    return run


def forward_euler_error(nx, nt):
    """On `sine`, in closed form: the nodal sine is an eigenvector of the scheme."""
    steps, nodes = np.arange(nt + 1), np.linspace(0, 1, nx)
    growth = 1 - 4 * (nx - 1) ** 2 / nt * np.sin(np.pi / (nx - 1) / 2) ** 2
    return abs(growth**steps - np.exp(-(np.pi**2) * steps / nt)).max() * np.sin(np.pi * nodes).max()


def test_analyst(job):
    answer, events = job("analyst", "sine", "--tol", "1e-3", tokens=4000)
    assert any(event.get("calls") for event in events), "the model called no tool"
    if answer["status"] == "converged":
        assert forward_euler_error(answer["best"]["nx"], answer["best"]["nt"]) <= 1e-3


def test_discover_with_an_image(job, cli):
    cli("example", "burgers_data")
    vision = (
        "--vision-model",
        "local:SmolVLM-256M-Instruct",
        "--vision-base-url",
        os.environ["VISION_MODEL_URL"],
    )
    hidden = [f"--without-panel={name}" for name in PANELS[1:]]  # each image takes many seconds on a CPU
    answer, events = job("discover", "burgers_data.nc", "--rounds", 1, *vision, *hidden, tokens=8000)
    assert any(event.get("images") for event in events)
    if answer["status"] == "accepted":
        (text,) = answer["equations"]
        terms = parse_equation(text, Jets(("u",), ("t", "x"))).residual.expand().as_coefficients_dict()
        assert {str(term) for term in terms} == {"u_t", "u*u_x", "u_xx"}


def test_develop(job, cli, tmp_path):
    cli("example", "advection_diffusion")
    answer, _ = job("develop", "advection_diffusion.md", "--into", "library", tokens=250)
    assert answer["status"] != "merged", "a model this small cannot have written the solver"
    assert not list((tmp_path / "library").rglob("*.py"))


def test_trials(job, cli):
    cli("example", "advection_diffusion")
    answer, _ = job("trials", "advection_diffusion.md", "-n", 1, tokens=100, replay=False)
    assert [row["successes"] for row in answer["rows"]] == [0]
