"""A series of VTK files, one for each time.

They are parsed here because meshio reads neither image files nor a file's time, and VTK itself is
several times the size of all that pdesmith otherwise needs.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pdesmith.data.contents import MAX_VALUES, Array, Contents, check_size
from pdesmith.data.formats.vtk import legacy, xml
from pdesmith.data.formats.vtk.frame import Frame, Numbers
from pdesmith.data.stored import loaded
from pdesmith.errors import InputError

MAX_BYTES = 8 * MAX_VALUES


def read(paths: Sequence[Path], times: Sequence[float] | None = None) -> Contents:
    if (size := sum(path.stat().st_size for path in paths)) > MAX_BYTES:
        raise InputError(f"it has {size // 10**6:,} MB, more than the limit of {MAX_BYTES // 10**6:,} MB")
    places, own_times = [], []
    data: list[dict[str, Numbers]] = []
    for path in paths:
        frame = _frame(path, is_alone=len(paths) == 1)
        if not data:
            of_cells, is_box = not frame.components(of_cells=False), frame.points is None
        places.append(frame.places(of_cells))
        data.append(frame.components(of_cells))
        own_times.append(frame.time)
        if not data[-1] or data[-1].keys() != data[0].keys() or is_box != (frame.points is None):
            raise InputError(
                f"{path.name} holds {', '.join(data[-1]) or 'no data'}"
                + f", unlike {paths[0].name}" * (len(data) > 1)
            )
        check_size([(len(paths), sum(values.size for values in data[-1].values()))])
    known = None if None in own_times and times is None else np.array(times or own_times, float)
    is_fixed = all(all(map(np.array_equal, own, places[0])) for own in places)
    contents = (
        _on_one_mesh(places[0], data, known, is_box) if is_fixed else _as_rows(places, data, known, is_box)
    )
    flat = {
        f"_{letter}" for letter in "xyz" if letter not in contents
    }  # a plane's vectors have a third component
    return {
        name: item for name, item in contents.items() if name[-2:] not in flat or loaded(item.values).any()
    }


def _frame(path: Path, is_alone: bool) -> Frame:
    content = path.read_bytes()
    try:
        frame = legacy.frame_of(content) if content.startswith(b"# vtk") else xml.frame_of(content)
        frame.components(of_cells=False)
    except InputError as error:
        raise InputError(str(error) if is_alone else f"{path.name}: {error}") from None
    except Exception:  # damaged bytes raise errors of every type
        raise InputError(f"{path.name} is cut short or damaged, or is not a VTK file") from None
    return frame


def _on_one_mesh(
    places: Sequence[Numbers], data: Sequence[dict[str, Numbers]], times: Numbers | None, is_box: bool
) -> dict[str, Array]:
    dims = ("t", "x", "y", "z") if is_box else ("t", "point")
    arrays = {name: Array(np.stack([frame[name] for frame in data]), dims).squeezed() for name in data[0]}
    for letter, nodes in zip("xyz", places, strict=True):
        if np.ptp(nodes) > 1e-9 * max(map(np.ptp, places)):
            arrays[letter] = Array(nodes, (letter if is_box else "point",))
    return arrays | ({"t": Array(times, ("t",))} if times is not None and len(times) > 1 else {})


def _as_rows(
    places: Sequence[Sequence[Numbers]],
    data: Sequence[dict[str, Numbers]],
    times: Numbers | None,
    is_box: bool,
) -> dict[str, Array]:
    """A mesh that moves or adapts gives scattered samples."""
    if times is None:
        raise InputError(
            "the mesh changes from file to file, and no file gives its time; list them in a .pvd"
        )
    columns = []
    for time, own, values in zip(times, places, data, strict=True):
        x, y, z = np.meshgrid(*own, indexing="ij") if is_box else own
        columns.append({"t": np.full(x.shape, time), "x": x, "y": y, "z": z} | values)
    rows = {name: np.concatenate([frame[name].ravel() for frame in columns]) for name in columns[0]}
    return {n: Array(values, ("point",)) for n, values in rows.items() if n in data[0] or np.ptp(values)}
