"""Write the meshes beside this file with Gmsh itself: ``pip install gmsh``, then ``python make.py``."""

from pathlib import Path

import gmsh

FORMATS = {
    "41": {"MshFileVersion": 4.1},
    "41_binary": {"MshFileVersion": 4.1, "Binary": 1},
    "22": {"MshFileVersion": 2.2},
    "22_binary": {"MshFileVersion": 2.2, "Binary": 1},
}


def square():
    """The top is in three groups, and the right side is in "hot" with a minus sign."""
    geo = gmsh.model.geo
    for x, y in [(0, 0), (1, 0), (1, 1), (0, 1), (3, 3)]:  # the last belongs to nothing
        geo.addPoint(x, y, 0, 1)
    geo.addPlaneSurface([geo.addCurveLoop([geo.addLine(n, n % 4 + 1) for n in range(1, 5)])])
    for dimension, entities, number, name in [
        (0, [1], 1, "pin"),
        (1, [1], 1, "cold floor"),
        (1, [3], 2, "sensor"),
        (1, [-2, 3], 3, "hot"),
        (1, [3], 4, ""),
        (2, [1], 1, "plate"),
        (2, [1], 2, "hot"),
    ]:
        geo.addPhysicalGroup(dimension, entities, number, name)
    geo.synchronize()


def periodic_square():
    square()
    gmsh.model.mesh.setPeriodic(1, [2], [4], [1, 0, 0, 1, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1])


def outline():
    square()
    gmsh.model.removePhysicalGroups([(2, 1), (2, 2)])


def cube():
    """The faces are x = 0, x = 1, y = 0, y = 1, z = 0 and z = 1, in that order."""
    gmsh.model.occ.addBox(0, 0, 0, 1, 1, 1)
    gmsh.model.occ.synchronize()
    for entities, number, name in [([6], 1, "lid"), ([-2, 4, 6], 2, "hot"), ([5], 3, "")]:
        gmsh.model.addPhysicalGroup(2, entities, number, name)
    gmsh.model.addPhysicalGroup(3, [1], 1, "block")


def layers():
    occ = gmsh.model.occ
    occ.fragment([(2, occ.addRectangle(0, 0, 0, 1, 1))], [(2, occ.addRectangle(1, 0, 0, 1, 1))])
    occ.synchronize()
    joint = gmsh.model.getEntitiesInBoundingBox(0.9, -1, -1, 1.1, 2, 1, 1)
    gmsh.model.addPhysicalGroup(1, [tag for _, tag in joint], name="joint")
    gmsh.model.addPhysicalGroup(1, [tag for _, tag in gmsh.model.getEntities(1)], name="edges")
    gmsh.model.addPhysicalGroup(2, [1, 2])


def disk():
    gmsh.model.occ.addDisk(0, 0, 0, 1, 1)
    gmsh.model.occ.synchronize()


def write(name, shape, partitions=0, **options):
    gmsh.initialize(readConfigFiles=False)
    gmsh.option.setNumber("General.Terminal", 0)
    for option, value in {"MeshSizeMin": 1, "MeshSizeMax": 1, **options}.items():
        gmsh.option.setNumber(f"Mesh.{option}", value)
    shape()
    gmsh.model.mesh.generate(gmsh.model.getDimension())
    if partitions:
        gmsh.model.mesh.partition(partitions)
    gmsh.write(str(Path(__file__).with_name(f"{name}.msh")))
    gmsh.finalize()


if __name__ == "__main__":
    for suffix, options in FORMATS.items():
        write(f"square_{suffix}", square, **options)
        write(f"cube_{suffix}", cube, **options)
        write(f"square_partitioned_{suffix}", square, 2, PartitionCreateGhostCells=1, **options)
    write("square_save_all_41", square, SaveAll=1)
    write("square_save_all_41_binary", square, SaveAll=1, Binary=1)
    write("square_order_2", square, ElementOrder=2)
    write("square_order_3", square, ElementOrder=3, MshFileVersion=2.2)
    write("square_periodic", periodic_square)
    write("cube_save_all", cube, SaveAll=1)
    write("cube_order_2", cube, ElementOrder=2)
    write("layers", layers)
    write("save_all_22", square, SaveAll=1, MshFileVersion=2.2)
    write("parametric_41", square, SaveParametric=1)
    write("parametric_22", square, SaveParametric=1, MshFileVersion=2.2)
    write("format_1", square, MshFileVersion=1)
    write("format_40", square, MshFileVersion=4.0)
    write("quadrangles", square, RecombineAll=1)
    write("outline", outline)
    write("curved", disk, ElementOrder=2)
    write("part", square, 2, PartitionSplitMeshFiles=1)
    Path(__file__).with_name("part_2.msh").unlink()
