"""Replies written in advance. They test the plumbing and the judges, and say nothing about any model."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pdesmith.llm.messages import Backend, ChatRequest, ModelError, Reply
from pdesmith.llm.model import Model


class Script:
    """Replies by role: text, a dict for JSON, a `Reply`, or a function of the prompt. The last repeats."""

    name = "scripted"

    def __init__(self, **replies: Sequence[Any]) -> None:
        self._replies = replies
        self._used = Counter[str]()
        self.asked: list[tuple[str, str, int]] = []
        """The role, the text and the number of images of each request."""
        self.model: Model = _Scripted(self.name, script=self)

    def reply(self, request: ChatRequest) -> Reply:
        self.asked.append((request.role, request.text, sum(len(p.images) for p in request.prompts)))
        if not (replies := self._replies.get(request.role)):
            raise ModelError(f"the script has no reply for the {request.role}")
        reply = replies[min(self._used[request.role], len(replies) - 1)]
        self._used[request.role] += 1
        reply = reply(request.text) if callable(reply) else reply
        return (
            reply
            if isinstance(reply, Reply)
            else Reply(reply if isinstance(reply, str) else json.dumps(reply))
        )


@dataclass(frozen=True)
class _Scripted(Model):
    script: Script = field(kw_only=True)

    def _backend(self) -> Backend:
        return self.script
