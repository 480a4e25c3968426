"""What every job shares: events, the run folder and the shape of a result."""

from pdesmith.runs.events import Event, emit, listening, muted
from pdesmith.runs.folder import run_folder
from pdesmith.runs.result import FORMAT, Result, json_text

__all__ = ["FORMAT", "Event", "Result", "emit", "json_text", "listening", "muted", "run_folder"]
