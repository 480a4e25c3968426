"""Our Radau stepper beside SUNDIALS' IDA and SciPy's Radau, on the same Chebyshev collocation equations.

Each gets the exact Jacobian, and its tolerance is lowered until its error is under the goal. SciPy takes
no algebraic rows, so its boundary values are eliminated by hand.
"""

import time
from functools import cache
from types import SimpleNamespace

import numpy as np
from scipy.integrate import solve_ivp
from sksundae.ida import IDA

from pdesmith.numerics.linear import dense_lu
from pdesmith.numerics.radau import Radau
from pdesmith.numerics.stepping import DyadicSteps, Step, march

TOLERANCES = 10.0 ** -np.arange(2, 13.5, 0.5)


def chebyshev(n):
    x = (1 - np.cos(np.pi * np.arange(n + 1) / n)) / 2
    weights = (-1.0) ** np.arange(n + 1) * np.r_[0.5, np.ones(n - 1), 0.5]
    first = np.outer(1 / weights, weights) / (x[:, None] - x + np.eye(n + 1))
    return x, first - np.diag(first.sum(axis=1))


class Semidiscrete:
    """``mass * y' = matrix @ y + source * y(1 - y)``, and ``y = exact`` in the rows without mass."""

    is_real = True

    def __init__(self, matrix, ends, exact, end, source=0.0):
        self.matrix, self.ends, self.exact, self.end, self.source = matrix, ends, exact, end, source
        self.mass = np.ones(len(matrix))
        self.mass[ends] = 0
        self.is_linear = self.has_fixed_jacobian = not source
        self.tolerance = None

    def rate(self, y):
        return y @ self.matrix.T + self.source * y * (1 - y)

    def slope(self, y):
        return self.matrix + np.diag(self.source * (1 - 2 * y))

    def residual(self, times, state):
        residual = state[1] - self.rate(state[0])
        residual[..., self.ends] = state[0][..., self.ends] - self.exact(times, self.ends)
        return residual

    def jacobian(self, shift, y):
        matrix = np.diag(shift * self.mass) - self.mass[:, None] * self.slope(y)
        matrix[self.ends, self.ends] = 1
        return matrix

    def linearised(self, time, state):
        inverse = cache(lambda shift: dense_lu(self.jacobian(shift, state[0][0])))
        return SimpleNamespace(is_factorised=True, solve=lambda shift, right, _: inverse(shift)(right))

    def constrained(self, times, values):
        return values

    def magnitudes(self, values):
        return abs(values).max().reshape(1)

    def aim(self, magnitudes):
        return np.full(1, self.tolerance)

    def start(self):
        y = self.exact(0.0, slice(None))
        return y, self.mass * self.rate(y) + (1 - self.mass) * self.exact(1e-20j, slice(None)).imag * 1e20


def fisher(n):
    x, first = chebyshev(n)
    x, first = 40 * x - 10, first / 40

    def front(t, at):
        return (1 + np.exp(np.add.outer(-5 * t / 6, x[at] / 6**0.5))) ** -2

    return Semidiscrete(first @ first, [0, n], front, end=8.0, source=1.0)


def wave(n):
    x, first = chebyshev(n)
    shape, zero = np.sin(3 * np.pi * x), np.zeros((n + 1, n + 1))

    def standing(t, at):
        both = np.multiply.outer(np.cos(3 * np.pi * t), np.r_[shape, 0 * x][at])
        return both - np.multiply.outer(np.sin(3 * np.pi * t), np.r_[0 * x, shape][at])

    matrix = np.block([[zero, 3 * np.pi * np.eye(n + 1)], [first @ first / (3 * np.pi), zero]])
    return Semidiscrete(matrix, [0, n, n + 1, 2 * n + 1], standing, end=4.0)


def ours(system, tolerance):
    system.tolerance, radau = tolerance, Radau(system, stages=5)

    def stepper(last, size):
        if step := radau(last, size):
            step.error = abs(radau.error(last, step)).max() / tolerance
        return step

    start = Step(0.0, [part[None] for part in system.start()])
    *_, last = march(stepper, DyadicSteps(5, system.end), start, [system.end])
    return last.state[0][0]


def ida(system, tolerance):
    def residual(t, y, rate, out):
        out[:] = system.residual(t, [y, rate])

    def jacobian(t, y, rate, residual, shift, out):
        out[:] = system.jacobian(shift, y)

    options = {"rtol": tolerance, "atol": tolerance, "max_num_steps": 50_000, "linsolver": "lapackdense"}
    solver = IDA(residual, jacfn=jacobian, algebraic_idx=system.ends, **options)
    solver.init_step(0.0, *system.start())
    return solver.step(system.end, tstop=system.end).y


def scipy_radau(system, tolerance):
    y, inner = system.start()[0], system.mass > 0

    def whole(t, values):
        y[inner], y[system.ends] = values, system.exact(t, system.ends)
        return y

    run = solve_ivp(
        lambda t, values: system.rate(whole(t, values))[inner],
        (0, system.end),
        y[inner],
        "Radau",
        jac=lambda t, values: system.slope(whole(t, values))[np.ix_(inner, inner)],
        rtol=tolerance,
        atol=tolerance,
    )
    return whole(system.end, run.y[:, -1])


def seconds_to_reach(goal, integrate, system):
    for tolerance in TOLERANCES:
        if abs(integrate(system, tolerance) - system.exact(system.end, slice(None))).max() < goal:
            times = []
            for _ in range(5):
                start = time.perf_counter()
                integrate(system, tolerance)
                times.append(time.perf_counter() - start)
            return min(times)
    return np.inf


if __name__ == "__main__":
    print("| problem | error | ours | IDA ÷ ours | SciPy ÷ ours |")
    for name, system in {"Fisher front": fisher(96), "standing wave": wave(32)}.items():
        for goal in (1e-4, 1e-6, 1e-9):
            own, *peers = (seconds_to_reach(goal, one, system) for one in (ours, ida, scipy_radau))
            ratios = " | ".join(f"{peer / own:.1f}" for peer in peers)
            print(f"| {name} | {goal:.0e} | {own * 1e3:.1f} ms | {ratios} |", flush=True)
