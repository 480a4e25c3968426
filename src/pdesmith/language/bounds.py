"""The table ``[fit]``: the parameters that may move, and how far."""

from collections.abc import Mapping
from typing import Any

from pdesmith.errors import InputError, suggestion
from pdesmith.language import document
from pdesmith.language.meaning import Scope
from pdesmith.language.syntax import Source
from pdesmith.language.tree import plain_text
from pdesmith.language.vocabulary import Vocabulary


def read_bounds(
    table: Mapping[str, Any], constants: Scope, vocabulary: Vocabulary
) -> dict[str, tuple[float, float]]:
    bounds = {}
    for key, ends in table.items():
        name = vocabulary.spelling(key) or key
        if name not in constants.parameters:
            hint = suggestion(name, constants.parameters) or "; give it a starting value in [parameters]"
            raise InputError(f"fit.{key}: {key} is not a parameter{hint}")
        if not isinstance(ends, list) or len(ends) != 2:
            raise InputError(f"fit.{key}: expected two bounds, as in {key} = [0, inf]")
        low, high = (_bound(end, constants) for end in document.sources(f"fit.{key}", ends, vocabulary))
        if low.imag or high.imag or not low.real < high.real:
            raise InputError(f"fit.{key}: the bounds must be real and the lower first, not {low} and {high}")
        bounds[name] = low.real, high.real
    return bounds


def _bound(source: Source, constants: Scope) -> complex:
    tree = source.expression()
    return float(text) if (text := plain_text(tree)) in ("inf", "-inf") else constants.number(source, tree)
