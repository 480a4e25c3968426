"""The page of a parameter sweep."""

from pdesmith.report.blocks import Table
from pdesmith.report.page import Page
from pdesmith.runs.answer import Answer
from pdesmith.solving.sweep import Sweep


def page(result: Sweep) -> Page:
    error = result.to_dict()["error_estimate"]
    facts = {"Runs": str(len(result.runs)), "Largest estimated error": error and f"{error:.1e}"}
    answer = Answer("solve", result.status, result.ok, result.message or "every run converged", facts=facts)
    return Page(answer, {"Runs": [Table(result.columns, result.table())]})
