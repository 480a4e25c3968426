"""Independent pieces of work, done one after another here or spread over a Dask cluster."""

from __future__ import annotations

import logging
import pickle
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, TypeVar

from pdesmith.errors import InputError, PdesmithError, require_extra
from pdesmith.runs.events import Event, emit, listening
from pdesmith.runs.interruption import uninterrupted

if TYPE_CHECKING:
    from distributed import Client, Future

LOCAL = "local"
CONNECT_SECONDS = 5
WORKERLESS_SECONDS = 60
"""How long work waits on a cluster that has no worker: time enough for a dead one to be restarted."""
_DEAF_TO_CTRL_C = "import signal; signal.signal(signal.SIGINT, lambda *_: None)"
"""The terminal sends it to local workers too, but it is for their caller, who then stops them."""

Item = TypeVar("Item")
Answer = TypeVar("Answer")
_client: ContextVar[Client | None] = ContextVar("client", default=None)


@contextmanager
def scheduled(scheduler: str | None) -> Iterator[None]:
    """Within the block, `mapped` runs on the Dask scheduler at this address.

    ``"local"`` starts a worker for each core, on loopback, and stops them afterwards. None changes nothing.
    """
    if scheduler is None:
        yield
        return
    require_extra("dask", "dask", "distributed")
    stack = ExitStack()
    try:
        with uninterrupted():  # Dask that is half started or half stopped hangs the exit
            stack.enter_context(_quiet_dask())
            address = stack.enter_context(_local_cluster()) if scheduler == LOCAL else scheduler
            stack.callback(_client.reset, _client.set(stack.enter_context(_connect(address))))
        yield
    finally:
        with uninterrupted():
            stack.close()


def mapped(function: Callable[[Item], Answer], items: Iterable[Item], doing: str = "Working") -> list[Answer]:
    """``[function(item) for item in items]``, with the progress event `doing` as each one finishes.

    On a cluster the function, the items and the answers are pickled, paths must be absolute, and an item
    whose worker dies is done again. An item's exception is raised here, and its events are emitted here.
    """
    answers = dict(as_finished(function, items, doing))
    return [answers[index] for index in range(len(answers))]


def as_finished(
    function: Callable[[Item], Answer], items: Iterable[Item], doing: str
) -> Iterator[tuple[int, Answer]]:
    """`mapped` for answers too large to keep: each with its item's index, as soon as it is there."""
    work, client = list(items), _client.get()
    finished = enumerate(map(function, work)) if client is None else _remotely(client, function, work)
    emit("progress", doing, done=0, total=len(work))
    for done, pair in enumerate(finished, 1):
        emit("progress", doing, done=done, total=len(work))
        yield pair


def _remotely(client: Client, function: Callable[[Any], Any], items: list[Any]) -> Iterator[tuple[int, Any]]:
    from cloudpickle import dumps

    finished: SimpleQueue[Future[Any]] = SimpleQueue()
    pending: dict[Future[Any], int] = {}
    try:
        for index, item in enumerate(items):
            # As bytes, since Dask looks inside other arguments for tasks, and its scheduler would load them.
            future = client.submit(_on_worker, dumps((function, item)), pure=False, priority=-index)
            pending[future] = index
            future.add_done_callback(finished.put)
        while pending:
            future = _next_finished(client, finished)
            answer, refusal, events = pickle.loads(_outcome(future))
            future.release()
            for event in events:
                emit(event.kind, event.message, **event.details)
            if refusal:
                raise refusal
            yield pending.pop(future), answer
    finally:
        for future in pending:
            future.release()


def _on_worker(work: bytes) -> bytes:
    from cloudpickle import dumps

    function, item = pickle.loads(work)
    events: list[Event] = []
    with listening(lambda event: None if event.kind == "progress" else events.append(event)):
        try:
            answer, refusal = function(item), None
        except PdesmithError as error:  # what led up to it, such as a paid request, belongs in the journal
            answer, refusal = None, error
    return bytes(dumps((answer, refusal, events)))


def _next_finished(client: Client, finished: SimpleQueue[Future[Any]]) -> Future[Any]:
    """Dask itself would wait for ever for a worker to join."""
    last_seen = time.monotonic()
    while time.monotonic() - last_seen < WORKERLESS_SECONDS:
        try:
            return finished.get(timeout=1)
        except Empty:
            if client.status != "running":
                raise _lost_scheduler() from None
            try:
                last_seen = time.monotonic() if client.nthreads() else last_seen
            except OSError:
                raise _lost_scheduler() from None
    raise PdesmithError(f"the Dask cluster has had no worker for {WORKERLESS_SECONDS} s; start one")


def _outcome(future: Future[Any]) -> bytes:
    from distributed import KilledWorker

    if future.cancelled():
        raise _lost_scheduler()
    try:
        return bytes(future.result())
    except KilledWorker:
        raise PdesmithError(
            "each Dask worker that took one piece of this job died; give the workers more memory"
        ) from None
    except ModuleNotFoundError as error:
        raise PdesmithError(
            f"a Dask worker lacks {error.name}; install the same pdesmith and extras on every worker"
        ) from None


def _lost_scheduler() -> PdesmithError:
    return PdesmithError("the connection to the Dask scheduler was lost")


def _connect(address: str) -> Client:
    import asyncio

    from distributed import Client

    if not address.rpartition(":")[2].isdecimal() or ":" not in address:
        raise InputError(f"--scheduler takes {LOCAL} or an address such as tcp://HOST:8786, not {address!r}")
    try:
        with ThreadPoolExecutor(1) as thread:  # the caller's own thread may be running an event loop
            thread.submit(asyncio.run, _greet(address)).result()
        return Client(address, set_as_default=False)
    except OSError:
        raise InputError(f"no Dask scheduler answered at {address} within {CONNECT_SECONDS} s") from None
    except (ValueError, TypeError, OverflowError, RuntimeError) as error:
        raise InputError(f"cannot connect to the Dask scheduler at {address}: {error}") from None


async def _greet(address: str) -> None:
    """Dask's client waits for ever on a port that accepts the connection and then says nothing."""
    import asyncio

    from distributed import Security, rpc

    async with rpc(address, connection_args=Security().get_connection_args("client")) as server:
        identity = await asyncio.wait_for(server.identity(), CONNECT_SECONDS)
    if identity["type"] != "Scheduler":
        raise ValueError(f"it is a {identity['type'].lower()}")


@contextmanager
def _local_cluster() -> Iterator[str]:
    from dask import config
    from distributed import LocalCluster

    with (
        TemporaryDirectory(prefix="pdesmith-", ignore_cleanup_errors=True) as scratch,
        config.set({"temporary-directory": scratch}),
        LocalCluster(
            n_workers=config.get("num_workers", None),
            threads_per_worker=1,  # the solvers measure the memory of their whole process
            memory_limit=0,  # the jobs keep their own limits
            host="127.0.0.1",
            # Even without a dashboard the scheduler serves its health over HTTP, by default on a fixed port.
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
            preload=[_DEAF_TO_CTRL_C],
        ) as cluster,
    ):
        yield cluster.scheduler_address


@contextmanager
def _quiet_dask() -> Iterator[None]:
    """Dask logs a traceback for each failure that is also raised here, or that it recovers from."""
    import distributed

    logger = logging.getLogger(distributed.__name__)
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
