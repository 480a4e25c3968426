"""Findings in other forms: SymPy's equations, a data set, fields to draw, and a problem to solve."""

from __future__ import annotations

import shutil
import tempfile
import weakref
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import sympy as sp

from pdesmith.discovery.findings import Findings
from pdesmith.discovery.posing import has_region, write_problem
from pdesmith.errors import InputError
from pdesmith.language import Jets, Problem, load
from pdesmith.runs import muted

if TYPE_CHECKING:
    import xarray as xr

    from pdesmith.figures.fields import Field


def as_sympy(findings: Findings) -> list[sp.Eq]:
    coefficient_fields, known = _coefficient_fields(findings), findings.samples.jets
    jets = Jets((*known.names, *coefficient_fields), known.coordinates)
    narrowed = {
        sp.Function(name)(*sp.symbols(jets.coordinates)): sp.Function(name)(*sp.symbols(values.dims))
        for name, values in coefficient_fields.items()
    }
    sides = [(law.target, law.right_side) for law in findings.laws]
    return [sp.Eq(*[jets.as_functions(e).subs(narrowed) for e in pair], evaluate=False) for pair in sides]


def as_dataset(findings: Findings) -> xr.Dataset:
    import xarray as xr

    samples = findings.samples
    inside = True if samples.inside is None else samples.inside
    variables = {n: (samples.grid.names, np.where(inside, v, np.nan)) for n, v in samples.values.items()}
    dataset = xr.Dataset(variables, {axis.name: axis.nodes for axis in samples.grid.axes})
    for name in samples.units.keys() & dataset.variables.keys():
        dataset[name].attrs["units"] = samples.units[name]
    return dataset


def drawn_data(findings: Findings) -> list[Field]:
    return [field for name, values in as_dataset(findings).items() for field in _drawn(str(name), values)]


def drawn_coefficient_fields(findings: Findings) -> list[Field]:
    """Each coefficient field, blank where the data does not determine it, and its standard error."""
    fields = []
    for name, values in _coefficient_fields(findings).items():
        fields += _drawn(name, values.where(values.coords.get(f"{name}_determined", True)))
        if (errors := values.coords.get(f"{name}_error")) is not None:
            fields += _drawn(f"standard error of {name}", errors)
    return fields


def as_problem(findings: Findings, until: float | None) -> Problem:
    """Its data files lie in a temporary folder for as long as it lives."""
    samples = findings.samples
    if until is not None and samples.steady:
        raise InputError("the data is steady, so there is no time to simulate until")
    if samples.inside is not None and samples.space and not has_region(samples):
        raise InputError("the data does not fill its box, so the conditions on its edge are not known")
    if samples.inside is not None and samples.inputs and not samples.space:
        gaps = samples.grid["t"].nodes[~samples.inside]
        if gaps.size and (until is None or until > gaps[0]):
            raise InputError(f"the record has a gap at t = {gaps[0]:g}, in which the inputs are not known")
    folder = Path(tempfile.mkdtemp(prefix="pdesmith-"))
    try:
        problem = _posed(folder, findings, until)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    weakref.finalize(problem, shutil.rmtree, folder, ignore_errors=True)
    return problem


def _posed(folder: Path, findings: Findings, until: float | None) -> Problem:
    with muted():
        path = write_problem(folder, findings)
    try:
        problem = load(path)
    except InputError as error:
        cause = str(error).removeprefix(f"{path}: ")
        raise InputError(f"the equations and the data do not make a whole problem: {cause}") from None
    if until is None:
        return problem
    return problem.replaced(domain={**problem.document["domain"], "t": [problem.domain["t"][0], until]})


def _coefficient_fields(findings: Findings) -> dict[str, xr.DataArray]:
    return (
        {}
        if findings.coefficient_fields is None
        else {str(name): v for name, v in findings.coefficient_fields.items()}
    )


def _drawn(name: str, values: xr.DataArray) -> list[Field]:
    from pdesmith.figures.fields import fields_of

    axes = {str(dim): values[dim] for dim in values.dims}
    units = {key: v.attrs["units"] for key, v in {**axes, name: values}.items() if "units" in v.attrs}
    return fields_of({name: values.values}, {axis: nodes.values for axis, nodes in axes.items()}, units)
