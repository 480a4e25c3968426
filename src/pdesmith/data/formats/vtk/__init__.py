"""A series of VTK files, one for each time. VTK reads them; this says what their arrays and places mean."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pdesmith.data.contents import Array, Caveat, Contents, Unusable, check_size
from pdesmith.data.formats.vtk.child import Frame, Numbers
from pdesmith.data.formats.vtk.parent import frames
from pdesmith.data.stored import loaded
from pdesmith.errors import InputError

_TIME_NAMES = ("time", "timevalue", "t")


def read(paths: Sequence[Path], times: Sequence[float] | None = None) -> Contents:
    series: list[Frame] = []
    data: list[dict[str, Numbers]] = []
    with frames(paths) as found:
        for path, frame in zip(paths, found, strict=True):
            series.append(frame)
            data.append(_components(frame))
            is_alike = data[-1].keys() == data[0].keys() and all(
                frame[key] == series[0][key] for key in ("is_box", "is_on_cells")
            )
            if not data[-1] or not is_alike:
                unlike = f", unlike {paths[0].name}" if data[1:] else ""
                raise InputError(f"{path.name} holds {', '.join(data[-1]) or 'no data'}{unlike}")
            check_size([(len(paths), sum(values.size for values in data[-1].values()))])
    own_times = [_time(frame) for frame in series]
    known = None if None in own_times and times is None else np.array(times or own_times, float)
    is_fixed = all(all(map(np.array_equal, frame["places"], series[0]["places"])) for frame in series)
    arrays = (_on_one_mesh if is_fixed else _as_rows)(series, data, known)
    flat = {f"_{letter}" for letter in "xyz" if letter not in arrays}  # a plane's vectors have a third part
    notes = tuple(map(Caveat, dict.fromkeys(note for frame in series for note in frame["caveats"])))
    unused = dict.fromkeys(series[0]["unused"], Unusable("is cell data, and the file's point data is used"))
    return unused | {
        name: Array(item.values, item.dims, notes=notes)
        for name, item in arrays.items()
        if name[-2:] not in flat or loaded(item.values).any()
    }


def _time(frame: Frame) -> float | None:
    return next((value for name, value in frame["numbers"].items() if name.lower() in _TIME_NAMES), None)


def _components(frame: Frame) -> dict[str, Numbers]:
    """Each in the shape of the places. A vector U is U_x, U_y and U_z."""
    sizes = [len(place) for place in frame["places"]]
    found: dict[str, Numbers] = {}
    for name, rows in frame["arrays"].items():
        width = rows.shape[1]
        for column, part in enumerate("xyz"[:width] if width < 4 else range(width)):
            values = rows[:, column].reshape(sizes if frame["is_box"] else sizes[:1], order="F")
            found[f"{name}_{part}" if width > 1 else name] = values
    return found


def _on_one_mesh(
    series: Sequence[Frame], data: Sequence[dict[str, Numbers]], times: Numbers | None
) -> dict[str, Array]:
    places, is_box = series[0]["places"], series[0]["is_box"]
    dims = ("t", "x", "y", "z") if is_box else ("t", "point")
    arrays = {name: Array(np.stack([frame[name] for frame in data]), dims).squeezed() for name in data[0]}
    for letter, nodes in zip("xyz", places, strict=True):
        if np.ptp(nodes) > 1e-9 * max(map(np.ptp, places)):
            arrays[letter] = Array(nodes, (letter if is_box else "point",))
    return arrays | ({"t": Array(times, ("t",))} if times is not None and len(times) > 1 else {})


def _as_rows(
    series: Sequence[Frame], data: Sequence[dict[str, Numbers]], times: Numbers | None
) -> dict[str, Array]:
    """A mesh that moves or adapts gives scattered samples."""
    if times is None:
        raise InputError(
            "the mesh changes from file to file, and no file gives its time; list them in a .pvd"
        )
    columns = []
    for time, frame, values in zip(times, series, data, strict=True):
        x, y, z = np.meshgrid(*frame["places"], indexing="ij") if frame["is_box"] else frame["places"]
        columns.append({"t": np.full(x.shape, time), "x": x, "y": y, "z": z} | values)
    rows = {name: np.concatenate([frame[name].ravel() for frame in columns]) for name in columns[0]}
    return {n: Array(values, ("point",)) for n, values in rows.items() if n in data[0] or np.ptp(values)}
