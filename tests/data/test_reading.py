"""One known field, saved in many ways: each is read back right or refused with the reason."""

import os
import pickle
import zipfile

import h5py
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

from pdesmith import InputError
from pdesmith.data.reading import read_records
from pdesmith.runs import listening

T, X, Y = np.linspace(0, 2, 5), np.linspace(-1, 1, 7), np.linspace(3, 4, 6)
U = np.sin(X + 3 * T[:, None]) + X
V = np.cos(X * T[:, None])
W = U[:, :, None] * Y
GRID = {"t": T, "x": X}
LABELLED = xr.Dataset({"h": (("t", "x"), U)}, GRID)


def read(source, **flags):
    (record,) = read_records(source, **flags)
    return record


def assert_holds(record, **expected):
    assert list(record.data_vars) == list(expected)
    for name, values in expected.items():
        assert record[name].dims == ("t", "x", "y")[: values.ndim]
        np.testing.assert_allclose(record[name], values, atol=1e-6)
    for axis, nodes in zip(record.sizes, (T, X, Y), strict=False):
        np.testing.assert_allclose(record[axis], nodes, atol=1e-6)


def cells(*items):
    array = np.empty((len(items), 1), object)
    for index, item in enumerate(items):
        array[index, 0] = item
    return array


WRITERS = {
    "v7.mat": lambda path: savemat(path, {"usol": U.T, **GRID, "nu": 0.1, "note": "hi"}, do_compression=True),
    "v4.mat": lambda path: savemat(path, {"u": U, **GRID}, format="4", oned_as="column"),
    "struct.mat": lambda path: savemat(path, {"run": {"u": U, **GRID, "options": {"tol": 1}}}),
    "mask.mat": lambda path: savemat(path, {"c": U, "inside": U > 0, **GRID}),
    "plain.npz": lambda path: np.savez(path, u=U, **GRID),
    "with objects.npz": lambda path: np.savez_compressed(path, u=U, **GRID, settings={"nu": 1}),
    "big-endian.npz": lambda path: np.savez(path, u=np.asfortranarray(U.astype(">f4")), **GRID),
    "classic.nc": lambda path: LABELLED.to_netcdf(path, engine="scipy"),
    "four.nc": lambda path: LABELLED.transpose().to_netcdf(path, engine="h5netcdf"),
    "words.nc": lambda path: LABELLED.rename(t="Time", x="depth").to_netcdf(path, engine="h5netcdf"),
    "misnamed.mat": lambda path: LABELLED.to_netcdf(path, engine="h5netcdf"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert_holds(read(tmp_path / name), u=U)


SHUFFLED = [3, 0, 6, 1, 5, 2, 4]
LAYOUTS = {
    "other names": {"uu": U.T, "tt": T[None], "X_grid": X[:, None]},
    "any even vector is in space": {"c": U, "time": T, "depth": X},
    "meshes": {"u": U.T, **dict(zip("TX", np.meshgrid(T, X), strict=True))},
    "a temperature": {"T": U, **GRID},
    "descending": {"u": U[::-1, ::-1], "t": T[::-1], "x": X[::-1]},
    "shuffled": {"u": U[:, SHUFFLED], "t": T, "x": X[SHUFFLED]},
    "a step": {"u": U, "dt": 0.5, "x": X},
    "stored derivatives": {"U": U, "U_t": V, "Uxx": 2 * V, "dUdx": 3 * V, **GRID},
    "a copy": {"sol": U, "u": U, **GRID},
    "a coarser output": {"u": U, "coarse": U[::2, ::2], **GRID},
    "an axis of one": {"u": U[:, None], **GRID},
    "the residue of an FFT": {"u": U + 1e-9j, **GRID},
    "a DataArray": LABELLED.h.transpose(),
    "dates": LABELLED.assign_coords(t=np.datetime64("2020-01-01") + (1000 * T).astype("m8[ms]")),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_what_needs_no_flag(layout):
    record = read(LAYOUTS[layout])
    assert_holds(record, u=U)
    assert record.u.dtype == float


@given(st.permutations(range(3)))
def test_any_order_of_three_axes(order):
    assert_holds(read({"u": W.transpose(order), **GRID, "y": Y}), u=W)


def test_a_mesh_settles_the_order_of_a_square():
    mesh = dict(zip("TX", np.meshgrid(T, X[:5]), strict=True))
    np.testing.assert_array_equal(read({"u": U[:, :5].T, **mesh}).u, U[:, :5])


def test_systems_complex_fields_and_inputs():
    assert_holds(read({"v": V, "u": U, **GRID}), u=U, v=V)
    assert_holds(read({"psi": U + 1j * V, **GRID}), u=U + 1j * V)
    assert_holds(read({"a_real": U, "a_imag": V, **GRID}), u=U + 1j * V)
    assert_holds(read({"a": U, "b_1": V.T, **GRID}, fields=["a", "b_1"]), a=U, u=V)
    assert_holds(read({"q": np.stack([U, V], -1), **GRID}, fields=["q[...,0]", "n=q[:, :, 1]"]), u=U, n=V)
    forced = read({"h": U, "push": T**2, **GRID}, inputs={"f": "push"})
    assert_holds(forced, u=U, f=T[:, None] ** 2 + 0 * U)
    assert (forced.u.role, forced.f.role) == ("field", "input")


def test_coordinates_from_flags(tmp_path):
    for name, values in {"u": U.T, "t": T, "v": V.T}.items():
        np.save(tmp_path / f"{name}.npy", values)
    assert_holds(read(tmp_path / "u.npy", coords={"t": tmp_path / "t.npy", "x": "-1:cos(2*pi)"}), u=U)
    assert_holds(read(U[:, ::-1], axes="t, x", coords={"time": T, "x": (1, -1)}), u=U)
    assert_holds(read({"u": U, "a": T, "x": [[*X, 9]]}, coords={"t": "a", "x": "x[:-1]"}), u=U)
    assert_holds(read(tmp_path / "u.npy", fields=["u=", f"v={tmp_path}/v.npy"], coords=GRID), u=U, v=V)
    assert_holds(read(LABELLED.rename(t="frame", x="pixel"), axes="t,x"), u=U)


def test_cells_and_records(tmp_path):
    runs = cells(np.stack([T**2, T]), np.stack([X**3, X]))
    savemat(tmp_path / "a.mat", {"U": cells(U, V), **GRID, "Y": runs, "Time": cells(T, X)})
    assert_holds(read(tmp_path / "a.mat", fields=["U[0]", "U[1]"]), u=U, v=V)
    first, second = read_records(tmp_path / "a.mat", fields="Y[*][0]", coords={"t": "Time[*]"})
    np.testing.assert_allclose(first.u, first.t**2)
    np.testing.assert_allclose(second.u, X**3)
    with pytest.raises(InputError, match=r"U\[0\], or all with U\[\*\]"):
        read(tmp_path / "a.mat", fields="U")


def test_rounded_coordinates_become_even_and_uneven_ones_stay():
    record = read({"u": U.astype("f4"), "t": T**2, "x": X.round(5)})
    np.testing.assert_array_equal(record.x, X)
    np.testing.assert_array_equal(record.t, T**2)
    assert record.u.precision == pytest.approx(2.0**-23)


def test_missing_values_become_nan_and_the_callers_array_is_untouched(tmp_path):
    LABELLED.where(U < 1).to_netcdf(tmp_path / "a.nc", engine="scipy", encoding={"h": {"_FillValue": -999}})
    infinite = np.where(U < 1, U, np.inf)
    for source in (tmp_path / "a.nc", {"u": np.ma.masked_array(U, U >= 1), **GRID}, {"u": infinite, **GRID}):
        assert_holds(read(source), u=np.where(U < 1, U, np.nan))
    assert np.isinf(infinite).any()


def test_assumptions_are_said():
    events = []
    with listening(events.append):
        record = read({"usol": U.T + 0j, "tt": T, "x": X, "usol_x": V.T})
    said = "\n".join(event.message for event in events)
    assert said.splitlines() == record.assumptions
    for fact in ("u is usol, with the axes x,t", "t is tt", "taken as real", "not used: usol_x"):
        assert fact in said


DOUBTS = [
    ({"u": U[:, :5], "t": T, "x": X[:5]}, {}, "--axes t,x or --axes x,t"),
    ({"clean": U, "noisy": V, **GRID}, {}, "--field clean"),
    (U, {}, "--axes t,x.*--coord"),
    (U, {"coords": {"t": "0:1", "x": "0:1"}}, "--axes t,x or"),
    (U, {"axes": "t,x", "coords": {"t": "0:1"}}, "--coord x=LOW:HIGH"),
    ({"u": U, "t": T, "x_grid": X, "x_star": 2 * X}, {}, "--coord x=x_grid"),
    ({"u": U, "t": T, "t_eval": 2 * T, "x": X[:-1]}, {}, "x has 6 values"),
    ({"u": U, "t": T, "u0": np.tanh(X)}, {}, "not every axis"),
    ({"u": U, **GRID}, {"axes": "x,t"}, "x has 7 values"),
    ({"u": U, **GRID}, {"axes": "t,x,y"}, "names 3 axes"),
    ({"u": U, **GRID}, {"axes": "t,t"}, "repeat"),
    ({"u": U, **GRID}, {"axes": "t,n"}, "other than n"),
    ({"u": U, **GRID}, {"axes": "t,x", "coords": {"y": "0:1"}}, "--coord y"),
    ({"u": U, **GRID}, {"coords": {"y": Y}}, "--coord y"),
    ({"u": U, **GRID}, {"coords": {"x": "0:0.1:1"}}, "no step"),
    ({"u": U, **GRID}, {"coords": {"x": "1:1"}}, "different real"),
    ({"u": U, **GRID}, {"coords": {"x": "u"}}, "could be the field|not a vector"),
    ({"usol": U, **GRID}, {"fields": "usoll"}, "did you mean 'usol'"),
    ({"u": U, **GRID}, {"fields": "u[9]"}, "no index"),
    ({"u": U, **GRID}, {"fields": "x=u"}, "in use"),
    ({"u": U, "v": V[1:], **GRID}, {"fields": ["u", "v"]}, "cannot be matched"),
    ({"u": U, "t": T, "x": X.round()}, {}, "repeats the value"),
    ({"u": U * np.nan, **GRID}, {}, "no finite value"),
    ({"u": np.stack([U, V]), **GRID}, {}, "counts fields"),
    (LABELLED, {"axes": "x,t"}, "contradicts"),
    (LABELLED.rename(t="frame", x="pixel"), {}, "is time"),
    (LABELLED.drop_vars("x"), {}, "--coord x"),
    ([[1, 2], [3]], {}, "cannot be used"),
    (None, {}, "does not hold numbers"),
]


@pytest.mark.parametrize(("source", "flags", "advice"), DOUBTS)
def test_a_doubt_names_what_settles_it(source, flags, advice):
    with pytest.raises(InputError, match=advice) as raised:
        read(source, **flags)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("name", ["v7.mat", "v4.mat", "plain.npz", "classic.nc", "four.nc"])
@settings(max_examples=10)
@given(share=st.floats(0, 0.9))
def test_a_file_cut_anywhere_is_refused_or_still_right(tmp_path, name, share):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    try:
        record = read(path)
    except InputError as error:
        assert name in str(error)
        assert "\n" not in str(error)
    else:
        assert_holds(record, u=U)


@pytest.mark.parametrize("suffix", [".mat", ".npy", ".npz", ".nc", ".pdf"])
def test_missing_empty_and_wrong_files(tmp_path, suffix):
    path = tmp_path / f"data{suffix}"
    for content, cause in [(None, "No such file"), (b"", "is empty"), (b"%PDF-1.4\n" * 50, "is not")]:
        if content is not None:
            path.write_bytes(content)
        with pytest.raises(InputError, match=cause):
            read(path)
    with pytest.raises(InputError, match="a folder"):
        read(tmp_path)


def test_nothing_is_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    np.save(tmp_path / "a.npy", np.array([Trap()]))
    np.savez(tmp_path / "a.npz", u=np.array([Trap()]))
    (tmp_path / "b.npy").write_bytes(pickle.dumps(Trap()))
    for name, cause in {"a.npy": "pickled", "a.npz": "pickled", "b.npy": "not a NumPy"}.items():
        with pytest.raises(InputError, match=cause):
            read(tmp_path / name)
    assert not (tmp_path / "sprung").exists()


def test_a_file_past_the_limit_is_refused_from_its_header(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": (10**6,) * 2}
        )
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.write(tmp_path / "a.npy", "u.npy")
    with h5py.File(tmp_path / "a.nc", "w") as file:
        file.create_dataset("u", (10**6, 10**6), "f8", chunks=(8, 8))
    for name in ("a.npy", "a.npz", "a.nc"):
        with pytest.raises(InputError, match="more than the limit"):
            read(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "flags", "sizes"),
    [
        ("burgers_gauss.mat", {}, {"t": 101, "x": 256}),
        ("fisher.mat", {}, {"t": 101, "x": 201}),
        ("convection_diffusion.mat", {}, {"t": 100, "x": 256}),
        ("burgers_2d.mat", {}, {"t": 100, "x": 101, "y": 51}),
        ("klein_gordon.mat", {"axes": "x,t"}, {"t": 201, "x": 201}),
        ("lab_silverbox.mat", {"fields": "V2", "inputs": "f=V1", "coords": {"t": "0:215"}}, {"t": 131072}),
    ],
)
def test_public_files(public_data, name, flags, sizes):
    record = read(public_data / name, **flags)
    assert (dict(record.u.sizes), record.u.dtype) == (sizes, float)
