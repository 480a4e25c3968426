"""A proposed change: modules and a tester's own part, completed into the files that a merge would write."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import sympy as sp

from pdesmith.development.libraries import Library
from pdesmith.development.obstacles import SIDE
from pdesmith.development.source import SourcePrinter, identifier, tidied
from pdesmith.development.task import ProblemBlock, TaskFile
from pdesmith.llm import template


@dataclass(frozen=True)
class Draft:
    """What a proposer writes: `modules` by path, and the imports and ``solve(case)`` of the tester."""

    modules: dict[str, str]
    body: str
    by_model: bool
    method: str | None = None
    scheme: str = ""
    order: float | None = None
    time_order: int | None = None
    """What a built-in generator built, and the orders that it claims."""


@dataclass(frozen=True)
class Change:
    """Files by path, each with the text that it replaces."""

    files: dict[str, str]
    replaced: dict[str, str | None]
    tester: str

    @property
    def record(self) -> str:
        return self.tester.removesuffix(".py") + ".json"


def complete(draft: Draft, task: TaskFile, block: ProblemBlock, library: Library) -> Change:
    """Add the package's ``__init__``, the testers' tools, and the test case, which no proposer writes."""
    tools_text = tidied(template(__package__, "templates/tester_tools.py.jinja"))
    tools = library.place(library.tests, "tester_tools", tools_text)
    supports = {
        library.package / "__init__.py": '"""Solver modules, each verified when it was merged."""\n',
        tools: tools_text,
    }
    files = {
        path.as_posix(): text for path, text in supports.items() if library.read(path) is None
    } | draft.modules
    text = tidied(_tester(draft.body, task, block, library, tools.stem))

    def is_available(path: PurePosixPath) -> bool:
        is_free = library.read(path) is None and not (library.root / path).with_suffix(".json").exists()
        return is_free or library.read(path) == text

    tester = next(filter(is_available, library.names(library.tests, f"test_{task.name}"))).as_posix()
    files[tester] = text
    return Change(files, {path: library.read(path) for path in files}, tester)


def _tester(body: str, task: TaskFile, block: ProblemBlock, library: Library, tools: str) -> str:
    problem = block.problem

    def functions(values: Mapping[str, Any], arguments: tuple[str, ...] = problem.coordinates) -> str:
        def one(value: sp.Expr) -> str:
            text = SourcePrinter().doprint(problem.with_values(problem.jets.expand(value)))
            return f"tools.broadcasting(lambda {', '.join(map(identifier, arguments))}: {text})"

        return "{" + ", ".join(f"{name!r}: {one(value)}" for name, value in values.items()) + "}"

    start = {} if problem.steady else {sp.Symbol("t"): sp.Float(problem.domain["t"][0])}
    sides = {side: {c.key: c.value for c in conditions} for side, conditions in problem.boundary.items()}
    sides |= {SIDE: block.obstacle.values} if block.obstacle else {}
    plain = {
        n: v
        for n, v in problem.definitions.items()
        if isinstance(v, sp.Expr) and n not in problem.on_sides and not problem.unknowns.found_in(v)
    }
    return template(
        __package__,
        "templates/tester.py.jinja",
        title=re.sub(r"[^\w ,.;()–+-]", "", task.title),
        name=task.name,
        root="/".join(library.import_root.parts),
        tools=tools,
        body=re.sub(r"(?m)^from __future__ import .*$", "", body),
        cells=block.cells,
        takes_dt="case.dt" in body,
        domain={axis: tuple(map(float, problem.domain[axis])) for axis in problem.axes},
        times=None
        if problem.steady
        else f"np.linspace({problem.domain['t'][0]}, {problem.domain['t'][1]}, 9)",
        parameters={name: complex(v) if v.imag else float(v.real) for name, v in problem.parameters.items()},
        tables={
            "definitions": functions(plain),
            "initial": functions({n: v.xreplace(start) for n, v in problem.initial.items()}, problem.axes),
            "source": functions(dict.fromkeys(problem.fields, sp.S.Zero)),
            "boundary": "{"
            + ", ".join(f"{side!r}: {functions(given)}" for side, given in sides.items())
            + "}",
        },
    )
