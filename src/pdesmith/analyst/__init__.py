"""The experiment loop: an MCP client that knows no numerics, driven by rules or by a model."""

from pdesmith.analyst.result import Analysis, AnyExperiment, GridExperiment

__all__ = ["Analysis", "AnyExperiment", "GridExperiment"]
