"""A case as a value that can be saved: in JSON, with its functions as formulas."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import sympy as sp

from pdesmith.errors import InputError
from pdesmith.language import Jets, Problem, load, parse_expression, read_text, to_text
from pdesmith.runs import FORMAT
from pdesmith.verification.cases import Inputs, Name, inputs_of, statements_of, written_case
from pdesmith.verification.child import BareCase
from pdesmith.verification.meshes import with_bounds

MAX_BYTES = 200_000_000
_TABLES = ("definitions", "initial", "source", "boundary")


class Case(BareCase):
    """What ``solve(case)`` receives: `n`, `dt`, `times`, `domain`, `mesh`, `parameters`, and the functions in
    `definitions`, `initial`, `source` and `boundary`. Make one with `of` or `load`."""

    def __init__(self, inputs: Inputs, n: int, ask: Callable[..., Any] | None = None) -> None:
        super().__init__(inputs.outline(n), ask or partial(inputs.answer, n))
        self._inputs = inputs

    @classmethod
    def of(cls, problem: Problem | str | PathLike[str], n: int, dt: float | None = None) -> "Case":
        """The problem as written, on `n` cells along each axis, with a step of `dt` or a little less."""
        if not (isinstance(n, int | np.integer) and n > 0 and (dt is None or 0 < dt < np.inf)):
            raise InputError(f"a case needs a positive whole n and a positive dt, not {n!r} and {dt!r}")
        posed = (problem if isinstance(problem, Problem) else load(problem)).for_fields("a case")
        return cls(replace(written_case(posed), longest_step=None if dt is None else lambda _: dt), int(n))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Case":
        """Read what `save` wrote, or a ``case.json`` of `verify`."""
        try:
            saved = json.loads(read_text(Path(path), MAX_BYTES))
            problem = with_bounds(Problem(**saved["problem"], folder=Path(path).parent))
            jets = Jets((), problem.coordinates, problem.jets.is_complex)
            normal = [f"n_{axis}" for axis in problem.axes if not problem.is_box]
            formulas = {
                name: parse_expression(_entry(saved, name), jets, normal) for name in statements_of(problem)
            }
            inputs = inputs_of(problem, saved["times"] and np.array(saved["times"], float), formulas)
            dt, n = saved["dt"] and float(saved["dt"]), int(saved["n"])
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except (ValueError, TypeError, LookupError, RecursionError) as error:
            raise InputError(f"{path} is not a saved case: {error!s:.100}") from None
        return cls(replace(inputs, longest_step=(lambda _: dt) if dt else None), n)

    def save(self, path: str | PathLike[str]) -> None:
        Path(path).write_text(self.to_json(), "utf-8")

    def to_json(self) -> str:
        """Formulas are text in the problem language. A complex parameter is ``[real, imaginary]``."""
        problem, mesh = self._inputs.problem, self.mesh
        saved: dict[str, Any] = {
            "format": FORMAT,
            "n": self.n,
            "dt": self.dt,
            "times": None if self.times is None else self.times.tolist(),
            "domain": {axis: list(ends) for axis, ends in self.domain.items()},
            "parameters": {name: [v.real, v.imag] if v.imag else v for name, v in self.parameters.items()},
            **{table: {} for table in _TABLES},
            "problem": {
                key: entry for key, entry in problem.document.items() if key not in ("exact", "format")
            },
        }
        for name, expression in self._formulas.items():
            (saved["boundary"].setdefault(name[1], {}) if name[2:] else saved[name[0]])[name[-1]] = to_text(
                expression
            )
        if mesh:
            sides = {key: facets.tolist() for key, facets in mesh.sides.items()}
            saved["mesh"] = {"points": mesh.points.tolist(), "cells": mesh.cells.tolist(), "sides": sides}
        if problem.mesh:
            saved["problem"]["domain"] = problem.document["domain"] | {"mesh": str(problem.mesh)}
        return json.dumps(saved, indent=None if mesh else 1, ensure_ascii=False) + "\n"

    @cached_property
    def _formulas(self) -> dict[Name, sp.Expr]:
        inputs = self._inputs
        if inputs.problem.data or inputs.expression is None:
            raise InputError(
                "a case is saved as formulas, and this problem takes some values from a data file"
            )
        return {name: inputs.expression(name) for name in inputs.functions}


def _entry(saved: dict[str, Any], name: Name) -> str:
    return str((saved["boundary"][name[1]] if name[2:] else saved[name[0]])[name[-1]])
