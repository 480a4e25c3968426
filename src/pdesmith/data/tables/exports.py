"""What the exports of common instruments and programs declare above their values.

Each description turns the top of a file into a `TextLayout` for the one table reader, and reads no values.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from pdesmith.data.coordinates import letter_of
from pdesmith.data.tables.head import Head, cells_of, names_in
from pdesmith.data.tables.numbers import is_number, number
from pdesmith.errors import InputError

MOST_TITLES = 5
"""So many lines may have been put above an export. Empty ones do not count."""
_FILLED = re.compile(r"[^\s,;]")


@dataclass(frozen=True)
class TextLayout:
    head: Head
    """A column whose header is None holds no readings."""
    separator: str
    decimal: str | None = "."
    time_base: tuple[float, float] | None = None
    """The first row's time and the step, in seconds, where no column has them."""
    rewrite: Callable[[str], str] | None = None
    """Turns the text from the first row of values on into a plain table, line for line."""
    is_padded: bool = True
    """Whether a value may begin with a space."""


@dataclass(frozen=True)
class Top:
    name: str
    lines: Sequence[str]
    """Those that are not empty."""
    separator: str

    def row(self, index: int) -> list[str]:
        return [cell.strip() for cell in cells_of(self.lines[index], self.separator)]

    def index(self, pattern: str) -> int | None:
        return next((index for index, line in enumerate(self.lines) if re.match(pattern, line)), None)

    def setting(self, key: str) -> list[str]:
        """The row that begins with `key`, whose cells stand above their columns."""
        index = self.index(rf'"?{key}\b')
        return [] if index is None else self.row(index)

    def first_values(self) -> int:
        if (index := self.index(r"\s*[-+]?\.?\d")) is None:
            raise InputError("it holds no rows of numbers")
        return index


def described(name: str, text: str, separator: str, header_rows: int | None) -> TextLayout | None:
    """None for any other table, and if the user's `header_rows` shows that the description does not hold."""
    first = [line for line in text[:100_000].split("\n") if _FILLED.search(line)]
    starts = ["\n".join(first[titles:]) for titles in range(MOST_TITLES + 1)]
    matches = (
        (n, export) for export in EXPORTS for n, start in enumerate(starts) if re.match(export[1], start)
    )
    if (found := next(matches, None)) is None:
        return None
    titles, (program, _, describe) = found
    places, lines = zip(
        *[pair for pair in enumerate(text.split("\n")) if _FILLED.search(pair[1])][titles:], strict=True
    )
    try:
        layout = describe(Top(name, lines, separator))
        start = places[layout.head.start]
    except (IndexError, ValueError) as error:
        if header_rows is not None:
            return None
        cause = error if isinstance(error, InputError) else f"it begins like {program}, but goes on otherwise"
        raise InputError(f"{cause}; with --header-rows it is read as a plain table") from None
    head = replace(layout.head, start=start, notes=(f"the file is read as {program}",))
    return replace(layout, head=head) if header_rows in (None, start) else None


def _openfoam(top: Top) -> TextLayout:
    start = top.first_values()
    comments = "\n".join(top.lines[:start])
    axes = [line.split() for line in re.findall(r"(?m)^#\s+[xyz]\s(.*)", comments)]  # before version 2.3
    probes = [place.split() for place in re.findall(r"Probe \d+ \((.*?)\)", comments)]
    places = [f"x={x}, y={y}, z={z}" for x, y, z in probes or zip(*axes, strict=True)]
    size = len(group[1].split()) if (group := re.search(r"\((.*?)\)", top.lines[start])) else 1
    parts = {1: [""], 3: ["_x", "_y", "_z"]}.get(size) or [f"_{part}" for part in range(size)]
    field = re.sub(r"\W", "_", top.name)
    header = ["t", *(f"{field}{part} @ {place}" for place in places for part in parts)]
    return TextLayout(Head(start, header), " ", rewrite=partial(re.sub, "[()]", " ") if group else None)


def _comsol(top: Top) -> TextLayout:
    if top.index(r"% (Grid|Coordinates)\s*$") is not None:
        raise InputError("it is in COMSOL's grid or sectionwise format; export it as a spreadsheet")
    start = top.first_values()
    line, count = top.lines[start - 1].lstrip("% ").rstrip(), len(top.row(start))
    # A name that fills its column is parted from the next by a single space.
    padded = re.findall(r"(\S.*?(?:Probe \d+|Point: \(.*?\)|@ (?:\d+: )?\S+(?:(?<=,) \S+)*|(?=  )|$))", line)
    options = [padded, names_in(line)] if top.separator == " " else [cells_of(line, top.separator)]
    names = next((names for names in options if len(names) == count), None)
    if names is None:
        raise InputError(f"the header does not part into {count} names; export the table as CSV")
    length = re.findall(r"(?m)^% Length unit\W+([^\s,;]+)", "\n".join(top.lines[:start]))
    quantities = [name.partition(" (")[0] for name in names]

    def label(name: str) -> str:
        if length and re.fullmatch("[xyzrXYZR]", name):
            return f"{name} [{length[0]}]"
        if not (found := re.fullmatch(r"(.*?) \((.*?)\), ([^=]*)", name)):
            return name
        quantity, unit, probe = found.groups()
        if place := re.fullmatch(r"Point: \((.*)\)", probe):
            nodes = zip("xyz", place[1].split(","), strict=False)
            return f"{quantity} [{unit}] @ " + ", ".join(f"{axis}={node.strip()}" for axis, node in nodes)
        return f"{quantity} {probe} [{unit}]" if quantities.count(quantity) > 1 else f"{quantity} [{unit}]"

    return TextLayout(Head(start, [*map(label, names)]), top.separator)


def _toa5(top: Top) -> TextLayout:
    units = (re.sub(r"(?i)^deg ?([CF])$", r"°\1", unit) for unit in [*top.row(2), *[""] * len(top.row(1))])
    header = [None if n == "RECORD" else f"{n} [{unit}]" for n, unit in zip(top.row(1), units, strict=False)]
    return TextLayout(Head(4, header), top.separator, "." if top.separator == "," else None)


def _hobo(top: Top) -> TextLayout:
    """A header ends with the logger's serial number. An event, such as a download, has a row of its own."""
    names = top.index('"?#') or 0
    head = Head(names + 1, [name.partition(" (LGR")[0] for name in top.row(names)])
    events = re.compile(r"(?m)^\d+\W.*:\d\d( [AP]M)?([,;\t](Logged)?)+$")
    return TextLayout(head, top.separator, decimal=None, rewrite=partial(events.sub, ""))


def _labview(top: Top) -> TextLayout:
    top = replace(top, separator="," if top.index("Separator.Comma") else "\t")
    if (names := top.index("X_Value")) is None:
        raise InputError("it has no row of channel names, which begins with X_Value")
    decimal = "," if top.index("Decimal_Separator\t,") else "."
    dimension, unit = (
        [*filter(None, top.setting(key)), "", ""][1] for key in ("X_Dimension", "X_Unit_Label")
    )
    abscissa = f"t [{unit or 's'}]" if dimension in ("Time", "") else f"{dimension} [{unit}]"
    units = dict(enumerate(top.setting("Y_Unit_Label")))
    header = [
        abscissa if name == "X_Value" else None if name == "Comment" else f"{name} [{units.get(place, '')}]"
        for place, name in enumerate(top.row(names))
    ]
    bases = [[number(cell, decimal) for cell in top.setting(key)[1:] if cell] for key in ("X0", "Delta_X")]
    if not top.index("X_Columns.Multi") and len(set(bases[1])) > 1:
        raise InputError("its channels have different steps, Delta_X; save it with an X column for each")
    if not top.index("X_Columns.No"):  # the headers of later segments are passed over
        return TextLayout(
            Head(names + 1, header), top.separator, decimal, None, partial(re.sub, r"(?m)^[A-Z*].*", "")
        )
    if dimension not in ("Time", "") or sum(line.startswith("X_Value") for line in top.lines) > 1:
        raise InputError("it has no X column, and is not one segment in time; save it with an X column")
    return TextLayout(
        Head(names + 1, [None, *header[1:]]), top.separator, decimal, _base(bases[0][0], bases[1][0])
    )


def _rigol(top: Top) -> TextLayout:
    """The column X counts the samples."""
    names, units = top.row(0), top.row(1)
    end = names.index("Start")
    header = [None, *(f"{name} [{unit}]" for name, unit in zip(names[1:end], units[1:end], strict=True))]
    start, step = _base(units[end], units[end + 1])
    return TextLayout(Head(2, header), ",", time_base=(start + step * float(top.row(2)[0]), step))


def _rigol_without_count(top: Top) -> TextLayout:
    names, start, step = re.split(r"s?,\s*t(?:0|Inc) *=", top.lines[0].rstrip("s, "))
    return TextLayout(Head(1, names.split(",")), ",", time_base=_base(start, step))


def _keysight(top: Top) -> TextLayout:
    """The channels are headed by their bare numbers."""
    names = ["t", *(f"CH{name}" if name.isdigit() else name for name in top.row(0)[1:])]
    return TextLayout(Head(2, names, top.row(1)), ",")


def _tektronix_side_by_side(top: Top) -> TextLayout:
    """Each channel has three columns of settings, then its times and its values, then an empty one."""
    top = replace(top, separator=",")
    header: list[str | None] = []
    for first in range(0, len(top.row(0)) - 4, 6):
        name, unit = ([*top.setting(key)[first + 1 :], ""][0] for key in ("Source", "Vertical Units"))
        header += [None, None, None, "t [s]", f"{name or 'CH'} [{unit}]", None]
    return TextLayout(Head(0, header), ",")


def _tektronix_or_siglent(top: Top) -> TextLayout:
    start = top.first_values()
    names = [*filter(None, top.row(start - 1))]
    across, up = (
        [cell.rpartition(":")[2] for cell in top.setting(key) if cell not in ("", key)]
        for key in ("Horizontal Units", "Vertical Units")
    )
    return TextLayout(
        Head(start, names, [*(across or ["s"])[:1], *up] if len(up) == len(names) - 1 else ()), ","
    )


def _yokogawa(top: Top) -> TextLayout:
    start = top.index(",") or top.first_values()
    names, units, origin, step = (
        top.setting(key)[1:] for key in ("TraceName", "VUnit", "HOffset", "HResolution")
    )
    header = [None, *(f"{name} [{unit}]" for name, unit in zip(names, units, strict=True) if name)]
    return TextLayout(Head(start, header), ",", time_base=_base(origin[0], step[0]))


def _graphtec(top: Top) -> TextLayout:
    """The milliseconds of each time have a column of their own."""
    start = top.first_values()
    labels = list(zip(top.row(start - 2), top.row(start - 1), strict=False))[3:]
    header = [None, "time", None, *(None if n.startswith("Alarm") else f"{n} [{unit}]" for n, unit in labels)]
    join = partial(re.compile(r"(:\d\d),(\d+),").sub, lambda found: f"{found[1]}.{found[2]:0>3},,")
    return TextLayout(Head(start, header), ",", rewrite=join)


def _spice(top: Top) -> TextLayout:
    """In V(out) the brackets hold a node, not a unit."""
    units = {"V": "V", "I": "A"}
    return TextLayout(
        Head(1, ["t [s]", *(f"{name} [{units.get(name[:1], '')}]" for name in top.row(0)[1:])]), "\t"
    )


def _grace(top: Top) -> TextLayout:
    start = top.first_values()
    said = dict(
        re.findall(r'(?m)^@ *(xaxis|yaxis|s\d+) +(?:label|legend) +"(.*)"', "\n".join(top.lines[:start]))
    )
    count = len(top.lines[start].split()) - 1
    unit = found[0] if (found := re.search(r"\([^(),]*\)$", said.get("yaxis", ""))) and count == 1 else "[]"
    names = (f"{said.get(f's{number}', f's{number}')} {unit}" for number in range(count))
    return TextLayout(Head(start, [said.get("xaxis", ""), *names]), " ")


def _paraview(top: Top) -> TextLayout:
    """Points:0 is x, and U:1 is U_y."""
    names = [re.sub(r"[:_]([012])$", lambda found: "_" + "xyz"[int(found[1])], name) for name in top.row(0)]
    unused = re.compile(r"vtk.*|arc_length|TimeStep|(Point|Cell) ID|.*_Magnitude")
    return TextLayout(
        Head(1, [None if unused.fullmatch(n) else n.removeprefix("Points_") for n in names]), ","
    )


def _fluent(top: Top) -> TextLayout:
    names = re.findall('"(.*?)"', top.lines[2])
    return TextLayout(Head(3, [None if n == "Time Step" and "flow-time" in names else n for n in names]), " ")


def _tecplot(top: Top) -> TextLayout:
    text = "\n".join(top.lines[: top.first_values()])
    listed = re.split(r"(?im)^\s*(?:zone|datasetauxdata|#)", re.split(r"(?i)variables\s*=", text)[1])[0]
    names = ["".join(parts) for parts in re.findall(r"""\"([^"]*)"|'([^']*)'|([^\s,]+)""", listed)]
    is_timed = "solutiontime" in text.lower() and not any(letter_of(n) == "t" and n != "T" for n in names)
    return TextLayout(
        Head(0, ["t", *names] if is_timed else names),
        " ",
        rewrite=lambda text: "\n".join(_tecplot_points(text, len(names), is_timed)),
    )


def _tecplot_points(text: str, count: int, is_timed: bool) -> Iterator[str]:
    """The points of every zone, after its time. The elements that follow a mesh's nodes are left out."""
    zone, left = "", None
    for place, line in enumerate(text.split("\n"), 1):
        cells = line.replace(",", " ").split()
        if not cells or not is_number(cells[0]):
            if line.lstrip().upper().startswith("ZONE"):
                zone, left = "", None
            zone += " " + re.sub(r'"[^"]*"|#.*', "", line).upper()
            yield ""
            continue
        if left is None:
            settings = dict(re.findall(r"(\w+)\s*=\s*([^\s,]+)", zone))
            left = float(settings.get("N") or settings.get("NODES") or "inf")
        if left > 0 and (len(cells) != count or "BLOCK" in zone):
            raise InputError(
                f"line {place} is not one point of {count} values; save it with DATAPACKING=POINT"
            )
        time = [settings.get("SOLUTIONTIME", "NaN")] if is_timed else []
        yield " ".join([*time, *cells]) if left > 0 else ""
        left -= 1


def _base(start: object, step: object) -> tuple[float, float]:
    first, size = number(start, "."), number(step, ".")
    if first is None or size is None or not size.real > 0:
        raise InputError(f"its time base, from {start} in steps of {step}, is not usable")
    return first.real, size.real


EXPORTS: tuple[tuple[str, str, Callable[[Top], TextLayout]], ...] = (
    ("OpenFOAM's probes", r"# Probe \d+ \(|#\s+x\s.*\n#\s+y\s.*\n#\s+z\s.*\n#\s+Time", _openfoam),
    ("a COMSOL export", r"% Model\W.*(\.mph|\n% Version\W+COMSOL)", _comsol),
    ("a Campbell TOA5 table", r' *"?TOA5\b', _toa5),
    ("a HOBO export", r'(.*\n)?"?#.*\(LGR S/N', _hobo),
    ("a LabVIEW measurement", "LabVIEW Measurement", _labview),
    ("a Rigol waveform", r"X,.*Start,Increment.*\nSequence,", _rigol),
    ("a Rigol waveform", r"(?!Time).*,\s*t0 *=.*,\s*tInc *=", _rigol_without_count),
    ("a Keysight waveform", r"x-axis,.*\nsecond,", _keysight),
    ("a Tektronix waveform", r'"?Record Length"?,[^,\n]*,[^,\n]*, *[-+]?\d', _tektronix_side_by_side),
    ("an oscilloscope's waveform", r"(.*\n){1,40}Vertical Units,", _tektronix_or_siglent),
    ("a Yokogawa waveform", r'"Header Size",\d+\n"Model Name"', _yokogawa),
    ("a Graphtec log", r'Vendor,"?GRAPHTEC(.*\n)+Number,Date&Time,ms,', _graphtec),
    ("a SPICE waveform", r"time\t[VI]\w?\(", _spice),
    ("a Grace or GROMACS plot", r"(#.*\n)*@ *(title|xaxis|TYPE)", _grace),
    ("ParaView's points", r'(.*,)?"?Points[:_]0\b', _paraview),
    ("a Fluent report", r'".*\n".*\n\("', _fluent),
    ("Tecplot's points", r"(?i)( *(#|title|filetype).*\n)* *variables\s*=\s*[^\d\s]", _tecplot),
)
"""The program, how its file begins, and its description."""
