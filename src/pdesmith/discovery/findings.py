"""What a search ends with, whichever way it went about it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pdesmith.discovery.acceptance.checks import Check, decide
from pdesmith.discovery.holdout import Prediction, Score
from pdesmith.discovery.laws import Law
from pdesmith.discovery.memory import Memory
from pdesmith.discovery.samples import SampledFields

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class DataSet:
    """One of several, with the coefficients that it gives by itself."""

    name: str
    laws: Sequence[Law]
    agrees: bool


@dataclass(frozen=True)
class Findings:
    checks: Sequence[Check]
    praise: str
    """The message if every check is passed."""
    laws: Sequence[Law]
    """The best for each field, whatever the status."""
    score: Score
    memory: Memory
    source: Mapping[str, Any]
    """Who proposed, and at what cost."""
    alternatives: Sequence[Law] = ()
    prediction: Prediction | str = "not simulated"
    remarks: Sequence[str] = ()
    """Sentences that belong with the answer."""
    notes: Sequence[str] = ()
    """Sentences on how it was reached."""
    misfit: float | None = None
    """The share of the target that the laws leave unexplained, where that is more than noise."""
    hidden: float | None = None
    """The share of the target that a further term could explain and yet not be found."""
    data_sets: Sequence[DataSet] = ()
    coefficient_fields: xr.Dataset | None = None
    """Estimated coefficient fields, which `laws` refer to by name."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """Further keys of ``result.json``."""
    status: str = field(init=False)
    message: str = field(init=False)

    def __post_init__(self) -> None:
        vars(self)["status"], vars(self)["message"] = decide(self.checks, self.praise)

    @property
    def samples(self) -> SampledFields:
        """The data set that is shown, and from which a problem is posed."""
        return self.memory.observation.samples
