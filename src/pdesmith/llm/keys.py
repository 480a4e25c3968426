"""Keys come from the environment, and are kept out of journals and messages."""

import os
import re

VARIABLES = {
    "openai": ("OPENAI_API_KEY",),
    "openai-chat": ("OPENAI_API_KEY",),
    "anthropic": ("ANTHROPIC_API_KEY",),
    "google": ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    "ollama": ("OLLAMA_API_KEY",),
    "local": ("PDESMITH_API_KEY",),
}
"""The providers, each with the variables that may hold its key."""

SHORTEST_KEY = 8
"""Anything shorter is a placeholder, such as ``none``, and hiding it would garble ordinary text."""


def key_of(provider: str) -> str | None:
    return next(filter(None, (os.environ.get(name, "").strip() for name in VARIABLES[provider])), None)


def without_keys(text: str) -> str:
    """Servers quote a key that they reject, and a library's source may hold one."""
    for key in {os.environ.get(name, "").strip() for names in VARIABLES.values() for name in names}:
        if len(key) >= SHORTEST_KEY:
            text = text.replace(key, "[key]")
    return text


def public_address(url: str) -> str:
    """Without a password or a query."""
    return re.sub(r"(?<=//)[^/]*@", "", url).partition("?")[0]
