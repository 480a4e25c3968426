"""FiPy: finite volumes with backward Euler steps."""

import fipy
import numpy as np


def solve(case):
    low, high = case.domain["x"]
    mesh = fipy.Grid1D(nx=case.n, dx=(high - low) / case.n) + np.array([[low]])
    x, faces = mesh.cellCenters.value[0], mesh.faceCenters.value[0]
    u = fipy.CellVariable(mesh, value=case.initial["u"](x))
    source, wall, slope = fipy.CellVariable(mesh), fipy.Variable(0.0), fipy.Variable(0.0)
    u.constrain(wall, mesh.facesLeft)
    k = fipy.FaceVariable(mesh, value=case.definitions["k"](0.0, faces))
    inflow = (mesh.facesRight * k * slope * mesh.faceNormals).divergence
    decay = fipy.ImplicitSourceTerm(case.parameters["r"])
    equation = fipy.TransientTerm() == fipy.DiffusionTerm(k) - decay + source + inflow
    frames, steps = [u.value.copy()], case.n // 8
    for start, end in zip(case.times[:-1], case.times[1:], strict=True):
        for t in np.linspace(start, end, steps + 1)[1:]:
            source.value = case.source["u"](t, x)
            wall.value, slope.value = case.boundary["x-"]["u"](t, low), case.boundary["x+"]["u"](t, high)
            equation.solve(u, dt=(end - start) / steps, solver=fipy.LinearLUSolver(tolerance=1e-12))
        frames.append(u.value.copy())
    return {"t": case.times, "x": x, "u": np.array(frames)}
