"""The analyst's experiments, as a job."""

import math
from pathlib import Path

from pdesmith.analyst import Analysis, AnyExperiment
from pdesmith.errors import InputError, require_extra, suggestion
from pdesmith.jobs.recording import StrPath, files_of, recorded, replayed
from pdesmith.language import Problem, load
from pdesmith.llm import BudgetError, Model, ModelError, Session, connect, provenance
from pdesmith.runs import emit
from pdesmith.solving.experiments import BUILT_IN_PROBLEMS, Laboratory
from pdesmith.solving.request import Request


def analyse(
    problem: StrPath,
    *,
    tol: float = 1e-3,
    free: bool = False,
    model: str | Model | None = None,
    out: StrPath | None = None,
    force: bool = False,
    report: bool = True,
) -> Analysis:
    """Have an analyst seek a cheap resolution that meets `tol`. `problem` is a built-in name or a file."""
    require_extra("mcp", "mcp")
    if not 0 < tol < math.inf:
        raise InputError(f"--tol must be a positive number, not {tol}")
    path = BUILT_IN_PROBLEMS.get(str(problem), Path(problem))
    if not path.exists():
        hint = suggestion(str(problem), BUILT_IN_PROBLEMS) or f"; built in are {', '.join(BUILT_IN_PROBLEMS)}"
        raise InputError(f"there is no problem or file {problem}{hint}")
    on_meshes = _needs_meshes(posed := load(path).for_fields("analyst"), tol, free)
    session = connect(model)
    return recorded(
        "analyst",
        lambda _: _analysis(path, tol, free, on_meshes, session),
        out=out,
        inputs=[*files_of(posed, path), *replayed(model)],
        force=force,
        report=report,
    )


def _needs_meshes(problem: Problem, tol: float, free: bool) -> bool:
    """A problem that no experiment can run is bad input, not the analyst's failure."""
    if problem.is_box:
        Laboratory(problem)
        return False
    if free:
        raise InputError("--free is for boxes; on a region or a mesh the order is always open")
    require_extra("fem", "ngsolve")
    from pdesmith.solving.discretisations.elements.study import elements_for

    elements_for(problem, Request(tol=tol))
    return True


def _analysis(path: Path, tol: float, free: bool, on_meshes: bool, session: Session | None) -> Analysis:
    from pdesmith.analyst.by_model import ModelAnalyst
    from pdesmith.analyst.by_rules import RuleAnalyst
    from pdesmith.analyst.client import started
    from pdesmith.analyst.loop import ON_GRIDS, investigate
    from pdesmith.analyst.meshes import ON_MESHES, MarkingAnalyst

    name, experiments = path.stem, list[AnyExperiment]()
    equations = list(map(str, load(path).equations))

    def analysis(summary: str) -> Analysis:
        return Analysis(name, tol, free, experiments, summary, provenance(session), equations)

    method = ON_MESHES if on_meshes else ON_GRIDS
    built_in = MarkingAnalyst(name, tol) if on_meshes else RuleAnalyst(name, tol, free)
    with started(["-m", "pdesmith.mcp", name, str(path), repr(tol), *(["--free"] if free else [])]) as server:
        tools = [tool for tool in server.tools() if tool.name != "show_mesh_error"]  # its talk is text only
        analyst = ModelAnalyst(session, tools, method, name, tol) if session else built_in
        try:
            return analysis(investigate(analyst, server, method, experiments))
        except ModelError as error:
            # A spent budget is an end, and a tolerance that was met stays met.
            if not (isinstance(error, BudgetError) or analysis("").ok):
                raise
            emit("warning", str(error))
            return analysis(f"(stopped: {error})")
