"""A loopback server that speaks the providers' protocols, and fails on cue."""

import json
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


class Handler(BaseHTTPRequestHandler):
    """A cue is the text of a reply, or a dict with text, calls, ending; status, headers; body; or hang."""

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
            answer = {"error": {"type": "error", "code": cue["status"], "message": cue.get("text", "failed")}}
        else:
            shapes = {
                "completions": chat_completion,
                "responses": openai_response,
                "messages": anthropic_message,
                "Content": gemini_content,
            }
            shape = next(shape for word, shape in shapes.items() if word in self.path)
            answer = shape(cue.get("text", ""), cue.get("calls", []), cue.get("ending"))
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
