"""Finite differences at a resolution that the caller picks, with the error that results."""

from pdesmith.solving.experiments.laboratory import BUILT_IN_PROBLEMS, Laboratory, Outcome, Setting

__all__ = ["BUILT_IN_PROBLEMS", "Laboratory", "Outcome", "Setting"]
