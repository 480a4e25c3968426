"""One known field in each scientific format, written by that format's own library."""

import json
import os
import pickle
import struct
import zlib

import h5py
import meshio
import numpy as np
import pytest
import tifffile
import xarray as xr
import zarr
from PIL import Image
from scipy.io import savemat

from pdesmith import InputError
from pdesmith.data import contents, records
from pdesmith.data.files import confined_to
from pdesmith.data.formats import blocks, npy
from pdesmith.data.reading import read_records
from pdesmith.data.writing import write_vtk_series

T, X, Y = np.arange(11) / 4, np.arange(7) / 2 - 1, np.arange(6) / 4 + 3
GRID = {"t": T, "x": X, "y": Y}


def exact(t, x, y):
    return np.sin(x + 3 * t) + x * y


U = exact(*np.meshgrid(T, X, Y, indexing="ij"))
LABELLED = xr.Dataset({"h": (("t", "x", "y"), U, {"units": "m"})}, GRID)


def read(source, **flags):
    (record,) = read_records(source, **flags)
    return record


def assert_exact(record, size=U.size, within=1e-6):
    assert record.u.size == size
    np.testing.assert_allclose(
        record.u, exact(record.t, record.x, record.y).transpose(*record.u.dims), atol=within
    )


def hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


def matlab73(path, **variables):
    """Laid out as MATLAB does: a header in the user block, reversed axes, and cells as references."""

    def put(group, name, value):
        if isinstance(value, dict):
            item, kind = group.create_group(name), "struct"
            for member in value.items():
                put(item, *member)
        elif isinstance(value, list):
            store = group.file.require_group("#refs#")
            items = [[put(store, f"{name}{index}", one).ref] for index, one in enumerate(value)]
            item, kind = group.create_dataset(name, data=items, dtype=h5py.ref_dtype), "cell"
        elif isinstance(value, str):
            item, kind = group.create_dataset(name, data=np.array([[ord(c)] for c in value], "u2")), "char"
        else:
            data = np.ascontiguousarray(np.atleast_2d(value).T)
            data = data.view([("real", float), ("imag", float)]) if data.dtype.kind == "c" else data
            item, kind = group.create_dataset(name, data=data), "double"
        item.attrs["MATLAB_class"] = np.bytes_(kind)
        return item

    with h5py.File(path, "w", userblock_size=512) as file:
        for variable in variables.items():
            put(file, *variable)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


PACKED = {"h": {"dtype": "i4", "scale_factor": 1e-7, "add_offset": 1.0, "_FillValue": -1}}
STREAMED = {
    "plain.h5": lambda path: hdf5(path, u=U.T, **GRID),
    "groups.h5": lambda path: hdf5(path, **{"fields/u": U}, **{f"mesh/{n}": v for n, v in GRID.items()}),
    "packed.nc": lambda path: LABELLED.isel(x=slice(None, None, -1)).to_netcdf(
        path, engine="h5netcdf", encoding=PACKED
    ),
    "group.nc": lambda path: LABELLED.rename(x="depth").to_netcdf(path, engine="h5netcdf", group="run"),
    "classic.nc": lambda path: LABELLED.to_netcdf(path, engine="scipy", unlimited_dims="t", encoding=PACKED),
    "v73.mat": lambda path: matlab73(path, u=U, note="abcdefg", **GRID),
    "struct.mat": lambda path: matlab73(path, run={"u": U, **GRID}),
    "two.zarr": lambda path: LABELLED.to_zarr(path, zarr_format=2, encoding=PACKED),
    "three.zarr": lambda path: LABELLED.transpose("y", "t", "x").to_zarr(
        path, zarr_format=3, consolidated=False
    ),
}


@pytest.fixture
def little_memory(monkeypatch):
    for module in (contents, records, npy):
        monkeypatch.setattr(module, "LAZY_ABOVE", 100)
    monkeypatch.setattr(blocks, "MAPPED_BYTES", 1000)


@pytest.mark.parametrize("name", STREAMED)
def test_each_format_whole_and_in_blocks(tmp_path, request, name):
    STREAMED[name](tmp_path / name)
    assert_exact(read(tmp_path / name))
    request.getfixturevalue("little_memory")
    record = pickle.loads(pickle.dumps(read(tmp_path / name, crop={"t": (0.5, None), "x": ":1.5"})))
    assert record.attrs["lazy"]
    assert not record.u.variable._in_memory
    np.testing.assert_allclose(record.u[1:8:3, ::-1, 2], U[3:10:3, 5::-1, 2], atol=1e-6)
    assert_exact(record, 9 * 6 * 6)
    assert "lazy" not in read(tmp_path / name, crop={"t": "0:0.25"}).attrs


@pytest.mark.parametrize("order", "CF")
def test_a_large_npy_file_with_an_input(tmp_path, monkeypatch, little_memory, order):
    monkeypatch.chdir(tmp_path)
    np.save("u.npy", np.where(U > 7, np.inf, U).T.copy(order))
    np.save("f.npy", T**2)
    record = read("u.npy", coords=GRID, inputs="f=f.npy")
    monkeypatch.chdir("..")
    assert record.u.encoding["stored_dims"] == tuple("yxt" if order == "C" else "txy")
    np.testing.assert_array_equal(record.u, np.where(U > 7, np.nan, U))
    np.testing.assert_array_equal(record.f[:, 3, 1], T**2)


def test_matlab_73_cells_and_complex_numbers(tmp_path):
    matlab73(tmp_path / "a.mat", runs=[U, 1j * U], **GRID)
    first, second = read_records(tmp_path / "a.mat", fields="runs[*]")
    assert_exact(first)
    np.testing.assert_array_equal(second.u, 1j * U)


def test_groups_are_records_or_frames(tmp_path):
    hdf5(tmp_path / "a.h5", **{"a/u": U, "a/t": T, "b/u": U[:4], "b/t": T[:4]}, x=X, y=Y)
    first, second = read_records(tmp_path / "a.h5")
    assert_exact(first)
    assert_exact(second, U[:4].size)
    assert_exact(read(tmp_path / "a.h5", fields="/b/u"), U[:4].size)
    with h5py.File(tmp_path / "b.h5", "w") as file:
        file.update(x=X, y=Y)
        for step, time in enumerate(T):
            file.create_dataset(f"step{step}/u", data=U[step]).parent.attrs["time"] = time
    assert_exact(read(tmp_path / "b.h5"))


def test_several_files(tmp_path):
    for name, values in {"run2": U, "run10": -U, "run_t": T, "x": X, "y": Y}.items():
        np.save(tmp_path / f"{name}.npy", values)
    first, second = read_records(tmp_path / "*.npy")
    assert_exact(first)
    assert second.attrs["name"].endswith("run10.npy")
    assert [record.attrs["name"] for record in read_records([LABELLED, {"u": U, **GRID}])] == [
        "data 1",
        "data 2",
    ]
    for source, cause in [
        ([tmp_path / "x.npy"] * 2, "twice"),
        (tmp_path / "*.csv", "no file matches"),
        ([], "no data"),
    ]:
        with pytest.raises(InputError, match=cause):
            read_records(source)


def test_sensors_and_curved_meshes():
    x, y = np.random.default_rng(0).random((2, 40))
    values = exact(T[:, None], x, y)
    assert_exact(read({"u": values.T, "t": T, "x": x, "y": y}), values.size)
    assert_exact(
        read(xr.DataArray(values, {"t": T, "x": ("probe", x), "y": ("probe", y)}, ("t", "probe"))),
        values.size,
    )
    x, y = np.cos(X)[:, None] * Y, np.sin(X + 0.1)[:, None] * Y
    assert_exact(read({"u": exact(T[:, None, None], x, y), "t": T, "X": x, "Y": y}))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"crop": {"z": "0:1"}}, "the coordinates are t, x, y"),
        ({"crop": {"t": "5:9"}}, "runs from 0 to 2.5"),
        ({"crop": {"t": "2:1"}}, "below the high end"),
        ({"crop": {"t": "2"}}, "LOW:HIGH"),
        ({"uncertainty": "0"}, "above zero"),
        ({"uncertainty": "v=0.1"}, "the fields are u"),
        ({"uncertainty": "s"}, "is in mm, but its field is in m"),
    ],
)
def test_wrong_crops_and_uncertainties(flags, cause):
    with pytest.raises(InputError, match=cause):
        read(LABELLED.assign(s=(LABELLED.h**2 + 1).assign_attrs(units="mm")), fields="h", **flags)


def test_a_series_that_solve_wrote(tmp_path):
    write_vtk_series(tmp_path / "run.pvd", T, [X, Y], {"c": U})
    frames = sorted((tmp_path / "run").iterdir())
    for source in (tmp_path / "run.pvd", tmp_path):
        assert_exact(read(source))
    for source in (tmp_path / "run", tmp_path / "run" / "*.vti", frames[::-1]):
        assert_exact(read(source, coords={"t": "0:2.5"}))
    with pytest.raises(InputError, match="--coord t=LOW:HIGH"):
        read(frames)
    frames[3].write_bytes(frames[3].read_bytes()[:300])
    with pytest.raises(InputError, match=r"00003\.vti is cut short"):
        read(tmp_path / "run.pvd")


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("kind", ["vtu", "vtk42", "vtk51"])
@pytest.mark.parametrize("on_cells", [False, True])
def test_unstructured_series(tmp_path, kind, binary, on_cells):
    points = np.random.default_rng(0).random((30, 3)) * [1, 1, 0]
    cells = np.arange(30).reshape(10, 3)
    x, y, _ = (points[cells].mean(1) if on_cells else points).T
    for step, time in enumerate(T):
        data = (
            {"cell_data": {"c": [exact(time, x, y)]}}
            if on_cells
            else {"point_data": {"c": exact(time, x, y)}}
        )
        path = tmp_path / f"c_{step}.{kind[:3]}"
        mesh = meshio.Mesh(points, [("triangle", cells)], **data)
        meshio.vtu.write(path, mesh, binary) if kind == "vtu" else meshio.vtk.write(
            path, mesh, f"{kind[3]}.{kind[4]}", binary=binary
        )
    assert_exact(read(tmp_path, coords={"t": T}), len(T) * len(x))


@pytest.mark.parametrize("encoding", ["ascii", "binary", "appended", "raw", "legacy ascii", "legacy binary"])
def test_what_vtk_itself_writes(tmp_path, encoding):
    pyvista = pytest.importorskip("pyvista")
    from vtkmodules.vtkIOXML import vtkXMLDataObjectWriter

    box = pyvista.RectilinearGrid(X, Y, [0.0])
    image = pyvista.ImageData(dimensions=(7, 6, 1), spacing=(0.5, 0.25, 1), origin=(-1, 3, 0))
    meshes = {
        "vti": image,
        "vtr": box,
        "vts": box.cast_to_structured_grid(),
        "vtu": box.cast_to_unstructured_grid(),
    }
    for suffix, mesh in meshes.items():
        for step, time in enumerate(T[:3]):
            mesh.field_data["TimeValue"] = [time]
            mesh["flow"] = exact(time, *mesh.points.T[:2])[:, None] * [1, 2, 0]
            if encoding.startswith("legacy"):
                mesh.save(tmp_path / f"{suffix}{step}.vtk", binary="binary" in encoding)
                continue
            writer = vtkXMLDataObjectWriter.NewWriter(mesh.GetDataObjectType())
            writer.SetDataMode({"ascii": 0, "binary": 1}.get(encoding, 2))
            writer.SetEncodeAppendedData(encoding != "raw")
            writer.SetFileName(tmp_path / f"{suffix}{step}.{suffix}")
            writer.SetInputData(mesh)
            writer.Write()
        record = read(tmp_path / f"{suffix}*", fields=["u=flow_x", "v=flow_y"])
        assert_exact(record, U[:3].size)
        np.testing.assert_allclose(record.v, 2 * record.u)


def test_image_stacks(tmp_path):
    frames, ranges = U.transpose(0, 2, 1), {"t": "0:2.5", "x": "-1:2", "y": "3:4.25"}
    tifffile.imwrite(tmp_path / "stack.tif", frames)
    (tmp_path / "frames").mkdir()
    for step, frame in enumerate(frames):
        Image.fromarray(frame.astype("f4")).save(
            tmp_path / "frames" / f"f{step}.tiff", compression="tiff_lzw"
        )
        tifffile.imwrite(tmp_path / "appended.tif", frame, append=True)
    for name in ("stack.tif", "frames", "appended.tif"):
        assert_exact(read(tmp_path / name, coords=ranges))
    assert len(read_records(tmp_path / "*.tif", coords=ranges)) == 2
    with pytest.raises(InputError, match="--coord t=LOW:HIGH"):
        read(tmp_path / "stack.tif")
    scale = {"axes": "TYX", "unit": "um", "finterval": 0.25}
    tifffile.imwrite(
        tmp_path / "imagej.tif", frames.astype("f4"), imagej=True, resolution=(2, 4), metadata=scale
    )
    record = read(tmp_path / "imagej.tif")
    assert_exact(record.assign_coords(x=record.x - 1, y=record.y + 3))
    assert (record.x.units, record.t.units) == ("µm", "s")
    grey = (10 * frames + 100).astype("u1")
    tifffile.imwrite(tmp_path / "rgb.tif", np.stack([grey] * 3, -1), photometric="rgb")
    np.testing.assert_array_equal(read(tmp_path / "rgb.tif", coords=ranges).u, grey.transpose(0, 2, 1))


def test_no_way_of_naming_a_file_leaves_the_root(tmp_path):
    root, outside = tmp_path / "root", tmp_path / "outside"
    for folder in (root / "frames", outside):
        folder.mkdir(parents=True)
    write_vtk_series(outside / "run.pvd", T, [X, Y], {"c": U})
    hdf5(outside / "a.h5", u=U, **GRID)
    np.save(outside / "t.npy", T)
    U.tofile(outside / "raw")
    hdf5(root / "own.h5", u=U, **GRID)
    hdf5(root / "link.h5", u=h5py.ExternalLink(outside / "a.h5", "u"), **GRID)
    hdf5(root / "soft.h5", far=h5py.ExternalLink(outside / "a.h5", "/"), u=h5py.SoftLink("/far/u"), **GRID)
    with h5py.File(root / "stored.h5", "w") as file:
        file.update(GRID)
        file.create_dataset("u", U.shape, float, external=str(outside / "raw"))
        layout = h5py.VirtualLayout(U.shape, float)
        layout[:] = h5py.VirtualSource(outside / "a.h5", "u", U.shape)
        file.create_virtual_dataset("v", layout)
    (root / "run.pvd").write_text((outside / "run.pvd").read_text().replace("run/", "../outside/run/"))
    (root / "frames" / "0.vti").symlink_to(outside / "run" / "00000.vti")
    (root / "door").symlink_to(outside)
    LABELLED.to_zarr(root / "a.zarr", zarr_format=2)
    (root / "a.zarr" / "h" / "0.0.0").rename(outside / "chunk")
    (root / "a.zarr" / "h" / "0.0.0").symlink_to(outside / "chunk")
    assert_exact(read(root / "run.pvd"))
    with confined_to(root):
        for name in ("own.h5", "o*.h5", root / "o*.h5"):
            assert_exact(read(name))
        for name in (
            "run.pvd",
            "frames",
            "*/a.h5",
            "../*/a.h5",
            "../outside/no*",
            outside / "*.h5",
            "a.zarr",
        ):
            with pytest.raises(InputError, match="outside the server's root"):
                read(name)
        with pytest.raises(InputError, match="outside the server's root"):
            read("own.h5", coords={"t": "../outside/t.npy"})
        for name, field in [("link.h5", "u"), ("soft.h5", "u"), ("stored.h5", "u"), ("stored.h5", "v")]:
            with pytest.raises(InputError, match="kept in another file"):
                read(name, fields=field)


@pytest.mark.parametrize(
    "coding", [{"compressor": {"id": "pickle"}}, {"filters": [{"id": "pickle"}], "compressor": None}]
)
def test_zarr_never_unpickles(tmp_path, coding):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    zarr.create_array(store := tmp_path / "u.zarr", shape=(4, 4), dtype=float, zarr_format=2)
    (store / ".zarray").write_text(json.dumps(json.loads((store / ".zarray").read_text()) | coding))
    (store / "0.0").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(InputError):
        read(store)
    assert not (tmp_path / "sprung").exists()


def test_a_huge_array_inside_a_matlab_cell_is_refused_unread(tmp_path):
    cell = np.empty(1, object)
    cell[0] = np.zeros((3, 5))
    savemat(path := tmp_path / "a.mat", {"c": cell})
    content = path.read_bytes().replace(struct.pack("<2i", 3, 5), struct.pack("<2i", 30_000, 50_000))
    packed = zlib.compress(content[128:])
    path.write_bytes(content[:128] + struct.pack("<2I", 15, len(packed)) + packed)
    with pytest.raises(InputError, match="more than the limit"):
        read(path)
