"""From gridded data to its governing equation.

Four roles share one memory: the Observer measures and draws, the Extractor names what is seen, the
Synthesizer proposes equations, and the Arbiter alone decides.
"""

from pdesmith.discovery.inquiry import investigate, prepared
from pdesmith.discovery.loop import score
from pdesmith.discovery.observer import Observation
from pdesmith.discovery.result import Discovery
from pdesmith.discovery.samples import Samples
from pdesmith.discovery.settings import Settings

__all__ = ["Discovery", "Observation", "Samples", "Settings", "investigate", "prepared", "score"]
