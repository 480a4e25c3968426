"""Riemann problems for a conservation law whose own solution has jumps. They need no known answer."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import sympy as sp

from pdesmith.verification.cases import Name, inputs_of
from pdesmith.verification.child import Array
from pdesmith.verification.diagnosis import balance
from pdesmith.verification.diagnosis.entropy import Characteristics, expansion_shocks
from pdesmith.verification.outputs import Output
from pdesmith.verification.refinement import PATIENT_WORK, Refinement
from pdesmith.verification.trials import StudyCase
from pdesmith.verification.verdict import Finding, Verdict

_FRAMES = 65
_BAND = (0.35, 0.65)
_FIRST_GRID = (0, 128, 32, 16)
_RIPPLE = 0.005
"""It sets off a scheme that is unstable for such a flow, which is then not judged on it."""


class RiemannCheck:
    def __init__(self, written: Refinement) -> None:
        """`written` holds the runs on the problem as written, whose extreme states are used."""
        self.bench, self.problem, output = written.bench, written.trial.problem, written.outputs[-1]
        states = np.stack([output.fields[name].ravel() for name in self.problem.fields], axis=-1).astype(
            float
        )
        first = np.stack([output.fields[name][0].ravel() for name in self.problem.fields], axis=-1).astype(
            float
        )
        self.scale = np.maximum(np.ptp(states, axis=0), 1e-3 * abs(states).max())
        pool = first if (np.ptp(first, axis=0) > 0.2 * self.scale).any() else states
        widest = (np.ptp(pool, axis=0) / self.scale).argmax()
        low, high = pool[pool[:, widest].argmin()], pool[pool[:, widest].argmax()]
        self.low, self.high = 0.85 * low + 0.15 * high, 0.03 * low + 0.97 * high  # unlike, for no symmetry

    def amend(self, passed: Verdict) -> Verdict:
        for axis in self.problem.axes:
            waves = Characteristics(self.problem, axis)
            if waves.may_break:
                for name, findings in self._trials(waves):
                    if findings:
                        message = f"the solver passes on smooth data, but not a test of {name}"
                        return replace(
                            passed, status="failed", message=message, findings=(*findings, *passed.findings)
                        )
                    told = f"{name} along {axis}"
                    passed = passed._having(
                        untested=[f"{told}: the solver gives no usable result for it"]
                        if findings is None
                        else [],
                        tested=[] if findings is None else [told],
                    )
        return passed

    def _trials(self, waves: Characteristics) -> Iterator[tuple[str, list[Finding] | None]]:
        outputs = self._solved(waves, self.low, self.high, "shock")
        yield (
            "shock speeds in a Riemann problem",
            balance.imbalances(self.problem, outputs) if outputs else None,
        )
        if fan := waves.transonic_fan(self.high, self.scale) or waves.transonic_fan(self.low, self.scale):
            # These states may be unlike any of the problem's, so only an otherwise sound result is judged.
            outputs = self._solved(waves, *fan, "transonic fan")
            is_sound = (
                outputs and _is_calm(waves, outputs[-1]) and not balance.imbalances(self.problem, outputs)
            )
            yield (
                "the entropy condition in a transonic fan",
                expansion_shocks(waves, outputs) if outputs and is_sound else None,
            )

    def _solved(self, waves: Characteristics, outer: Array, inner: Array, name: str) -> list[Output] | None:
        problem, x = self.problem, sp.Symbol(waves.axis)
        (low, high), (start, end) = problem.domain[waves.axis], problem.domain["t"]
        fastest = abs(waves.waves(np.linspace(outer, inner, 9))[0]).max()
        if not 0 < fastest < np.inf:
            return None
        place = (x - low) / (high - low)
        band = sp.Piecewise((1, (place > _BAND[0]) & (place < _BAND[1])), (0, True))
        share = band + _RIPPLE * (1 - 2 * band) * sp.sin(3 * sp.pi * place) ** 2
        data: dict[Name, sp.Expr] = {
            ("initial", f): float(a) + float(b - a) * share
            for f, a, b in zip(problem.fields, outer, inner, strict=True)
        }
        times = np.linspace(start, min(end, start + 0.15 * (high - low) / fastest), _FRAMES)
        first = _FIRST_GRID[len(problem.axes)]
        refinement = Refinement(self.bench, StudyCase(name, inputs_of(problem, times, data), None), first)
        while refinement.refine(4 * first, 4 * PATIENT_WORK) and not refinement.crashes:
            pass
        return refinement.outputs if len(refinement.outputs) == 3 else None


def _is_calm(waves: Characteristics, output: Output) -> bool:
    """Whether the total variation is about that of the data, away from the sides."""
    speeds = waves.along(output)
    count = speeds.shape[1]
    variations = abs(np.diff(speeds[:, count // 5 : -count // 5], axis=1)).sum(axis=(1, 2))
    return bool(variations[-1] < 3 * variations[0])
