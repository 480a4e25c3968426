"""From data to its governing equation.

Four roles share one memory: the Observer measures and draws, the Extractor names what is seen, the
Synthesizer proposes equations, and the Arbiter alone decides.
"""

from pdesmith.discovery.entry import discover, observe, score
from pdesmith.discovery.observer import DataDiagnostics
from pdesmith.discovery.result import Discovery
from pdesmith.discovery.samples import SampledFields
from pdesmith.discovery.settings import Settings

__all__ = ["DataDiagnostics", "Discovery", "SampledFields", "Settings", "discover", "observe", "score"]
