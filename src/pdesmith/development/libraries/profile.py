"""Library profiles: everything that differs from one library to the next."""

from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from pdesmith.errors import InputError, suggestion
from pdesmith.language import parse_toml, read_text

SHIPPED = {path.parent.name: path for path in sorted(Path(__file__).parent.glob("*/profile.toml"))}
Name = Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")]
Folder = Annotated[str, Field(pattern=r"^[A-Za-z_]\w*(/[A-Za-z_]\w*)*$")]


class Profile(BaseModel):
    """The keys of a profile file. There, `template` and `guidelines` name files beside it."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    package: Folder = "solvers"
    tests: Name = "tests"
    checkout: dict[str, Folder] = {}
    """A file that marks a checkout of the library itself, and the package to use there."""
    imports: list[Name] = []
    """What new modules may import beside the standard library; anything installed, if empty."""
    extra: str | None = None
    generator: Literal["numba", "xlb", "py-pde"] | None = None
    sources: dict[Name, list[str]] = {}
    """Installed packages, and patterns for the files in them that a model is shown."""
    source_budget: int = Field(120_000, ge=0)
    template: str = ""
    guidelines: str = ""
    test_command: list[str] = Field(["{python}", "-m", "pytest", "-q", "-x", ".", "{testers}"], min_length=1)
    renames: dict[Name, Name] = {}
    placeholders: dict[Name, str] = {}


def read_profile(library: str | PathLike[str]) -> Profile:
    """A shipped profile by name, or a profile file."""
    path = SHIPPED.get(library, Path(library)) if isinstance(library, str) else Path(library)
    path = path / "profile.toml" if path.is_dir() else path
    if not path.is_file():
        hint = suggestion(str(library), SHIPPED) or f"; use {', '.join(SHIPPED)} or the path of a profile"
        raise InputError(f"there is no library profile {str(library)!r}{hint}")
    try:
        return Profile(**_table(path))
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _table(path: Path) -> dict[str, Any]:
    table = {"name": path.parent.name if path.stem == "profile" else path.stem, **parse_toml(read_text(path))}
    table |= {
        key: read_text(path.parent / str(table[key])) for key in ("template", "guidelines") if key in table
    }
    if (base := table.pop("extends", None)) is None:
        return table
    if str(base) not in SHIPPED:
        raise InputError(f"extends: use one of {', '.join(SHIPPED)}")
    return _table(SHIPPED[str(base)]) | table
