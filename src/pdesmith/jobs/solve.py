from collections.abc import Mapping, Sequence
from pathlib import Path

from pdesmith import solving
from pdesmith.jobs.recording import StrPath, files_of, recorded
from pdesmith.language import Problem, load
from pdesmith.runs.sizes import gigabytes
from pdesmith.solving import Request, Solution

FILES = ("solution.nc", "solution.vtu")


def solve(
    problem: Problem | StrPath,
    *,
    tol: float | None = None,
    rtol: float | None = None,
    norm: str = Request.norm,
    points: int | None = None,
    frames: int = Request.frames,
    method: str | None = None,
    parameters: Mapping[str, complex | str] | None = None,
    max_seconds: float = Request.max_seconds,
    max_memory: float | str = Request.max_memory,
    skip_corners: bool = False,
    times: Sequence[float] | None = None,
    modes: int | None = None,
    near: complex | None = None,
    vtk: bool = False,
    out: StrPath | None = None,
    force: bool = False,
    report: bool = True,
) -> Solution:
    """Solve a problem, or a problem file, refining until the error estimate meets the tolerance.

    The error in `norm` (``"max"``, ``"l2"`` or ``"l1"``) is bounded at each of `frames` even times: by
    `tol`, and by `rtol` times each field's largest magnitude. With neither, `rtol` is 1e-4. `points` sets
    the output grid, not the accuracy. At `max_seconds`, at `max_memory` (as in ``"500MB"``; a number is in
    GB) or on Ctrl-C, the best solution so far is returned as ``not_converged``. Files are written only if
    `out` names a run folder. `skip_corners` leaves a margin around corners out of the largest error.

    `times` are uneven output times, in place of `frames`. The tolerance is for the problem's outputs and
    events, if it has any. An eigenproblem gives its lowest `modes`, or those nearest to `near`.
    """
    request = Request(
        tol,
        rtol,
        norm,
        points,
        frames,
        method,
        max_seconds,
        gigabytes(max_memory),
        skip_corners,
        times,
        modes,
        near,
    )
    given = problem if isinstance(problem, Problem) else load(problem)
    posed = given.with_parameters(parameters) if parameters else given

    def run(folder: Path | None) -> Solution:
        solution = solving.solve(posed, request)
        if folder:
            solution.to_netcdf(folder / "solution.nc")
            solution._write_mesh(folder / "solution.vtu")
            if vtk:
                solution.to_vtk(folder / "vtk.pvd")
        return solution

    files = [*FILES, "vtk.pvd", "vtk"] if vtk else FILES
    inputs = files_of(posed, problem)
    return recorded("solve", run, out=out, files=files, inputs=inputs, force=force, report=report)
