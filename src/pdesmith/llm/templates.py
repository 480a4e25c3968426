"""Prompts are Jinja2 files beside the role that uses them."""

from typing import Any


def template(package: str | None, name: str, /, **values: Any) -> str:
    """Call it as ``template(__package__, "synthesizer.txt", ...)``. Values are inserted as plain text."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader(package or "pdesmith", ".")
    templates = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return templates.get_template(name).render(values)
