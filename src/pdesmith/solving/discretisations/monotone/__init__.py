"""Implicit finite volumes on a line, for fronts and kinks that only the solution can place."""
