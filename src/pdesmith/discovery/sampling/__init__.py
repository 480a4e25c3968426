"""From any sampling to fields on a grid, with a region and the size of the error at each node."""
