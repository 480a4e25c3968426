"""What passes between a role and a model, in terms that no provider owns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from pdesmith.errors import PdesmithError

REASONING_TOKENS = 8000
"""Models count their hidden reasoning against the length of the reply."""
CHARACTERS_PER_TOKEN = 4
"""Where a server reports no usage."""


class ModelError(PdesmithError):
    """A language model could not be reached, refused the request, or gave no usable reply."""


class ReplyError(ModelError):
    """The reply was still malformed, cut off or refused after the model was asked again."""


class BudgetError(ModelError):
    """The run has used all its requests or tokens."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: dict[str, Any]


@dataclass(frozen=True)
class Call:
    id: str
    tool: str
    arguments: dict[str, Any] | None
    """None if the model wrote something other than a JSON object."""


@dataclass(frozen=True)
class Prompt:
    text: str = ""
    images: Sequence[bytes] = ()
    """PNG files."""
    results: Sequence[tuple[Call, str]] = ()
    """The outcome of each call of the reply before."""


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: Sequence[Call] = ()
    ending: Literal["complete", "cut off", "refused"] = "complete"
    input_tokens: int = 0
    output_tokens: int = 0
    native: Any = field(default=None, repr=False)
    """The provider's own message, which must go back as it came: it may carry signed reasoning."""


@dataclass(frozen=True)
class ChatRequest:
    role: str
    instructions: str
    messages: Sequence[Prompt | Reply]
    """The whole conversation, which ends with a prompt."""
    max_tokens: int
    schema: dict[str, Any] | None = None
    tools: Sequence[Tool] = ()

    @property
    def prompts(self) -> list[Prompt]:
        return [message for message in self.messages if isinstance(message, Prompt)]

    @property
    def has_images(self) -> bool:
        return any(prompt.images for prompt in self.prompts)

    @property
    def text(self) -> str:
        """All that the model is told, in order."""
        told = (text for p in self.prompts for text in (*(result for _, result in p.results), p.text))
        return "\n\n".join(filter(None, (self.instructions, *told)))


class Backend(Protocol):
    """A served model, the journal of an earlier run, or a script."""

    name: str

    def reply(self, request: ChatRequest) -> Reply: ...
