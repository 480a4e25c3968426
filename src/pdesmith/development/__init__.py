"""From mathematics in Markdown to a verified module in a library."""

from pdesmith.development.checker import Checked
from pdesmith.development.result import Development
from pdesmith.development.workbench import Workbench

__all__ = ["Checked", "Development", "Workbench"]
