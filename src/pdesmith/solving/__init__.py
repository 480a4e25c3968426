"""Solve a problem to a tolerance."""
