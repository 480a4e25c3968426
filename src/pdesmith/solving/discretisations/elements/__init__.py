"""Adaptive finite elements on NGSolve. It is slow to load, so import these modules only when needed."""
