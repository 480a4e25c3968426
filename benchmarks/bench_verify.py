"""The time to a verdict, and how much of it is the solver's own.

The peer is the solver itself: the ratio is the whole command's wall time over the processor time of
the solver's runs.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CORPUS = Path(__file__).resolve().parents[1] / "tests" / "verification" / "corpus"


def measure(solver: Path) -> tuple[dict, float]:
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "pdesmith", "verify", solver, solver.with_suffix(".toml")]
        started = time.perf_counter()
        done = subprocess.run([*command, "--json", "--out", out], capture_output=True, check=False)
        return json.loads(done.stdout), time.perf_counter() - started


def main() -> None:
    print(f"{'solver':24}{'status':14}{'order':>6}{'finest n':>10}{'whole s':>9}{'solver s':>10}{'ratio':>7}")
    for solver in sorted(CORPUS.glob("*.py")):
        answer, seconds = measure(solver)
        own, finest = sum(run["seconds"] for run in answer["runs"]), max(run["n"] for run in answer["runs"])
        times = f"{seconds:9.1f}{own:10.2f}{seconds / own:7.1f}"
        print(f"{solver.stem:24}{answer['status']:14}{answer['order']!s:>6}{finest:10}{times}", flush=True)


if __name__ == "__main__":
    main()
