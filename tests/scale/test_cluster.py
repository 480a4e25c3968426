import os
import socket
import time

import psutil
import pytest

import pdesmith
from pdesmith import InputError, PdesmithError, errors
from pdesmith.runs import cluster as clusters
from pdesmith.runs import emit, listening, mapped, scheduled

distributed = pytest.importorskip("distributed")


@pytest.fixture(params=["here", "on a cluster"])
def scheduler(request):
    return None if request.param == "here" else request.getfixturevalue("cluster").scheduler_address


def test_answers_come_in_order_with_progress_and_the_events_of_each_item(scheduler):
    def square(number):
        time.sleep(0.2 * (number == 0))
        emit("note", f"squared {number}")
        return number**2, os.getpid()

    events = []
    with scheduled(scheduler), listening(events.append):
        squares, processes = zip(*mapped(square, range(4), "Squaring"), strict=True)
    assert squares == (0, 1, 4, 9)
    assert (os.getpid() in processes) == (scheduler is None)
    assert [e.details["done"] for e in events if e.message == "Squaring"] == [0, 1, 2, 3, 4]
    assert sorted(e.message for e in events if e.kind == "note") == [f"squared {n}" for n in range(4)]
    assert mapped(lambda _: os.getpid(), [0]) == [os.getpid()]


def test_an_input_error_arrives_as_itself(scheduler):
    def refuse(number):
        raise InputError(f"{number} is wrong")

    with scheduled(scheduler), pytest.raises(InputError, match=r"^7 is wrong$"):
        mapped(refuse, [7])


def test_local_listens_on_loopback_only_and_leaves_no_worker():
    import dask

    me = psutil.Process()
    before = set(me.children(recursive=True))
    with dask.config.set(num_workers=1), scheduled("local"):
        worker = psutil.Process(*mapped(lambda _: os.getpid(), [0]))
        assert worker in set(me.children(recursive=True)) - before
        sockets = [c for p in (me, worker) for c in p.net_connections() if c.status == psutil.CONN_LISTEN]
        assert {connection.laddr.ip for connection in sockets} == {"127.0.0.1"}
    assert not worker.is_running()


@pytest.mark.parametrize("listens", [False, True])
def test_a_scheduler_that_does_not_answer_is_named(monkeypatch, listens):
    monkeypatch.setattr(clusters, "CONNECT_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listens:
            silent.listen()
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(InputError, match=f"no Dask scheduler answered at {address}"), scheduled(address):
            pass


@pytest.mark.parametrize("address", ["", "Local", "4", "tcp://"])
def test_what_is_no_address_is_refused(address):
    with pytest.raises(InputError, match="takes local or an address"), scheduled(address):
        pass


def test_a_cluster_without_workers_and_a_scheduler_that_stops_are_errors(monkeypatch):
    monkeypatch.setattr(clusters, "WORKERLESS_SECONDS", 0.5)
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=0, host="127.0.0.1", scheduler_kwargs=quiet) as empty,
        scheduled(empty.scheduler_address),
    ):
        with pytest.raises(PdesmithError, match="has had no worker"):
            mapped(abs, [1])
        empty.close()
        with pytest.raises(PdesmithError, match="scheduler was lost"):
            mapped(abs, [1])


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda _: None)
    with pytest.raises(PdesmithError, match=r'pip install "\.\[dask\]"'), scheduled("local"):
        pass


def test_a_fit_is_the_same_on_a_cluster(cluster):
    tables = {"domain": {"x": [0, 1]}, "boundary": {"left": "u = 1", "right": "u_x = 0"}}
    fin = pdesmith.Problem("u_xx = m^2*u", parameters={"m": 1}, fit={"m": [-9, 9]}, **tables)
    data = {"x": [0.2, 0.5, 1], "u": [0.69, 0.40, 0.27]}
    here, there = (
        pdesmith.fit(fin, data, scheduler=address) for address in (None, cluster.scheduler_address)
    )
    assert there.parameters == here.parameters and there.parameters["m"]["value"] == pytest.approx(
        2, abs=0.05
    )
    assert there.alternatives == [{"m": pytest.approx(-2, abs=0.05)}]
