"""From ``PROVIDER:NAME`` and an address to a pydantic-ai model."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

from pydantic_ai.models import Model

from pdesmith.errors import InputError, require_extra, suggestion
from pdesmith.llm.keys import VARIABLES, key_of, public_address
from pdesmith.llm.messages import ModelError

OLLAMA_URL = "http://127.0.0.1:11434/v1"


@dataclass(frozen=True)
class Endpoint:
    provider: str
    name: str
    url: str | None
    """None for the provider's own service."""

    @classmethod
    def named(cls, text: str, url: str | None) -> "Endpoint":
        provider, _, name = text.partition(":")
        if provider not in VARIABLES or not name:
            hint = suggestion(provider, VARIABLES) if name else ""
            raise InputError(
                f"{text!r} is not PROVIDER:NAME with a provider among {', '.join(VARIABLES)}{hint}"
            )
        if provider.startswith("openai"):
            url = url or os.environ.get("OPENAI_BASE_URL")
        url = url or (OLLAMA_URL if provider == "ollama" else None)
        if provider == "local" and not url:
            raise InputError(
                f"{text} needs the address of its server, as in --base-url http://127.0.0.1:8080/v1"
            )
        if url and not _is_address(url):
            raise InputError(
                f"--base-url must look like http://127.0.0.1:8080/v1, not {public_address(url)!r}"
            )
        if not url and not key_of(provider):
            raise ModelError(f"{text} needs a key: set {VARIABLES[provider][0]}")
        require_extra("llm", provider if provider in ("anthropic", "google") else "openai")
        return cls(provider, name, url)

    def __str__(self) -> str:
        return f"{self.provider}:{self.name}" + (f" at {public_address(self.url)}" if self.url else "")

    @property
    def is_compatible_server(self) -> bool:
        """Other people's servers speak OpenAI's Chat Completions, and seldom its newer Responses API."""
        return self.url is not None and self.provider not in ("anthropic", "google")

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[Model]:
        """The clients' own retries are off, so that there is one bound on them and it is journalled."""
        key = key_of(self.provider) or "none"
        if self.provider == "anthropic":
            from anthropic import AsyncAnthropic
            from pydantic_ai.models.anthropic import AnthropicModel
            from pydantic_ai.providers.anthropic import AnthropicProvider

            root = self.url and self.url.rstrip("/").removesuffix("/v1")
            async with AsyncAnthropic(api_key=key, base_url=root, max_retries=0) as anthropic:
                yield AnthropicModel(self.name, provider=AnthropicProvider(anthropic_client=anthropic))
        elif self.provider == "google":
            from google.genai.types import HttpRetryOptions
            from pydantic_ai.models.google import GoogleModel
            from pydantic_ai.providers.google import GoogleProvider

            provider = GoogleProvider(
                api_key=key, base_url=self.url, retry_options=HttpRetryOptions(attempts=1)
            )
            async with GoogleModel(self.name, provider=provider) as model:
                yield model
        else:
            from openai import AsyncOpenAI
            from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
            from pydantic_ai.profiles.openai import OpenAIModelProfile
            from pydantic_ai.providers.openai import OpenAIProvider

            async with AsyncOpenAI(api_key=key, base_url=self.url, max_retries=0) as client:
                openai = OpenAIProvider(openai_client=client)
                if self.provider == "openai" and not self.url:
                    yield OpenAIResponsesModel(self.name, provider=openai)
                else:
                    profile = OpenAIModelProfile(
                        supports_json_schema_output=True,
                        openai_chat_supports_max_completion_tokens=self.provider.startswith("openai"),
                    )
                    yield OpenAIChatModel(self.name, provider=openai, profile=profile)


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
