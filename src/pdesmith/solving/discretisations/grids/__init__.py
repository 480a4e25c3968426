"""A grid is a tuple of axes. Arrays on it end with one dimension for each axis."""
