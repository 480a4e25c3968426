"""The ways in which a solve ends without converging."""

from collections.abc import Callable

import numpy as np

from pdesmith.solving.refinement import Diagnosis
from pdesmith.solving.request import OutOfBudget, Unsuitable

INTERRUPTED = "interrupted"


def attempt(work: Callable[[], None], advice: Callable[[], str] = str) -> str:
    """Why `work` stopped short, or nothing if it did not. `advice` follows unless the problem is at fault."""
    with np.errstate(all="ignore"):
        try:
            work()
        except Diagnosis as diagnosis:
            return str(diagnosis)
        except (Unsuitable, OutOfBudget, MemoryError, KeyboardInterrupt) as error:
            stopped = {KeyboardInterrupt: INTERRUPTED, MemoryError: "the memory ran out"}.get(type(error))
            return (stopped or str(error)) + advice()
    return ""
