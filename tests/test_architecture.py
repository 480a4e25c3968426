"""One meaning for each class name, and no import circles."""

import ast
from collections import defaultdict
from pathlib import Path

import grimp

import pdesmith

SOURCE = Path(pdesmith.__file__).parent


def test_no_class_name_is_defined_twice():
    homes = defaultdict(list)
    for path in sorted(SOURCE.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(path.relative_to(SOURCE).as_posix())
    assert not [f"{name}: {', '.join(paths)}" for name, paths in homes.items() if len(paths) > 1]


def test_no_modules_import_each_other():
    """Imports count wherever they stand, also in functions and under TYPE_CHECKING."""
    graph = grimp.build_graph("pdesmith", cache_dir=None)
    circles = [
        " -> ".join([module, *back])
        for module in sorted(graph.modules)
        for imported in sorted(graph.find_modules_directly_imported_by(module))
        if (back := graph.find_shortest_chain(imported, module))
    ]
    assert not circles
