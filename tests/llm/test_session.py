"""Re-asking, budgets, the journal and replay, on scripted replies."""

import json
from base64 import b64decode
from dataclasses import replace

import pytest

from pdesmith.errors import InputError
from pdesmith.llm import BudgetError, Call, Model, ModelError, Prompt, Reply, Tool, connect, provenance
from pdesmith.llm.scripted import Script
from pdesmith.runs import listening, run_folder


def test_no_model_is_the_built_in_proposer():
    assert provenance(connect(None))["proposer"] == "built-in"
    assert connect("built-in") is None


def test_a_failed_check_is_explained_to_the_model():
    def is_equation(text):
        if "=" not in text:
            raise InputError("an equation needs =")

    script = Script(writer=["u_t", "u_t = u"])
    assert connect(script.model).ask("writer", "Write one.", check=is_equation) == "u_t = u"
    assert "an equation needs =" in script.asked[1][1]


@pytest.mark.parametrize(
    ("call", "fault"), [(Call("1", "rm", {}), "no tool 'rm'"), (Call("1", "add", None), "not a JSON object")]
)
def test_a_bad_call_never_reaches_the_caller(call, fault):
    script = Script(adder=[Reply(calls=[call]), "Done."])
    talk = connect(script.model).converse("adder", "", [Tool("add", "", {})])
    assert talk.say(Prompt("Go."), lambda reply: reply).text == "Done."
    assert fault in script.asked[1][1]


@pytest.mark.parametrize(
    ("limit", "flag"), [({"max_requests": 2}, "requests"), ({"max_tokens": 150}, "tokens")]
)
def test_a_budget_ends_the_asking(limit, flag):
    script = Script(writer=[Reply("text", input_tokens=60, output_tokens=40)])
    session = connect(replace(script.model, **limit))
    session.ask("writer", "One.")
    session.ask("writer", "Two.")
    with pytest.raises(BudgetError, match=f"--max-{flag}"):
        session.ask("writer", "Three.")
    assert len(script.asked) == 2
    assert session.usage == {"requests": 2, "input_tokens": 120, "output_tokens": 80}


@pytest.fixture
def earlier_run(tmp_path):
    script = Script(reader=["a wave"], writer=["", "u_t = -u_x"])
    with run_folder(tmp_path / "run"):
        session = connect(replace(script.model, max_requests=3))
        session.ask("reader", "Look.", images=[b"picture"], instructions="You read plots.")
        session.ask("writer", "It took 0.25 s.")
        with pytest.raises(BudgetError):
            session.ask("writer", "More.")
    return tmp_path / "run"


def test_the_journal_holds_every_prompt_and_reply(earlier_run):
    events = [json.loads(line) for line in (earlier_run / "events.jsonl").read_text().splitlines()]
    assert [event["kind"] for event in events[:-1]] == ["model_prompt", "model_reply"] * 3 + ["model_failure"]
    assert (events[0]["instructions"], b64decode(events[0]["images"][0])) == ("You read plots.", b"picture")
    assert [event["message"] for event in events[1:6:2]] == ["a wave", "", "u_t = -u_x"]


def test_replay_repeats_the_replies_and_the_failure(earlier_run):
    session, events = connect(Model(replay=earlier_run)), []
    with listening(events.append):
        assert session.ask("writer", "It took 1e-2 s.") == "u_t = -u_x"
        assert not [event for event in events if event.kind == "warning"]
        assert session.ask("reader", "Another question.") == "a wave"
        assert [event for event in events if event.kind == "warning"]
    with pytest.raises(BudgetError):
        session.ask("writer", "More.")
    with pytest.raises(ModelError, match="no further reply for the reader"):
        session.ask("reader", "Again.")
    assert provenance(session)["proposer"] == "scripted"
    assert provenance(session)["usage"]["replayed"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "not a run folder"),
        ("", "nothing to replay"),
        ('{"format": 1, "kind": "note"}\n{"form', "line 2"),
        ('{"format": 99, "kind": "note"}', "format 1"),
        ("[1]", "line 1"),
    ],
)
def test_a_journal_that_cannot_be_replayed(tmp_path, content, message):
    if content is not None:
        (tmp_path / "events.jsonl").write_text(content)
    with pytest.raises(InputError, match=message):
        connect(Model(replay=tmp_path))
