"""A stack of TIFF images, in one file or one a file: the field's axes are t, y (the rows) and x."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from pdesmith.data.contents import Array, Contents, check_size, variable
from pdesmith.errors import InputError

COLOURS = ("red", "green", "blue")
_PILLOW_ONLY = ("LZW", "JPEG", "CCITTFAX4")
"""tifffile needs a large extra package for these, and Pillow comes with Matplotlib."""


def is_stack(path: Path) -> bool:
    """Several stacks are several experiments, and several single images are one."""
    try:
        with tifffile.TiffFile(path) as file:
            return any(axis not in "YXS" for axis in file.series[0].axes) or len(file.pages) > 1
    except Exception:  # `read` reports the damage
        return False


def read(paths: Sequence[Path]) -> Contents:
    with tifffile.TiffFile(paths[0]) as file:
        shape, axes = _layout(file)
        check_size([(len(paths), *shape)])
        places = _calibration(file)
    frames = []
    for path in paths:
        with tifffile.TiffFile(path) as file:
            if _layout(file) != (shape, axes):
                raise InputError(f"{path.name} differs in size from {paths[0].name}")
            frames.append(_pixels(file, path).reshape(shape))
    if len({frame.dtype for frame in frames}) > 1:
        raise InputError("the images differ in their bits a pixel, so their values are not on one scale")
    values, axes = (np.stack(frames), "T" + axes) if paths[1:] else (frames[0], axes)
    return _variables(values, axes, places)


def _layout(file: Any) -> tuple[tuple[int, ...], str]:
    """Pages that were appended one by one are a series each."""
    first, *others = file.series
    if file.pages[0].photometric == tifffile.PHOTOMETRIC.PALETTE and not file.is_imagej:
        raise InputError("its pixels are entries of a colour table, not values; save it in grey")
    if any((other.shape, other.dtype) != (first.shape, first.dtype) for other in others):
        raise InputError("its pages differ in size or type")
    return ((len(file.series), *first.shape), "I" + first.axes) if others else (first.shape, first.axes)


def _pixels(file: Any, path: Path) -> NDArray[Any]:
    if file.pages[0].compression.name not in _PILLOW_ONLY:
        return np.stack([series.asarray() for series in file.series])
    from PIL import Image, ImageSequence

    with Image.open(path) as image:
        return np.stack([np.array(page) for page in ImageSequence.Iterator(image)])


def _calibration(file: Any) -> dict[str, tuple[float, str]]:
    """The steps that ImageJ keeps. The resolution of any other image is that of a printer."""
    notes = file.imagej_metadata or {}
    steps: dict[str, tuple[float, str]] = {}
    unit = str(notes.get("unit", "")).replace("\\u00B5", "µ")
    for letter in "xy" if unit not in ("", "pixel", "inch") else "":
        pixels, length = file.pages[0].tags.valueof(f"{letter.upper()}Resolution", (0, 0))
        steps |= {letter: (length / pixels, unit)} if pixels else {}
    if steps and notes.get("spacing"):
        steps["z"] = (float(notes["spacing"]), unit)
    if notes.get("finterval"):
        steps["t"] = (float(notes["finterval"]), str(notes.get("tunit", "s")))
    return steps


def _variables(values: NDArray[Any], axes: str, steps: dict[str, tuple[float, str]]) -> Contents:
    channels = {"image": values}
    for mark in (mark for mark in "SC" if mark in axes):
        planes = np.moveaxis(values, axes.index(mark), 0)
        if len(channels) > 1 or (mark == "S" and len(planes) > 4):
            raise InputError("it has both colours and channels; save one channel in grey")
        names = [f"channel{number}" for number in range(1, len(planes) + 1)] if mark == "C" else COLOURS
        channels = dict(zip(names, planes[: 1 if mark == "S" and len(planes) == 2 else None], strict=False))
        values, axes = planes[0], axes.replace(mark, "")
        if all(np.array_equal(values, plane) for plane in channels.values()):
            channels = {"image": values}
    # ImageJ calls the frames of any plain stack slices, so a lone Z is time.
    dims = (*("t", "z")[: len(axes) - 2], "y", "x")
    if len(dims) != len(axes) or (len(axes) == 4 and axes[0] == "Z"):
        raise InputError(f"its axes are {axes}; save it as frames, or as frames of slices (TZYX)")
    notes = ("x runs along an image's rows, and y from its top row down",)
    contents: Contents = {}
    for name, plane in channels.items():
        is_clipped = plane.dtype.kind == "u" and (share := np.mean(plane == np.iinfo(plane.dtype).max)) > 0.01
        clipped = (f"{share:.0%} of the pixels of {name} are saturated",) if is_clipped else ()
        contents[name] = Array(
            plane.astype(np.uint8) if plane.dtype == bool else plane, dims, notes=notes + clipped
        )
    return contents | {f"d{letter}": variable(step, units=unit) for letter, (step, unit) in steps.items()}
