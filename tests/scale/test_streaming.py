"""Small records stand in for large ones: they are marked as on disk, and the limits are lowered."""

import re
from functools import cache

import numpy as np
import psutil
import pytest
import xarray as xr

import pdesmith
from pdesmith import InputError
from pdesmith.discovery import Discovery, Settings
from pdesmith.discovery.streaming import audit, blocks, investigate_large, investigation, survey, tiling
from pdesmith.discovery.streaming.pooling import Pool
from pdesmith.discovery.streaming.thinning import thinned
from pdesmith.runs import listening, scheduled

KS = {"u_xx": -1, "u_xxxx": -1, "u*u_x": -1}


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    for module in (blocks, audit):
        monkeypatch.setattr(module, "BLOCK", 2**16)
    monkeypatch.setattr(survey, "KEPT", 2**15)
    monkeypatch.setattr(tiling, "HELD", 2**17)
    monkeypatch.setattr(tiling, "NODES", tiling.NODES | {2: 2**14})
    monkeypatch.setattr(audit, "FEWEST_JUDGED", 1)


def record(u, t, x, noise=0.0):
    u = u + noise * u.std() * np.random.default_rng(0).standard_normal(u.shape)
    return xr.Dataset({"u": (("t", "x"), u)}, {"t": t, "x": x}, {"lazy": True})


def found(*records):
    return Discovery(investigate_large(records, Settings(simulation_seconds=0)))


def coefficients(result):
    return {term["term"]: term["coefficient"] for term in result.terms}


@cache
def chaos(start=0, end=0, advection=1.0, damping=0.0, period=22.0):
    """Kuramoto-Sivashinsky for 4000 frames, with another law from frame `start` to `end`."""
    x, k, step = np.arange(64) * period / 64, np.arange(33) * 2 * np.pi / period, 0.1
    half, modes, frames = (
        np.exp(step / 2 * (k**2 - k**4)),
        np.fft.rfft(np.cos(k[1] * x) + np.sin(k[2] * x + 1)),
        [],
    )

    def rate(modes, a, b):
        return -0.5j * a * k * np.fft.rfft(np.fft.irfft(modes) ** 2) - b * modes

    for frame in range(-100, 4000):
        frames.append(np.fft.irfft(modes))
        law = (advection, damping) if start <= frame < end else (1, 0)
        for _ in range(2):
            a = rate(modes, *law)
            b = rate(half * (modes + step / 2 * a), *law)
            c = rate(half * modes + step / 2 * b, *law)
            d = rate(half**2 * modes + step * half * c, *law)
            modes = half**2 * modes + step / 6 * (half**2 * a + 2 * half * (b + c) + d)
    return np.array(frames[100:]), 2 * step * np.arange(4000), x


def burgers():
    """Heavily oversampled, by the Cole-Hopf transform."""
    t, x, k = np.linspace(0, 2, 1000), np.arange(2048) * np.pi / 1024, np.arange(40)
    modes = np.fft.rfft(np.exp(2.5 * np.cos(x) - np.sin(2 * x + 1)))[:40] * np.exp(-0.2 * k**2 * t[:, None])
    return -0.4 * np.fft.irfft(1j * k * modes, 2048) / np.fft.irfft(modes, 2048), t, x


@pytest.mark.parametrize("missing", [0, 0.3])
def test_thinning_keeps_a_quartic_on_uneven_nodes(missing):
    random = np.random.default_rng(0)
    t, x = np.sort(random.random(400)), np.linspace(0, 1, 1200)
    u = np.where(random.random((400, 1200)) < missing, np.nan, np.outer(t**4 - t, x**4 + 1))
    small = thinned(record(np.zeros_like(u), t, x).copy(data={"u": u}), (20, 60))
    assert small.u.shape == (20, 20)
    assert np.isfinite(small.u).mean() > 0.9
    assert np.nanmax(abs(small.u - (small.t**4 - small.t) * (small.x**4 + 1))) < 1e-7


def test_thinning_leaves_less_noise_and_keeps_it_white():
    noise = np.random.default_rng(1).standard_normal((1500, 1500))
    small = thinned(record(noise, np.arange(1500.0), np.arange(1500.0)), (15, 15)).u.values
    savitzky_golay = 11063 / 46189  # the middle weight of a quartic on 15 points, and so its variance
    assert small.std() == pytest.approx(savitzky_golay, rel=0.03)
    assert max(abs(np.mean(a[1:] * a[:-1])) for a in (small, small.T)) < 0.04 * small.var()


def test_blocks_fill_the_record_and_keep_its_chunks_whole():
    data = record(np.zeros((700, 1000)), np.arange(700), np.arange(1000))
    data.u.encoding = {"stored_dims": ("x", "t"), "preferred_chunks": {"t": 100, "x": 30}}
    counts = np.zeros((700, 1000))
    for rows, columns in blocks.blocks(data, (1, 4)):
        counts[rows, columns] += 1
        assert (rows, columns.start % 60) == (slice(0, 700), 0)
        assert counts[rows, columns].size <= 2**16
    assert (counts == 1).all()


def test_a_steep_trend_does_not_hide_the_waves_on_it():
    t, x = np.arange(20_000.0), np.arange(16.0)
    plain, steep = (record(np.sin(t / 20 + x[:, None]).T + slope * t[:, None], t, x) for slope in (0, 1))
    assert 60 < survey.Survey.of(steep).stretches[0] == survey.Survey.of(plain).stretches[0] < 250


def test_an_oversampled_file_is_thinned_by_the_real_reader(tmp_path, monkeypatch):
    monkeypatch.setattr(tiling, "NODES", {2: 2**16})
    for module in ("records", "contents"):
        monkeypatch.setattr(f"pdesmith.data.{module}.LAZY_ABOVE", 10**5)
    record(*burgers(), 0.05).drop_attrs().transpose("x", "t").to_netcdf(tmp_path / "u.nc", engine="h5netcdf")
    result = pdesmith.discover(tmp_path / "u.nc", simulation_seconds=0)
    assert result.status == "accepted"
    assert coefficients(result) == pytest.approx({"u_xx": 0.2, "u*u_x": -1}, rel=0.01)
    assert "thinned to" in str(result)
    assert result.to_dict()["periodic"] == ["x"]


@pytest.fixture
def long_record():
    data = record(*chaos(), 0.05)
    data.u[2000:2400] = np.nan
    return data


def test_a_long_record_gives_the_same_answer_on_a_cluster_that_loses_a_worker(long_record, cluster):
    alone = found(long_record)
    assert alone.status == "accepted"
    assert "The coefficients for u are from all tiles." in alone.to_dict()["notes"]
    assert coefficients(alone).keys() == KS.keys()
    for term in alone.terms:
        assert abs(term["coefficient"] + 1) < 4 * term["standard_error"] < 0.01

    killed = []

    def kill_a_worker(event):
        if event.message.startswith("Integrating") and event.details["done"] == 1 and not killed:
            busy = max(cluster.scheduler.workers.values(), key=lambda worker: len(worker.processing))
            assert busy.processing
            killed.append(psutil.Process(cluster.workers[busy.name].pid))
            killed[0].kill()

    with scheduled(cluster.scheduler_address), listening(kill_a_worker):
        spread = found(long_record)
    assert not killed[0].is_running()
    assert spread.status == "accepted"
    assert coefficients(spread) == pytest.approx(coefficients(alone), rel=1e-9)


NUMBER = r"(\d+(?:\.\d+)?)"


@pytest.mark.parametrize(
    ("law", "noise", "fault", "numbers"),
    [
        (
            (3000, 4000, 1.02),
            0,
            rf"at t = {NUMBER} .* the coefficients are others: .* {NUMBER}\*u\*u_x",
            [pytest.approx(700, abs=100), pytest.approx(1.02, abs=0.002)],
        ),
        (
            (3970, 4000, 1, 0.05),
            0.05,
            rf"at t = {NUMBER} to {NUMBER} its terms leave .*% of u_t unexplained",
            [pytest.approx(750, abs=50), pytest.approx(799.8)],
        ),
    ],
    ids=["advection", "damping"],
)
def test_a_law_that_changes_somewhere_is_not_accepted(law, noise, fault, numbers, monkeypatch):
    monkeypatch.setattr(investigation, "MOST_WITNESSES", 0)  # a second search only takes longer to fail
    result = found(record(*chaos(*law), noise))
    assert result.status == "exhausted"
    assert (said := re.search(fault, result.message)), result.message
    assert [float(number) for number in said.groups()] == numbers, result.message


def test_a_state_that_comes_to_rest_is_no_change_of_law():
    u, t, x = chaos(period=8 * np.pi)
    assert abs(u[-1] - u[-2]).max() < 1e-4
    result = found(record(u, t, x))
    assert result.status == "accepted"
    assert coefficients(result) == pytest.approx(KS, rel=3e-3)


def test_a_term_that_only_another_tile_shows_is_found():
    """An input that is switched on late."""
    t, x = np.arange(3000) * 0.05, np.linspace(0, 12, 64)
    waves = sum(np.cos(k * x + 0.5 * k**3 * t[:, None] + k**2) / k for k in (0.5, 0.9, 1.2, 1.7))
    pulse = np.exp(-(((t[:, None] - 120) / 4) ** 2))
    data = record(waves + 0.2 * pulse * np.sin(x), t, x)
    force = 0.2 * pulse * (-(t[:, None] - 120) / 8 * np.sin(x) - 0.5 * np.cos(x))
    data["f"] = ("t", "x"), np.where(pulse > 1e-14, force, 0), {"role": "input"}
    result = found(data)
    assert result.status == "accepted"
    assert coefficients(result) == pytest.approx({"u_xxx": -0.5, "f": 1}, rel=1e-4)


def test_a_change_that_no_tile_shows_alone_is_found_in_their_sums():
    random, boxes = np.random.default_rng(0), [(slice(n, n + 1),) for n in range(200)]

    def pool(slopes):
        term, noises = random.standard_normal((200, 400)), 0.3 * random.standard_normal((2, 2, 200, 400))
        columns = np.array([slopes[:, None] * term, term]) + noises[0]
        return Pool(*(np.einsum("aiw,biw->iab", c, c) for c in (columns, noises[1])))

    steady = pool(np.full(200, 2.0))
    assert steady.coefficients == pytest.approx([2], abs=0.006)  # plain least squares gives 1.83
    assert not list(steady.drifts(boxes))
    assert any(tiles.min() >= 100 for tiles, _ in pool(np.repeat([2.0, 2.5], 100)).drifts(boxes))


def test_what_cannot_be_streamed_is_refused_with_the_reason(monkeypatch):
    series = xr.Dataset({"u": ("t", np.arange(100.0))}, {"t": np.arange(100.0)}, {"lazy": True})
    with pytest.raises(InputError, match="not data over t; use --crop"):
        found(series)
    data = record(*chaos())
    with pytest.raises(InputError, match="u has no values"):
        found(data.where(False))
    monkeypatch.setattr(audit, "MOST_JUDGED", 2)
    data.u.values[2000::7, ::7] = np.nan
    with pytest.raises(InputError, match="gaps are scattered too densely"):
        found(data)
