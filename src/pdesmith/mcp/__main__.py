"""The server that `pdesmith analyst` starts: the experiments alone, on one problem."""

import sys
from pathlib import Path

from pdesmith.mcp.server import analyst_server

if __name__ == "__main__":
    name, path, *flags = sys.argv[1:]
    analyst_server(name, Path(path), free="--free" in flags).run()
