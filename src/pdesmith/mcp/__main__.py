"""The server that `pdesmith analyst` starts: the experiments alone, on one problem."""

import sys
from pathlib import Path

from pdesmith.mcp.server import analyst_server

if __name__ == "__main__":
    name, path, tol, *flags = sys.argv[1:]
    analyst_server(name, Path(path), float(tol), free="--free" in flags).run()
