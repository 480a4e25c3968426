from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pdesmith.errors import InputError, PdesmithError, suggestion
from pdesmith.examples import catalogue


def command(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="The example to write.")] = None,
    out: Annotated[Path, Option(metavar="DIR", help="Where to write it.")] = Path(),
    force: Annotated[bool, Option("--force", help="Replace a file of the same name.")] = False,
) -> None:
    """List the examples, or write one out."""
    examples = catalogue()
    if name is None:
        width = max(map(len, examples))
        for key, example in examples.items():
            print(f"{key:{width}}  {example.command.split()[0]:8}  {example.description}")
        return
    chosen = examples.get(Path(name).stem)
    if chosen is None:
        hint = suggestion(name, examples) or "; pdesmith example lists them"
        raise InputError(f"there is no example {name!r}{hint}")
    parts = {out / part.file_name: part for part in (chosen, chosen.data) if part}
    for path in (path for path in parts if path.exists() and not force):
        raise InputError(f"{path} exists; pass --force to replace it")
    command = chosen.command
    for path, part in parts.items():
        try:
            out.mkdir(parents=True, exist_ok=True)
            part.write(path)
        except OSError as error:
            raise PdesmithError(f"cannot write {path}: {error.strerror}") from error
        command = command.replace(part.file_name, str(path))
    print(f"Wrote {' and '.join(map(str, parts))}. Next: pdesmith {command}")
