"""Explicit finite volumes for conservation laws, whose solutions may jump."""
