"""What every job shares: events, the run folder, the shape of a result and the cluster."""

from pdesmith.runs.cluster import as_finished, mapped, scheduled
from pdesmith.runs.events import Event, emit, listening, muted
from pdesmith.runs.folder import reads, run_folder
from pdesmith.runs.result import FORMAT, Result, json_text
from pdesmith.runs.tables import aligned

__all__ = [
    "FORMAT",
    "Event",
    "Result",
    "aligned",
    "as_finished",
    "emit",
    "json_text",
    "listening",
    "mapped",
    "muted",
    "reads",
    "run_folder",
    "scheduled",
]
