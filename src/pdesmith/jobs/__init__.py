"""The public functions: each checks its arguments, runs one job and records it in a run folder."""
