"""The built-in analyst. Like a model, it knows only what the tools tell it."""

import math
from collections.abc import Generator
from typing import Any

import numpy as np

from pdesmith.analyst.error_model import fitted
from pdesmith.analyst.loop import MAX_EXPERIMENTS, Move, Results
from pdesmith.llm import Call

Run = dict[str, Any]
FEWEST_NODES = 8
CFL_LIMIT = 0.495
"""Just under forward Euler's limit for diffusion. It is lowered whenever a run proves unstable."""
MOST_GROWTH = 6
"""How far the fitted model is trusted: the factor by which nx may grow in one experiment."""
MARGIN = 0.9
MOST_REFUSALS = 3
FREE_CHOICE = {"method": "sdirk3", "order": 4}


class RuleAnalyst:
    def __init__(self, problem: str, tol: float, free: bool) -> None:
        self._problem, self._tol, self._free = problem, tol, free
        self._orders = (4, 3) if free else (2, 1)
        self._is_steady = False
        self._runs: list[Run] = []
        self._moves = self._investigation()

    def move(self, results: Results) -> Move:
        return self._moves.send(results[0][1].content) if results else next(self._moves)

    def _investigation(self) -> Generator[Move, Any]:
        """Each move is answered by the content of its one call, or by None if that was refused."""
        listed = yield Move("read the problem", [Call("", "list_problems", {})])
        self._is_steady = "t" not in listed["problems"][0]["domain"]
        action, nx, nt = (
            "probe a coarse grid",
            FEWEST_NODES,
            1 if self._is_steady else 8 if self._free else 100,
        )
        refusals = 0
        while len(self._runs) < MAX_EXPERIMENTS and refusals < MOST_REFUSALS:
            config = {"nx": nx, "nt": nt, **(FREE_CHOICE if self._free else {})}
            solved = yield Move(action, [Call("", "solve_pde", {"name": self._problem, "config": config})])
            if solved is None:
                refusals += 1
                last = self._runs[-1] if self._runs else {"nx": 2 * nx, "nt": nt}
                action, nx, nt = (
                    "meet the limits halfway",
                    math.isqrt(nx * last["nx"]),
                    math.isqrt(nt * last["nt"]),
                )
                continue
            run = yield Move(action, [Call("", "evaluate_solution", solved)])
            self._runs.append(run)
            if run["stable"] and run["max_error"] <= self._tol:
                yield Move(
                    f"nx = {nx} and nt = {nt} meet the tolerance; more experiments would only add cost."
                )
            action, nx, nt = self._next_setting()
        better = "`pdesmith solve`" if self._free else "--free"
        yield Move(f"This method does not reach the tolerance within the limits; {better} has better ones.")

    def _next_setting(self) -> tuple[str, int, int]:
        last, sound = self._runs[-1], [run for run in self._runs if not self._is_unstable(run)]
        nx, nt = last["nx"], last["nt"]
        if self._is_steady:
            growth = (last["max_error"] / (MARGIN * self._tol)) ** (1 / self._orders[0])
            return "scale grid to tolerance", 1 + math.ceil((nx - 1) * np.clip(growth, 1.1, MOST_GROWTH)), 1
        if self._is_unstable(last):
            if not sound and (self._free or last["cfl"] < CFL_LIMIT):  # the grid itself may be too coarse
                return "refine grid and steps", 2 * nx, max(4 * nt, self._stable_steps(2 * nx))
            return "shorten steps for stability", nx, max(math.ceil(1.2 * nt), self._stable_steps(nx))
        if len(sound) == 1:
            nx += nx // 4
            return "separate space from time", nx, max(round(2.5 * nt), self._stable_steps(nx))
        return "aim at cheapest setting", *self._cheapest(sound)

    def _cheapest(self, sound: list[Run]) -> tuple[int, int]:
        """The least nx*nt that the model puts within the tolerance, or else the best within reach."""
        orders = self._orders
        model = fitted([(run["nx"] - 1, run["nt"], run["max_error"]) for run in sound], orders)
        target = self._tol * MARGIN ** (len(sound) - 1)  # each miss widens the margin
        finest = max(run["nx"] for run in sound)
        # After one miss, stop counting on cancellation; after two, on shorter steps alone.
        coarsest = {2: FEWEST_NODES, 3: finest}.get(len(sound), 1.2 * finest)
        nodes = np.unique(np.geomspace(coarsest, MOST_GROWTH * finest, 300).round())[:, None]
        fewest = np.array([[self._stable_steps(int(count))] for count in nodes.flat])
        most = np.maximum(fewest, MOST_GROWTH ** (orders[0] / orders[1]) * max(run["nt"] for run in sound))
        steps = np.ceil(fewest * (most / fewest) ** np.linspace(0, 1, 600))
        errors = model(nodes - 1, steps)
        cost = np.where(errors <= max(target, 1.2 * errors.min()), nodes * steps, np.inf)
        row, column = np.unravel_index(cost.argmin(), cost.shape)
        return int(nodes[row, 0]), int(steps[row, column])

    def _is_unstable(self, run: Run) -> bool:
        """Blown up, or on its way: far worse than a run that was no finer in space or time."""
        coarser = [r for r in self._runs if r["nx"] <= run["nx"] and r["nt"] <= run["nt"]]
        return not run["stable"] or any(run["max_error"] > 4 * other["max_error"] for other in coarser)

    def _stable_steps(self, nx: int) -> int:
        """The CFL number is taken to be ``c*(nx - 1)^m/nt``, with c and m from the two finest grids."""
        grids = sorted({run["nx"] - 1: run["cfl"] * run["nt"] for run in self._runs}.items())
        cells, product = grids[-1]
        if self._free or not product:
            return 1
        power = 2.0
        if len(grids) > 1 and grids[-2][1]:
            power = max(power, math.log(product / grids[-2][1]) / math.log(cells / grids[-2][0]))
        limit = min(
            [
                CFL_LIMIT,
                *(run["cfl"] / 2.5 for run in self._runs if self._is_unstable(run) and run["cfl"] < 0.5),
            ]
        )
        return int(np.ceil(product * ((nx - 1) / cells) ** power / limit))
