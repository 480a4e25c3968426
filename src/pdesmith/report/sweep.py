"""The page of a parameter sweep."""

from pdesmith.report.page import Block, Page, Table, Text
from pdesmith.solving.sweep import Sweep


def page(result: Sweep) -> Page:
    blocks: list[Block] = [Text(result.verdict), Table(result.columns, result.table())]
    return Page("solve", result.status, result.ok, blocks)
