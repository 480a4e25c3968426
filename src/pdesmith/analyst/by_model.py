"""A language model as the analyst. It sees the tools' schemas and their results, and nothing else."""

import re
from collections.abc import Sequence

from pdesmith.analyst.loop import MAX_EXPERIMENTS, Method, Move, Results
from pdesmith.llm import Prompt, Reply, Session, Tool, template

MAX_WORDS = 5
UNSTATED = "(no action stated)"


class ModelAnalyst:
    def __init__(
        self, session: Session, tools: Sequence[Tool], method: Method, problem: str, tol: float
    ) -> None:
        instructions = template(
            __package__, method.instructions, experiments=MAX_EXPERIMENTS, words=MAX_WORDS
        )
        self._talk = session.converse("analyst", instructions, tools, max_tokens=1000)
        self._task = f"Solve the problem named {problem!r} to a max_error of at most {tol:g}."
        self._method, self._action = method, UNSTATED

    def move(self, results: Results) -> Move:
        told = [(call, seen.text) for call, seen in results]
        reply = self._heard(Prompt(results=told) if told else Prompt(self._task))
        if not reply.calls and _action_in(reply.text):  # announced, with the call still to come
            reply = self._heard(Prompt("Make that call now, or give your closing summary."))
        if not reply.calls:
            return Move(_printable(reply.text)[:2000])
        action = self._action
        if any(call.tool in self._method.tools for call in reply.calls):
            self._action = UNSTATED
        return Move(action, reply.calls)

    def _heard(self, prompt: Prompt) -> Reply:
        reply = self._talk.say(prompt, lambda reply: reply)
        self._action = _action_in(reply.text) or self._action
        return reply


def _action_in(text: str) -> str | None:
    stated = re.findall(r"\bAction\W{0,2}:[*_ ]*([^\n]*)", text, re.IGNORECASE)
    return " ".join(_printable(stated[-1]).split()[:MAX_WORDS])[:60] if stated else None


def _printable(text: str) -> str:
    """One line, without the control characters that would let a reply redraw the terminal."""
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
