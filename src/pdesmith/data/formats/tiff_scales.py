"""What ImageJ and OME say about an image's axes and values. Any other resolution is that of a printer."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from pdesmith.errors import InputError

Quantity = tuple[float, str]


@dataclass
class Scales:
    steps: dict[str, Quantity] = field(default_factory=dict)
    """For the axes of which only the step is known."""
    nodes: dict[str, tuple[list[float], str]] = field(default_factory=dict)
    has_depth: bool = False
    """Whether the file shows that its slices lie in space. ImageJ calls the frames of any stack slices."""
    caveats: list[str] = field(default_factory=list)

    def place(self, letter: str, count: int, start: float, direction: int = 1) -> None:
        step, unit = self.steps.pop(letter)
        self.nodes[letter] = ((start + direction * step * np.arange(count)).tolist(), unit)


def of_imagej(said: Mapping[str, Any], tags: Any, sizes: Mapping[str, int]) -> Scales:
    scales, unit = Scales(), _unit(said, "unit")
    for letter in "xy" if unit not in ("", "pixel", "pixels", "inch") else "":
        pixels, length = tags.valueof(f"{letter.upper()}Resolution", (0, 0))
        if pixels:
            scales.steps[letter] = (length / pixels, _unit(said, f"{letter}unit") or unit)
    if scales.steps and said.get("spacing"):
        scales.steps["z"] = (float(said["spacing"]), _unit(said, "zunit") or unit)
        # Set Scale copies the width of a pixel to the spacing, whatever the stack is.
        is_copied = np.isclose(said["spacing"], scales.steps.get("x", [0])[0], rtol=1e-4, atol=0)
        scales.has_depth = not is_copied and not said.get("finterval")
    if said.get("finterval"):
        scales.steps["t"] = (float(said["finterval"]), _unit(said, "tunit") or "s")
    for letter, (step, _) in list(scales.steps.items()):
        origin, count = float(said.get(f"{letter}origin", 0)), sizes.get(letter.upper(), 1)  # in pixels
        if letter == "y" and said.get("inverty"):
            scales.place(letter, count, (origin or count - 1) * step, -1)
        elif origin or step < 0:
            scales.place(letter, count, -origin * step)
    return scales


def intensities(said: Mapping[str, Any], pixels: NDArray[Any]) -> tuple[NDArray[Any], str]:
    """The values under ImageJ's calibration function, and their unit."""
    unit = _unit(said, "vunit")
    unit = "" if unit.lower() == "gray value" else unit
    function = said.get("cf", 20)
    if function == 20 or pixels.dtype.kind not in "iu":  # 20 is none, and ImageJ applies none to floats
        return pixels, unit
    c = [float(said[f"c{n}"]) for n in range(10) if f"c{n}" in said]
    grey = pixels + (32768.0 if pixels.dtype == np.int16 else 0.0)  # ImageJ holds all as unsigned
    with np.errstate(all="ignore"):
        if function in (0, 1, 2, 3) and len(c) == function + 2:
            values = np.polynomial.polynomial.polyval(grey, c)
        elif function in (4, 5, 6) and len(c) == 2:
            if function == 4:
                values = c[0] * np.exp(c[1] * grey)
            else:
                values = c[0] * (grey ** c[1] if function == 5 else np.log(c[1] * grey))
        else:
            raise InputError(
                f"its grey values are calibrated by ImageJ's function {function}, which cannot be applied "
                "here; convert it in ImageJ with Image > Type > 32-bit"
            )
    return np.maximum(values, 0) if said.get("zeroclip") else values, unit


def of_ome(pixels: Element, sizes: Mapping[str, int]) -> Scales:
    scales = Scales()
    for letter in "xyzt":
        key, unit = ("TimeIncrement", "s") if letter == "t" else (f"PhysicalSize{letter.upper()}", "µm")
        if step := float(pixels.get(key, 0)):
            scales.steps[letter] = (step, pixels.get(f"{key}Unit", unit))
    planes = pixels.findall("{*}Plane")
    depths = _along(planes, "PositionZ", "Z", sizes, "")
    scales.has_depth = "z" in scales.steps or bool(depths)
    if depths and ("z" not in scales.steps or depths[1] == scales.steps["z"][1]):
        scales.nodes["z"] = depths
    clock = "Z" if "Z" in sizes and "T" not in sizes and not scales.has_depth else "T"
    if times := _along(planes, "DeltaT", clock, sizes, "s"):
        scales.nodes["t"] = times
        if len({plane.get("DeltaT") for plane in planes}) > len(times[0]):
            scales.caveats.append("each frame is taken to be at the time of its first slice and channel")
    elif len({plane.get("DeltaT") for plane in planes}) > 1 and clock in sizes:
        scales.caveats.append("the times of its planes are incomplete or repeat, and are not used")
    for letter in "xy":
        _add_origin(scales, letter, planes, sizes[letter.upper()])
    scales.steps = {letter: step for letter, step in scales.steps.items() if letter not in scales.nodes}
    return scales


def _along(
    planes: list[Element], key: str, axis: str, sizes: Mapping[str, int], unit: str
) -> tuple[list[float], str] | None:
    """A value for each place along `axis`, from the first plane of the other axes, if all differ."""
    others = [f"The{other}" for other in "ZTC" if other != axis]
    line = [p for p in planes if key in p.attrib and not any(int(p.get(other, 0)) for other in others)]
    values = [float(p.attrib[key]) for p in sorted(line, key=lambda p: int(p.get(f"The{axis}", 0)))]
    units = {plane.get(f"{key}Unit", unit) for plane in line}
    if len(units) > 1:
        raise InputError(f"its planes give {key} in different units: {', '.join(sorted(units))}")
    is_whole = len(set(values)) == len(values) == sizes.get(axis, 1) and (axis == "T" or axis in sizes)
    return (values, units.pop()) if is_whole else None


def _add_origin(scales: Scales, letter: str, planes: list[Element], count: int) -> None:
    key = f"Position{letter.upper()}"
    positions = [float(plane.attrib[key]) for plane in planes if key in plane.attrib]
    if not any(positions):
        return
    step, unit = scales.steps.get(letter, (0.0, ""))
    if any(plane.get(f"{key}Unit") != unit for plane in planes if key in plane.attrib):
        moves = ", though it moves" if np.ptp(positions) else ""
        scales.caveats.append(f"the stage's {key} is not in the pixels' unit, and is not used{moves}")
    elif np.ptp(positions) > abs(step) / 2:
        raise InputError(
            f"the stage moves by {np.ptp(positions):g} {unit} along {letter}, so a pixel does not stay "
            "at one place; register the frames first"
        )
    else:
        scales.place(letter, count, positions[0])
        scales.caveats.append(f"the stage's {key} is taken as the {letter} of the first pixel")


def _unit(said: Mapping[str, Any], key: str) -> str:
    """ImageJ writes µ as a Java escape."""
    return re.sub(r"\\u([0-9A-Fa-f]{4})", lambda found: chr(int(found[1], 16)), str(said.get(key, "")))
