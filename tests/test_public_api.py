"""What has been released stays. The lists are those that formats/record.py made with each release."""

from pathlib import Path

import pytest

import pdesmith
from pdesmith.cli import app

FORMATS = Path(__file__).with_name("formats")


def released(part):
    return [line for path in FORMATS.glob(f"*/surface/{part}.txt") for line in path.read_text().splitlines()]


def assert_kept(surface, part, current):
    assert len(released(part)) > 200
    assert surface.breaches(released(part), list(current)) == []


def test_names_members_and_arguments(surface):
    assert_kept(surface, "python", surface.python())


def test_commands_and_flags(surface):
    assert_kept(surface, "commands", surface.commands())


def test_mcp_tools_and_their_schemas(surface, tmp_path):
    with surface.mcp_client(tmp_path) as call:
        assert_kept(surface, "tools", surface.tools(call))


@pytest.mark.parametrize(
    ("function", "breach"),
    [
        (lambda data, order=2, *, tol=1.0: 0, None),
        (lambda data, order=2, tol=1, more=None: 0, None),
        (lambda data=None, order=2, *, tol=1: 0, None),
        (lambda data, order=2: 0, "lost f > tol: keyword"),
        (lambda data, order=2, *, tol=0.1: 0, "lost f > tol: default 1"),
        (lambda data, *, order=2, tol=1: 0, "lost f > order: position 1"),
        (lambda data, more=None, order=2, *, tol=1: 0, "lost f > order: position 1"),
        (lambda file, order=2, *, tol=1: 0, "lost f > data: keyword"),
        (lambda data, order=2, *, more, tol=1: 0, "new f > more: required"),
    ],
)
def test_additions_are_allowed_and_other_changes_are_caught(surface, function, breach):
    old = ["f: function", *surface.arguments("f", lambda data, order=2, *, tol=1: 0)]
    new = ["f: function", *surface.arguments("f", function), "g: function", "g > data: required"]
    found = surface.breaches(old, new)
    assert breach in found if breach else not found


def test_a_lost_member_and_a_lost_command_are_caught(surface, monkeypatch):
    monkeypatch.delattr(pdesmith.Solution, "to_vtk")
    assert "lost pdesmith.Solution.to_vtk: method" in surface.breaches(
        released("python"), [*surface.python()]
    )
    monkeypatch.setattr(app, "registered_commands", [c for c in app.registered_commands if c.name != "solve"])
    found = surface.breaches(released("commands"), [*surface.commands()])
    assert "lost pdesmith solve > --frames: default 51" in found


def test_a_changed_schema_is_caught(surface):
    def lines(*required, **properties):
        schema = {"type": "object", "properties": properties, "required": required}
        return list(surface.schema("tool", schema, schema, is_input=True))

    count, text = {"type": "integer", "default": 2}, {"type": "string"}
    old = lines(n=count)
    assert not surface.breaches(old, lines(n={"anyOf": [count, text]}, name=text))
    assert surface.breaches(old, lines(n=count | {"default": 3})) == ["lost tool > n: default 2"]
    assert surface.breaches(old, lines("name", n=count, name=text)) == ["new tool > name: required"]
