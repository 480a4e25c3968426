"""What a binary file declares is honoured or refused with that reason, and a sound file is not damaged."""

import json
import pickle
import subprocess
import sys

import h5py
import hdf5plugin
import matio
import netCDF4
import numpy as np
import pandas as pd
import pytest
import tifffile
import xarray as xr
import zarr
from hypothesis import given
from hypothesis import strategies as st

from pdesmith import InputError
from pdesmith.data import contents, records
from pdesmith.data.contents import Caveat
from pdesmith.data.files import confined_to
from pdesmith.data.reading import read_records
from pdesmith.data.stored import Stored, loaded

T, X, Y = np.arange(5) / 4, np.arange(7) / 2, np.arange(6) / 4
U = np.sin(X + 3 * T[:, None]) + X
GRID = {"t": T, "x": X}
COUNTS = (10 * np.arange(5)[:, None] + np.arange(7)).astype("i2")
FRAMES = (20 * np.arange(5)[:, None, None] + 3 * np.arange(6)[:, None] + np.arange(7)).astype("u1")
RANGES = {"t": "0:1", "x": "0:3", "y": "0:1.25"}


def read(source, **flags):
    (record,) = read_records(source, **flags)
    return record


def caveats(record):
    return "\n".join(note for note in record.assumptions if isinstance(note, Caveat))


def assert_on(record, **nodes):
    assert set(record.sizes) == set(nodes)
    for letter, expected in nodes.items():
        np.testing.assert_allclose(record[letter], expected, atol=1e-9)


@pytest.fixture(params=[False, True], ids=["whole", "in blocks"])
def either_way(request, monkeypatch):
    for module in (contents, records) if request.param else ():
        monkeypatch.setattr(module, "LAZY_ABOVE", 10)


def test_a_step_from_zero_is_a_caveat():
    assert "start at 0" in caveats(read({"u": U, "dt": 0.25, "x": X}))
    assert not caveats(read({"u": U, **GRID}))


@given(st.permutations(range(3)), st.lists(st.slices(5) | st.integers(-5, 4), max_size=3), st.slices(5))
def test_a_stored_array_is_indexed_as_numpy_is(order, key, again):
    stored, plain = (
        Stored.whole(FRAMES.__getitem__, FRAMES.shape, "u1").transpose(order),
        FRAMES.transpose(order),
    )
    stored, plain = stored[(*key, ...)], plain[(*key, ...)]
    if plain.ndim:
        stored, plain = stored[..., again], plain[..., again]
    assert stored.shape == plain.shape
    if plain.size:
        np.testing.assert_array_equal(loaded(stored.squeeze()), plain.squeeze(), strict=True)


# MATLAB

DATES = np.datetime64("2024-03-01") + (1000 * T).astype("m8[ms]")
OBJECTS = {
    "string": np.array([["run 7"]], np.dtypes.StringDType()),
    "datetime": DATES[:1],
    "table": pd.DataFrame({"gain": [1.0, 2.0], "name": ["a", "b"]}),
    "categorical": pd.Categorical(["a", "b"]),
    "emoji": np.array(["fine \N{GRINNING FACE}"]),
}


@pytest.mark.parametrize("version", ["v7", "v7.3"])
@pytest.mark.parametrize("kind", OBJECTS)
def test_a_matlab_object_beside_the_array(tmp_path, kind, version):
    matio.save_to_mat(path := tmp_path / "a.mat", {"about": OBJECTS[kind], "u": U, **GRID}, version=version)
    np.testing.assert_array_equal(read(path).u, U)


def test_matlab_dates_and_tables_are_data(tmp_path):
    path = tmp_path / "a.mat"
    matio.save_to_mat(path, {"run": {"u": U, "t": DATES, "x": X}}, version="v7")
    assert_on(read(path), **GRID)
    matio.save_to_mat(
        path, {"log": pd.DataFrame({"level": T**2}, pd.Index(DATES, name="Time"))}, version="v7"
    )
    record = read(path)
    assert_on(record, t=T)
    np.testing.assert_array_equal(record.u, T**2)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="cut short"):
        read(path)


# HDF5, NetCDF and Zarr


def hdf5(path, **settings):
    with h5py.File(path, "w") as file:
        file.update(GRID)
        file.create_dataset("u", data=U, **settings)
    return path


def compressible(path, codec):
    """Filters are skipped on a chunk that they cannot shrink."""
    values = np.repeat(np.arange(50.0), 60).reshape(50, 60)
    with h5py.File(path, "w") as file:
        file.update(t=np.arange(50), x=np.arange(60))
        file.create_dataset("u", data=values, compression=codec)
    return values


def in_new_process(code, *arguments):
    command = [sys.executable, "-c", f"import pickle, sys\n{code}", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("codec", ["Blosc", "Blosc2", "Zstd", "LZ4", "Bitshuffle", "BZip2"])
def test_hdf5_filters(tmp_path, codec):
    values = compressible(tmp_path / "a.h5", getattr(hdf5plugin, codec)())
    np.testing.assert_array_equal(read(tmp_path / "a.h5").u, values)


def test_a_worker_loads_the_plugin_and_its_absence_is_named(tmp_path, monkeypatch):
    monkeypatch.delenv("HDF5_PLUGIN_PATH", raising=False)  # importing netCDF4 sets it to its own plugins
    for module in (contents, records):
        monkeypatch.setattr(module, "LAZY_ABOVE", 10)
    values = compressible(tmp_path / "a.h5", hdf5plugin.Blosc())
    (tmp_path / "record").write_bytes(pickle.dumps(read(tmp_path / "a.h5")))
    done = in_new_process("print(pickle.load(open(sys.argv[1], 'rb')).u.values.sum())", tmp_path / "record")
    assert float(done.stdout) == values.sum()
    without = "sys.modules['hdf5plugin'] = None\nfrom pdesmith.data.reading import read_records\n"
    done = in_new_process(without + "read_records(sys.argv[1])", tmp_path / "a.h5")
    assert "u is compressed with Blosc, which needs hdf5plugin: run pip install hdf5plugin" in done.stderr


def test_an_unknown_filter_is_named_unless_it_was_skipped(tmp_path):
    path = hdf5(tmp_path / "a.h5", compression=40_000, allow_unknown_filter=True, chunks=U.shape)
    np.testing.assert_array_equal(read(path).u, U)
    with h5py.File(path := tmp_path / "b.h5", "w") as file:
        file.update(GRID)
        u = file.create_dataset("u", U.shape, float, compression=40_000, allow_unknown_filter=True)
        u.id.write_direct_chunk((0, 0), b"packed")
    with pytest.raises(InputError, match="u is compressed with the HDF5 filter 40000"):
        read(path)


def test_sound_hdf5_files_of_other_kinds(tmp_path):
    with h5py.File(path := hdf5(tmp_path / "a.h5"), "a") as file:
        file["café".encode("latin-1")] = 1
        h5py.h5d.create(file.id, b"stamp", h5py.h5t.UNIX_D32LE, h5py.h5s.create_simple((1,)))
        file["u"].attrs.update(missing_value="none", scale_factor="2.0")
    with h5py.File(path):  # as in a notebook that has it open
        np.testing.assert_array_equal(read(path).u, 2 * U)
    path.write_bytes(b"\x0e\x03\x13\x01" + bytes(100))
    with pytest.raises(InputError, match="is HDF4"):
        read(path)


def netcdf(path, values, kind="NETCDF4", rows=5, fill_value=None, **attributes):
    with netCDF4.Dataset(path, "w", format=kind) as file:
        for name, nodes in GRID.items():
            file.createDimension(name, len(nodes))
            file.createVariable(name, "f8", (name,))[:] = nodes
        u = file.createVariable("u", values.dtype, ("t", "x"), fill_value=fill_value)
        u.set_auto_maskandscale(False)
        u[:rows] = values[:rows]
        u.setncatts(attributes)
    return path


CLASSIC, CDF5 = "NETCDF3_CLASSIC", "NETCDF3_64BIT_DATA"
TYPES = ["i1", "i2", "i4", "f4", "f8", "u1", "u2", "u4", "i8", "u8"]


@pytest.mark.parametrize(
    ("kind", "dtype"),
    [(kind, t) for kind in ("NETCDF4", CDF5) for t in TYPES] + [(CLASSIC, t) for t in TYPES[:5]],
)
def test_values_never_written_are_missing(tmp_path, either_way, kind, dtype):
    record = read(netcdf(tmp_path / "a.nc", COUNTS.astype(dtype), kind, rows=4))
    np.testing.assert_array_equal(record.u, np.where(COUNTS < 40, COUNTS, np.nan))
    assert "default fill value" in caveats(record) or (record.attrs.get("lazy") and "f" in dtype)


def test_the_default_fill_is_a_number_where_it_is_not_the_fill(tmp_path):
    values = COUNTS.astype("u1") + 209
    for fill_value in (False, 0):
        np.testing.assert_array_equal(
            read(netcdf(tmp_path / "a.nc", values, fill_value=fill_value)).u, values
        )
    np.testing.assert_array_equal(read({"u": values, **GRID}).u, values)


PACKED = {"scale_factor": 0.5, "add_offset": 100.0}


@pytest.mark.parametrize("kind", ["NETCDF4", CLASSIC])
@pytest.mark.parametrize(
    ("attributes", "low", "high"),
    [
        ({"valid_range": np.array([2, 41], "i2")}, 2, 41),
        ({"valid_min": np.int16(3)}, 3, 99),
        ({"valid_max": np.int16(30)}, 0, 30),
        ({"valid_range": np.array([2, 41], "i2"), **PACKED}, 2, 41),
        ({"valid_max": np.int16(30), "scale_factor": -0.1}, 0, 30),
        ({"valid_range": np.array([101, 120.5], "f4"), **PACKED}, 2, 41),
    ],
)
def test_values_outside_the_valid_range_are_missing(tmp_path, either_way, kind, attributes, low, high):
    path = netcdf(tmp_path / "a.nc", COUNTS, kind, **attributes)
    values = COUNTS * attributes.get("scale_factor", 1) + attributes.get("add_offset", 0)
    expected = np.where((low <= COUNTS) & (high >= COUNTS), values, np.nan)
    for source in (path, xr.load_dataset(path)):
        record = read(source)
        np.testing.assert_allclose(record.u, expected)
        assert "outside its valid range" in caveats(record)


def test_other_valid_ranges(tmp_path):
    path, values = tmp_path / "a.nc", COUNTS.astype("u1") + 200
    netcdf(path, values.view("i1"), CLASSIC, _Unsigned="true", valid_max=np.uint8(240).view("i1"))
    np.testing.assert_array_equal(read(path).u, np.where(values <= 240, values, np.nan))
    netcdf(path, U, valid_range=[-5.0, 5.0])
    assert not caveats(read(path))
    np.testing.assert_array_equal(read(xr.load_dataset(path) + 273).u, U + 273)
    with pytest.raises(InputError, match=r"no finite value.*outside its valid range, 50 to inf"):
        read(netcdf(path, U, valid_min=50.0))
    with pytest.raises(InputError, match="valid_range that is not two numbers"):
        read(netcdf(path, U, valid_range=[1.0, 2.0, 3.0]))


def test_a_cdf5_file_cut_short_is_refused(tmp_path):
    path = netcdf(tmp_path / "a.nc", U, CDF5)
    np.testing.assert_array_equal(read(path).u, U)
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(InputError, match="cut short"):
        read(path)


@pytest.mark.parametrize("version", [2, 3])
def test_an_unknown_zarr_codec_is_named(tmp_path, version):
    zarr.open_group(tmp_path / "a.zarr", zarr_format=version).create_array("u", data=U)
    header = tmp_path / "a.zarr" / "u" / (".zarray" if version == 2 else "zarr.json")
    said = json.loads(header.read_text())
    if version == 2:
        said["compressor"] = {"id": "rare"}
    else:
        said["codecs"][-1] = {"name": "rare", "configuration": {}}
    header.write_text(json.dumps(said))
    with pytest.raises(InputError, match="needs the codec rare"):
        read(tmp_path / "a.zarr")


# TIFF


def imagej(path, frames=FRAMES, **metadata):
    tifffile.imwrite(
        path, frames, imagej=True, resolution=(2, 4), metadata={"axes": "TYX", "unit": "mm"} | metadata
    )
    return path


def ome(path, frames=FRAMES, **metadata):
    sizes = {"axes": "TYX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25}
    tifffile.imwrite(path, frames, ome=True, photometric="minisblack", metadata=sizes | metadata)
    return path


@pytest.mark.parametrize(
    ("dtype", "settings"),
    [
        ("u2", {"compression": "zstd"}),
        ("u2", {"compression": "lzw", "predictor": True}),
        ("f4", {"compression": "zlib", "predictor": 3}),
        ("f8", {"compression": "lzw", "predictor": 3}),
        ("u1", {"compression": "jpeg", "compressionargs": {"lossless": True}}),
        ("u1", {"compression": "packbits"}),
    ],
)
def test_tiff_codecs(tmp_path, dtype, settings):
    tifffile.imwrite(tmp_path / "a.tif", FRAMES.astype(dtype), **settings)
    np.testing.assert_array_equal(read(tmp_path / "a.tif", coords=RANGES).u, FRAMES.transpose(0, 2, 1))


def test_an_unknown_tiff_codec_is_named(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", FRAMES[0])
    with tifffile.TiffFile(path, mode="r+") as file:
        file.pages[0].tags["Compression"].overwrite(tifffile.COMPRESSION.JBIG)
    with pytest.raises(InputError, match="the compression JBIG"):
        read(path)


@pytest.mark.parametrize("kind", ["plain", "shaped", "imagej", "ome"])
def test_a_stack_cut_short_is_refused_in_silence(tmp_path, capfd, kind):
    path = tmp_path / "a.tif"
    if kind == "plain":
        for frame in FRAMES:
            tifffile.imwrite(path, frame, append=True, metadata=None)
    else:
        {"shaped": tifffile.imwrite, "imagej": imagej, "ome": ome}[kind](path, FRAMES)
    content = path.read_bytes()
    for length in range(8, len(content), 13):
        path.write_bytes(content[:length])
        try:
            record = read(path, coords=RANGES)
        except InputError:
            continue
        np.testing.assert_array_equal(record.u, FRAMES.transpose(0, 2, 1))
    assert capfd.readouterr() == ("", "")


def test_imagej_origins_and_units(tmp_path):
    path = imagej(tmp_path / "a.tif", finterval=0.25, tunit="min", xorigin=2, yorigin=-4, yunit="\\u00B5m")
    record = read(path)
    assert_on(record, t=T, x=X - 1, y=Y + 1)
    assert (record.t.units, record.x.units, record.y.units) == ("min", "mm", "µm")
    record = read(imagej(path, finterval=0.25, inverty=True))
    assert_on(record, t=T, x=X, y=Y)
    np.testing.assert_array_equal(record.u, FRAMES[:, ::-1].transpose(0, 2, 1))


GREY = FRAMES.astype(float)


@pytest.mark.parametrize(
    ("frames", "function", "expected"),
    [
        (FRAMES, {"cf": 0, "c0": 20, "c1": 0.5}, 20 + GREY / 2),
        (FRAMES, {"cf": 0, "c0": -9, "c1": 1, "zeroclip": True}, np.maximum(GREY - 9, 0)),
        (FRAMES, {"cf": 1, "c0": 1, "c1": 0, "c2": 2}, 1 + 2 * GREY**2),
        (FRAMES, {"cf": 4, "c0": 2, "c1": 0.01}, 2 * np.exp(GREY / 100)),
        (FRAMES, {"cf": 5, "c0": 2, "c1": 0.5}, 2 * np.sqrt(GREY)),
        (FRAMES + 1, {"cf": 6, "c0": 2, "c1": 3}, 2 * np.log(3 * GREY + 3)),
        (FRAMES.astype("i2") - 50, {"cf": 0, "c0": -32768, "c1": 1}, GREY - 50),
        (FRAMES.astype("f4"), {}, GREY),
    ],
)
def test_imagej_intensities(tmp_path, frames, function, expected):
    record = read(imagej(tmp_path / "a.tif", frames, finterval=1, vunit="K", **function))
    np.testing.assert_allclose(record.u, expected.transpose(0, 2, 1))
    assert record.u.units == "K"


def test_an_intensity_function_that_is_not_applied_is_refused(tmp_path):
    with pytest.raises(InputError, match="ImageJ's function 7"):
        read(imagej(tmp_path / "a.tif", finterval=1, vunit="K", cf=7, c0=1, c1=1, c2=1, c3=1))


def test_slices_are_depths_only_if_the_file_shows_it(tmp_path):
    path = tmp_path / "a.tif"
    assert_on(read(imagej(path, axes="ZYX", spacing=0.25)), x=X, y=Y, z=T)
    assert_on(read(path, axes="t,y,x", coords={"t": "0:1"}), t=T, x=X, y=Y)
    assert_on(read(ome(path, axes="ZYX", PhysicalSizeZ=0.25)), x=X, y=Y, z=T)
    for write, metadata in [(imagej, {"finterval": 0.25}), (ome, {"Plane": {"DeltaT": list(T)}})]:
        record = read(write(path, axes="ZYX", **metadata))
        assert_on(record, t=T, x=X, y=Y)
        assert "slices are taken as times" in caveats(record)
    assert "t" in read(imagej(path, axes="ZYX", spacing=0.5), coords={"t": "0:1"}).dims
    assert_on(read(path, axes="z,y,x"), x=X, y=Y, z=2 * T)
    volumes = np.stack([FRAMES, FRAMES + 100])
    record = read(ome(path, volumes, axes="ZTYX", PhysicalSizeZ=2, TimeIncrement=0.25))
    assert_on(record, t=T, x=X, y=Y, z=[0, 2])
    np.testing.assert_array_equal(record.u, volumes.transpose(1, 3, 2, 0))


def test_ome_steps_times_and_positions(tmp_path):
    path = tmp_path / "a.ome.tif"
    record = read(ome(path, TimeIncrement=0.25, TimeIncrementUnit="ms", PhysicalSizeXUnit="nm"))
    assert_on(record, t=T, x=X, y=Y)
    assert (record.t.units, record.x.units, record.y.units) == ("ms", "nm", "µm")
    planes = {
        "DeltaT": list(1 + T**2),
        "PositionX": [9.0] * 5,
        "PositionXUnit": ["µm"] * 5,
        "PositionY": [3] * 5,
    }
    record = read(ome(path, TimeIncrement=0.25, Plane=planes))
    assert_on(record, t=1 + T**2, x=X + 9, y=Y)
    assert "PositionY is not in the pixels' unit" in caveats(record)
    with pytest.raises(InputError, match="the stage moves by 1 µm along x"):
        read(ome(path, Plane=planes | {"PositionX": list(T)}))


def test_ome_frames_in_files_of_their_own(tmp_path):
    for step, frame in enumerate(FRAMES):
        ome(tmp_path / f"f{step}.tif", frame, axes="YX", Plane={"DeltaT": [T[step] ** 2]})
    assert_on(read(tmp_path), t=T**2, x=X, y=Y)
    ome(tmp_path / "f4.tif", FRAMES[4], axes="YX", PhysicalSizeX=2)
    with pytest.raises(InputError, match=r"f4\.tif differs in its scale"):
        read(tmp_path)


def test_two_ome_stacks_are_not_taken_for_a_fourth_axis(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for _ in range(2):
            file.write(FRAMES, metadata={"axes": "TYX"})
    with pytest.raises(InputError, match="2 separate stacks"):
        read(tmp_path / "a.ome.tif")


def test_an_ome_set_of_several_files(tmp_path):
    def write(names):
        planes = "".join(
            f'<TiffData FirstT="{n}" IFD="0" PlaneCount="1">'
            f'<UUID FileName="{name}">urn:uuid:{n}</UUID></TiffData>'
            for n, name in enumerate(names)
        )
        pixels = 'DimensionOrder="XYZCT" Type="uint8" SizeX="7" SizeY="6" SizeZ="1" SizeC="1" SizeT="5"'
        for n, name in enumerate(names):
            text = f'<OME UUID="urn:uuid:{n}"><Image><Pixels {pixels}>{planes}</Pixels></Image></OME>'
            tifffile.imwrite(root / name, FRAMES[n], description=text, metadata=None)

    (root := tmp_path / "root").mkdir()
    write(names := [f"f{n}.ome.tif" for n in range(5)])
    for source in (root, root / names[2]):
        np.testing.assert_array_equal(read(source, coords=RANGES).u, FRAMES.transpose(0, 2, 1))
    (root / names[4]).unlink()
    with pytest.raises(InputError, match="1 of its planes are missing"):
        read(root, coords=RANGES)
    write([*names[:4], "../far.ome.tif"])
    with confined_to(root), pytest.raises(InputError, match="outside the server's root"):
        read(names[0], coords=RANGES)
