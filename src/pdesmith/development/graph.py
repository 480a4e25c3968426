"""Generator ⇄ Inspector 1 → Checker → (Debugger ⇄ Inspector 2 → Checker)* → Packer, with checkpoints."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from langsmith import tracing_context

from pdesmith.development.result import Development
from pdesmith.development.steps import MAX_INSPECTIONS, MAX_REPAIRS, State, Steps
from pdesmith.development.workbench import Workbench
from pdesmith.errors import InputError
from pdesmith.llm import Session, provenance
from pdesmith.runs import emit

CHECKPOINTS = ".checkpoints.sqlite"
_ROUTES = {
    "drafter": ["generator", "packer"],
    "generator": ["inspector_1", "packer"],
    "inspector_1": ["generator", "checker"],
    "checker": ["debugger", "generator", "packer"],
    "debugger": ["inspector_2", "packer"],
    "inspector_2": ["debugger", "checker"],
    "packer": [END],
}
_MAX_STEPS = 2 + 10 * (MAX_REPAIRS + 1) * (2 * MAX_INSPECTIONS + 3)


def develop(
    bench: Workbench, session: Session | None, work: Path | None, dry_run: bool = False
) -> Development:
    """Checkpoints go to `work`, and those found there are continued."""
    steps = Steps(bench, session, dry_run)
    graph = StateGraph(State)
    graph.add_edge(START, "drafter")
    for name, destinations in _ROUTES.items():
        graph.add_node(name, _node(getattr(steps, name), session))  # type: ignore[call-overload]
        graph.add_conditional_edges(name, lambda state: state.next, destinations)

    place = str(work / CHECKPOINTS) if work else ":memory:"
    # LangSmith would otherwise upload the task and the code if the environment asked for tracing.
    with _checkpoints(place) as saver, tracing_context(enabled=False):
        runner = graph.compile(checkpointer=saver)
        settings: Any = {"configurable": {"thread_id": "develop"}, "recursion_limit": _MAX_STEPS}
        identity, saved = _identity(bench, session, dry_run), runner.get_state(settings).values
        if saved and saved["identity"] != identity:
            raise InputError("the unfinished run had another task, library or model; leave out --resume")
        if saved:
            emit("note", f"resuming after {len(saved['turns'])} finished steps")
            if session:
                session.usage.update(saved["usage"])
        final = runner.invoke(None if saved else State(identity=identity), settings, durability="sync")
    who = provenance(session)
    return replace(steps.result(State(**final)), proposer=who["proposer"], usage=who["usage"])


@contextmanager
def _checkpoints(place: str) -> Iterator[SqliteSaver]:
    """SQLite has errors of its own for a disk that is full or fails."""
    try:
        with SqliteSaver.from_conn_string(place) as saver:
            yield saver
    except sqlite3.OperationalError as error:
        raise OSError(str(error)) from error


def _node(step: Callable[[State], None], session: Session | None) -> Callable[[State], dict[str, Any]]:
    def run(state: State) -> dict[str, Any]:
        state = state.model_copy(deep=True)
        step(state)
        return state.model_dump() | {"usage": dict(provenance(session)["usage"])}

    return run


def _identity(bench: Workbench, session: Session | None, dry_run: bool) -> str:
    parts = (
        bench.task.markdown,
        bench.library.root,
        bench.library.profile.name,
        session and session.name,
        dry_run,
    )
    return hashlib.sha256(repr(parts).encode()).hexdigest()
