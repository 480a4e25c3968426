"""The official MCP client, behind blocking calls."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, MCPError, StdioServerParameters
from mcp.types import TextContent

from pdesmith.errors import PdesmithError
from pdesmith.llm import Tool

MAX_BRACKETS = 50
"""Arguments that the client cannot serialise would break the connection, so they are refused first."""


@dataclass(frozen=True)
class Observation:
    text: str
    content: dict[str, Any] | None
    """None for a refusal, which `text` explains."""


class ServerConnection:
    def __init__(self, portal: BlockingPortal, client: Client) -> None:
        self._portal, self._client = portal, client

    def tools(self) -> list[Tool]:
        listed = self._portal.call(self._client.list_tools).tools
        return [Tool(tool.name, tool.description or "", tool.input_schema) for tool in listed]

    def call(self, tool: str, arguments: dict[str, Any]) -> Observation:
        text = json.dumps(arguments, ensure_ascii=False)
        if not text.isprintable() or text.count("{") + text.count("[") > MAX_BRACKETS:
            return Observation("the arguments are nested too deeply, or hold unprintable characters", None)
        result = self._portal.call(self._client.call_tool, tool, arguments)
        if result.is_error:
            return Observation(
                " ".join(part.text for part in result.content if isinstance(part, TextContent)), None
            )
        return Observation(json.dumps(result.structured_content), result.structured_content)


@contextmanager
def started(arguments: Sequence[str]) -> Iterator[ServerConnection]:
    """A server in a process of its own, which is given no key."""
    environment = {name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "OMP_"))}
    command = StdioServerParameters(command=sys.executable, args=["-P", *arguments], env=environment)
    try:
        with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(command)) as client:
            yield ServerConnection(portal, client)
    except BaseException as error:
        while isinstance(error, BaseExceptionGroup):  # the client's task groups wrap whatever passes through
            error = error.exceptions[0]
        if isinstance(error, MCPError):
            raise PdesmithError(f"the server of the experiments failed: {error}") from None
        raise error from None
