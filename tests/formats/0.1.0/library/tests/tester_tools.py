"""What the testers share: their cases, VTK output, and the record that makes each a regression test."""

import json
import sys
from pathlib import Path

import numpy as np


def broadcasting(function):
    return lambda *point: (
        function(*map(np.asarray, point)) + np.zeros(np.broadcast(*point).shape)
    )


def last_frame(case, result):
    """The nodes along each axis, and the real fields at the end of a run."""
    nodes, fields = [np.asarray(result[axis]) for axis in case.domain], {}
    for name in (name for name in case.source if name in result):
        values = np.asarray(result[name] if case.times is None else result[name][-1])
        is_complex = np.iscomplexobj(values)
        fields |= (
            {f"{name}_real": values.real, f"{name}_imag": values.imag}
            if is_complex
            else {name: values}
        )
    return nodes, fields


def write_vtk(path, nodes, fields):
    nodes = [*nodes, *[[0.0]] * (3 - len(nodes))]
    with Path(path).open("w", encoding="utf-8") as file:
        file.write(
            "# vtk DataFile Version 4.2\ntest case\nASCII\nDATASET RECTILINEAR_GRID\n"
        )
        file.write(f"DIMENSIONS {' '.join(str(len(axis)) for axis in nodes)}\n")
        for letter, axis in zip("XYZ", nodes, strict=True):
            file.write(f"{letter}_COORDINATES {len(axis)} double\n")
            np.savetxt(file, axis, "%.12g")
        file.write(f"POINT_DATA {np.prod([len(axis) for axis in nodes])}\n")
        for name, values in fields.items():
            file.write(f"SCALARS {name} double 1\nLOOKUP_TABLE default\n")
            np.savetxt(file, values.ravel(order="F"), "%.12g")


def probes(solve, case):
    """Each field at 41 scattered nodes."""
    fields = last_frame(case, solve(case))[1]
    places = (np.arange(1, 42) * 0.6180339887498949) % 1
    return {
        name: values.ravel()[(places * values.size).astype(int)].tolist()
        for name, values in fields.items()
    }


def assert_as_recorded(solve, written_case, tester):
    """The record was made when the module passed verification."""
    record = json.loads(Path(tester).with_suffix(".json").read_text(encoding="utf-8"))
    found = probes(solve, written_case(record["n"]))
    noise = 1e-6 * np.abs(list(record["probes"].values())).max()
    for name, values in record["probes"].items():
        np.testing.assert_allclose(
            found[name],
            values,
            rtol=0,
            atol=1e-4 * np.abs(values).max() + noise,
            err_msg=name,
        )


def main(solve, written_case, n, tester):
    """Write the test case to NAME.vtk in the current folder; with --record, a new record too."""
    case, name = written_case(n), Path(tester).stem
    write_vtk(f"{name}.vtk", *last_frame(case, solve(case)))
    if "--record" in sys.argv:
        # A coarse grid keeps the test quick, if the method is stable on it.
        coarse = max(8, n // 3)
        try:
            record = {"n": coarse, "probes": probes(solve, written_case(coarse))}
            text = json.dumps({"format": 1, **record}, allow_nan=False)
        except (ArithmeticError, RuntimeError, ValueError):
            text = json.dumps(
                {"format": 1, "n": n, "probes": probes(solve, case)}, allow_nan=False
            )
        Path(f"{name}.json").write_text(text + "\n", encoding="utf-8")
