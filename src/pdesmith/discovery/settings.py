"""What a user may choose."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pdesmith.errors import InputError, suggestion
from pdesmith.language.equation import equations_in

PANELS = ("field", "slope", "rate", "spectrum", "extrema", "dispersion", "energy", "entropy")
MOST_ROUNDS = 20
MOST_HYPOTHESES = 50
_OPEN_END = re.compile(r"[-+]? *(\.\.\.|…|\\[lc]?dots) *$")


@dataclass(frozen=True)
class Settings:
    hypotheses: Sequence[str] = ()
    require: Sequence[str] = ()
    forbid: Sequence[str] = ()
    threshold: float = 80.0
    rounds: int = 3
    simulation_seconds: float = 6.0
    vision: bool = True
    without_panels: Sequence[str] = ()
    finite_differences: bool = False
    own_coefficients: bool = False
    unknown_fields: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.threshold <= 100:
            raise InputError(f"--threshold is a confidence from 0 to 100, not {self.threshold}")
        if not 1 <= self.rounds <= MOST_ROUNDS:
            raise InputError(f"--rounds must be from 1 to {MOST_ROUNDS}, not {self.rounds}")
        if not self.simulation_seconds >= 0:
            raise InputError(f"--simulation-seconds must be zero or more, not {self.simulation_seconds}")
        if len(self.hypotheses) > MOST_HYPOTHESES:
            raise InputError(f"{len(self.hypotheses)} hypotheses are past the limit of {MOST_HYPOTHESES}")
        for name in self.without_panels:
            if name not in PANELS:
                hint = suggestion(name, PANELS) or f"; the panels are {', '.join(PANELS)}"
                raise InputError(f"--without-panel: there is no panel {name!r}{hint}")

    @property
    def equations(self) -> list[str]:
        """A hypothesis for a system separates its equations with semicolons."""
        return [_OPEN_END.sub("", part) for text in self.hypotheses for part in equations_in(text)]

    @property
    def beginnings(self) -> list[str]:
        """The hypotheses that end in ``+ ...``: all equations must begin as they do."""
        parts = (part for text in self.hypotheses for part in equations_in(text))
        return [_OPEN_END.sub("", part) for part in parts if _OPEN_END.search(part)]

    @property
    def panels(self) -> list[str]:
        return [name for name in PANELS if name not in self.without_panels]
