import numpy as np

from pdesmith.figures.fields import field_figure, history_figure
from pdesmith.figures.meshes import mesh_figure
from pdesmith.report.page import Block, Code, Heading, Page, Picture, Table, Text
from pdesmith.solving.solution import EXPERIMENT_COLUMNS, Solution, experiment_row


def page(solution: Solution) -> Page:
    blocks: list[Block] = [
        Code("\n".join(map(str, solution.problem.equations))),
        *map(Text, solution._summary),
    ]
    for name, values in solution._sampled.items():
        if np.isfinite(values).any():
            blocks.append(Picture(field_figure(name, values, solution._coordinates), f"The field {name}."))
    if view := solution._mesh_view():
        caption = "The mesh, drawn with straight sides, and the estimated error in space in each element."
        blocks.append(Picture(mesh_figure(*view, solution.problem.axes), caption))
    errors = {kind: [e[f"{kind}_error"] for e in solution.experiments] for kind in ("space", "time")}
    blocks += [
        Heading("Experiments"),
        Table(EXPERIMENT_COLUMNS, [*map(experiment_row, solution.experiments)]),
    ]
    if any(errors["space"]):
        blocks.append(Picture(history_figure(errors), "The error estimates in space and in time."))
    blocks += [Heading("Problem"), Code(solution.problem.to_toml())]
    return Page("solve", solution.status, solution.ok, blocks)
