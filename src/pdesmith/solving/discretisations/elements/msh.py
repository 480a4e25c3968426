"""What a Gmsh file holds.

meshio reads the nodes and elements. It is not shown the groups: of an entity's it keeps only the first,
it fails on an entity with none, and it merges names across dimensions.
"""

import contextlib
import io
import re
import struct
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pdesmith.errors import InputError
from pdesmith.language.tokens import normal_name
from pdesmith.numerics import Array

MAX_BYTES = 200_000_000
_OPENING = re.compile(rb"^[ \t]*\$(\w+)[ \t\r]*\n", re.MULTILINE)
_NAME = re.compile(r'^\s*(\d) +-?(\d+) +"?(.*?)"?\s*$', re.MULTILINE)
_UNREADABLE = "is not a readable Gmsh file of format 2.2 or 4.1"
_PARAMETRIC = "has parametric coordinates; save it with Mesh.SaveParametric = 0"

Tag = tuple[int, int]
"""The dimension and the number of an entity or of a physical group."""


@dataclass(frozen=True)
class MshFile:
    points: Array
    blocks: list[Any]
    """meshio's blocks of elements."""
    members: dict[Tag, list[Array]]
    """The corners of the elements in each physical group."""
    names: dict[Tag, str]


def refusal(path: Path, reason: str) -> InputError:
    return InputError(f"domain.mesh: {path} {reason}")


def read_msh(path: Path) -> MshFile:
    if not path.is_file():
        raise InputError(f"domain.mesh: the file {path} does not exist")
    if path.stat().st_size > MAX_BYTES:
        raise refusal(path, f"is past the limit of {MAX_BYTES // 10**6} MB")
    sections = dict(_sections(path))
    header = sections.get("MeshFormat", b"").split()
    if "ParametricNodes" in sections:
        raise refusal(path, _PARAMETRIC)
    if len(header) < 3 or header[0][:1] not in b"24":
        raise refusal(path, _UNREADABLE)
    if not {"Nodes", "Elements"} <= sections.keys():
        raise refusal(path, "holds no elements; is it cut short, or was it saved before meshing?")
    try:
        stored = _nodes_and_elements(sections)
        groups = _groups_of_entities(sections) if header[0].startswith(b"4") else None
    except Exception as error:  # meshio raises whatever its parsing happens to meet
        raise refusal(path, _PARAMETRIC if _has_parametric_nodes(sections) else _UNREADABLE) from error
    if groups and "PartitionedEntities" in sections and _lacks_partition(stored, groups):
        raise refusal(path, "is one part of a partitioned mesh; set Mesh.PartitionSplitMeshFiles = 0")
    listed = _NAME.findall(sections.get("PhysicalNames", b"").decode(errors="replace"))
    names = {(int(dimension), int(number)): normal_name(name).strip() for dimension, number, name in listed}
    return MshFile(stored.points, stored.cells, _members(path, stored, groups), names)


def _sections(path: Path) -> Iterator[tuple[str, bytes]]:
    content, position, seen = path.read_bytes().removeprefix(b"\xef\xbb\xbf"), 0, set[str]()
    while opening := _OPENING.search(content, position):
        name, end = opening[1].decode(), content.find(b"$End" + opening[1], opening.end())
        if end < 0:
            raise refusal(path, "is cut short" if seen else _UNREADABLE)
        if name in seen and name in ("Nodes", "Elements"):
            raise refusal(path, "holds several meshes; open it in Gmsh and save it as one")
        seen.add(name)
        yield name, content[opening.end() : end]
        position = end + 1


def _nodes_and_elements(sections: dict[str, bytes]) -> Any:
    import meshio

    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        with (copy := Path(folder, "bare.msh")).open("wb") as file:
            for name in ("MeshFormat", "Nodes", "Elements"):
                file.writelines([f"${name}\n".encode(), sections[name], f"$End{name}\n".encode()])
        return meshio.gmsh.read(copy)


def _members(path: Path, stored: Any, groups: dict[Tag, list[int]] | None) -> dict[Tag, list[Array]]:
    """Format 4 gives groups to entities; format 2 repeats an element for each. A sign only turns it over."""
    members = defaultdict(list)
    tags = stored.cell_data.get("gmsh:physical" if groups is None else "gmsh:geometrical", ())
    for block, numbers in zip(stored.cells, tags, strict=False):
        for number in set(numbers.tolist()):
            if groups and (block.dim, number) not in groups:
                raise refusal(path, "has elements of an entity that it does not list")
            for group in [number] if groups is None else groups.get((block.dim, number), []):
                if group:
                    members[block.dim, abs(group)].append(block.data[numbers == number, : block.dim + 1])
    return dict(members)


class _Numbers:
    """Those of a section, in text or binary."""

    def __init__(self, section: bytes, header: list[bytes]) -> None:
        self._words = iter(section.split()) if header[1] == b"0" else None
        self._bytes = io.BytesIO(section)
        self._size = {b"4": "I", b"8": "Q"}[header[2]]

    def take(self, code: str, count: int) -> list[int]:
        """`code` is that of `struct`. Only whole numbers are of use here."""
        if self._words is not None:
            words = [next(self._words) for _ in range(count)]
            return [] if code == "d" else list(map(int, words))
        layout = struct.Struct(f"={count}{code}")
        return list(layout.unpack(self._bytes.read(layout.size)))

    def sizes(self, count: int) -> list[int]:
        return self.take(self._size, count)

    def tags(self) -> list[int]:
        return self.take("i", *self.sizes(1))


def _has_parametric_nodes(sections: dict[str, bytes]) -> bool:
    """Format 4.1 flags them in the header of each block of nodes."""
    header = sections["MeshFormat"].split()
    if header[0] != b"4.1":
        return False
    with contextlib.suppress(KeyError, ValueError, StopIteration, struct.error):  # a damaged section
        numbers = _Numbers(sections["Nodes"], header)
        for _ in range(numbers.sizes(4)[0]):
            if numbers.take("i", 3)[2] == 1:
                return True
            (count,) = numbers.sizes(1)
            numbers.sizes(count)
            numbers.take("d", 3 * count)
    return False


def _groups_of_entities(sections: dict[str, bytes]) -> dict[Tag, list[int]]:
    """In a partitioned mesh the elements belong to parts of the entities, which are listed on their own."""
    header = sections["MeshFormat"].split()
    is_partitioned = "PartitionedEntities" in sections
    if not (section := sections.get("PartitionedEntities" if is_partitioned else "Entities")):
        return {}
    numbers, groups = _Numbers(section, header), {}
    if is_partitioned:
        _, ghosts = numbers.sizes(2)
        numbers.take("i", 2 * ghosts)
    for dimension, count in enumerate(numbers.sizes(4)):
        for _ in range(count):
            (entity,), parent_dimension = numbers.take("i", 1), dimension
            if is_partitioned:
                parent_dimension, _ = numbers.take("i", 2)
                numbers.tags()  # its partitions
            numbers.take("d", 6 if dimension or header[0] == b"4.0" else 3)
            own = numbers.tags()
            # The cut between two partitions may inherit the groups of the body that it runs through.
            groups[dimension, entity] = own if parent_dimension == dimension else []
            if dimension:
                numbers.tags()  # its boundary
    return groups


def _lacks_partition(stored: Any, groups: dict[Tag, list[int]]) -> bool:
    """Once there are groups, Gmsh saves only the entities that are in one."""
    saved = {tag for tag, own in groups.items() if own} or set(groups)
    blocks = zip(stored.cells, stored.cell_data["gmsh:geometrical"], strict=True)
    present = {(block.dim, int(numbers[0])) for block, numbers in blocks if len(numbers)}
    highest = max((dimension for dimension, _ in present), default=0)
    return any(dimension == highest for dimension, _ in saved - present)
