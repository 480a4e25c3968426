"""One run's use of a model: typed replies, bounded re-asking, the budget and the journal."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar, overload

from pdesmith.llm.messages import (
    REASONING_TOKENS,
    BudgetError,
    ChatRequest,
    ModelError,
    Prompt,
    Reply,
    ReplyError,
    Tool,
)
from pdesmith.llm.model import BUILT_IN, Model

if TYPE_CHECKING:
    from pydantic import BaseModel

T = TypeVar("T")
Typed = TypeVar("Typed", bound="BaseModel")
REASKS = 2
REPLY_TOKENS = 4000


def connect(model: str | Model | None) -> "Session | None":
    """None stands for the built-in proposer. Nothing is sent until a role asks."""
    if model is None or model == BUILT_IN:
        return None
    return Session(Model(model) if isinstance(model, str) else model)


def provenance(session: "Session | None") -> dict[str, Any]:
    """The keys of a result that say who proposed it, and at what cost."""
    if session is None:
        return {"proposer": BUILT_IN, "usage": {"requests": 0, "input_tokens": 0, "output_tokens": 0}}
    replayed = {"replayed": True} if session.model.replay else {}
    return {"proposer": session.name, "usage": session.usage | replayed}


class Session:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._backend = model._backend()
        self.name = self._backend.name
        self.usage: dict[str, int] = provenance(None)["usage"]

    @overload
    def ask(
        self,
        role: str,
        prompt: str,
        *,
        instructions: str = "",
        images: Sequence[bytes] = (),
        check: Callable[[str], object] | None = None,
        max_tokens: int = REPLY_TOKENS,
    ) -> str: ...

    @overload
    def ask(
        self,
        role: str,
        prompt: str,
        *,
        reply: type[Typed],
        instructions: str = "",
        images: Sequence[bytes] = (),
        check: Callable[[Typed], object] | None = None,
        max_tokens: int = REPLY_TOKENS,
    ) -> Typed: ...

    def ask(
        self,
        role: str,
        prompt: str,
        *,
        reply: "type[BaseModel] | None" = None,
        instructions: str = "",
        images: Sequence[bytes] = (),
        check: Callable[[Any], object] | None = None,
        max_tokens: int = REPLY_TOKENS,
    ) -> Any:
        """Text, or an instance of `reply`. If `check` raises ValueError, the model is asked again."""

        def read(answer: Reply) -> Any:
            value = _typed(answer.text, reply) if reply else answer.text
            if check:
                check(value)
            return value

        schema = reply.model_json_schema() if reply else None
        if schema:
            instructions += f"\n\nAnswer with only one JSON object, of this schema:\n{json.dumps(schema)}"
        opening = ChatRequest(role, instructions.strip(), (), max_tokens, schema)
        return Conversation(self, opening).say(Prompt(prompt, images), read)

    def converse(
        self, role: str, instructions: str, tools: Sequence[Tool], max_tokens: int = REPLY_TOKENS
    ) -> "Conversation":
        """A conversation in which the model may call `tools`. The caller runs them and tells the results."""
        return Conversation(self, ChatRequest(role, instructions, (), max_tokens, tools=tools))

    def room(self, reply_tokens: int) -> int:
        """The characters of source that fit the context, beside a task, a draft and a reply of this length.
        Code has about three characters to a token."""
        context = self.model.context
        return 3 * max(context - 2 * reply_tokens - REASONING_TOKENS - REPLY_TOKENS, context // 8)

    def send(self, request: ChatRequest) -> Reply:
        from pdesmith.llm import journal
        from pdesmith.runs import emit

        try:
            request = self._within_budget(request)
            emit("progress", f"Asking {self.name} as the {request.role}")
            journal.record_prompt(request)
            reply = self._backend.reply(request)
        except ModelError as error:
            journal.record_failure(request, error, self.name)
            raise
        journal.record_reply(request, reply, self.name)
        self.usage["requests"] += 1
        self.usage["input_tokens"] += reply.input_tokens
        self.usage["output_tokens"] += reply.output_tokens
        return reply

    def _within_budget(self, request: ChatRequest) -> ChatRequest:
        if self.model.replay:  # the journal says where the earlier run met its budget
            return request
        left = self.model.max_tokens - self.usage["input_tokens"] - self.usage["output_tokens"]
        if self.usage["requests"] >= self.model.max_requests:
            raise BudgetError(
                f"the budget of {self.model.max_requests} requests is spent; raise --max-requests"
            )
        if left <= 0:
            raise BudgetError(f"the budget of {self.model.max_tokens:,} tokens is spent; raise --max-tokens")
        return replace(request, max_tokens=min(request.max_tokens, left))


class Conversation:
    def __init__(self, session: Session, opening: ChatRequest) -> None:
        self._session, self._opening = session, opening
        self._messages: list[Prompt | Reply] = []

    def say(self, prompt: Prompt, read: Callable[[Reply], T]) -> T:
        """What `read` makes of the reply. It raises ValueError to have the model asked again."""
        allowance = self._opening.max_tokens
        for _ in range(1 + REASKS):
            self._messages.append(prompt)
            reply = self._session.send(
                replace(self._opening, messages=(*self._messages,), max_tokens=allowance)
            )
            try:
                self._check(reply)
                value = read(reply)
            except ValueError as error:
                fault = " ".join(str(error).split())[:600]
            else:
                self._messages.append(reply)
                return value
            # Servers reject a history with broken or unanswered calls, and a runaway reply fills the context.
            self._messages.append(Reply(reply.text[-REPLY_TOKENS:].strip() or "(no text)"))
            if reply.ending == "cut off":
                allowance += allowance if reply.text.strip() else 2 * REASONING_TOKENS
            prompt = Prompt(f"That reply cannot be used: {fault}. Answer again, in full.")
        raise ReplyError(
            f"{self._session.name} gave no usable reply as the {self._opening.role} "
            f"in {1 + REASKS} tries: {fault}"
        )

    def _check(self, reply: Reply) -> None:
        if reply.ending == "cut off" and not (reply.text.strip() or reply.calls):
            raise ValueError("it was cut off at the length limit while it was still reasoning")
        if reply.ending == "cut off":
            raise ValueError("it was cut off at the length limit, and must be shorter")
        if reply.ending == "refused":
            raise ValueError("it was a refusal")
        offered = [tool.name for tool in self._opening.tools]
        for call in reply.calls:
            if call.tool not in offered:
                raise ValueError(
                    f"there is no tool {call.tool!r}; the tools are {', '.join(offered) or 'none'}"
                )
            if call.arguments is None:
                raise ValueError(f"the arguments of {call.tool} are not a JSON object")
        if not reply.calls and not reply.text.strip():
            raise ValueError("it was empty")


def _typed(text: str, kind: type[Typed]) -> Typed:
    """Models wrap their JSON in code fences and remarks, so only the outermost braces are read."""
    from pydantic import ValidationError

    start, end = text.find("{"), text.rfind("}")
    if not 0 <= start < end:
        raise ValueError("it holds no JSON object")
    try:
        return kind.model_validate_json(text[start : end + 1])
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, fault['loc'])) or 'JSON'}: {fault['msg']}" for fault in error.errors()]
        raise ValueError("; ".join(faults[:5])) from None
