"""The flags that choose a model, shared by every job that has a proposer."""

from pathlib import Path
from typing import Annotated

from typer import Option

from pdesmith.cli.flag_groups import flag_group
from pdesmith.errors import InputError
from pdesmith.llm.model import BUILT_IN, Model


def _model(
    model: Annotated[
        str | None,
        Option(
            metavar="PROVIDER:NAME",
            envvar="PDESMITH_MODEL",
            help="The proposer: openai, anthropic, google, ollama or local, and a model. [default: built-in]",
        ),
    ] = None,
    vision_model: Annotated[
        str | None,
        Option(metavar="PROVIDER:NAME", envvar="PDESMITH_VISION_MODEL", help="Another model to read images."),
    ] = None,
    base_url: Annotated[
        str | None,
        Option(metavar="URL", envvar="PDESMITH_BASE_URL", help="The address of the model's server."),
    ] = None,
    vision_base_url: Annotated[
        str | None,
        Option(metavar="URL", envvar="PDESMITH_VISION_BASE_URL", help="The same for the vision model."),
    ] = None,
    replay: Annotated[
        Path | None, Option(metavar="RUN", help="Take the model's replies from an earlier run's journal.")
    ] = None,
    max_requests: Annotated[
        int, Option(help="The most requests to the model in a run.")
    ] = Model.max_requests,
    max_tokens: Annotated[
        int, Option(help="The most tokens in a run, sent and received.")
    ] = Model.max_tokens,
    model_timeout: Annotated[float, Option(help="Seconds of silence to wait for.")] = Model.timeout,
    model_context: Annotated[int, Option(help="The model's context window, in tokens.")] = Model.context,
) -> Model | None:
    if replay is None and model in (None, BUILT_IN):
        if model is None and (vision_model or base_url):
            raise InputError("a vision model or a server is named, but no model: add --model PROVIDER:NAME")
        return None
    return Model(
        model,
        vision=vision_model,
        base_url=base_url,
        vision_base_url=vision_base_url,
        replay=replay,
        max_requests=max_requests,
        max_tokens=max_tokens,
        timeout=model_timeout,
        context=model_context,
    )


model_flags = flag_group("model", _model)
