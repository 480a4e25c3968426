"""pdesmith mcp"""

import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from pdesmith.errors import require_extra


def command(
    root: Annotated[
        Path, typer.Option(metavar="DIR", help="The only folder that tools read and write.")
    ] = Path(),
    transport: Annotated[
        Literal["stdio", "http", "streamable-http"], typer.Option(help="http is short for streamable-http.")
    ] = "stdio",
    host: Annotated[str, typer.Option(help="The address to listen on, over HTTP.")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port, over HTTP; 0 takes a free one.")
    ] = 8000,
) -> None:
    """Serve the jobs and their judges to an MCP client."""
    require_extra("mcp", "mcp")
    from pdesmith.mcp.root import Root
    from pdesmith.mcp.server import LOOPBACK, full_server, listen, serve_http

    server = full_server(Root(root))
    os.chdir(root)  # so that every relative path, also one inside an option, starts there
    if transport == "stdio":
        server.run()
        return
    listener, url = listen(host, port)
    print(f"serving {url}", file=sys.stderr, flush=True)
    if not url.removeprefix("http://").startswith(tuple(f"{name}:" for name in LOOPBACK)):
        print("warning: there is no login; whoever reaches this address can use every tool", file=sys.stderr)
    serve_http(server, listener, host)
