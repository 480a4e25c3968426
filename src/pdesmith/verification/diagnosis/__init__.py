"""From a solver's errors to their cause. Each module looks for one kind, in what the solver converges to."""

import numpy as np

from pdesmith.verification.diagnosis import equation, sides, spurious, timing
from pdesmith.verification.study import Study
from pdesmith.verification.verdict import Finding


def causes(study: Study) -> list[Finding]:
    """The likeliest first; none if the error fits no known fault.

    Wrong conditions leave the equation satisfied inside the domain, but a wrong equation often spoils the
    conditions as well. So the equation is blamed first.
    """
    if found := spurious.of_output(study) or spurious.rearranged(study) or timing.wrong_clock(study):
        return found
    with np.errstate(all="ignore"):
        found = [*timing.wrong_start(study), *equation.wrong_terms(study), *sides.wrong_sides(study)]
        return [*spurious.ignored_source(study), *found] or timing.lost_start(study)
