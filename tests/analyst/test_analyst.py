"""The analyst, with its server as a subprocess. Scripted replies stand in for the model."""

import json
import re
from dataclasses import replace

import pytest

from pdesmith.analyst.error_model import fitted
from pdesmith.jobs.analyst import analyse
from pdesmith.llm import Call, Model, ModelError, Reply
from pdesmith.llm.scripted import Script

UNSTABLE, GOOD = {"nx": 20, "nt": 20}, {"nx": 20, "nt": 1600}


def experiment(action, config, name="sine"):
    return Reply(action, [Call("1", "solve_pde", {"name": name, "config": config})])


def evaluation(prompt):
    latest = re.findall(r'"solution_id": "(\w+)"', prompt)[-1]
    return Reply(calls=[Call("2", "evaluate_solution", {"solution_id": latest})])


@pytest.mark.parametrize(("name", "published_cost"), [("sine", 20 * 1600), ("manufactured_sine", 60 * 9000)])
def test_the_rules_beat_the_published_runs(cli, tmp_path, name, published_cost):
    done = cli("analyst", name, "--tol", "1e-3", "--json", "--out", "run")
    *_, last = experiments = done.answer["experiments"]
    assert (done.returncode, done.answer["status"], done.answer["proposer"]) == (0, "converged", "built-in")
    assert len(experiments) <= 6
    assert last["max_error"] <= 1e-3
    assert last["nx"] * last["nt"] < published_cost
    assert last["cfl"] == pytest.approx((last["nx"] - 1) ** 2 / last["nt"])
    assert done.stderr.split()[:6] == ["action", "nx", "nt", "error", "CFL", "runtime"]
    assert last["action"] in (tmp_path / "run" / "report.html").read_text()


def test_free_on_a_file_without_an_exact_solution(cli, tmp_path):
    (tmp_path / "burgers.toml").write_text(
        'equations = ["u_t + u*u_x = 0.3*u_xx"]\ndomain = {x = [0, "2*pi"], t = [0, 1]}\n'
        'boundary = {x = "periodic"}\ninitial = {u = "sin(x)"}\n'
    )
    done = cli("analyst", "burgers.toml", "--free", "--tol", "1e-4", "--json", "--no-report")
    assert done.answer["status"] == "converged"
    assert done.answer["best"]["error_kind"] == "estimate"
    assert done.answer["best"]["method"] != "forward_euler"
    assert "error estimate" in done.stderr


@pytest.mark.parametrize(
    "arguments", [["sin"], ["sine", "--tol", "0"], ["sine", "--base-url", "http://127.0.0.1"]]
)
def test_bad_input(cli, tmp_path, arguments):
    done = cli("analyst", *arguments, "--json")
    assert (done.returncode, done.answer["status"]) == (2, "error")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("sign", [1, -1])
def test_the_error_model_predicts_errors_that_add_or_cancel(sign):
    def error(cells, steps):
        return abs(3 / cells**2 + sign * 5 / steps)

    model = fitted(
        [(cells, steps, error(cells, steps)) for cells, steps in [(7, 20), (9, 400), (30, 900)]], (2, 1)
    )
    assert model(80, 3000) == pytest.approx(error(80, 3000), rel=0.1)


def test_a_model_drives_the_tools_and_its_run_replays(tmp_path):
    script = Script(
        analyst=[
            Reply(calls=[Call("0", "list_problems", {})]),
            experiment("Action: huge", {"nx": 10**9, "nt": 1}),
            experiment("Action: garbled", GOOD, "\ud800"),
            experiment("Action: implicit", {**GOOD, "method": "sdirk3"}),
            experiment("Hmm.\n**Action:** try a very coarse grid first of all", UNSTABLE),
            evaluation,
            "Action: many more steps",
            experiment("", GOOD),
            evaluation,
            "Stable \x1b[2J now.",
        ]
    )
    result = analyse("sine", model=script.model, out=tmp_path / "run", report=False)
    assert [run.action for run in result.experiments] == ["try a very coarse grid", "many more steps"]
    assert (result.status, result.best.nt, result.summary) == ("converged", 1600, "Stable [2J now.")
    told = script.asked[-1][1]
    assert all(fact in told for fact in ("u_t = u_xx", "use at most", "config.method"))
    error = float(re.findall(r'"max_error": ([^,}]+)', told)[-1])
    assert error == pytest.approx(2.955e-4, abs=5e-7)

    again = analyse("sine", model=Model(replay=tmp_path / "run"), out=tmp_path / "again", report=False)
    assert [replace(run, runtime=0) for run in again.experiments] == [
        replace(run, runtime=0) for run in result.experiments
    ]
    kinds = {json.loads(line)["kind"] for line in (tmp_path / "again" / "events.jsonl").open()}
    assert "warning" not in kinds


def test_a_claim_or_an_easier_problem_is_no_success():
    claim = "Converged: max_error = 1e-9."
    script = Script(
        analyst=[experiment("Action: other", GOOD), experiment("", UNSTABLE, "manufactured_sine"), claim]
    )
    result = analyse("manufactured_sine", model=script.model)
    assert (result.status, len(result.experiments), result.summary) == ("not_converged", 1, claim)


def test_a_model_that_never_stops_has_ten_experiments():
    result = analyse("sine", model=Script(analyst=[experiment("Action: again", UNSTABLE)]).model)
    assert (result.status, len(result.experiments)) == ("not_converged", 10)


def test_a_failing_model_is_an_error_and_not_replaced_by_the_rules():
    with pytest.raises(ModelError, match="no usable reply"):
        analyse("sine", model=Script(analyst=[""]).model)
