"""The public function `verify`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from pdesmith import verification
from pdesmith.errors import InputError
from pdesmith.jobs.recording import StrPath, files_of, recorded
from pdesmith.language import Problem, load
from pdesmith.runs.sizes import gigabytes
from pdesmith.verification import Demands, Sandbox, Verdict


def verify(
    solver: StrPath | Callable[[Any], Any],
    problem: Problem | StrPath,
    *,
    order: float | None = None,
    source: bool = True,
    max_seconds: float = 120.0,
    max_memory: float | str = 4.0,
    allow: Sequence[StrPath] = (),
    require_sandbox: bool = False,
    out: StrPath | None = None,
    force: bool = False,
    report: bool = True,
    seed: int = 0,
) -> Verdict:
    """Tell whether a solver solves `problem`, and if not, what it solves.

    `solver` is a Python file that defines ``solve(case)``, which runs in a child process under the limits
    `max_seconds` and `max_memory`, inside bubblewrap where that works. It may read and import from
    the folders in `allow`. With `require_sandbox` it does not run at all without bubblewrap. A function
    in place of the file runs in this process, with no isolation and no way to stop it. Give
    `max_memory` with its unit, as in ``"4GB"``: a bare number counts GiB, of 1.074 GB each.

    `order` demands a rate of convergence. With ``source=False`` the solver is given no source term and
    is compared with `solve`. Files are written only if `out` names a folder.
    """
    posed = (problem if isinstance(problem, Problem) else load(problem)).for_fields("verify")
    folders = [Path(folder) for folder in ([allow] if isinstance(allow, str | Path) else allow)]
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"--allow: {folder} is not a folder")
    code = solver if callable(solver) else Path(solver)
    demands, sandbox = (
        Demands(order, source, seed, max_seconds),
        Sandbox(folders, require_sandbox, gigabytes(max_memory, bare="GiB")),
    )
    return recorded(
        "verify",
        lambda _: verification.verify(code, posed, demands, sandbox),
        out=out,
        inputs=files_of(posed, problem),
        force=force,
        report=report,
    )
