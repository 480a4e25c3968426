"""Equations with unknown coefficient fields.

A `Structure` says which terms an equation has, and whether each coefficient is a constant or a field. A
`Frame` linearises all the records about one fit, so that any structure can be fitted there by penalised least
squares and scored by transfer. A `Pursuit` alternates frames with a `Search`; `judge` rules and audits.
"""

from pdesmith.discovery.media.hypotheses import declares_fields
from pdesmith.discovery.media.inquiry import investigate_media

__all__ = ["declares_fields", "investigate_media"]
