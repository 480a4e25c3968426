"""What VTK writes is read, what is cut short is refused, and nothing is heard from VTK itself."""

import time
from xml.etree import ElementTree

import meshio
import numpy as np
import pytest
from vtkmodules import vtkIOParallelXML, vtkIOXML
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkBitArray, vtkLookupTable, vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkFiltersCore import vtkAppendFilter
from vtkmodules.vtkFiltersGeometry import vtkGeometryFilter
from vtkmodules.vtkFiltersParallel import vtkExtractUnstructuredGridPiece
from vtkmodules.vtkIOLegacy import vtkDataSetWriter

from pdesmith import InputError
from pdesmith.data.contents import Caveat
from pdesmith.data.files import confined_to
from pdesmith.data.formats import read_file
from pdesmith.data.formats.vtk import parent
from pdesmith.data.reading import read_records

X, Y = np.arange(7) / 2 - 1, np.arange(6) / 4 + 3
HEAD = "# vtk DataFile Version 3.0\ntitle\nASCII\nDATASET STRUCTURED_POINTS\n"


def exact(x, y, t=0):
    return np.sin(x + 3 * t) + x * y


def array(name, values):
    made = numpy_to_vtk(np.ascontiguousarray(values), deep=True)
    made.SetName(name)
    return made


def image(name="c", t=0.0, on_cells=False):
    mesh = vtkImageData()
    mesh.SetDimensions(7, 6, 1)
    mesh.SetOrigin(-1, 3, 0)
    mesh.SetSpacing(0.5, 0.25, 1)
    x, y = (X[:-1] + 0.25, Y[:-1] + 0.125) if on_cells else (X, Y)
    data = mesh.GetCellData() if on_cells else mesh.GetPointData()
    data.AddArray(array(name, exact(x, y[:, None], t).ravel()))
    mesh.GetFieldData().AddArray(array("TimeValue", [t]))
    return mesh


def through(algorithm, mesh):
    algorithm.SetInputData(mesh)
    algorithm.Update()
    return algorithm.GetOutput()


def write(path, mesh, writer=None, **settings):
    if writer is None and path.suffix == ".vtk":
        writer = vtkDataSetWriter()
    writer = writer or vtkIOXML.vtkXMLDataObjectWriter.NewWriter(mesh.GetDataObjectType())
    writer.SetInputConnection(mesh.GetOutputPort()) if mesh.IsA("vtkAlgorithm") else writer.SetInputData(mesh)
    for key, value in settings.items():
        getattr(writer, f"Set{key}")(value)
    writer.SetFileName(str(path))
    assert writer.Write()
    return path


def read(source, **flags):
    (record,) = read_records(source, **flags)
    return record


def assert_exact(record, size=42):
    assert np.isfinite(record.u).sum() == size
    expected = exact(record.x, record.y, record.coords.get("t", 0))
    assert abs(record.u - expected).max() < 1e-6


def caveats(record):
    return "\n".join(note for note in record.assumptions if isinstance(note, Caveat))


def words(name, count):
    made = vtkStringArray()
    made.SetName(name)
    for _ in range(count):
        made.InsertNextValue("two words")
    return made


def add_bits(mesh):
    bits = vtkBitArray()
    bits.SetName("mask")
    for place in range(42):
        bits.InsertNextValue(place % 2)
    mesh.GetPointData().AddArray(bits)


def add_table(mesh):
    table, scalars = vtkLookupTable(), array("level", np.arange(42.0))
    table.Build()
    scalars.SetLookupTable(table)
    mesh.GetPointData().SetScalars(scalars)


def add_metadata(mesh):
    flow = array("flow", np.ones((42, 3)))
    flow.SetComponentName(0, "along")
    flow.GetRange(-1)
    mesh.GetPointData().SetVectors(flow)


EXTRAS = {
    "strings": lambda mesh: mesh.GetPointData().AddArray(words("label", 42)),
    "title": lambda mesh: mesh.GetFieldData().AddArray(words("case", 1)),
    "bits": add_bits,
    "colours": lambda mesh: mesh.GetPointData().SetScalars(array("rgb", np.ones((42, 3), "u1"))),
    "texture": lambda mesh: mesh.GetPointData().SetTCoords(array("uv", np.ones((42, 2)))),
    "symmetric": lambda mesh: mesh.GetPointData().SetTensors(array("stress", np.ones((42, 6)))),
    "table": add_table,
    "metadata": add_metadata,
}


@pytest.mark.parametrize("encoding", [1, 2], ids=["ascii", "binary"])
@pytest.mark.parametrize("extra", EXTRAS)
def test_what_a_legacy_file_holds_beside_its_field(tmp_path, extra, encoding):
    EXTRAS[extra](mesh := image("my field"))
    assert_exact(read(write(tmp_path / "a.vtk", mesh, FileType=encoding), fields="u=my field"))


@pytest.mark.parametrize("compressor", [0, 1, 2, 3], ids=["none", "zlib", "lz4", "lzma"])
def test_each_compressor(tmp_path, compressor):
    assert_exact(read(write(tmp_path / "a.vti", image(), CompressorType=compressor)))


@pytest.mark.parametrize("suffix", ["vti", "vtu", "vtp"])
def test_cell_data_lies_at_the_centres_and_says_so(tmp_path, suffix):
    mesh = image(on_cells=True)
    if suffix != "vti":
        mesh = through(vtkAppendFilter() if suffix == "vtu" else vtkGeometryFilter(), mesh)
    record = read(write(tmp_path / f"a.{suffix}", mesh))
    assert_exact(record, 30)
    assert "centres" in caveats(record)


def test_a_rotated_image(tmp_path):
    mesh = image()
    mesh.SetDirectionMatrix(0.6, -0.8, 0, 0.8, 0.6, 0, 0, 0, 1)
    across, up = (nodes.ravel() for nodes in np.meshgrid(X + 1, Y - 3))
    mesh.GetPointData().AddArray(array("c", exact(0.6 * across - 0.8 * up - 1, 0.8 * across + 0.6 * up + 3)))
    assert_exact(read(write(tmp_path / "a.vti", mesh)))


def test_hidden_points_are_missing(tmp_path):
    mesh = image()
    vtk_to_numpy(mesh.GetPointData().GetArray("c"))[9] = 0
    mesh.BlankPoint(9)
    record = read(write(tmp_path / "a.vti", mesh))
    assert_exact(record, 41)
    assert "hidden" in caveats(record)


def in_pieces(mesh):
    pieces = vtkExtractUnstructuredGridPiece()
    pieces.SetInputData(through(vtkAppendFilter(), mesh))
    return pieces


def parallel(path, mesh):
    if path.suffix == ".pvti":
        pieces = vtkIOXML.vtkXMLImageDataReader()  # unlike an image in memory, it can give a part
        pieces.SetFileName(str(write(path.with_suffix(".whole"), mesh)))
        return write(path, pieces, vtkIOParallelXML.vtkXMLPImageDataWriter(), NumberOfPieces=2, EndPiece=1)
    writer = vtkIOParallelXML.vtkXMLPUnstructuredGridWriter()
    return write(path, in_pieces(mesh), writer, NumberOfPieces=3, EndPiece=2, GhostLevel=1)


@pytest.mark.parametrize("on_cells", [False, True])
def test_several_pieces_in_one_file(tmp_path, on_cells):
    writer = vtkIOXML.vtkXMLUnstructuredGridWriter()
    path = write(tmp_path / "a.vtu", in_pieces(image(on_cells=on_cells)), writer, NumberOfPieces=3)
    assert path.read_bytes().count(b"<Piece") == 3
    assert_exact(read(path), 30 if on_cells else 42)


@pytest.mark.parametrize("suffix", ["pvti", "pvtu"])
def test_a_parallel_series(tmp_path, suffix):
    for step in range(3):
        parallel(tmp_path / f"a{step}.{suffix}", image(t=step / 4))
    assert_exact(read(tmp_path), 3 * 42)
    listed = "".join(f'<DataSet timestep="{step / 4}" file="a{step}.{suffix}"/>' for step in range(3))
    (tmp_path / "a.pvd").write_text(f'<VTKFile type="Collection"><Collection>{listed}</Collection></VTKFile>')
    assert_exact(read(tmp_path / "a.pvd"), 3 * 42)
    piece = tmp_path / f"a1_1.{suffix[1:]}"
    piece.write_bytes(piece.read_bytes()[:-60])
    with pytest.raises(InputError, match="cut short"):
        read(tmp_path)
    piece.unlink()
    with pytest.raises(InputError, match=rf"{piece.name}, which is not a file"):
        read(tmp_path)


def test_a_piece_outside_the_root_is_not_read(tmp_path):
    (root := tmp_path / "root").mkdir()
    text = parallel(tmp_path / "a.pvtu", image()).read_text()
    (root / "a.pvtu").write_text(text.replace('Source="', 'Source="../'))
    assert_exact(read(root / "a.pvtu"))
    with confined_to(root), pytest.raises(InputError, match="outside the server's root"):
        read("a.pvtu")


def test_a_lone_piece_of_a_grid_is_read_and_a_gap_between_pieces_is_refused(tmp_path):
    tree = ElementTree.parse(path := write(tmp_path / "a.vti", image(), DataMode=0))
    tree.find("ImageData").set("WholeExtent", "0 20 0 5 0 0")
    tree.write(path)
    assert_exact(read(path))
    tree.find("ImageData").append(tree.find("ImageData/Piece"))
    tree.write(path)
    with pytest.raises(InputError, match="leave a part of its grid out"):
        read(path)


@pytest.mark.parametrize(
    ("text", "outcome"),
    [("Infinity 2 nan", None), ("1 2.0-102 3", "no part of a number"), ("1 2 3 4", "room for 3")],
)
def test_numbers_as_text_that_vtk_alone_would_refuse_or_misread(tmp_path, text, outcome):
    (path := tmp_path / "a.vti").write_text(
        '<VTKFile type="ImageData"><ImageData WholeExtent="0 2 0 0 0 0" Origin="0 0 0" Spacing="1 1 1">'
        f'<Piece Extent="0 2 0 0 0 0"><PointData><DataArray type="Float64" Name="c" format="ascii">{text}'
        "</DataArray></PointData></Piece></ImageData></VTKFile>"
    )
    if outcome:
        with pytest.raises(InputError, match=outcome):
            read(path)
    else:
        np.testing.assert_array_equal(read_file(path)["c"].values, [np.inf, 2, np.nan])


def test_the_liberties_that_other_programs_take(tmp_path):
    path = tmp_path / "a.vtk"
    path.write_text(HEAD + "DIMENSIONS 2 2 1\nPOINT_DATA 4\nSCALARS c double\n1 2 nan 4")
    record = read(path)
    np.testing.assert_array_equal(record.u, [[1, np.nan], [2, 4]])
    assert "no SPACING" in caveats(record)
    assert "last number" in caveats(record)
    points = np.random.default_rng(0).random((9, 3)) * [1, 1, 0]
    data = {"c": exact(*points.T[:2]), "part": np.ones(9, "i4"), "flag": np.ones(9, "u1")}
    for binary in (False, True):
        meshio.Mesh(points, [("triangle", [[0, 1, 2]])], data).write(path, binary=binary)
        assert_exact(read(path, fields="c"), 9)


@pytest.mark.parametrize(
    ("name", "settings"),
    [("a.vtk", {"FileType": 1}), ("a.vtk", {"FileType": 2}), ("a.vti", {"EncodeAppendedData": False})],
)
def test_a_file_cut_short_is_refused_in_silence(tmp_path, capfd, name, settings):
    content = write(path := tmp_path / name, image(), **settings).read_bytes()
    in_header = content.index(b"TimeValue") + 12  # here VTK's own legacy reader crashes
    for length in (in_header, in_header + 4, len(content) // 2, len(content) - 45):
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match=r"cut short|holds no data") as raised:
            read(path)
        assert "\n" not in str(raised.value)
    assert capfd.readouterr() == ("", "")


def test_a_file_past_the_limit_is_refused_from_its_header(tmp_path, monkeypatch):
    monkeypatch.setattr(parent.subprocess, "Popen", None)
    text = write(tmp_path / "a.vti", image(), DataMode=0).read_text()
    (tmp_path / "a.vti").write_text(text.replace("0 6 0 5 0 0", "0 99999 0 99999 0 9"))
    (tmp_path / "b.vti").write_text(text.replace('Name="c"', 'Name="c" NumberOfComponents="90000000"'))
    (tmp_path / "a.vtk").write_text(HEAD + "DIMENSIONS 100000 100000 10\n")
    start = time.process_time()
    for name in ("a.vti", "b.vti", "a.vtk"):
        with pytest.raises(InputError, match="more than the limit"):
            read_file(tmp_path / name)
    assert time.process_time() - start < 1
