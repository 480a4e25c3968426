"""Equations with unknown coefficient fields.

A `Structure` says which terms an equation has, and whether each coefficient is a constant or a field. A
`StructureFrame` linearises all the records about one fit, so that any structure can be fitted there by
penalised least squares and scored by transfer. A `Pursuit` alternates frames with a `StructureSearch`;
`judge` rules and audits.
"""

from pdesmith.discovery.coefficient_fields.hypotheses import declares_fields
from pdesmith.discovery.coefficient_fields.loop import investigate_fields

__all__ = ["declares_fields", "investigate_fields"]
