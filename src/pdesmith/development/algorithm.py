"""The ``[algorithm]`` table: the scheme that a task asks for, and what it claims of it."""

import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from pdesmith.errors import InputError, suggestion

Method = Literal["lattice_boltzmann", "finite_difference", "finite_volume", "spectral"]
_SPELLINGS = {
    **dict.fromkeys(("single", "fp32"), "float32"),
    **dict.fromkeys(("double", "fp64"), "float64"),
    **dict.fromkeys(("heun", "rk2"), "ssprk2"),
    **dict.fromkeys(("forward_euler", "explicit_euler"), "euler"),
    "rk3": "ssprk3",
    "implicit_euler": "backward_euler",
    "semi_implicit": "imex",
    "eyre": "convex_splitting",
    "finite_differences": "finite_difference",
    "finite_volumes": "finite_volume",
    "fourier": "spectral",
    "vanleer": "van_leer",
}


class Algorithm(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    method: Method | None = None
    order: int | None = Field(None, ge=1, le=16)
    time_order: int | None = Field(None, ge=1, le=16)
    stepper: str | None = Field(None, pattern=r"^\w{1,40}$")
    cfl: float | None = Field(None, gt=0, le=100)
    reconstruction: Literal["constant", "muscl", "weno5"] | None = None
    limiter: Literal["minmod", "mc", "van_leer", "superbee"] | None = None
    flux: Literal["rusanov", "hll"] | None = None
    lattice: str | None = Field(None, pattern=r"^D[1-3]Q[0-9]{1,2}$")
    collision: Literal["BGK", "TRT", "MRT"] | None = None
    rates: dict[Literal["e", "epsilon", "q"], Annotated[float, Field(gt=0, lt=2)]] | None = None
    conserves: list[str] | None = None
    positive: list[str] | None = None
    precision: Literal["float32", "float64"] = "float64"
    cells: int | None = Field(None, ge=8, le=4096)
    open: bool = False
    rounds: int = Field(3, ge=1, le=10)

    @field_validator("lattice", "collision", mode="before")
    @classmethod
    def _upper(cls, value: Any) -> Any:
        return value.upper() if isinstance(value, str) else value

    @field_validator("method", "stepper", "reconstruction", "limiter", "flux", "precision", mode="before")
    @classmethod
    def _spelled(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        word = re.sub(r"[\s–-]+", "_", value.strip().lower())
        word = re.sub(r"(?<=ssp|etd)_(?=rk)|_(?=\d$)", "", word)
        return _SPELLINGS.get(word, word)

    @property
    def family(self) -> Method:
        """The method that is named, or else the one that the other keys belong to."""
        if self.method:
            return self.method
        if self.reconstruction or self.limiter or self.flux:
            return "finite_volume"
        if self.stepper and not (self.lattice or self.collision):
            return "spectral" if self.stepper in ("etdrk4", "convex_splitting") else "finite_difference"
        return "lattice_boltzmann"


def read_algorithm(table: Any) -> Algorithm:
    try:
        return Algorithm.model_validate(table)
    except ValidationError as error:
        first = error.errors()[0]
        key, keys = ".".join(map(str, first["loc"][:2])), Algorithm.model_fields
        if first["type"] == "extra_forbidden":
            hint = suggestion(key, keys) or f"; the keys are {', '.join(keys)}"
            raise InputError(f"algorithm.{key}: unknown key{hint}") from None
        examples = {"lattice": "write it like D2Q9", "stepper": "write it like rk4"}
        reason = examples.get(key) or first["msg"].replace("Input should", "it should")
        raise InputError(f"algorithm.{key}".rstrip(".") + f": {reason}, not {first['input']!r:.40}") from None
