"""Ctrl-C, where its timing matters."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back until the enclosed block, which must be short, has ended."""
    held: list[bool] = []
    with _on_interrupt(lambda: held.append(True)):
        yield
    if held:
        signal.raise_signal(signal.SIGINT)


@contextmanager
def plain_interrupts() -> Iterator[None]:
    """Libraries wrap a Ctrl-C that strikes in an import or a callback in errors of their own. Unwrap it."""
    struck: list[bool] = []

    def interrupt() -> None:
        struck.append(True)
        raise KeyboardInterrupt

    try:
        with _on_interrupt(interrupt):
            yield
    except Exception as error:
        if struck:
            raise KeyboardInterrupt from error
        raise


@contextmanager
def _on_interrupt(handle: Callable[[], None]) -> Iterator[None]:
    before = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(before):
        yield  # no signal comes to this thread, or the process was told to ignore it
        return
    signal.signal(signal.SIGINT, lambda *_: handle())
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
