"""The server, put together and served."""

import socket
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.server.transport_security import TransportSecuritySettings

from pdesmith.errors import InputError
from pdesmith.language import Problem, load
from pdesmith.mcp.background import add_background
from pdesmith.mcp.calls import Server
from pdesmith.mcp.developing import add_development
from pdesmith.mcp.discovering import add_discovery
from pdesmith.mcp.experiments import add_experiments
from pdesmith.mcp.fitting import add_fitting
from pdesmith.mcp.meshes import add_meshes
from pdesmith.mcp.root import Root
from pdesmith.mcp.solving import add_solving
from pdesmith.solving.experiments import BUILT_IN_PROBLEMS

LOOPBACK = ("127.0.0.1", "localhost", "[::1]")


def full_server(root: Root) -> MCPServer[Any]:
    server = _server(Path(__file__).with_name("instructions.txt").read_text(encoding="utf-8"))
    add_experiments(server, lambda: [*BUILT_IN_PROBLEMS, *root.problem_files()], root.problem, free=True)
    add_meshes(server, root.problem)
    add_discovery(server, root)
    add_fitting(server, root)
    add_solving(server, root)
    add_development(server, root)
    add_background(server)
    return server


def analyst_server(name: str, path: Path, tol: float, free: bool) -> MCPServer[Any]:
    """Only this problem is on offer, so no success can come from an easier one."""
    offered = load(path).for_fields("an experiment")

    def problem(asked: str) -> Problem:
        if asked != name:
            raise InputError(f"there is no problem {asked!r:.80}; use name = {name!r}")
        return offered

    server = _server(None)
    if offered.is_box:
        add_experiments(server, lambda: [name], problem, free)
    else:
        add_meshes(server, problem, tol)
    return server


def _server(instructions: str | None) -> MCPServer[Any]:
    return Server("pdesmith", instructions=instructions, version=version("pdesmith"), log_level="WARNING")


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """A listening socket and the address for clients. Port 0 takes any free one."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InputError(f"cannot listen on {host} port {port}: {error.strerror or error}") from None
    return listener, f"http://{_in_url(host)}:{listener.getsockname()[1]}/mcp"


def serve_http(server: MCPServer[Any], listener: socket.socket, host: str) -> None:
    """Origin is always checked, so that a web page cannot call the tools through a browser."""
    import uvicorn

    hosts = [name + port for name in (*LOOPBACK, _in_url(host)) for port in ("", ":*")]
    security = TransportSecuritySettings(
        allowed_hosts=hosts,
        allowed_origins=[f"http://{allowed}" for allowed in hosts],
        validate_host=_in_url(host) in LOOPBACK,  # elsewhere the machine may go by any name
    )
    app = server.streamable_http_app(transport_security=security, host=host)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2)).run([listener])


def _in_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host
