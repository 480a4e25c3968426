"""Requests to a served model, through pydantic-ai, with time-outs and bounded retries."""

import asyncio
import json
import re
import time
import warnings
from dataclasses import replace
from typing import Any

from anyio.from_thread import start_blocking_portal
from pydantic_ai import exceptions as ai_errors
from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.tools import ToolDefinition

from pdesmith.llm.keys import VARIABLES, without_keys
from pdesmith.llm.messages import (
    CHARACTERS_PER_TOKEN,
    REASONING_TOKENS,
    Call,
    ChatRequest,
    ModelError,
    Prompt,
    Reply,
)
from pdesmith.llm.providers import Endpoint
from pdesmith.runs import emit

ATTEMPTS = 4
ATTEMPTS_AFTER_SILENCE = 2
ATTEMPTS_WHEN_BUSY = 8
"""Their waits add up to more than the minute over which most rate limits are counted."""
FIRST_WAIT = 0.5
LONGEST_WAIT = 300.0
_BUSY = (429, 503, 529)


class Served:
    def __init__(
        self,
        name: str,
        base_url: str | None,
        vision: str | None,
        vision_base_url: str | None,
        timeout: float,
        context: int,
    ) -> None:
        self.name, self._timeout, self._context = name, timeout, context
        self._unstreamed: set[Endpoint] = set()
        self._text = self._vision = Endpoint.named(name, base_url)
        if vision:
            shared = base_url if vision.startswith(f"{self._text.provider}:") else None
            self._vision = Endpoint.named(vision, vision_base_url or shared)
            self.name += f" with {vision}"

    def reply(self, request: ChatRequest) -> Reply:
        endpoint = self._vision if request.has_images else self._text
        attempt = 0
        while True:
            attempt += 1
            try:
                # An event loop in a thread of its own also works in a notebook, which has one running.
                with warnings.catch_warnings(action="ignore"), start_blocking_portal() as portal:
                    return portal.call(self._exchange, endpoint, request)
            except Exception as error:  # the clients let many kinds through, down to those of JSON and HTTP
                if endpoint not in self._unstreamed and _refuses_streams(error):
                    self._unstreamed.add(endpoint)
                    continue
                cause = without_keys(f"{endpoint} {self._cause(error, endpoint, request)}")
                wait = _wait_before_retry(error, attempt)
            if wait is None:
                raise ModelError(cause + (f" ({attempt} attempts)" if attempt > 1 else ""))
            if wait > LONGEST_WAIT:
                raise ModelError(f"{cause}, and asks for a wait of {wait:.0f} s; try again then")
            emit("warning", f"{cause}; trying again in {wait:g} s")
            time.sleep(wait)

    def _cause(self, error: Exception, endpoint: Endpoint, request: ChatRequest) -> str:
        if isinstance(error, TimeoutError | ai_errors.ModelTimeoutError):
            return f"timed out: it sent nothing for {self._timeout:g} s (--model-timeout)"
        if isinstance(error, ai_errors.ModelHTTPError):
            hint = ""
            if error.status_code in (401, 403):
                hint = f"; check {VARIABLES[endpoint.provider][0]}"
            elif isinstance(error, ai_errors.ModelContextWindowExceededError):
                hint = f"; set --model-context to the model's window, now {self._context:,} tokens"
            elif error.status_code == 404:
                hint = "; check the model's name and --base-url"
            elif request.has_images and re.search("image|modal", str(error.body), re.IGNORECASE):
                # Servers have no common code for this, so only their text tells.
                hint = "; name a model that takes images with --vision-model"
            return f"answered HTTP {error.status_code}: {_brief(error.body)}{hint}"
        if isinstance(error, ai_errors.ModelConnectionError):
            return f"cannot be reached: {_brief(error)}"
        return f"sent something that is not a valid reply: {_brief(error)}"

    async def _exchange(self, endpoint: Endpoint, request: ChatRequest) -> Reply:
        asked = len(request.text) // CHARACTERS_PER_TOKEN
        # Some servers refuse a request whose reply could overflow the context.
        room = min(
            request.max_tokens + REASONING_TOKENS,
            max(self._context - 3 * asked // 2, request.max_tokens // 4),
        )
        settings: Any = {"max_tokens": room, "timeout": self._timeout, "anthropic_cache_instructions": True}
        messages = [_native(message, request.instructions) for message in request.messages]
        options = {"model_settings": settings, "model_request_parameters": _parameters(endpoint, request)}
        async with endpoint.opened() as model, asyncio.timeout(self._timeout) as deadline:
            try:
                if endpoint in self._unstreamed:
                    return _reply(await model_request(model, messages, **options), request)
                deadline.reschedule(None)  # the client's own limit is on each silence
                async with model_request_stream(model, messages, **options) as stream:
                    async for _ in stream:
                        pass
                    response = stream.get()
                    if not {"finish_reason", "refusal"} & {*(response.provider_details or ())}:
                        raise ConnectionError("the stream broke off before its end")
                    return _reply(response, request)
            except ai_errors.ContentFilterError:
                return Reply(ending="refused", input_tokens=asked)


def _refuses_streams(error: Exception) -> bool:
    """A server may turn a stream down, or answer in one piece all the same."""
    if isinstance(error, ai_errors.ModelHTTPError):
        return error.status_code == 400 and "stream" in str(error.body).lower()
    return isinstance(error, ai_errors.ModelEmptyResponseError)


def _wait_before_retry(error: Exception, attempt: int) -> float | None:
    is_silence = isinstance(error, TimeoutError | ai_errors.ModelTimeoutError)
    is_final = isinstance(error, ai_errors.ModelQuotaExceededError | ai_errors.UserError)
    asked = getattr(error, "retry_after", None)
    if isinstance(error, ai_errors.ModelHTTPError):
        is_final |= error.status_code < 500 and error.status_code not in (408, 409, 429)
        if fractional := re.fullmatch(r"\d+\.\d+", (error.headers or {}).get("retry-after", "")):
            asked = float(fractional[0])
    most = ATTEMPTS_WHEN_BUSY if getattr(error, "status_code", None) in _BUSY else ATTEMPTS
    if is_final or attempt >= (ATTEMPTS_AFTER_SILENCE if is_silence else most):
        return None
    return FIRST_WAIT * 2.0 ** (attempt - 1) if asked is None else asked


def _brief(body: Any) -> str:
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        body = inner
    return " ".join(without_keys(str(body)).split())[:300].rstrip(".")


def _parameters(endpoint: Endpoint, request: ChatRequest) -> ModelRequestParameters:
    parameters = ModelRequestParameters(
        function_tools=[
            ToolDefinition(
                name=t.name, description=t.description, parameters_json_schema=t.schema, strict=False
            )
            for t in request.tools
        ]
    )
    # Small models need the server's grammar to keep to a schema. Hosted ones follow the instructions, and
    # each service rejects a different part of JSON Schema.
    if request.schema and endpoint.is_compatible_server:
        definition = OutputObjectDefinition(request.schema, name="reply", strict=False)
        parameters = replace(parameters, output_mode="native", output_object=definition)
    return parameters


def _native(message: Prompt | Reply, instructions: str) -> ai.ModelMessage:
    if isinstance(message, Reply):
        return message.native or ai.ModelResponse([ai.TextPart(message.text)])
    parts: list[ai.ModelRequestPart] = [
        ai.ToolReturnPart(call.tool, text, tool_call_id=call.id) for call, text in message.results
    ]
    if message.images:
        images = [ai.BinaryContent(image, media_type="image/png") for image in message.images]
        parts.append(ai.UserPromptPart([message.text, *images]))
    elif message.text:
        parts.append(ai.UserPromptPart(message.text))
    return ai.ModelRequest(parts, instructions=instructions or None)


def _reply(response: ai.ModelResponse, request: ChatRequest) -> Reply:
    text = without_keys(response.text or "")
    calls = [Call(call.tool_call_id, call.tool_name, _arguments(call)) for call in response.tool_calls]
    reason = response.finish_reason
    return Reply(
        text,
        calls,
        "cut off" if reason == "length" else "refused" if reason == "content_filter" else "complete",
        response.usage.input_tokens or len(request.text) // CHARACTERS_PER_TOKEN,
        response.usage.output_tokens or len(text) // CHARACTERS_PER_TOKEN,
        response,
    )


def _arguments(call: ai.ToolCallPart) -> dict[str, Any] | None:
    text = call.args if isinstance(call.args, str) else json.dumps(call.args or {})
    try:
        arguments = json.loads(without_keys(text) or "{}")
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None
