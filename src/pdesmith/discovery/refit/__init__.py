"""The last word: finalists are simulated, and fitted to the raw readings."""
