"""A loopback server that speaks the providers' protocols, and fails on cue."""

import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from pdesmith.llm import Model, served

KEY = "sk-test-0123456789abcdef"


def chat_completion(text, calls, ending):
    message = {"role": "assistant", "content": text}
    if ending == "refused":
        message = {"role": "assistant", "content": None, "refusal": text}
    if calls:
        message["tool_calls"] = [
            {
                "id": f"call_{i}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(given)},
            }
            for i, (name, given) in enumerate(calls)
        ]
    reason = "length" if ending == "cut off" else "tool_calls" if calls else "stop"
    choices = [{"index": 0, "message": message, "finish_reason": reason}]
    usage = {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18}
    return {
        "id": "1",
        "object": "chat.completion",
        "created": 1,
        "model": "m",
        "choices": choices,
        "usage": usage,
    }


def openai_response(text, calls, ending):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    output = [{"type": "message", "id": "m1", "role": "assistant", "status": "completed", "content": content}]
    usage = {"input_tokens": 11, "output_tokens": 7, "total_tokens": 18}
    state = {"status": "completed"}
    if ending == "cut off":
        state = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    return {
        "id": "1",
        "object": "response",
        "created_at": 1,
        "model": "m",
        "output": output,
        "usage": usage,
        **state,
    }


def anthropic_message(text, calls, ending):
    content = [{"type": "text", "text": text}]
    content += [
        {"type": "tool_use", "id": f"call_{i}", "name": n, "input": a} for i, (n, a) in enumerate(calls)
    ]
    reason = {"cut off": "max_tokens", "refused": "refusal"}.get(ending, "tool_use" if calls else "end_turn")
    message = {"id": "1", "type": "message", "role": "assistant", "model": "m", "content": content}
    return {**message, "stop_reason": reason, "usage": {"input_tokens": 11, "output_tokens": 7}}


def gemini_content(text, calls, ending):
    parts = [{"text": text}] + [{"functionCall": {"name": name, "args": given}} for name, given in calls]
    reason = {"cut off": "MAX_TOKENS", "refused": "SAFETY"}.get(ending, "STOP")
    candidates = [{"content": {"role": "model", "parts": parts}, "finishReason": reason}]
    return {"candidates": candidates, "usageMetadata": {"promptTokenCount": 11, "candidatesTokenCount": 7}}


def chat_events(whole):
    (choice,) = whole["choices"]
    message, base = choice["message"], {**whole, "object": "chat.completion.chunk", "usage": None}
    deltas = [{"content": word} for word in re.findall(r"(?s).{1,4}", message.get("content") or "")]
    deltas += [{"tool_calls": [{"index": i, **call}]} for i, call in enumerate(message.get("tool_calls", []))]
    deltas += [{"refusal": message["refusal"]}] if "refusal" in message else []
    for delta in [{"role": "assistant"}, *deltas]:
        yield {**base, "choices": [{"index": 0, "delta": delta}]}
    yield {**base, "choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    yield {**base, "choices": [], "usage": whole["usage"]}


def response_events(whole):
    text = whole["output"][0]["content"][0]["text"]
    yield {
        "type": "response.created",
        "response": {**whole, "status": "in_progress", "output": [], "usage": None},
    }
    yield {
        "type": "response.output_text.delta",
        "item_id": "m1",
        "output_index": 0,
        "content_index": 0,
        "delta": text,
    }
    yield {"type": f"response.{whole['status']}", "response": whole}


def anthropic_events(whole):
    usage = {**whole["usage"], "output_tokens": 1}
    yield {"type": "message_start", "message": {**whole, "content": [], "stop_reason": None, "usage": usage}}
    for index, block in enumerate(whole["content"]):
        if block["type"] == "text":
            start, deltas = (
                {"text": ""},
                [{"type": "text_delta", "text": w} for w in re.findall(r"(?s).{1,4}", block["text"])],
            )
        else:
            start, deltas = (
                {"input": {}},
                [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}],
            )
        yield {"type": "content_block_start", "index": index, "content_block": block | start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": whole["stop_reason"]},
        "usage": {"output_tokens": 7},
    }
    yield {"type": "message_stop"}


def gemini_events(whole):
    first, *calls = whole["candidates"][0]["content"]["parts"]
    for word in re.findall(r"(?s).{1,4}", first["text"]):
        yield {"candidates": [{"content": {"role": "model", "parts": [{"text": word}]}}]}
    whole["candidates"][0]["content"]["parts"] = [{"text": ""}, *calls]
    yield whole


PROTOCOLS = {
    "completions": (chat_completion, chat_events),
    "responses": (openai_response, response_events),
    "messages": (anthropic_message, anthropic_events),
    "Content": (gemini_content, gemini_events),
}


class Handler(BaseHTTPRequestHandler):
    """A cue is the text of a reply, or a dict with text, calls, ending; status, headers; body; or hang.

    A stream has a `pause` before each event, ends after so many `events`, or is sent `whole` all the same.
    """

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.seen.append(
            {"path": self.path, "headers": str(self.headers), "body": body, "at": time.monotonic()}
        )
        cue = server.cues[min(len(server.seen), len(server.cues)) - 1]
        cue = {"text": cue} if isinstance(cue, str) else cue
        if cue.get("hang"):
            server.closing.wait(30)
            return
        if "status" in cue:
            answer = {
                "error": {
                    "type": "invalid_request_error" if cue["status"] == 400 else "error",
                    "code": cue.get("code", cue["status"]),
                    "message": cue.get("text", "failed"),
                }
            }
        else:
            shape, events = next(pair for word, pair in PROTOCOLS.items() if word in self.path)
            answer = shape(cue.get("text", ""), cue.get("calls", []), cue.get("ending"))
            if (body.get("stream") or "stream" in self.path) and not cue.keys() & {"body", "whole"}:
                self.stream(list(events(answer))[: cue.get("events")], cue.get("pause", 0))
                return
        content = cue.get("body", json.dumps(answer)).encode()
        self.send_response(cue.get("status", 200))
        headers = {
            "Content-Type": "application/json",
            "Content-Length": len(content),
            **cue.get("headers", {}),
        }
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def stream(self, events, pause):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            if self.server.closing.wait(pause):
                return
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    """Set `cues`, of which the last repeats, and read `seen`. `model(provider)` points a client at it."""
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setattr(served, "FIRST_WAIT", 0.01)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.cues, server.closing, server.key = [], [], threading.Event(), KEY
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.model = lambda provider, **settings: Model(f"{provider}:m", base_url=server.url, **settings)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()
