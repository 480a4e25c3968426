"""A stack of TIFF images, in one file or one a file: the field's axes are t, z, y (the rows) and x."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, fromstring

import numpy as np
import tifffile
from numpy.typing import NDArray

from pdesmith.data.contents import Array, Caveat, Contents, check_size, variable
from pdesmith.data.files import permitted
from pdesmith.data.formats.tiff_scales import Scales, intensities, of_imagej, of_ome
from pdesmith.errors import InputError

COLOURS = ("red", "green", "blue")


def is_stack(path: Path) -> bool:
    """Several stacks are several experiments. Single images, and the files of an OME set, are one."""
    try:
        with _opened(path) as file:
            series = file.series[0]
            return not series.is_multifile and (bool(set(series.axes) - set("YXS")) or len(file.pages) > 1)
    except Exception:  # `read` reports the damage
        return False


def read(paths: Sequence[Path]) -> Contents:
    with _opened(paths[0]) as file:
        shape, axes = _layout(file)
        if file.series[0].is_multifile:
            if {path.name for path in paths[1:]} - {page.parent.filename for page in file.series[0]}:
                raise InputError("the files are not all of one OME set; name one file of each set")
            paths = paths[:1]
        check_size([(len(paths), *shape)])
        said = file.imagej_metadata or {}
    frames, scales = [], []
    for path in paths:
        with _opened(path) as file:
            if _layout(file) != (shape, axes):
                raise InputError(f"{path.name} differs in size from {paths[0].name}")
            if _grey_scale(file.imagej_metadata or {}) != _grey_scale(said):
                raise InputError(
                    f"the grey values of {path.name} and {paths[0].name} are calibrated differently"
                )
            frames.append(_pixels(file).reshape(shape))
            scales.append(_scales(file, dict(zip(axes, shape, strict=True))))
    if len({frame.dtype for frame in frames}) > 1:
        raise InputError("the images differ in their bits a pixel, so their values are not on one scale")
    values, axes = (np.stack(frames), "T" + axes) if paths[1:] else (frames[0], axes)
    return _variables(values, axes, _joined(scales, paths), said)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    log, silent = logging.getLogger("tifffile"), logging.NullHandler()
    log.addHandler(silent)  # `_layout` finds the damage that tifffile only logs
    try:
        with tifffile.TiffFile(path) as file:
            for name in {item.get("FileName", "") for item in _ome(file).iterfind(".//{*}UUID")}:
                permitted(path.parent / name)  # tifffile opens these by itself
            yield file
    finally:
        log.removeHandler(silent)


def _ome(file: Any) -> Element:
    with suppress(ParseError):
        return fromstring(file.ome_metadata or "")
    return Element("OME")


def _layout(file: Any) -> tuple[tuple[int, ...], str]:
    """Pages that were appended one by one are a series each."""
    first, *others = file.series
    if file.pages[0].photometric == tifffile.PHOTOMETRIC.PALETTE and not file.is_imagej:
        raise InputError("its pixels are entries of a colour table, not values; save it in grey")
    if any((other.shape, other.dtype) != (first.shape, first.dtype) for other in others):
        raise InputError("its pages differ in size or type")
    check_size([first.shape])
    if first.kind == "ome" and others and set(first.axes) - set("YXSC"):
        raise InputError(f"it holds {len(file.series)} separate stacks; save each in a file of its own")
    if first.kind == "ome" or first.is_multifile:
        if lost := sum(page is None for series in file.series for page in series):
            raise InputError(f"{lost:,} of its planes are missing: it is cut short, or a file of its set is")
    elif first.kind != "imagej" and _has_lost_pages(file):
        raise InputError("it is cut short: its last pages are missing")
    return ((len(file.series), *first.shape), "I" + first.axes) if others else (first.shape, first.axes)


def _has_lost_pages(file: Any) -> bool:
    """The last page of a whole file points to no next one."""
    file.filehandle.seek(file.pages.next_page_offset)
    is_last = file.filehandle.read(file.tiff.offsetsize) == bytes(file.tiff.offsetsize)
    return not is_last or (file.imagej_metadata or {}).get("images", 1) > len(file.pages) == 1


def _pixels(file: Any) -> NDArray[Any]:
    page = file.pages[0]
    if page.compression in tifffile.TIFF.DECOMPRESSORS and page.predictor in tifffile.TIFF.UNPREDICTORS:
        with suppress(ImportError):  # some codecs are listed, yet left out of the build
            return np.stack([series.asarray() for series in file.series])
    codec = f"the compression {getattr(page.compression, 'name', page.compression)}"
    codec += (
        f" and the predictor {getattr(page.predictor, 'name', page.predictor)}" if page.predictor > 1 else ""
    )
    if find_spec("imagecodecs") is None:
        raise InputError(f"it uses {codec}, which needs imagecodecs: run pip install imagecodecs")
    raise InputError(f"it uses {codec}, which imagecodecs cannot read; save it with Deflate or LZW")


def _grey_scale(said: dict[str, Any]) -> list[Any]:
    return [said.get(key) for key in ("cf", "vunit", "zeroclip", *(f"c{n}" for n in range(10)))]


def _scales(file: Any, sizes: dict[str, int]) -> Scales:
    scales = of_imagej(file.imagej_metadata or {}, file.pages.first.tags, sizes)
    if (pixels := _ome(file).find(".//{*}Pixels")) is not None:
        own = of_ome(pixels, sizes)
        scales = own if own.steps or own.nodes or not (scales.steps or scales.nodes) else scales
    if file.is_ome and "I" in sizes:
        scales.caveats.append("its OME description does not join its images, which are taken as frames")
    if file.pages.first.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
        scales.caveats.append("its values are read as stored, where 0 is white")
    scales.has_depth |= file.series[0].kind == "shaped"  # there a Z is the writer's own word
    return scales


def _joined(scales: Sequence[Scales], paths: Sequence[Path]) -> Scales:
    """Each file of a series may have its own time, and all must agree on the rest."""
    times = [own.nodes.pop("t", ([], "")) for own in scales]
    for path, own in zip(paths, scales, strict=True):
        if (own.steps or own.nodes) and (own.steps, own.nodes) != (scales[0].steps, scales[0].nodes):
            raise InputError(f"{path.name} differs in its scale or position from {paths[0].name}")
    nodes = [time for own, _ in times for time in own]
    if all(own and unit == times[0][1] for own, unit in times) and len(set(nodes)) == len(nodes) > 1:
        return replace(scales[0], nodes=scales[0].nodes | {"t": (nodes, times[0][1])})
    return scales[0]


def _channels(values: NDArray[Any], axes: str) -> tuple[dict[str, NDArray[Any]], str]:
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
    return channels, axes


def _dims(axes: str, has_depth: bool) -> tuple[tuple[str, ...], list[str]]:
    """The letter of each of tifffile's axes, and a caveat if the file leaves a doubt."""
    stack = axes.replace("Y", "").replace("X", "")
    if len(stack) > 2 or len(axes) - len(stack) != 2:
        raise InputError(f"its axes are {axes}; save it as frames, or as frames of slices (TZYX)")
    is_depth_first = stack[:1] == "Z" and (has_depth or len(stack) == 2)
    letters = iter("zt" if is_depth_first or stack[1:] == "T" else "tz")
    dims = tuple(axis.lower() if axis in "YX" else next(letters) for axis in axes)
    if stack == "Z" and not has_depth:
        return dims, ["its slices are taken as times; if they are depths, pass --axes z,y,x"]
    is_guessed = len(stack) == 2 and set(stack) != {"T", "Z"}
    return dims, [f"its axes are taken as {','.join(dims)}; --axes names them"] if is_guessed else []


def _variables(values: NDArray[Any], axes: str, scales: Scales, said: dict[str, Any]) -> Contents:
    channels, axes = _channels(values, axes)
    dims, doubts = _dims(axes, scales.has_depth)
    is_upward = "y" in scales.nodes and said.get("inverty")
    rows = "x runs along an image's rows, and y from its " + (
        "bottom row up" if is_upward else "top row down"
    )
    contents: Contents = {}
    for name, plane in channels.items():
        notes: list[str] = [*map(Caveat, [rows, *doubts, *scales.caveats])]
        if plane.dtype.kind == "u" and (share := np.mean(plane == np.iinfo(plane.dtype).max)) > 0.01:
            notes.append(f"{share:.0%} of the pixels of {name} are saturated")
        calibrated, unit = intensities(said, plane)
        if calibrated is not plane:
            notes.append("the grey values are converted by ImageJ's calibration")
        contents[name] = Array(
            calibrated.astype(np.uint8) if plane.dtype == bool else calibrated, dims, unit, tuple(notes)
        )
    for letter, (nodes, unit) in scales.nodes.items():
        contents[letter] = variable(nodes, (letter,), unit)
    return contents | {
        f"d{letter}": variable(step, units=unit) for letter, (step, unit) in scales.steps.items()
    }
