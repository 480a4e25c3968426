"""One problem at every combination of some parameter values, and the result of solving them all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from typing import Any

from pdesmith.errors import InputError
from pdesmith.language import Problem
from pdesmith.runs import FORMAT, aligned

MOST_RUNS = 1000
_SUMMARY = ("status", "message", "error_estimate", "true_error", "method", "seconds")


def combinations(values: Mapping[str, Sequence[str]]) -> list[dict[str, str]]:
    """The last parameter changes fastest."""
    for name, own in values.items():
        if not own or not all(own):
            raise InputError(f"--sweep {name}: a value is empty; write {name}=A,B,C")
        if len(set(own)) < len(own):
            raise InputError(f"--sweep {name}: {max(own, key=own.count)} is given twice")
    if (count := prod(map(len, values.values()))) > MOST_RUNS:
        raise InputError(f"a sweep of {count} runs is past the limit of {MOST_RUNS}")
    return [dict(zip(values, chosen, strict=True)) for chosen in product(*values.values())]


def posed(problem: Problem, fixed: Mapping[str, complex | str], swept: Mapping[str, str]) -> Problem:
    if both := {*map(problem.declared_as, fixed)} & {*map(problem.declared_as, swept)}:
        raise InputError(f"{min(both)} is given to both --set and --sweep")
    try:
        return problem.with_parameters({**fixed, **swept})
    except InputError as error:
        raise InputError(f"with {label(swept)}: {error}") from None


def label(swept: Mapping[str, str]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in swept.items())


@dataclass(frozen=True)
class Run:
    given: Mapping[str, str]
    parameters: Mapping[str, complex]
    """The numbers that `given` stands for."""
    result: Mapping[str, Any]
    """As in a solve's ``result.json``. Without a solution, only a status (error or not_run) and a message."""
    folder: str | None = None

    def to_dict(self) -> dict[str, Any]:
        summary = {key: self.result.get(key) for key in _SUMMARY}
        summary |= {
            key: self.result[key] for key in ("outputs", "events", "eigenvalues") if key in self.result
        }
        return {"parameters": dict(self.parameters), "folder": self.folder, **summary}

    @property
    def numbers(self) -> dict[str, str]:
        """For the table: each output at the last time, each event's time, and each eigenvalue."""
        values = {name: one["value"] for name, one in self.result.get("outputs", {}).items()}
        values |= {
            name: "never" if one["happens"] is False else one["time"]
            for name, one in self.result.get("events", {}).items()
        }
        values |= {
            f"eigenvalue {k}": one["value"] for k, one in enumerate(self.result.get("eigenvalues", ()), 1)
        }
        return {name: _cell(value) for name, value in values.items()}


def _cell(value: Any) -> str:
    value = value[-1] if isinstance(value, list) else value
    value = complex(value["real"], value["imag"]) if isinstance(value, dict) else value
    return value or "" if value is None or isinstance(value, str) else f"{value:.8g}"


@dataclass(frozen=True)
class Sweep:
    runs: Sequence[Run]

    @property
    def ok(self) -> bool:
        return not self._failures

    @property
    def status(self) -> str:
        return "converged" if self.ok else "not_converged"

    @property
    def message(self) -> str:
        if self.ok:
            return ""
        first = self._failures[0]
        count = f"{len(self._failures)} of {len(self.runs)} runs did not converge"
        return f"{count}; with {label(first.given)}: {first.result['message']}"

    @property
    def verdict(self) -> str:
        return "Every run converged." if self.ok else f"Not converged: {self.message}."

    @property
    def columns(self) -> list[str]:
        return [*self.runs[0].given, *self._numbered, "status", "error estimate", "method", "folder"]

    def table(self) -> list[list[str]]:
        return [
            [
                *run.given.values(),
                *[run.numbers.get(name, "") for name in self._numbered],
                run.result["status"],
                "" if (error := run.result.get("error_estimate")) is None else f"{error:.1e}",
                run.result.get("method") or "",
                run.folder or "",
            ]
            for run in self.runs
        ]

    def to_dict(self) -> dict[str, Any]:
        errors = [run.result.get("error_estimate") for run in self.runs]
        known = [error for error in errors if error is not None]
        return {
            "format": FORMAT,
            "status": self.status,
            "message": self.message,
            "error_estimate": max(known) if len(known) == len(errors) else None,
            "runs": [run.to_dict() for run in self.runs],
        }

    def __str__(self) -> str:
        return "\n".join([*aligned([self.columns, *self.table()]), "", self.verdict])

    @cached_property
    def _numbered(self) -> list[str]:
        return list(dict.fromkeys(name for run in self.runs for name in run.numbers))

    @property
    def _failures(self) -> list[Run]:
        return [run for run in self.runs if run.result["status"] != "converged"]
