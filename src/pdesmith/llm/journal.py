"""Every prompt and reply as events of the run's journal, and the replies of a run from those events."""

import hashlib
import json
import re
from base64 import b64encode
from collections import defaultdict, deque
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pdesmith.errors import InputError
from pdesmith.llm.keys import without_keys
from pdesmith.llm.messages import BudgetError, Call, ChatRequest, ModelError, Reply
from pdesmith.runs import FORMAT, emit
from pdesmith.runs.folder import UNFINISHED

MAX_JOURNAL_BYTES = 500_000_000


def record_prompt(request: ChatRequest) -> None:
    """Only what is new: the earlier messages of a conversation are in the journal already."""
    prompt = request.prompts[-1]
    opening = {"instructions": without_keys(request.instructions), "tools": [*map(asdict, request.tools)]}
    emit(
        "model_prompt",
        without_keys(prompt.text),
        role=request.role,
        **(opening if len(request.messages) == 1 else {}),
        images=[b64encode(image).decode() for image in prompt.images],
        results=[{"id": call.id, "text": without_keys(text)} for call, text in prompt.results],
    )


def record_reply(request: ChatRequest, reply: Reply, model: str) -> None:
    emit(
        "model_reply",
        reply.text,
        role=request.role,
        model=model,
        asked=_fingerprint(request),
        calls=[*map(asdict, reply.calls)],
        ending=reply.ending,
        input_tokens=reply.input_tokens,
        output_tokens=reply.output_tokens,
    )


def record_failure(request: ChatRequest, error: ModelError, model: str) -> None:
    emit("model_failure", str(error), role=request.role, model=model, budget=isinstance(error, BudgetError))


def _fingerprint(request: ChatRequest) -> str:
    """Of the words alone, because timings and the last digits of a fit differ from run to run."""
    words = re.sub(r"e[-+]?\d|[\W\d]", "", without_keys(request.text))
    return hashlib.sha256(words.encode()).hexdigest()[:16]


class Replay:
    """Gives each role the replies that it had in an earlier run, in order, and then that run's failure."""

    def __init__(self, run: Path) -> None:
        self._run, self._has_warned = run, False
        self._outcomes: dict[str, deque[tuple[str, Reply] | ModelError]] = defaultdict(deque)
        self.name = ""
        places = (run, run / "events.jsonl", run / UNFINISHED / "events.jsonl")
        path = next((place for place in places if place.is_file()), None)
        if path is None:
            raise InputError(f"--replay: {run} is not a run folder with an events.jsonl")
        if path.stat().st_size > MAX_JOURNAL_BYTES:
            raise InputError(f"--replay: {path} is larger than the limit of {MAX_JOURNAL_BYTES // 10**6} MB")
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    self._keep(json.loads(line))
                except (ValueError, KeyError, TypeError, RecursionError):
                    raise InputError(
                        f"--replay: line {number} of {path} is not an event of journal format {FORMAT}"
                    ) from None
        if not self.name:
            raise InputError(f"--replay: no model was asked in {run}, so there is nothing to replay")

    def _keep(self, event: dict[str, Any]) -> None:
        if event["format"] > FORMAT:
            raise ValueError
        outcome: tuple[str, Reply] | ModelError
        if event["kind"] == "model_failure":
            outcome = (BudgetError if event["budget"] else ModelError)(event["message"])
        elif event["kind"] == "model_reply":
            calls = [Call(**call) for call in event["calls"]]
            tokens = int(event["input_tokens"]), int(event["output_tokens"])
            outcome = event["asked"], Reply(str(event["message"]), calls, event["ending"], *tokens)
        else:
            return
        self.name = event["model"]
        self._outcomes[event["role"]].append(outcome)

    def reply(self, request: ChatRequest) -> Reply:
        if not self._outcomes[request.role]:
            raise ModelError(
                f"{self._run} has no further reply for the {request.role}; "
                "replay a run with the same job, input and flags"
            )
        outcome = self._outcomes[request.role].popleft()
        if isinstance(outcome, ModelError):
            raise outcome
        asked, reply = outcome
        if asked != _fingerprint(request) and not self._has_warned:
            self._has_warned = True
            emit(
                "warning",
                f"the {request.role}'s prompt is not the one of {self._run}; its reply is used anyway",
            )
        return reply
