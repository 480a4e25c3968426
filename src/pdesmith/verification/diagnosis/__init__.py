"""From a solver's errors to their cause. Each module looks for one kind, in what the solver converges to."""

from dataclasses import dataclass

import numpy as np

from pdesmith.verification.diagnosis import equation, sides, spurious, stalls, timing
from pdesmith.verification.study import Study
from pdesmith.verification.verdict import Finding

_PLAIN_FAULTS = (
    spurious.of_output,
    spurious.rearranged,
    timing.wrong_labels,
    timing.wrong_clock,
    timing.wrong_frame,
)
"""Each of these accounts for the whole error."""


@dataclass(frozen=True)
class Diagnosis:
    causes: list[Finding]
    """Known faults that account for the error, the likeliest first."""
    hints: list[Finding]
    """What else is seen to be wrong."""

    @property
    def findings(self) -> list[Finding]:
        return [*self.causes, *self.hints]


def diagnose(study: Study) -> Diagnosis:
    """Wrong conditions leave the equation satisfied inside the domain, but a wrong equation often spoils
    the conditions as well. So the equation is blamed first."""
    for check in _PLAIN_FAULTS:
        if found := check(study):
            return Diagnosis(found, [])
    with np.errstate(all="ignore"):
        residuals, defects = equation.residuals(study), sides.wrong_sides(study)
    if defects and defects[0][0] > 1:
        residuals = [residual for residual in residuals if not residual.is_faint]
    terms = [finding for r in residuals if r.is_explained for finding in r.findings]
    vague = [finding for r in residuals if not r.is_explained for finding in r.findings]
    # A defect much smaller than the error cannot have caused it.
    is_side = bool(defects) and defects[0][0] > (1 if vague else 0.4)
    on_sides = [finding for _, finding in defects]
    causes = [*timing.wrong_start(study), *terms, *on_sides * is_side]
    hints = [*vague, *on_sides * (not is_side)]
    if not study.grid_grows and not terms and study.last.error < 0.1:
        return Diagnosis([], [stalls.fixed_grid(), *causes])
    if stall := stalls.fixed_step(study) or stalls.growth(study):
        hints.insert(0, stall)
    # Not if the error is at a few nodes, or on a region, whose sides are not measured.
    elif not (causes or vague) and study.last.peak < 15 * study.last.error and study.problem.is_box:
        causes = timing.lost_start(study)
    return Diagnosis(causes, hints or ([] if causes else [stalls.worst_place(study)]))
