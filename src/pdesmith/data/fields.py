"""Which variables are the fields, when the user has not said, and what they are called."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from pdesmith.data import coordinates
from pdesmith.data.contents import Array, Contents, listing
from pdesmith.data.coordinates import letter_of
from pdesmith.errors import InputError

Choices = str | Iterable[str] | Mapping[str, str]
"""``[NAME=]SOURCE`` texts, or sources by name."""

SYSTEM = ("u", "v", "w", "p")
_PLAIN_NAME = re.compile(r"[^\W\d_][^\W_]*")


def parsed(choices: Choices) -> list[tuple[str | None, str]]:
    """Pairs of the user's name, if any, and the source."""
    if isinstance(choices, Mapping):
        return list(choices.items())
    texts = [choices] if isinstance(choices, str) else choices
    parts = [text.partition("=") for text in texts]
    return [
        (left.strip(), right.strip()) if equals else (None, left.strip()) for left, equals, right in parts
    ]


def named(
    choices: list[tuple[str | None, str]], spare: Iterable[str], taken: Iterable[str]
) -> dict[str, str]:
    """Sources by name. Where the user gave none, the source's own serves if the language can take it."""
    taken = {*taken, "I", "pi"}
    for name, source in choices:
        if name is not None:
            if not _PLAIN_NAME.fullmatch(name):
                raise InputError(f"{name}={source}: a name is a letter, then letters or digits")
            if name in taken:
                raise InputError(f"{name}={source}: the name {name} is in use; choose another")
            taken.add(name)
    sources = {}
    for name, source in choices:
        options = (option for option in (source, *spare) if option not in taken)
        name = name or next(filter(_PLAIN_NAME.fullmatch, options), None)
        if name is None:
            raise InputError(f"give {source} a name, as in NAME={source}")
        taken.add(name)
        sources[name] = source
    return sources


def with_complex_pairs(contents: Contents) -> Contents:
    """``u_real`` and ``u_imag``, as `solve` writes them, also make ``u``."""
    joined = dict(contents)
    for name, real in contents.items():
        stem = name.removesuffix("_real")
        imag = contents.get(f"{stem}_imag")
        if stem in contents or not (isinstance(real, Array) and isinstance(imag, Array)):
            continue
        if (real.dims, real.values.shape) == (imag.dims, imag.values.shape):
            joined[stem] = Array(real.values + 1j * imag.values, real.dims, real.units)
    return joined


def likely_fields(contents: Contents, notes: list[str]) -> list[str]:
    """The arrays with most axes, less coordinates, stored derivatives and copies."""
    arrays = {name: item.squeezed() for name, item in contents.items() if isinstance(item, Array)}
    lengths = {array.values.size for array in arrays.values() if array.values.ndim == 1}
    candidates = {n: a.values for n, a in arrays.items() if a.values.ndim and not _is_coordinate(n, a)}
    if not candidates:
        raise InputError(f"no array of numbers could be the field; the data holds {listing(contents)}")

    def rank(name: str) -> tuple[int, bool]:
        return candidates[name].ndim, set(candidates[name].shape) <= lengths

    whole = [name for name in candidates if not any(_is_part(name, other) for other in candidates)]
    highest = max(map(rank, whole))
    best = [name for name in whole if rank(name) == highest]
    distinct: list[str] = []
    for name in sorted(best, key=len):
        if not any(np.array_equal(candidates[name], candidates[o], equal_nan=True) for o in distinct):
            distinct.append(name)
    if len(distinct) > 1 and not {"u", "v"} <= {name.lower() for name in distinct} <= set(SYSTEM):
        raise InputError(
            f"the field could be any of {listing({name: contents[name] for name in distinct})}; choose with "
            f"--field {distinct[0]}, and repeat --field for each field of a system"
        )
    paired = {f"{name}_{part}" for name in distinct for part in ("real", "imag")}
    if unused := [
        name for name in candidates if name not in (*distinct, *paired) and candidates[name].ndim > 1
    ]:
        notes.append(f"not used: {', '.join(unused[:12])}; --field chooses other variables")
    return sorted(distinct, key=lambda name: SYSTEM.index(name.lower())) if distinct[1:] else distinct


def _is_coordinate(name: str, array: Array) -> bool:
    if array.dims == (name,):
        return True
    coordinate = coordinates.stored(name, array) if letter_of(name) else None
    return coordinate is not None and coordinates.is_monotonic(coordinate.values(0))


def _is_part(name: str, field: str) -> bool:
    """Whether `name` is a derivative of `field` (u_xx, ut, dudx, d2u_dx2), or its real or imaginary part."""
    stem = re.escape(field)
    return bool(re.fullmatch(rf"{stem}(_?[txyz]{{1,6}}|_real|_imag)|d\d?{stem}_?d[txyz]\d?", name))
