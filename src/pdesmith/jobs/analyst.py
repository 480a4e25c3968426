"""The analyst's experiments, as a job."""

import math
from pathlib import Path

from pdesmith.analyst import Analysis, Experiment
from pdesmith.errors import InputError, require_extra, suggestion
from pdesmith.jobs.recording import StrPath, recorded
from pdesmith.language import load
from pdesmith.llm import BudgetError, Model, ModelError, Session, connect, provenance
from pdesmith.runs import emit
from pdesmith.solving.experiments import BUILT_IN_PROBLEMS, Laboratory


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
    Laboratory(load(path))  # a problem that no experiment can run is bad input, not the analyst's failure
    session = connect(model)
    return recorded(
        "analyst", lambda _: _analysis(path, tol, free, session), out=out, force=force, report=report
    )


def _analysis(path: Path, tol: float, free: bool, session: Session | None) -> Analysis:
    from pdesmith.analyst.by_model import ModelAnalyst
    from pdesmith.analyst.by_rules import RuleAnalyst
    from pdesmith.analyst.client import started
    from pdesmith.analyst.loop import investigate

    name, experiments = path.stem, list[Experiment]()

    def analysis(summary: str) -> Analysis:
        return Analysis(name, tol, free, experiments, summary, provenance(session))

    with started(["-m", "pdesmith.mcp", name, str(path), *["--free"] * free]) as server:
        analyst = (
            ModelAnalyst(session, server.tools(), name, tol) if session else RuleAnalyst(name, tol, free)
        )
        try:
            return analysis(investigate(analyst, server, experiments))
        except ModelError as error:
            # A spent budget is an end, and a tolerance that was met stays met.
            if not (isinstance(error, BudgetError) or analysis("").ok):
                raise
            emit("warning", str(error))
            return analysis(f"(stopped: {error})")
