"""Matplotlib figures of plain arrays. Nothing here uses pyplot, so no window or global state is touched."""
