"""The vocabulary of a problem: what its tables declare, and which of the other names are its fields."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pdesmith.errors import InputError
from pdesmith.language import document, naming
from pdesmith.language.functions import CONSTANTS
from pdesmith.language.syntax import Source
from pdesmith.language.tokens import is_name
from pdesmith.language.tree import Node, is_vector
from pdesmith.language.vocabulary import Vocabulary

Document = Mapping[str, Any]
_NAMED = ("parameters", "definitions", "initial", "exact", "fit")


def with_plain_keys(tables: Document) -> dict[str, Any]:
    r"""With ``nu`` for the key ``\nu``, and ``u_t`` for ``∂u/∂t``."""

    def plain(table: str, key: str) -> str:
        if is_name(key):
            return key
        with suppress(InputError):
            tree = Source(table, key, Vocabulary(_coordinates(tables))).expression()
            if tree.kind == "name" and (table in ("initial", "exact") or not re.search(r"['′]|\\dd?ot", key)):
                return tree.text
        return key

    renamed = dict(tables)
    for table in filter(tables.__contains__, _NAMED):
        renamed[table] = {plain(table, key): value for key, value in tables[table].items()}
        if len(renamed[table]) < len(tables[table]):
            raise InputError(f"{table}: two entries have the same name")
    if "fields" in tables:
        renamed["fields"] = [plain("fields", name) for name in tables["fields"]]
    return renamed


def declared_in(tables: Document) -> Vocabulary:
    """A key of ``[initial]`` or ``[exact]`` counts as a field until the fields are found."""
    parameters, definitions = (frozenset(tables.get(table, ())) for table in ("parameters", "definitions"))
    parameters |= {tables["eigenvalue"]} if "eigenvalue" in tables else set()
    vocabulary = Vocabulary(_coordinates(tables), parameters, definitions)
    states = [key for table in ("initial", "exact") for key in tables.get(table, ())]
    fields = tables.get("fields") or [key for key in states if not vocabulary.is_derivative(key)]
    return replace(vocabulary, fields=frozenset([*fields, *tables.get("lumped", ())]) - vocabulary.declared)


def draft_trees(tables: Document, vocabulary: Vocabulary) -> tuple[list[Node], list[Node]]:
    """Those of the equations and definitions, and those of the conditions, before the fields are known."""
    with suppress(InputError):
        trees = _trees(tables, replace(vocabulary, is_literal=True))
        if _reads_literally(tables, *trees, vocabulary):
            return trees
    return _trees(tables, vocabulary)


def with_fields(tables: Document, vocabulary: Vocabulary, fields: tuple[str, ...]) -> Vocabulary:
    vocabulary = replace(vocabulary, fields=frozenset(fields))
    sources = dict(_entries(tables, "definitions", vocabulary))
    trees = {name: source.expression() for name, source in sources.items()}
    for name in naming.in_order_of_use("definitions", trees, vocabulary.declared):
        if is_vector(trees[name], vocabulary.vectors):
            vocabulary = replace(vocabulary, vectors=vocabulary.vectors | {name})
    return vocabulary


def formulas(tables: Document, vocabulary: Vocabulary) -> Iterator[Source]:
    """Every expression and equation among the values of a problem."""
    for table, entries in tables.items():
        named = entries.items() if isinstance(entries, dict) else [("", entries)]
        for name, value in named:
            key = f"{table}.{name}".rstrip(".")
            for source in [] if isinstance(value, dict) else document.sources(key, value, vocabulary):
                if _is_formula(table, name, source.text):
                    yield source


def understood(tables: Document, vocabulary: Vocabulary) -> dict[str, Any]:
    """A copy with each formula in the plain spelling."""

    def plain(table: str, name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [plain(table, name, item) for item in value]
        if isinstance(value, str) and _is_formula(table, name, value):
            return Source(f"{table}.{name}".rstrip("."), value, vocabulary).understood()
        return value

    return {
        table: {name: plain(table, name, value) for name, value in entries.items()}
        if isinstance(entries, dict)
        else plain(table, "", entries)
        for table, entries in tables.items()
    }


def _is_formula(table: str, name: str, text: str) -> bool:
    is_name = table in ("fields", "lumped", "eigenvalue") or (table, name) == ("domain", "mesh")
    return "=" in text if table == "boundary" else not is_name


def _coordinates(tables: Document) -> tuple[str, ...]:
    letters = [key for key in tables["domain"] if len(key) == 1]
    return (*letters, *("xyz" if {"region", "mesh"} & tables["domain"].keys() else ""))


def _entries(tables: Document, table: str, vocabulary: Vocabulary) -> Iterator[tuple[str, Source]]:
    for name, value in tables.get(table, {}).items():
        if not isinstance(value, dict):
            yield name, document.source(f"{table}.{name}", value, vocabulary)


def _trees(tables: Document, vocabulary: Vocabulary) -> tuple[list[Node], list[Node]]:
    equations = document.sources("equations", tables["equations"], vocabulary)
    defined = [source.expression() for _, source in _entries(tables, "definitions", vocabulary)]
    conditions = formulas({"boundary": tables.get("boundary", {})}, vocabulary)
    return (
        [*(tree for source in equations for tree in source.equation()), *defined],
        [tree for source in conditions for tree in source.equation()],
    )


def _reads_literally(
    tables: Document, trees: list[Node], conditions: list[Node], vocabulary: Vocabulary
) -> bool:
    """Whether all names are accounted for as they stand. Then a field may be called Δp, dt or e."""
    declared = vocabulary.declared - vocabulary.fields
    initial = tables.get("initial", {})
    if {"lumped", "eigenvalue"} & tables.keys():
        return False
    fields = tables.get("fields") or naming.infer_fields(
        len(tables["equations"]), trees, conditions, initial, declared, vocabulary.coordinates
    )
    known = {*declared, *fields, *CONSTANTS}
    return all(
        name in known or (vocabulary.is_derivative(name) and name.rpartition("_")[0] in (*known, "n"))
        for name in [*naming.names_in([*trees, *conditions]), *initial]
    )
