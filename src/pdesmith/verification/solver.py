"""Calling a solver: a file in a sandboxed child process, or a trusted function in this one."""

import signal
import socket
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from subprocess import TimeoutExpired
from typing import Any, Self

import numpy as np

from pdesmith.errors import InputError
from pdesmith.verification import child
from pdesmith.verification.case import Case
from pdesmith.verification.cases import Inputs, Name
from pdesmith.verification.child import Array, Ask, Message
from pdesmith.verification.outputs import Crash, Fatal, Output, Timeout, read_output
from pdesmith.verification.sandbox import Child, Finished, Sandbox, bubblewrap_works
from pdesmith.verification.verdict import Isolation, Verdict

Code = Path | Callable[[Case], Any]
MAX_NEIGHBOURS = 500


class Runner(ABC):
    """A way to get a solver's output for a case."""

    isolation: Isolation = "none"
    shows_reads = False
    """Whether an output tells which inputs were used."""

    @abstractmethod
    def run(self, inputs: Inputs, n: int, seconds: float) -> Output:
        """Raises `Crash`, or `Pending`."""

    def prepare(self, inputs: Inputs, n: int) -> None:  # noqa: B027 - most need no notice
        """Told of a sequence of grids that begins at `n`."""

    @property
    def is_waiting(self) -> bool:
        return False

    def amend(self, verdict: Verdict) -> Verdict:
        return verdict

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:  # noqa: B027 - most hold nothing
        pass


class Solver(Runner):
    """One child serves every run, so that imports and compilation are paid for once.

    Files that the solver writes go to `scratch`; without one they are removed at the end.
    """

    shows_reads = True

    def __init__(self, code: Code, sandbox: Sandbox, scratch: Path | None = None) -> None:
        if not callable(code) and not (code.is_file() and code.suffix == ".py"):
            problem = "is not a Python file (.py)" if code.exists() else "does not exist"
            raise InputError(f"the solver {code} {problem}")
        if callable(code) and sandbox.required:
            raise InputError("a function cannot run in the sandbox; pass the path of its file")
        self._code, self._sandbox, self._scratch = code, sandbox, scratch
        self._child: Child | None = None
        self._resources = ExitStack()
        self.isolation = "none" if callable(code) else "bubblewrap" if bubblewrap_works() else "process"

    def __exit__(self, *_: object) -> None:
        if self._child:
            self._stop()
        self._resources.close()

    def run(self, inputs: Inputs, n: int, seconds: float) -> Output:
        """A function has no time limit."""
        read: set[Name] = set()

        def ask(what: str, name: Sequence[str], arguments: list[Array]) -> list[Array]:
            read.add(tuple(name))
            return inputs.answer(n, what, name, arguments)

        try:
            if callable(self._code):
                with np.errstate(all="ignore"):
                    message = child.attempt(self._code, Case(inputs, n, ask))
            else:
                message = self._converse(self._code, inputs.outline(n), ask, seconds)
            return read_output(message, inputs, n, frozenset(read))
        except (ValueError, TypeError, LookupError, RecursionError) as error:
            if isinstance(error, InputError):
                raise
            if self._child:
                self._stop()
            raise Crash(f"sent something that cannot be used: {error!s:.200}") from error

    def _converse(self, path: Path, outline: dict[str, Any], ask: Ask, seconds: float) -> Message:
        running = self._child or self._start(path.resolve(), seconds)
        running.allow(seconds)
        try:
            child.send(self._line, outline)
            header, arrays = child.receive(self._line)
            while "ask" in header:
                child.send(self._line, {}, ask(header["ask"], header["name"], arrays))
                header, arrays = child.receive(self._line)
        except (EOFError, OSError):
            is_late = running.is_late
            with suppress(TimeoutExpired):
                running.process.wait(1)  # for its own exit status
            raise _cause(self._stop(), is_late) from None
        running.allow(float("inf"))
        if header.get("final"):
            self._stop()
        return header, arrays

    def _start(self, path: Path, seconds: float) -> Child:
        if self._scratch is None:
            folder = tempfile.TemporaryDirectory(prefix="pdesmith-", ignore_cleanup_errors=True)
            self._scratch = Path(self._resources.enter_context(folder))
        self._line, theirs = line = socket.socketpair()
        self._resources.enter_context(self._line)
        with theirs:
            command = [sys.executable, "-P", child.__file__, str(path), str(theirs.fileno())]
            files = [Path(child.__file__), path, *_neighbours(path)]
            self._child = self._sandbox.start(command, self._scratch, seconds, files, line)
        return self._child

    def _stop(self) -> Finished:
        assert self._child
        running, self._child = self._child, None
        return running.stop()


def _neighbours(path: Path) -> list[Path]:
    """The modules and packages beside a solver, and beside its folder if that is a library's ``tests``.
    Other files there may be private, or hold the answer."""
    found = []
    for folder in path.parents[: 2 if path.parent.name == "tests" else 1]:
        packages = [marker.parent for marker in folder.glob("*/__init__.py")]
        found += sorted([*folder.glob("*.py"), *folder.glob("*.so"), *packages])
    return [entry for entry in found if not entry.is_symlink()][:MAX_NEIGHBOURS]


def _cause(finished: Finished, is_late: bool) -> Crash:
    if finished.failure:
        return (Timeout if is_late else Fatal)(f"{finished.failure} and was stopped")
    number = -finished.code if finished.code < 0 else finished.code - 128
    how = f"signal {signal.Signals(number).name}" if 0 < number < 32 else f"exit status {finished.code}"
    last = "".join(f"; its last words were {line!r:.300}" for line in finished.output.splitlines()[-1:])
    return Crash(f"ended with {how} before it returned a result{last}")
