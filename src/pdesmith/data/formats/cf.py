"""The CF conventions. xarray unpacks and masks declared fill values, but no range and no default fill."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from pdesmith.data.contents import Caveat, Unusable

DEFAULT_FILLS = {
    "i1": -127,
    "u1": 255,
    "i2": -32767,
    "u2": 65535,
    "i4": -2147483647,
    "u4": 4294967295,
    "i8": -9223372036854775806,
    "u8": 18446744073709551614,
    "f4": 9.969209968386869e36,
    "f8": 9.969209968386869e36,
}
"""What NetCDF leaves in values that were never written."""
PACKING = ("scale_factor", "add_offset")
LIMITS = ("valid_range", "valid_min", "valid_max")


def text_of(attribute: Any) -> str:
    value = np.ravel(attribute)[0] if np.size(attribute) else ""
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def are_unpacked(limits: Any, stored: np.dtype[Any]) -> bool:
    """CF wants limits in the stored type. Unidata reads floating-point limits on integers as unpacked."""
    return bool(np.asarray(limits).dtype.kind == "f" and stored.kind != "f")


@dataclass(frozen=True)
class Coding:
    """How a variable's stored numbers give its values."""

    name: str
    attributes: Mapping[str, Any]
    """Those that xarray applies."""
    fill: float | None
    limits: tuple[float, float] | None
    is_limited_unpacked: bool

    @classmethod
    def of(
        cls,
        name: str,
        dtype: np.dtype[Any],
        given: Mapping[str, Any],
        is_prefilled: bool,
        is_coordinate: bool,
    ) -> "Coding | Unusable":
        numbers: dict[str, Any] = {}
        has_limits = dtype.kind in "fiu" and not is_coordinate  # CF lets no coordinate have missing values
        for key in ("_FillValue", "missing_value", *PACKING, *(LIMITS if has_limits else ())):
            try:
                if key in given and np.size(given[key]) and not np.isnan(value := _number(given[key])).all():
                    numbers[key] = value
            except (TypeError, ValueError):
                if key in PACKING:  # a marker or a limit that is no number matches no value
                    return Unusable(f"has the {key} {text_of(given[key])!r:.40}, which is no number", True)
        is_unsigned = dtype.kind == "i" and text_of(given.get("_Unsigned", "")) == "true"
        has_fill = dtype.kind == "f" or (is_prefilled and "_FillValue" not in given and not is_unsigned)
        declared = {key: numbers.pop(key) for key in LIMITS if key in numbers}
        ends = declared.get("valid_range", [declared.get("valid_min"), declared.get("valid_max")])
        if np.size(ends) != 2:
            return Unusable("has a valid_range that is not two numbers", True)
        is_unpacked = any(key in numbers for key in PACKING) and any(
            are_unpacked(limit, dtype) for limit in declared.values()
        )
        low, high = (
            infinite if end is None else _comparable(end, dtype, is_unsigned)
            for end, infinite in zip(ends, (-np.inf, np.inf), strict=True)
        )
        return cls(
            name,
            numbers | ({"_Unsigned": text_of(given["_Unsigned"])} if "_Unsigned" in given else {}),
            DEFAULT_FILLS.get(dtype.str[1:]) if has_fill else None,
            (low, high) if declared else None,
            is_unpacked,
        )

    def decoded(self, stored: NDArray[Any]) -> tuple[NDArray[Any], tuple[str, ...]]:
        """The values, and notes on those that the range or the default fill makes missing."""
        values, notes = self._unpacked(stored), []
        for reason, mask in self._masks(stored, values).items():
            if mask.any() and (count := np.count_nonzero(mask & ~np.isnan(values))):
                values = np.where(mask, np.nan, values)
                notes.append(Caveat(f"{count:,} values of {self.name} {reason}, and count as missing"))
        return values, tuple(notes)

    def decoded_type(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        unpacked = self._unpacked(np.zeros(1, dtype)).dtype
        return np.result_type(unpacked, np.nan) if self.fill or self.limits else unpacked

    def rules(self) -> tuple[str, ...]:
        """The notes for an array that is too large to count in."""
        reasons = [self._outside] if self.limits else []
        if self.fill and abs(self.fill) < 2**64:  # no measurement equals the fill of floats
            reasons.append(self._unwritten)
        return tuple(Caveat(f"any values of {self.name} that {why} count as missing") for why in reasons)

    @property
    def _unwritten(self) -> str:
        return f"equal NetCDF's default fill value, {self.fill:.10g}"

    @property
    def _outside(self) -> str:
        is_packed = any(key in self.attributes for key in PACKING)
        scale = " once unpacked" if self.is_limited_unpacked else " as packed" if is_packed else ""
        return "lie outside its valid range, {:g} to {:g}".format(*self.limits or ()) + scale

    def _masks(self, stored: NDArray[Any], values: NDArray[Any]) -> dict[str, NDArray[np.bool_]]:
        masks = {self._unwritten: stored == self.fill} if self.fill else {}
        if self.limits:
            if stored.dtype.kind == "i" and self.attributes.get("_Unsigned") == "true":
                stored = stored.astype(f"u{stored.itemsize}")
            # Packing rounds a value on a limit by up to half a step.
            slack = abs(self.attributes.get("scale_factor", 1)) / 2 if self.is_limited_unpacked else 0
            judged = values if self.is_limited_unpacked else stored
            masks[self._outside] = (judged < self.limits[0] - slack) | (judged > self.limits[1] + slack)
        return masks

    def _unpacked(self, stored: NDArray[Any]) -> NDArray[Any]:
        if not self.attributes:
            return stored
        dims = [f"axis{axis}" for axis in range(stored.ndim)]
        coded = xr.Dataset({"values": (dims, stored, self.attributes)})
        return xr.decode_cf(coded, decode_times=False, decode_timedelta=False)["values"].to_numpy()


def _number(attribute: Any) -> Any:
    """Some programs write these attributes as text."""
    value = np.asarray(attribute)
    if value.dtype.kind in "SUO":
        value = np.array(text_of(value).replace(",", " ").split(), float)
    return np.squeeze(value)[()]


def _comparable(limit: Any, dtype: np.dtype[Any], is_unsigned: bool) -> Any:
    """A classic file has no unsigned types, so there a limit of 255 is stored as -1."""
    is_wrapped = is_unsigned and limit.dtype.kind == "i" and limit < 0
    return limit.item() + (2 ** (8 * dtype.itemsize) if is_wrapped else 0)
