"""`discover`, and its observer and arbiter for a client whose own model proposes the equations."""

from base64 import b64encode
from typing import Annotated, Any

from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, ImageContent, TextContent
from pydantic import BaseModel, ConfigDict, Field

from pdesmith.mcp.calls import ADDS_FILES, READ_ONLY, Caller, as_json, computed
from pdesmith.mcp.root import Root
from pdesmith.runs import json_text

DataFile = Annotated[str, Field(description="A .mat, .npz, .npy or NetCDF file.")]
Equations = Annotated[
    list[str],
    Field(
        min_length=1, max_length=20, description='As in "u_t = a*u*u_x + b*u_xx". Coefficients are fitted.'
    ),
]


class Layout(BaseModel):
    """Needed only where the file leaves a doubt. The keys mean what the flags that an error names do."""

    model_config = ConfigDict(extra="forbid")
    fields: list[str] = Field(default=[], description='--field: each is "[NAME=]VARIABLE".')
    inputs: list[str] = Field(default=[], description='--input: a measured forcing, "[NAME=]VARIABLE".')
    axes: str | None = Field(default=None, description='--axes: the order of the array\'s axes, as in "t,x".')
    coords: dict[str, str] = Field(
        default={}, description='--coord: {"x": "LOW:HIGH"}, or a variable or a file.'
    )


def add_discovery(server: MCPServer[Any], root: Root) -> None:
    def reading(file: str, layout: Layout | None) -> dict[str, Any]:
        """A source may name another file, which must be under the root too."""
        from pdesmith.data.fields import parsed
        from pdesmith.data.sources import split

        layout = layout or Layout()
        for source in [
            *(source for _, source in parsed(layout.fields + layout.inputs)),
            *layout.coords.values(),
        ]:
            root.path(split(source)[0])
        return {"data": root.path(file), **layout.model_dump()}

    @server.tool(annotations=ADDS_FILES)
    async def discover(file: DataFile, caller: Caller, layout: Layout | None = None) -> dict[str, Any]:
        """Find the equation that governs gridded data. The run folder gets a problem.toml for solve."""

        def work() -> dict[str, Any]:
            from pdesmith.jobs import discover as job

            return root.recorded("discover", lambda out: job.discover(**reading(file, layout), out=out))

        return await computed(caller, work)

    @server.tool(annotations=READ_ONLY)
    async def observe_data(
        file: DataFile, caller: Caller, layout: Layout | None = None
    ) -> Annotated[CallToolResult, dict[str, Any]]:
        """Diagnostic panels of the data, as images, and measured features: evidence for equations."""

        def work() -> CallToolResult:
            from pdesmith.jobs import discover as job

            seen = job.observe_data(**reading(file, layout))
            features = as_json(seen.features())
            content: list[Any] = [TextContent(text=json_text(features))]
            for name, image in seen.panels().items():
                content += [
                    TextContent(text=name),
                    ImageContent(data=b64encode(image).decode(), mime_type="image/png"),
                ]
            return CallToolResult(content=content, structured_content=features)

        return await computed(caller, work)

    @server.tool(annotations=READ_ONLY)
    async def score_equations(
        file: DataFile, equations: Equations, caller: Caller, layout: Layout | None = None
    ) -> dict[str, Any]:
        """Fit your candidate equations to the data and judge them. Only the status accepted is a success."""

        def work() -> dict[str, Any]:
            from pdesmith.jobs import discover as job

            return as_json(job.score_equations(equations=equations, **reading(file, layout)).to_dict())

        return await computed(caller, work)
