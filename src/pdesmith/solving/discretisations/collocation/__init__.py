"""Collocation on a tensor-product grid: the equations, their linear solvers, and Radau and Newton on them."""
