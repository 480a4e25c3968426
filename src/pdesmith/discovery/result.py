"""The result of `discover`."""

from collections.abc import Mapping
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pdesmith.discovery.holdout import Prediction, Score
from pdesmith.discovery.memory import Memory
from pdesmith.discovery.posing import write_problem
from pdesmith.discovery.writing import compact, in_full, latex, products_of
from pdesmith.language import to_text
from pdesmith.runs import FORMAT

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STATUSES = ("exhausted", "ambiguous", "accepted")


class Discovery:
    """The best equation for each field, whatever the status, and how sure it is.

    `status` is ``accepted``, ``ambiguous`` (rivals fit as well; see `alternatives` and `message`) or
    ``exhausted`` (nothing proposed explains the data). A system has the status of its weakest equation.
    """

    def __init__(self, memory: Memory, prediction: Prediction | str, source: Mapping[str, Any]) -> None:
        self._memory, self._prediction, self._source = memory, prediction, source
        self._samples = memory.observation.samples
        self._rulings = {field: memory.rulings[field] for field in self._samples.fields}
        self._weakest = min(self._rulings.values(), key=lambda ruling: STATUSES.index(ruling.status))

    @property
    def status(self) -> str:
        return self._weakest.status

    @property
    def ok(self) -> bool:
        return self.status == "accepted"

    @property
    def message(self) -> str:
        """Why the status is what it is, and what data would settle a doubt."""
        ruling = self._weakest
        where = f"for {ruling.best.candidate.field}, " * (len(self._rulings) > 1 and not self.ok)
        advice = (
            ruling.symmetry.advice
            if ruling.symmetry
            else "less noise, or a wider range of amplitudes and scales"
        )
        return where + ruling.reason + f"; data with {advice} would decide" * (self.status == "ambiguous")

    @property
    def equations(self) -> list[str]:
        """In the problem language, at full precision and with every derivative as a subscript."""
        return [in_full(ruling.best, self._samples.jets) for ruling in self._rulings.values()]

    @property
    def latex(self) -> list[str]:
        return [latex(ruling.best) for ruling in self._rulings.values()]

    @property
    def terms(self) -> list[dict[str, Any]]:
        """Each term of `equations`: its ``field``, ``term``, ``coefficient`` and ``standard_error``."""
        return [
            {
                "field": field,
                "term": to_text(p.expression),
                "coefficient": p.coefficient,
                "standard_error": p.standard_error,
            }
            for field, r in self._rulings.items()
            for p in products_of(r.best, self._samples.jets, r.standing.frame.covariance(r.best))
        ]

    @property
    def confidence(self) -> float:
        """100 (1 - √(1 - R²)) on held-out blocks."""
        return self._score.confidence

    @property
    def alternatives(self) -> list[str]:
        """Equations that the data does not rule out."""
        return [
            in_full(fit, self._samples.jets) for ruling in self._rulings.values() for fit in ruling.rivals
        ]

    def figures(self) -> dict[str, "Figure"]:
        """The Observer's panels by name, and what the equations leave in each window."""
        return self._memory.observation.figures()

    def save_problem(self, folder: str | PathLike[str]) -> Path:
        """Write ``problem.toml``, and beside it the initial and boundary values that it refers to."""
        return write_problem(Path(folder), self._samples, [ruling.best for ruling in self._rulings.values()])

    def to_dict(self) -> dict[str, Any]:
        memory = self._memory
        return {
            "format": FORMAT,
            "status": self.status,
            "message": self.message,
            "equations": self.equations,
            "latex": self.latex,
            "terms": self.terms,
            **self._score.to_dict(),
            "alternatives": self.alternatives,
            "prediction": None if isinstance(self._prediction, str) else asdict(self._prediction),
            "notes": self._notes(),
            "noise": memory.observation.noise(),
            "periodic": list(self._samples.periods),
            "evidence": memory.evidence and memory.evidence.model_dump(),
            "rounds": memory.round,
            "candidates": [
                {
                    "round": e.round,
                    "origin": e.origin,
                    "equation": e.equation,
                    **e.score.to_dict(),
                    "refused": e.refused,
                }
                for e in memory.entries
            ],
            **self._source,
        }

    def __str__(self) -> str:
        rivals = [f"  or {compact(fit)}" for ruling in self._rulings.values() for fit in ruling.rivals]
        lines = [
            f"{self.status}: {self.message}",
            *[f"  {compact(r.best)}" for r in self._rulings.values()],
            *rivals,
        ]
        lines.append(f"Confidence {self.confidence:.6g}% on held-out blocks.")
        if not isinstance(ahead := self._prediction, str):
            lines.append(
                f"Predicts t = {ahead.start:.4g} to {ahead.end:.4g} to a relative error of {ahead.error:.2g}."
            )
        return "\n".join(lines + self._artefacts())

    def __repr__(self) -> str:
        return f"Discovery({self.status}: {'; '.join(compact(r.best) for r in self._rulings.values())})"

    @property
    def _score(self) -> Score:
        return min((ruling.score for ruling in self._rulings.values()), key=lambda score: score.r2)

    def _artefacts(self) -> list[str]:
        return [
            f"{share:.1g} of {ruling.best.candidate.target} has the form and size of a finite-difference"
            " error on this grid, and is kept out of the equation."
            for ruling in self._rulings.values()
            if (share := ruling.standing.frame.artefact(ruling.best))
        ]

    def _notes(self) -> list[str]:
        notes = [f"Finalists for {field}: {ruling.simulation}." for field, ruling in self._rulings.items()]
        missing = [f"Held-out time: {self._prediction}."] if isinstance(self._prediction, str) else []
        return self._artefacts() + notes + missing
