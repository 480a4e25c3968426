"""A steady problem by five-point differences at cell centres, with a ghost cell beyond each side."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve


def along(ends, n, drift, low, high):
    """The nodes, the operator, and the weight of each side's data. A side keeps a*u + b*u_n = g."""
    h = (ends[1] - ends[0]) / n
    behind, ahead = -1 / h**2 - drift / (2 * h), -1 / h**2 + drift / (2 * h)
    middle, weights = np.full(n, 2 / h**2), []
    for index, neighbour, (a, b) in ((0, behind, low), (-1, ahead, high)):
        middle[index] += neighbour * (b / h - a / 2) / (b / h + a / 2)
        weights.append(-neighbour / (b / h + a / 2))
    operator = sparse.diags_array([np.full(n - 1, behind), middle, np.full(n - 1, ahead)], offsets=[-1, 0, 1])
    return ends[0] + h * (np.arange(n) + 0.5), operator, weights


def solve(case):
    n, (x0, x1), (y0, y1) = case.n, case.domain["x"], case.domain["y"]
    x, in_x, (west, east) = along((x0, x1), n, case.parameters["w"], (1, 0), (0, 1))
    y, in_y, (south, north) = along((y0, y1), n, 0, (3, 1), (1, 0))
    load = case.definitions["q"](x[:, None], y) + case.source["u"](x[:, None], y)
    load[0] += west * case.boundary["x-"]["u"](x0, y)
    load[-1] += east * case.boundary["x+"]["u"](x1, y)
    load[:, 0] += south * case.boundary["y-"]["u"](x, y0)
    load[:, -1] += north * case.boundary["y+"]["u"](x, y1)
    u = spsolve(sparse.kronsum(in_y, in_x, "csc"), load.ravel()).reshape(n, n)
    return {"x": x, "y": y, "u": u}
