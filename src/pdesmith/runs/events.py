"""Numerics never print. They emit events, and the terminal, the journal and MCP clients listen."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Event:
    """One thing that happened. Front ends show three kinds, and the journal keeps all but the first:

    - ``progress``: what is being done, with ``done`` and ``total`` where they are known;
    - ``note``: something that the user should read, such as an assumption;
    - ``warning``: something that the user should check.
    """

    kind: str
    message: str
    details: dict[str, Any]


Listener = Callable[[Event], None]
_listeners: ContextVar[tuple[Listener, ...]] = ContextVar("listeners", default=())


def emit(kind: str, message: str = "", /, **details: Any) -> None:
    """Tell every listener. One of them may cancel the job by raising."""
    for listener in _listeners.get():
        listener(Event(kind, message, details))


def listening(listener: Listener) -> AbstractContextManager[None]:
    """Send the events of the enclosed block to `listener` as well."""
    return _heard_by((*_listeners.get(), listener))


def muted() -> AbstractContextManager[None]:
    """Drop the events of the enclosed block: for a job that runs as a step of another."""
    return _heard_by(())


@contextmanager
def _heard_by(listeners: tuple[Listener, ...]) -> Iterator[None]:
    token = _listeners.set(listeners)
    try:
        yield
    finally:
        _listeners.reset(token)
