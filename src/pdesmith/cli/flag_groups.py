"""Flags that several commands share, declared once as the parameters of a function."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

Command = Callable[..., None]


def flag_group(name: str, make: Callable[..., Any]) -> Callable[[Command], Command]:
    """A decorator that puts the parameters of `make` in the place of a command's parameter `name`."""
    flags = inspect.signature(make).parameters

    def decorate(command: Command) -> Command:
        parameters = [
            parameter.replace(kind=parameter.KEYWORD_ONLY)
            for own in inspect.signature(command).parameters.values()
            for parameter in (flags.values() if own.name == name else [own])
        ]

        @wraps(command)
        def with_flags(**arguments: Any) -> None:
            made = make(**{flag: arguments.pop(flag) for flag in flags})
            command(**arguments, **{name: made})

        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return with_flags

    return decorate
