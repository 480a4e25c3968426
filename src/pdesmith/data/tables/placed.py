"""Tables whose headers say where or when each column was taken: ``p @ x=1, y=2``, and pivot tables."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from pdesmith.data.contents import Array, Caveat, Contents, Variable, arrays_in
from pdesmith.data.coordinates import is_space, letter_meant
from pdesmith.data.headers import name_and_units
from pdesmith.data.stored import loaded
from pdesmith.data.tables.wide import VALUES, stacked, without_repeats
from pdesmith.errors import InputError

_SETTING = r"(\w+)=([-+]?\.?\d[\d.]*(?:[eE][-+]?\d+)?)"
_PLACED = re.compile(rf"(.+?) @ (?:\d+: )?({_SETTING}(?:, ?{_SETTING})*)")
Edge = dict[str, Array]
"""The coordinates of the rows, or of the columns."""


def is_placed(labels: Sequence[str]) -> bool:
    """Whether the columns of coordinates are followed by others that have two places or more."""
    places = [found and found[2] for found in map(_PLACED.fullmatch, labels)]
    return not places[0] and all(places[places.count(None) :]) and len(set(places)) > 2


def without_place(label: str) -> str:
    return found[1] if (found := _PLACED.fullmatch(label)) else label


def placed(labels: Sequence[str], columns: Mapping[str, Variable]) -> Contents:
    side: Edge = {}
    quantities: dict[str, list[Variable]] = {}
    places: dict[str, list[dict[str, float]]] = {}
    for label, (name, item) in zip(labels, columns.items(), strict=True):
        if found := _PLACED.fullmatch(label):
            quantity = name_and_units(found[1])[0]
            quantities.setdefault(quantity, []).append(item)
            places.setdefault(quantity, []).append({k: float(v) for k, v in re.findall(_SETTING, found[2])})
        elif not isinstance(item, Array):
            raise InputError(f"{name} {getattr(item, 'reason', '')}")
        elif letter_meant(name, item) or is_space(name, item) or not side:
            side[name] = item
        else:
            raise InputError(f"the column {name} is neither a coordinate nor placed, as the others are, by @")
    first, *others = places.values()
    if any(other != first for other in others) or len({tuple(place) for place in first}) > 1:
        raise InputError(f"{', '.join(places)} are not all given at the same places and times")
    top = {key: Array(np.array([place[key] for place in first])) for key in first[0]}
    if stray := [key for key in top if key not in "txyzr" and np.ptp(loaded(top[key].values))]:
        raise InputError(f"its columns differ in {stray[0]}, which is no coordinate; export one value of it")

    is_wide = len(quantities) == len(top) == len(side) == 1
    return _crossed(side, top, {VALUES: quantities.popitem()[1]} if is_wide else quantities)


def pivoted(side: Contents, top: Contents, labels: Sequence[str], columns: Sequence[Variable]) -> Contents:
    """`side` has the levels of a pivot table's index, and `top` those of its columns."""
    for name, item in (side | top).items():
        if not isinstance(item, Array):
            raise InputError(f"{name} {getattr(item, 'reason', '')}")
    rows, across = arrays_in(side), arrays_in(top)
    if shared := side.keys() & top.keys():
        raise InputError(f"both the rows and the columns are headed {min(shared)}; rename one")
    names = np.array([name_and_units(label)[0] for label in labels])
    places = {str(name): np.flatnonzero(names == name).tolist() for name in names}
    points = np.column_stack([loaded(item.values) for item in across.values()])
    first, *others = places.values()
    if not all(np.array_equal(points[first], points[other], equal_nan=True) for other in others):
        raise InputError(f"{', '.join(places)} are not all given at the same places and times")
    across = {name: replace(item, values=loaded(item.values)[first]) for name, item in across.items()}
    contents = _crossed(rows, across, {name: [columns[n] for n in own] for name, own in places.items()})

    unknown = [n for n, a in (rows | across).items() if not (letter_meant(n, a) or is_space(n, a))]
    if not unknown or len(side | top) > 2:
        return contents
    doubt = (
        f"the rows are headed {min(side)!r} and the columns {min(top)!r}, which leaves the axes open; "
        "pass --axes t,x if t runs down the rows, or --axes x,t if it runs across"
    )
    # Without their names, the axes may be given either meaning.
    down, up = "first column", "top row"
    edges = {down: contents.pop(min(side)), up: contents.pop(min(top))}
    fields = {n: replace(a, dims=(down, up), doubt=doubt) for n, a in arrays_in(contents).items()}
    return {**fields, **{n: replace(a, dims=(n,)) for n, a in arrays_in(edges).items()}}


def _crossed(side: Edge, top: Edge, quantities: Mapping[str, Sequence[Variable]]) -> Contents:
    (side, side_notes), (top, top_notes) = _varying(side, "row"), _varying(top, "column")
    contents: Contents = {}
    edges = [side, top]
    for quantity, items in quantities.items():
        matrix = stacked(items)
        if len(side) == len(top) == 1:
            for axis, ((name, nodes),) in enumerate((side.items(), top.items())):
                nodes, matrix = without_repeats(nodes, matrix, axis)
                edges[axis] = {name: nodes}
        dims = tuple(next(iter(edge.values())).dims[0] for edge in edges)  # type: ignore[index]
        contents[quantity] = replace(matrix, dims=dims, notes=(*matrix.notes, *side_notes, *top_notes))
    # A plane's vectors have a third component, of zeros.
    flat = [n for n, a in contents.items() if n.endswith("_z") and not loaded(a.values).any()]  # type: ignore[union-attr]
    return {name: item for name, item in contents.items() if name not in flat} | edges[0] | edges[1]


def _varying(edge: Edge, dim: str) -> tuple[Edge, list[str]]:
    """Without coordinates that stay the same. Points on a slanting line have their distance along it."""
    points = np.column_stack([loaded(item.values) for item in edge.values()]).astype(float)
    spans = np.nanmax(points, 0) - np.nanmin(points, 0)
    is_time = np.array([letter_meant(name, item) == "t" for name, item in edge.items()])
    varies = spans > 1e-9 * np.where(is_time, 0, spans[~is_time].max(initial=0))
    kept = {name: item for (name, item), own in zip(edge.items(), varies, strict=True) if own} or edge
    notes: list[str] = []
    if varies.sum() > 1 and not is_time.any() and np.isfinite(points).all():
        _, sizes, directions = np.linalg.svd(points - points[0], full_matrices=False)
        if sizes[1] < 1e-4 * sizes[0]:
            distances = (points - points[0]) @ directions[0]
            notes = [Caveat(f"the points lie on a line in {', '.join(kept)}; x is the distance along it")]
            kept = {"x": replace(next(iter(kept.values())), values=distances * np.sign(distances[-1] or 1))}
    return {n: replace(item, dims=(n if len(kept) == 1 else dim,)) for n, item in kept.items()}, notes
