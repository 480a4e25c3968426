"""The page of a discovery: the terms, the candidates, the data beside a simulation, and the panels."""

from collections.abc import Iterator, Sequence
from typing import Any

from pdesmith.discovery import Discovery
from pdesmith.discovery.memory import Entry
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
UNFOLDED_CANDIDATES = 8
MOST_CANDIDATES = 100
MOST_FIELDS = 2
"""Of a system, in the panels: each field costs most of a second."""


def page(result: Discovery) -> Page:
    return Page(
        result._answer,
        {
            "Terms": _terms(result),
            "Data sets": _data_sets(result),
            "Coefficient fields": _media(result),
            "Data and simulation": beside_simulation(result),
            "Candidates": _candidates(result),
            "What was observed": _observed(result),
            "Notes": _notes(result),
        },
    )


def _terms(result: Discovery) -> Iterator[Block]:
    if result.terms:
        yield _term_table(result.terms)
    yield Folded("At full precision, and as LaTeX", Code("\n".join([*result.equations, "", *result.latex])))


def _term_table(terms: Sequence[dict[str, Any]]) -> Table:
    is_system = len({term["field"] for term in terms}) > 1
    rows = [
        (
            Formula(term["field"]) if is_system else "",
            Formula(term["term"]),
            f"{term['coefficient']:#.7g}".replace("j", "i"),
            f"{term['standard_error']:.2g}",
            term["unit"],
        )
        for term in terms
    ]
    return Table(("equation for", "term", "coefficient", "standard error", "unit"), rows)


def _data_sets(result: Discovery) -> Iterator[Block]:
    if data_sets := result._findings.data_sets:
        yield Text("The same terms, fitted to each data set by itself. The pictures are of one of them")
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
    if fields := result._drawn_media():
        yield Text("Estimated from the data, without a formula")
        yield Gallery([picture(field.overview()) for field in fields])


def _candidates(result: Discovery) -> Iterator[Block]:
    findings = result._findings
    marks = {str(law): Badge("rival", "unsure") for law in findings.alternatives}
    marks |= {str(law): Badge("chosen", "good" if result.ok else "unsure") for law in findings.laws}
    latest = {entry.equation: entry for entry in findings.memory.entries}.values()
    ranked = sorted(latest, key=lambda e: (bool(e.refused), -e.score.reward))
    ranked.sort(key=lambda entry: entry.equation not in marks)

    def table(entries: Sequence[Entry]) -> Table:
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


def _scores(entry: Entry) -> tuple[str, ...]:
    return f"{entry.score.reward:.3f}", f"{entry.score.confidence:.2f}%", f"{entry.score.nrmse:.2g}"


def _observed(result: Discovery) -> Iterator[Block]:
    findings = result._findings
    observation = findings.memory.observation
    yield Gallery([picture(figure, CAPTIONS.get(name, "")) for name, figure in result.figures().items()])
    seen: dict[str, object] = {
        f"noise in {name}": f"{size:.3g}" for name, size in observation.noise().items()
    }
    seen["periodic in"] = ", ".join(findings.samples.periods) or "nothing"
    for key, value in (findings.memory.evidence.model_dump() if findings.memory.evidence else {}).items():
        seen[key.replace("_", " ")] = ", ".join(map(str, value)) if isinstance(value, list) else value
    yield Folded("Features of the data", Table(("feature", "value"), list(seen.items())))


def _notes(result: Discovery) -> Iterator[Block]:
    yield from (Text(note) for note in result.to_dict()["notes"] if note not in result._findings.remarks)
