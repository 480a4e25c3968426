"""What every job shares: events, the run folder, the shape of a result and the cluster."""

from pdesmith.runs.cluster import as_finished, mapped, scheduled
from pdesmith.runs.events import Event, emit, listening, muted
from pdesmith.runs.folder import run_folder
from pdesmith.runs.result import FORMAT, Result, json_text

__all__ = [
    "FORMAT",
    "Event",
    "Result",
    "emit",
    "json_text",
    "listening",
    "mapped",
    "muted",
    "run_folder",
    "scheduled",
]
