"""Arrays whose axes are not coordinates: sensors or mesh nodes over time, and curved meshes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from pdesmith.data.axes import Grid, dims_of
from pdesmith.data.contents import Array, Contents, arrays_in, check_size
from pdesmith.data.coordinates import Coordinate, is_monotonic, letter_of, origin_of
from pdesmith.data.records import Role
from pdesmith.data.stored import loaded
from pdesmith.errors import InputError

Places = dict[str, tuple[str, Array, tuple[str, ...]]]
"""By letter: a variable's name, the variable, and which of the field's axes it has."""


def places_of(field: Array, contents: Contents, axes: Sequence[str] | None, given: Grid) -> Places:
    """The variables with a coordinate's name that fit the field, if they place every one of its values."""
    arrays = {name: array for name, array in arrays_in(contents).items() if array.values.ndim}
    named = {
        letter_of(name): (name, arrays[name])
        for name in sorted(arrays, key=lambda name: (name.islower(), -len(name)))
    }
    named |= {
        c: (one.origin, Array(one.nodes, units=one.units))
        for c, one in given.items()
        if one.nodes is not None
    }
    places: Places = {}
    for letter, (name, array) in named.items():
        if (
            letter is None
            or (letter == "r" and "y" in named)
            or (axes and letter not in map(letter_of, axes))
        ):
            continue
        try:
            places[letter] = (name, array, dims_of(name, array, field, _sizes(field)))
        except InputError:
            continue
    for letter, coordinate in given.items():
        bare = [dim for dim in _sizes(field) if not any(dim in own for _, _, own in places.values())]
        if coordinate.nodes is None and len(bare) == 1:
            places[letter] = (coordinate.origin, Array(coordinate.values(_sizes(field)[bare[0]])), (bare[0],))
    covered = {dim for _, _, own in places.values() for dim in own}
    return (
        places if len(covered) == field.values.ndim <= len(places) and given.keys() <= places.keys() else {}
    )


def share_an_axis(places: Places) -> bool:
    """Whether two vectors run along one axis, as the x and y of sensors do, and cannot both be its nodes."""
    vectors = [
        (own, bool(array.dims) or not is_monotonic(loaded(array.values)))
        for _, array, own in places.values()
        if len(own) == 1
    ]
    return any(is_sure and [other for other, _ in vectors].count(own) > 1 for own, is_sure in vectors)


def as_rows(arrays: Mapping[Role, Array], places: Places) -> tuple[dict[Role, Array], Grid]:
    field = next(iter(arrays.values()))
    sizes = _sizes(field)
    check_size([field.values.shape] * (len(arrays) + len(places)))

    def flat(array: Array, own: Sequence[str]) -> Array:
        ordered = loaded(array.values).transpose([own.index(dim) for dim in sizes if dim in own])
        spread = ordered.reshape([size if dim in own else 1 for dim, size in sizes.items()])
        return replace(array, values=np.broadcast_to(spread, field.values.shape).ravel(), dims=None)

    columns = {role: flat(array, dims_of(role.source, array, field, sizes)) for role, array in arrays.items()}
    return columns, {
        letter: Coordinate(origin_of(name, array), loaded(flat(array, own).values), units=array.units)
        for letter, (name, array, own) in places.items()
        if np.ptp(loaded(array.values))
    }


def _sizes(field: Array) -> dict[str, int]:
    return {str(axis): size for axis, size in enumerate(field.values.shape)}
