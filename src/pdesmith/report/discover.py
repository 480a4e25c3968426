"""The page of a discovery: the terms, the candidates, the data beside a simulation, and the panels."""

import re
from collections.abc import Iterator, Sequence

from pdesmith.discovery import Discovery
from pdesmith.discovery.exports import drawn_coefficient_fields
from pdesmith.discovery.memory import CandidateRecord
from pdesmith.language import to_text
from pdesmith.report.blocks import Badge, Block, Code, Folded, Formula, Gallery, Table, Text, picture
from pdesmith.report.comparison import beside_simulation
from pdesmith.report.page import Page

CAPTIONS = {
    "field": "The denoised data.",
    "slope": "Its derivative in space.",
    "rate": "Its derivative along the first axis.",
    "spectrum": "The spatial spectrum at five times.",
    "extrema": "Tracks of local maxima and minima.",
    "dispersion": "The k–ω spectrum. A straight ridge is a wave of one speed.",
    "energy": "Energy by wavenumber over time.",
    "entropy": "Spectral entropy: 0 for one wavelength, 1 for white noise.",
    "residual": "What the equation leaves in each window. A pattern is a sign of a missing term.",
}
FAILURES = {"exhausted": "bad", "ambiguous": "unsure"}
UNFOLDED_CANDIDATES = 8
MOST_CANDIDATES = 100
MOST_FIELDS = 2
"""Of a system, in the panels: each field costs most of a second."""


def page(result: Discovery) -> Page:
    return Page(
        result._answer,
        {
            "Terms": _terms(result),
            "Checks": _checks(result),
            "Data sets": _data_sets(result),
            "Coefficient fields": _media(result),
            "Data and simulation": beside_simulation(result),
            "Candidates": _candidates(result),
            "What was observed": _observed(result),
            "Notes": _notes(result),
        },
    )


def _terms(result: Discovery) -> Iterator[Block]:
    findings = result._findings
    products = [product for law in findings.laws for product in law.products]
    rows = [
        (
            Formula(term["field"]) if len(findings.laws) > 1 else "",
            Formula(to_text(product.expression, 7)),
            f"{product.coefficient:#.7g}".replace("j", "i"),
            f"{product.standard_error:.2g}" if product.standard_error else "",
            ", ".join(f"{value:.5g} ± {error:.2g}" for value, error in product.constants),
            term["unit"],
        )
        for product, term in zip(products, result.terms, strict=True)
    ]
    if rows:
        yield Table(
            ("equation for", "term", "coefficient", "standard error", "inner constants", "unit"), rows
        )
    yield Folded("At full precision, and as LaTeX", Code("\n".join([*result.equations, "", *result.latex])))


def _checks(result: Discovery) -> Iterator[Block]:
    findings = result._findings
    rows = [
        (
            Badge("passed", "good") if check.passed else Badge("failed", FAILURES[check.status]),
            Formula(check.field) if check.field and len(findings.laws) > 1 else "",
            check.criterion.name,
            check.criterion.measures,
            f"{check.statistic:.3g}".replace("inf", "∞"),
            f"{check.criterion.bound} {check.threshold:g}",
        )
        for check in findings.checks
    ]
    yield Table(("", "equation for", "check", "what it measures", "found", "needed"), rows)


def _data_sets(result: Discovery) -> Iterator[Block]:
    if data_sets := result._findings.data_sets:
        shown = result._findings.samples.name or "one of them"
        yield Text(f"The same terms, fitted to each by itself. The pictures are of {shown}")
        rows = [
            (
                one.name,
                Badge("agrees", "good") if one.agrees else Badge("disagrees", "bad"),
                Formula(str(law)),
            )
            for one in data_sets
            for law in one.laws
        ]
        yield Table(("data set", "with the others", "its own fit"), rows)


def _media(result: Discovery) -> Iterator[Block]:
    if fields := drawn_coefficient_fields(result._findings):
        yield Text("Estimated without a formula, and blank where the data does not determine them")
        yield Gallery([picture(field.overview()) for field in fields])


def _candidates(result: Discovery) -> Iterator[Block]:
    findings = result._findings
    latest = {entry.equation: entry for entry in findings.memory.entries}.values()
    ranked = sorted(latest, key=lambda entry: (bool(entry.refused), -entry.score.reward))
    # A finalist is fitted again after it is scored, so it is known by its terms and not by its numbers.
    best = {_without_numbers(entry.equation): entry.equation for entry in reversed(ranked)}
    chosen, rival = Badge("chosen", "good" if result.ok else "unsure"), Badge("rival", "unsure")
    marks = {best.get(_without_numbers(str(law))): rival for law in findings.alternatives}
    marks |= {best.get(_without_numbers(str(law))): chosen for law in findings.laws}
    ranked.sort(key=lambda entry: {chosen: 0, rival: 1}.get(marks.get(entry.equation, Badge("")), 2))

    def table(entries: Sequence[CandidateRecord]) -> Table:
        rows = [
            (
                marks.get(entry.equation, Badge("refused") if entry.refused else ""),
                Formula(entry.equation, entry.refused or ""),
                *(_scores(entry) if entry.score.terms else ("", "", "")),
                f"{entry.origin}, round {entry.round}",
            )
            for entry in entries
        ]
        return Table(("", "equation", "reward", "confidence", "NRMSE", "from"), rows)

    if not ranked:
        return
    yield Text("The chosen first, then by reward: the R² on held-out blocks, less a price for each term")
    yield table(ranked[:UNFOLDED_CANDIDATES])
    if rest := ranked[UNFOLDED_CANDIDATES:MOST_CANDIDATES]:
        yield Folded(f"{len(rest)} more; result.json has every one", table(rest))


def _without_numbers(equation: str) -> str:
    """Powers stay."""
    return re.sub(r"(?<![\w^.])\d+\.?\d*(e[-+]?\d+)?\*?", "", equation)


def _scores(entry: CandidateRecord) -> tuple[str, ...]:
    return f"{entry.score.reward:.3f}", f"{entry.score.confidence:.2f}%", f"{entry.score.nrmse:.2g}"


def _observed(result: Discovery) -> Iterator[Block]:
    findings = result._findings
    observation, names = findings.memory.observation, findings.samples.fields
    if len(names) > MOST_FIELDS:
        yield Text(f"These are of {' and '.join(names[:MOST_FIELDS])}; Discovery.figures() has every field")
    pictures = [
        picture(row[-1], CAPTIONS.get(name, ""))  # of a plane, the last frame
        for name, rows in observation.plots().items()
        for row in rows[:MOST_FIELDS]
    ]
    yield Gallery(pictures)
    seen: dict[str, object] = {
        f"noise in {name}": f"{size:.3g}" for name, size in observation.noise().items()
    }
    seen["periodic in"] = ", ".join(findings.samples.periods) or "nothing"
    for key, value in (findings.memory.evidence.model_dump() if findings.memory.evidence else {}).items():
        seen[key.replace("_", " ")] = ", ".join(map(str, value)) if isinstance(value, list) else value
    yield Folded("Features of the data", Table(("feature", "value"), list(seen.items())))


def _notes(result: Discovery) -> Iterator[Block]:
    yield from (Text(note) for note in result.to_dict()["notes"] if note not in result._findings.remarks)
