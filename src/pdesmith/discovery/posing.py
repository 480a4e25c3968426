"""Found equations as a problem file, with initial and boundary values from the data."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import sympy as sp
import tomli_w

from pdesmith.data.writing import write_netcdf
from pdesmith.discovery.findings import Findings
from pdesmith.discovery.outline import outline
from pdesmith.discovery.samples import SampledFields
from pdesmith.discovery.terms import order_of
from pdesmith.errors import InputError
from pdesmith.language import Problem, to_function
from pdesmith.language.calculus import Delay
from pdesmith.runs import emit
from pdesmith.weakform import Array

FILES = PROBLEM, DATA, COEFFICIENTS = "problem.toml", "problem_data.nc", "media.nc"


def write_problem(folder: Path, findings: Findings) -> Path:
    for name in FILES:
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists; choose another folder")
    poser = _Poser(findings)
    document = poser.document()
    folder.mkdir(parents=True, exist_ok=True)
    write_netcdf(folder / DATA, {axis.name: axis.nodes for axis in poser.grid.axes}, poser.variables)
    if (coefficient_fields := findings.coefficient_fields) is not None:
        nodes = {str(dim): coefficient_fields[dim].values for dim in coefficient_fields.dims}
        stored = {
            str(n): (tuple(map(str, v.dims)), v.values)
            for n, v in coefficient_fields.variables.items()
            if n not in nodes
        }
        write_netcdf(folder / COEFFICIENTS, nodes, stored)
    (folder / PROBLEM).write_text(tomli_w.dumps({k: v for k, v in document.items() if v}), encoding="utf-8")
    try:
        Problem(**document, folder=folder)
    except InputError as error:
        emit("warning", f"{PROBLEM} needs an edit before it can be solved: {error}")
    return folder / PROBLEM


def has_region(samples: SampledFields) -> bool:
    """Whether the data covers a part of the plane, and the same part at all times."""
    if samples.inside is None or samples.space != ("x", "y"):
        return False
    return samples.steady or bool((samples.inside == samples.inside[0]).all())


class _Poser:
    def __init__(self, findings: Findings) -> None:
        self.samples, self.laws = findings.samples, findings.laws
        self.jets, self.grid = self.samples.jets, self.samples.grid
        self.variables: dict[str, tuple[Sequence[str], Array]] = {}
        self.definitions: dict[str, Any] = {}
        self.residuals = {law.field: law.target - law.right_side for law in self.laws}
        self.coefficient_fields = (
            {}
            if findings.coefficient_fields is None
            else {str(n): v for n, v in findings.coefficient_fields.items()}
        )
        for name, values in self.coefficient_fields.items():
            on_grid = values.interp({dim: self.grid[str(dim)].nodes for dim in values.dims}, method="cubic")
            self._define(name, on_grid.values, list(map(str, values.dims)))

    def document(self) -> dict[str, Any]:
        samples = self.samples
        for name in samples.inputs:
            reference = self._define(f"{name}_measured", samples.smooth[name], self.grid.names)
            self.definitions[name] = reference
        initial = {
            self.jets.symbol(law.field, "t" * order).name: self._edge(law.field, "t", order, 0)
            for law in self.laws
            for order in range(order_of(law.target, "t", self.jets))
        }
        domain, boundary = self._on_region() if has_region(samples) else self._on_box()
        if delays := [float(d.args[1]) for law in self.laws for d in law.right_side.atoms(Delay)]:
            domain["t"][0] += max(delays)  # the data before that is the history
            initial = {name: self._history(*self.jets.found_in(sp.Symbol(name)).values()) for name in initial}
        return {
            "equations": [law.equation for law in self.laws],
            "fields": list(samples.fields),
            "definitions": self.definitions,
            "domain": domain,
            "boundary": boundary,
            "initial": initial,
        }

    def _history(self, derivative: tuple[str, str]) -> str:
        field, subscript = derivative
        values = self.grid.differentiate(self.samples.smooth[field], subscript, 6)
        return self._define(f"{field}_history{len(subscript) or ''}", values, self.grid.names)

    def _on_region(self) -> tuple[dict[str, Any], dict[str, Any]]:
        samples, grid = self.samples, self.grid
        inside = np.asarray(samples.inside).reshape(-1, *grid.shape[-2:])[0]
        domain: dict[str, Any] = {"region": outline(inside, grid["x"].nodes, grid["y"].nodes)}
        domain |= {} if samples.steady else {"t": grid["t"].nodes[[0, -1]].tolist()}
        values = {
            field: self._define(f"{field}_measured", samples.smooth[field], grid.names)
            for field in samples.fields
        }
        return domain, {"all": [f"{field} = {name}" for field, name in values.items()]}

    def _on_box(self) -> tuple[dict[str, Any], dict[str, Any]]:
        samples, periods = self.samples, self.samples.periods
        if samples.space and samples.inside is not None:
            emit("warning", f"the data does not fill its box, so some values for {PROBLEM} are extrapolated")
        boundary: dict[str, Any] = dict.fromkeys(periods, "periodic")
        for axis in (name for name in samples.space if name not in periods):
            for end, sign in ((0, "-"), (-1, "+")):
                conditions = [
                    f"{self.jets.symbol(field, axis * order)} = {self._edge(field, axis, order, end)}"
                    for field in samples.fields
                    for order in range(self._conditions(field, axis, end))
                ]
                boundary |= {axis + sign: conditions} if conditions else {}
        ends = {axis.name: axis.nodes[[0, -1]].tolist() for axis in self.grid.axes}
        ends |= {name: [ends[name][0], ends[name][0] + float(period)] for name, period in periods.items()}
        return ends, boundary

    def _conditions(self, field: str, axis: str, end: int) -> int:
        """Half the order at each end. An odd order needs one more where waves enter."""
        order = max(0, *(self.jets.order(residual, field, axis) for residual in self.residuals.values()))
        if order % 2 == 0:
            return order // 2
        slope = self.jets.slope(self.residuals[field], self.jets.symbol(field, axis * order))
        found, index = self.jets.found_in(slope), self.grid.names.index(axis)
        values = [self.grid.differentiate(self.samples.smooth[name], s, 4) for name, s in found.values()]
        speed = to_function(slope, [*self.grid.names, *found])(*self.grid.mesh.values(), *values).real
        speed = speed * (-1) ** (order // 2)
        enters = {
            side: bool((speed.take(side, index) * inward > 0).any()) for side, inward in ((0, 1), (-1, -1))
        }
        if not any(enters.values()):  # as in a wave system: the fields take the ends in turn
            enters[-(self.samples.fields.index(field) % 2)] = True
        return order // 2 + enters[end]

    def _edge(self, field: str, axis: str, order: int, end: int) -> str:
        """A derivative along `axis` at one of its ends."""
        values = self.grid.differentiate(self.samples.smooth[field], axis * order, 6)
        edge = values.take(end, self.grid.names.index(axis))
        if np.isrealobj(edge) and np.ptp(edge) <= 1e-12 * np.abs(values).max():
            return repr(float(edge.mean()) if abs(edge.mean()) > 1e-12 * np.abs(values).max() else 0)
        place = "start" if axis == "t" else f"{axis}{'high' if end else 'low'}"
        name = f"{field}_{place}{order or ''}"
        return self._define(name, edge, [other for other in self.grid.names if other != axis])

    def _define(self, name: str, values: Array, dimensions: Sequence[str]) -> str:
        if np.iscomplexobj(values):
            parts = (("real", values.real), ("imag", values.imag))
            real, imag = (self._define(f"{name}_{part}", v, dimensions) for part, v in parts)
            return f"{real} + I*{imag}"
        if not dimensions:
            return repr(float(values))
        self.variables[name] = dimensions, values
        self.definitions[name] = {"file": DATA, "variable": name}
        return name
