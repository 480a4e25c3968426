"""The page of a development: the verdict, the test case, each role's turn, and the change."""

import tempfile
from pathlib import Path

from matplotlib.figure import Figure

from pdesmith.development import Development
from pdesmith.development.checker import read_vtk
from pdesmith.report.page import Block, Code, Heading, Page, Picture, Table, Text

MAX_PANELS = 4


def page(result: Development) -> Page:
    blocks: list[Block] = [Text(result.message), *map(Text, result.notes)]
    if result.files:
        blocks.append(Code("\n".join(result.files)))
    if verdict := result.verdict:
        blocks += [Heading("Verdict"), Code(str(verdict))]
        rows = [
            (r.case, r.n, f"{r.error:.2e}", f"{r.seconds:.2f}") for r in verdict.runs if r.error is not None
        ]
        blocks += [Table(("Case", "n", "Relative error", "Seconds"), rows)] * bool(rows)
    if result._vtk:
        blocks += [
            Heading("Test case"),
            Picture(_test_case(result._vtk), "The last state; in 3-D, the middle plane."),
        ]
    blocks += [
        Heading(f"Turns ({result.proposer})"),
        Table(("Role", "Outcome"), [(t.role, t.summary) for t in result.turns]),
    ]
    if result.proposed_guidelines:
        blocks += [Heading("Proposed guidelines"), *map(Text, result.proposed_guidelines)]
    if result.patch:
        blocks += [
            Heading("The change" if result.ok else "The change that was not merged"),
            Code(result.patch),
        ]
    return Page("develop", result.status, result.ok, blocks)


def _test_case(vtk: str) -> Figure:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "case.vtk").write_text(vtk, encoding="utf-8")
        (x, y, z), fields = read_vtk(Path(folder, "case.vtk"))
    shown = list(fields.items())[:MAX_PANELS]
    figure = Figure(figsize=(4 * len(shown), 3.4), layout="constrained")
    for axes, (name, values) in zip(figure.subplots(1, len(shown), squeeze=False)[0], shown, strict=True):
        axes.set_title(name, parse_math=False)
        if len(y) == 1:
            axes.plot(x, values.ravel())
        else:
            figure.colorbar(axes.pcolormesh(x, y, values[:, :, len(z) // 2].T), ax=axes, shrink=0.8)
            axes.set_aspect("equal")
    return figure
