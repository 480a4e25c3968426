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
    path = out / chosen.file_name
    if path.exists() and not force:
        raise InputError(f"{path} exists; pass --force to replace it")
    try:
        out.mkdir(parents=True, exist_ok=True)
        chosen.write(path)
    except OSError as error:
        raise PdesmithError(f"cannot write {path}: {error.strerror}") from error
    print(f"Wrote {path}. Next: pdesmith {chosen.command.replace(chosen.file_name, str(path))}")
