"""The only door to language models. Importing it is cheap: pydantic-ai loads when a model is named."""

from pdesmith.llm.messages import BudgetError, Call, ModelError, Prompt, Reply, ReplyError, Tool
from pdesmith.llm.model import Model
from pdesmith.llm.session import Conversation, Session, connect, provenance
from pdesmith.llm.templates import template

__all__ = [
    "BudgetError",
    "Call",
    "Conversation",
    "Model",
    "ModelError",
    "Prompt",
    "Reply",
    "ReplyError",
    "Session",
    "Tool",
    "connect",
    "provenance",
    "template",
]
