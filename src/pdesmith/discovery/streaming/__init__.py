"""Data that does not fit in memory.

A survey finds how finely each axis must be kept, and the record is cut into tiles of a size that the
ordinary search takes. The search runs on one of them. Then the weak form streams over all, to pool the
coefficients and to find the tiles in which the equation is least likely to hold; those are judged in full.
"""

from pdesmith.discovery.streaming.investigation import investigate_large, preview

__all__ = ["investigate_large", "preview"]
