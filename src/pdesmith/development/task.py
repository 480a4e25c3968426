"""The task file: Markdown, with the problem in a fenced ``toml`` block."""

import re
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from markdown_it import MarkdownIt
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from pdesmith.development.obstacles import Obstacle, without_obstacles
from pdesmith.errors import InputError, suggestion
from pdesmith.language import Problem, read_text
from pdesmith.language.document import checked
from pdesmith.language.files import parse_problem_toml

_PRECISIONS = {"single": "float32", "fp32": "float32", "double": "float64", "fp64": "float64"}


class Algorithm(BaseModel):
    """The ``[algorithm]`` table."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    lattice: str | None = Field(None, pattern=r"^D[1-3]Q[0-9]{1,2}$")
    collision: Literal["BGK", "TRT"] | None = None
    precision: Literal["float32", "float64"] = "float64"
    cells: int | None = Field(None, ge=8, le=4096)
    open: bool = False
    rounds: int = Field(3, ge=1, le=10)

    @field_validator("lattice", "collision", mode="before")
    @classmethod
    def _upper(cls, value: Any) -> Any:
        return value.upper() if isinstance(value, str) else value

    @field_validator("precision", mode="before")
    @classmethod
    def _spelled(cls, value: Any) -> Any:
        return _PRECISIONS.get(value.lower(), value.lower()) if isinstance(value, str) else value


@dataclass(frozen=True)
class ProblemBlock:
    """What the check rests on. With an obstacle, `problem` is the one on the box around it."""

    text: str
    problem: Problem
    algorithm: Algorithm
    obstacle: Obstacle | None

    @property
    def cells(self) -> int:
        """The resolution of the test case."""
        return self.algorithm.cells or (32 if len(self.problem.axes) == 3 else 100)


@dataclass(frozen=True)
class TaskFile:
    name: str
    """The file's name as a Python identifier."""
    title: str
    markdown: str
    block: ProblemBlock | None
    path: Path = Path()

    def with_block(self, text: str) -> "TaskFile":
        return replace(self, block=read_block(text))


def read_task(path: Path) -> TaskFile:
    markdown = read_text(path).replace("\u00a0", " ")  # Markdown takes no other space after # or -
    if path.suffix.lower() == ".toml":
        raise InputError(f"{path} is a problem file; a task is Markdown with the problem in a ```toml block")
    tokens = MarkdownIt().parse(markdown)
    headings = [
        tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open"
    ]
    plain = unicodedata.normalize("NFKD", path.stem).encode("ascii", "ignore").decode()
    name = re.sub(r"[^a-z0-9]+", "_", plain.lower())[:60].strip("_") or "task"
    task = TaskFile(name, " ".join([*headings, path.stem][0].split())[:100], markdown, None, path)
    blocks = toml_blocks(markdown)
    if blocks and toml_blocks(f"{markdown}\n\nmore")[-1] != blocks[-1]:
        raise InputError(f"{path}: the toml block is never closed; is the file cut short?")
    problems = [text for text in blocks if re.search(r"^\W*equations\W*=", text, re.MULTILINE)]
    if len(problems) > 1:
        raise InputError(f"{path} has {len(problems)} toml blocks with equations; a task has one")
    try:
        # One problem may be spread over several blocks, so none is ignored.
        return task.with_block("\n".join(blocks)) if blocks else task
    except InputError as error:
        raise InputError(f"{path}, toml block: {error}") from None


def toml_blocks(markdown: str) -> list[str]:
    fences = [token for token in MarkdownIt().parse(markdown) if token.type == "fence"]
    return [fence.content for fence in fences if re.match(r"\W*toml\b", fence.info, re.IGNORECASE)]


def read_block(text: str) -> ProblemBlock:
    document = parse_problem_toml(text)
    algorithm = _read_algorithm(document.pop("algorithm", {}))
    problem = Problem(**checked(document)).for_fields("develop")
    if problem.data:
        raise InputError(f"{next(iter(problem.data))}: a tester cannot carry a data file; give a formula")
    if not problem.axes:
        raise InputError("domain: a task needs a range in space")
    on_box, obstacle = without_obstacles(problem)
    on_box.warnings = problem.warnings  # on the box, a parameter of the obstacle would seem unused
    return ProblemBlock(text, on_box, algorithm, obstacle)


def _read_algorithm(table: Any) -> Algorithm:
    try:
        return Algorithm.model_validate(table)
    except ValidationError as error:
        first = error.errors()[0]
        key, keys = ".".join(map(str, first["loc"])), Algorithm.model_fields
        if first["type"] == "extra_forbidden":
            hint = suggestion(key, keys) or f"; the keys are {', '.join(keys)}"
            raise InputError(f"algorithm.{key}: unknown key{hint}") from None
        reason = (
            "write it like D2Q9" if key == "lattice" else first["msg"].replace("Input should", "it should")
        )
        raise InputError(f"algorithm.{key}".rstrip(".") + f": {reason}, not {first['input']!r:.40}") from None
