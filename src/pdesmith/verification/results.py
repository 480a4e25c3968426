"""The files that a command writes, as the arrays that a Python solver would return."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from pdesmith.errors import InputError
from pdesmith.language import Problem
from pdesmith.verification.child import Array, Message
from pdesmith.verification.outputs import Crash

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".nc", ".pvd", ".vtk", ".vtu", ".vti", ".vtr", ".vts")


def result_files(folder: Path) -> list[Path]:
    """A collection stands for the files that it lists."""
    files = sorted(path for path in folder.glob("result*") if path.suffix.lower() in SUFFIXES)
    return [path for path in files if path.suffix.lower() == ".pvd"] or files


def read_results(folder: Path, problem: Problem, seconds: float) -> Message:
    """Each field takes its coordinates from its own file. Raises `Crash`."""
    from pdesmith.data import contents
    from pdesmith.data.files import confined_to
    from pdesmith.data.formats import read_file
    from pdesmith.data.stored import loaded

    arrays: dict[str, Array] = {}
    if not (files := result_files(folder)):
        raise Crash("wrote no result: a file such as result.csv, result.nc or result.pvd")
    for path in files:
        try:
            with confined_to(folder):
                found = {
                    name: item for name, item in read_file(path).items() if isinstance(item, contents.Array)
                }
                values = {
                    "t" if name.lower() == "time" else name: loaded(item.values)
                    for name, item in found.items()
                }
        except InputError as error:
            raise Crash(f"wrote a result that cannot be read: {error}".replace(f"{folder}/", "")) from None
        for field in (field for field in problem.fields if field in found):
            dims = ["t" if dim.lower() == "time" else dim for dim in found[field].dims or ()]
            is_table = tuple(dims) == contents.ROW or (dims == ["point"] and not problem.steady)
            own = _from_rows(problem, values, field) if is_table else _from_axes(problem, values, field, dims)
            arrays |= {key if key in (field, "t") else f"{field}.{key}": row for key, row in own.items()}
        if not found.keys() & {*problem.fields}:
            names = ", ".join(problem.fields)
            raise Crash(f"wrote {path.name} with none of the fields ({names}), but {', '.join(found)!s:.100}")
    for field in (field for field in problem.fields if field not in (*arrays, *problem.constraints)):
        raise Crash(f'returned no "{field}"')
    return {"keys": list(arrays), "seconds": seconds}, list(arrays.values())


def _from_axes(
    problem: Problem, values: Mapping[str, Array], field: str, dims: list[str]
) -> dict[str, Array]:
    """An axis may be named as ``x_u`` is, for a field on nodes of its own."""
    axes = {dim.partition("_")[0]: dim for dim in dims}
    own = {
        letter: values[name] for letter in problem.coordinates if (name := axes.get(letter, letter)) in values
    }
    order = [dims.index(axes[letter]) for letter in problem.coordinates if letter in axes]
    return own | {field: values[field].transpose(order) if len(order) == len(dims) else values[field]}


def _from_rows(problem: Problem, columns: Mapping[str, Array], field: str) -> dict[str, Array]:
    """In any order. Places that fill a grid become one, and others are scattered nodes."""
    for letter in problem.coordinates:
        if letter not in columns:
            raise Crash(f'returned no "{letter}"')
        if not np.isfinite(columns[letter]).all():
            raise Crash(f'wrote a row whose "{letter}" is missing or is no finite number')
    rows = {letter: np.unique(columns[letter], return_inverse=True) for letter in problem.coordinates}
    own = {letter: nodes for letter, (nodes, _) in rows.items()}
    index = [place for _, place in rows.values()]
    if np.prod([float(len(nodes)) for nodes in own.values()]) > len(columns[field]) and problem.axes[1:]:
        points, place = np.unique([columns[axis] for axis in problem.axes], return_inverse=True, axis=1)
        own |= dict(zip(problem.axes, points, strict=True))
        index = [*index[: not problem.steady], place.ravel()]
    shape = [place.max() + 1 for place in index]
    if np.prod(shape, dtype=float) > len(np.unique(index, axis=1).T):
        raise Crash(f'wrote rows for "{field}" that do not hold the same nodes at every time')
    table = np.zeros(shape, columns[field].dtype)
    table[*index] = columns[field]
    return own | {field: table}
