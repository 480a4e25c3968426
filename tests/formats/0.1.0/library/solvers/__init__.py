"""Solver modules, each verified when it was merged."""
