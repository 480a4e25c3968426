"""The task file: Markdown, with the problem in a fenced ``toml`` block."""

import re
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path

from markdown_it import MarkdownIt

from pdesmith.development.algorithm import Algorithm, read_algorithm
from pdesmith.development.formulas import unchecked_formulas
from pdesmith.development.obstacles import Obstacle, without_obstacles
from pdesmith.development.prose import described
from pdesmith.errors import InputError
from pdesmith.language import Problem, read_text
from pdesmith.language.document import checked
from pdesmith.language.files import parse_problem_toml


@dataclass(frozen=True)
class ProblemBlock:
    """What the check rests on. With an obstacle, `problem` is the one on the box around it."""

    text: str
    problem: Problem
    algorithm: Algorithm
    obstacle: Obstacle | None
    name: str = "task"
    beyond: tuple[str, ...] = ()
    """The schemes in the prose that no built-in generator has."""
    unnamed: tuple[str, ...] = ()
    """Why a built-in generator cannot tell which scheme is meant."""
    unchecked: tuple[str, ...] = ()
    """The formulas in the prose that could not be compared with the problem."""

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
        """Raises InputError if the prose disagrees with it."""
        block, prose = read_block(text), re.sub(r"(?ms)^ *(```+|~~~+).*?^ *\1", "", self.markdown)
        named, unchecked = (
            described(prose, block.algorithm, block.problem),
            unchecked_formulas(prose, block.problem),
        )
        for name in [*(named.algorithm.conserves or ()), *(named.algorithm.positive or ())]:
            if name not in block.problem.fields:
                raise InputError(
                    f"algorithm: {name!r} is not a field; the fields are {', '.join(block.problem.fields)}"
                )
        block = replace(
            block,
            algorithm=named.algorithm,
            name=self.name,
            beyond=named.beyond,
            unnamed=named.unnamed,
            unchecked=tuple(unchecked),
        )
        return replace(self, block=block)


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
    algorithm = read_algorithm(document.pop("algorithm", {}))
    problem = Problem(**checked(document)).for_fields("develop")
    if problem.data:
        raise InputError(f"{next(iter(problem.data))}: a tester cannot carry a data file; give a formula")
    if not problem.axes:
        raise InputError("domain: a task needs a range in space")
    on_box, obstacle = without_obstacles(problem)
    on_box.warnings = problem.warnings  # on the box, a parameter of the obstacle would seem unused
    return ProblemBlock(text, on_box, algorithm, obstacle)
