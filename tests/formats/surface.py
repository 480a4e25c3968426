"""The public surface of the installed pdesmith, as lines of the form `owner > part: fact`.

A compatible change only adds lines. The exception is `required`, which only a new owner may gain.
"""

import ast
import inspect
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints

import anyio.from_thread
from typer.main import get_command

import pdesmith
import pdesmith.testing
from pdesmith.cli import app

# Results and errors are only received, so their constructors are not public.
CONSTRUCTED = ("Problem", "Model")


def breaches(released, current):
    """What the lines `current` break of the lines `released`."""
    owners = {line.partition(": ")[0] for line in released}
    lost = [f"lost {line}" for line in released if line not in current and not line.endswith(": required")]
    demanded = [line for line in current if line.endswith(": required") and line not in released]
    return lost + [f"new {line}" for line in demanded if line.rpartition(" > ")[0] in owners]


def default(value):
    """4 and 4.0 are the same default, and so are a path and its text."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return f"default {str(value) if isinstance(value, Path) else value!r}"


def arguments(owner, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for position, parameter in enumerate(parameters):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"{owner}: takes any {parameter.kind.description} arguments"
            continue
        part = f"{owner} > {parameter.name}"
        if parameter.kind != parameter.KEYWORD_ONLY:
            yield f"{part}: position {position}"
        if parameter.kind != parameter.POSITIONAL_ONLY:
            yield f"{part}: keyword"
        is_required = parameter.default is parameter.empty
        yield f"{part}: required" if is_required else f"{part}: {default(parameter.default)}"


def members(kind):
    """The attributes of a class of ours and of its instances."""
    names = set()
    for base in (base for base in kind.__mro__ if base.__module__.startswith("pdesmith")):
        names |= {*vars(base), *inspect.get_annotations(base)}
        for node in ast.walk(ast.parse(inspect.getsource(base))):
            if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self":
                names |= {node.attr} if isinstance(node.ctx, ast.Store) else set()
    return sorted(name for name in names if not name.startswith("_"))


def python(is_public=lambda member: True):
    for module in (pdesmith, pdesmith.testing):
        for name in module.__all__:
            owner, value = f"{module.__name__}.{name}", getattr(module, name)
            yield f"{owner}: {'class' if inspect.isclass(value) else 'function'}"
            if not inspect.isclass(value):
                yield from arguments(owner, value)
                continue
            if issubclass(value, Exception):
                yield from (f"{owner}: is a {base.__name__}" for base in value.__mro__[1:-2])
            if name in CONSTRUCTED:
                yield from arguments(owner, value)
            for member in filter(is_public, members(value)):
                is_method = callable(getattr(value, member, None))
                yield f"{owner}.{member}: {'method' if is_method else 'attribute'}"
                if is_method:
                    yield from arguments(f"{owner}.{member}", getattr(value, member))


def commands():
    for name, command in get_command(app).commands.items():
        owner = f"pdesmith {name}"
        yield f"{owner}: command"
        hints = get_type_hints(inspect.unwrap(command.callback))
        for position, one in enumerate(command.params):
            is_flag = one.param_type_name == "option"
            for spelling in (*one.opts, *one.secondary_opts) if is_flag else [f"argument {position}"]:
                part = f"{owner} > {spelling}"
                yield f"{part}: {'switch' if is_flag and one.is_flag else 'value'}"
                yield f"{part}: required" if one.required else f"{part}: {default(one.default)}"
                if one.multiple or one.nargs == -1:
                    yield f"{part}: repeatable"
                if one.envvar:
                    yield f"{part}: variable {one.envvar}"
                if get_origin(hints.get(one.name)) is Literal:
                    yield from (f"{part}: may be {choice}" for choice in get_args(hints[one.name]))


def schema(owner, node, root, is_input):
    if "$ref" in node:
        node = root["$defs"][node["$ref"].rpartition("/")[2]] | node
    if "type" in node:
        yield f"{owner}: {node['type']}"
    if is_input and "default" in node:
        yield f"{owner}: {default(node['default'])}"
    yield from (f"{owner}: may be {choice!r}" for choice in node.get("enum", ()))
    for choice in node.get("anyOf", ()):
        yield from schema(owner, choice, root, is_input)
    for key in ("items", "additionalProperties"):
        if isinstance(node.get(key), dict):
            yield from schema(f"{owner}[]", node[key], root, is_input)
    for name, part in node.get("properties", {}).items():
        yield from schema(f"{owner} > {name}", part, root, is_input)
        if is_input and name in node.get("required", ()):
            yield f"{owner} > {name}: required"


@contextmanager
def mcp_client(root):
    """Yields call(method, *arguments), on the client of a server whose root is `root`."""
    from mcp import Client, StdioServerParameters, client

    server = StdioServerParameters(
        command=sys.executable,
        args=["-m", "pdesmith", "mcp", "--root", str(root)],
        env=client.stdio.get_default_environment() | {"PYTHONPATH": str(Path(pdesmith.__file__).parents[1])},
    )
    with (
        anyio.from_thread.start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server)) as connected,
    ):
        yield lambda method, *given: portal.call(getattr(connected, method), *given)


def tools(call):
    for tool in call("list_tools").tools:
        yield from schema(f"mcp {tool.name}", tool.input_schema, tool.input_schema, is_input=True)
        result = tool.output_schema or {}
        yield from schema(f"mcp {tool.name} result", result, result, is_input=False)
