"""`fit`."""

from typing import Annotated, Any, Literal

from mcp.server.mcpserver import MCPServer
from pydantic import Field

from pdesmith.mcp.calls import ADDS_FILES, Caller, computed
from pdesmith.mcp.discovering import DataFile, DataLayout
from pdesmith.mcp.root import Root
from pdesmith.mcp.solving import ProblemSource, Seconds


def add_fitting(server: MCPServer[Any], root: Root) -> None:
    @server.tool(annotations=ADDS_FILES)
    async def fit(
        problem: ProblemSource,
        file: DataFile,
        caller: Caller,
        layout: DataLayout | None = None,
        noise: Literal["equal", "separate", "relative", "poisson"] = "equal",
        robust: Annotated[bool, Field(description="Give outliers little weight.")] = False,
        own: Annotated[
            list[str] | None, Field(description="Parameters that each experiment has for itself.")
        ] = None,
        rivals: Annotated[
            list[ProblemSource] | None, Field(max_length=10, description="Others to fit and rank.")
        ] = None,
        starts: Annotated[int | None, Field(description="Places to start from.")] = None,
        times: Annotated[list[float] | None, Field(description="The times of the outputs.")] = None,
        max_seconds: Seconds = 300,
    ) -> dict[str, Any]:
        """Fit a known equation's parameters to measurements, with 95% intervals.

        The problem's [fit] table has the bounds of each, as in k = [0, inf], and [parameters] its start. The
        data's columns are named after coordinates, fields or outputs. Only the status fitted is a success.
        """
        options: dict[str, Any] = {"noise": noise, "robust": robust, "own": own or (), "starts": starts}
        options |= {"times": times, "max_seconds": max_seconds, **(layout or DataLayout()).model_dump()}

        def work() -> dict[str, Any]:
            from pdesmith.jobs import fit as job

            posed, *others = map(root.problem, [problem, *(rivals or ())])
            with root.reading():
                return root.recorded(
                    "fit", lambda out: job.fit(posed, file, rivals=others, **options, out=out)
                )

        return await computed(caller, work)
