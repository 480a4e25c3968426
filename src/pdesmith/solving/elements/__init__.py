"""Adaptive finite elements on NGSolve. Import `solving.elements.solving` only when they are needed."""
