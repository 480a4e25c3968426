"""The page of a `discover` run."""

from pdesmith.discovery import Discovery
from pdesmith.report.page import Block, Code, Heading, Page, Picture, Table, Text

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


def page(result: Discovery) -> Page:
    answer = result.to_dict()
    terms = [
        (t["field"], t["term"], f"{t['coefficient']:.8g}", f"{t['standard_error']:.2g}") for t in result.terms
    ]
    blocks: list[Block] = [
        Code(str(result)),
        Table(["Equation for", "Term", "Coefficient", "Standard error"], terms),
        Code("\n".join(result.latex)),
        *map(Text, answer["notes"]),
        Heading("Candidates"),
        Text(f"Proposer: {answer['proposer']}. Scores are from blocks that were held out of each fit."),
        Table(
            ["Round", "From", "Equation", "Confidence", "NRMSE", "Reward", "Refused"],
            [
                (
                    c["round"],
                    c["origin"],
                    c["equation"],
                    f"{c['confidence']:.2f}%",
                    f"{c['nrmse']:.2g}",
                    f"{c['reward']:.3f}",
                    c["refused"] or "",
                )
                for c in answer["candidates"]
            ],
        ),
        Heading("What was observed"),
    ]
    observed = {f"noise in {name}": f"{level:.3g}" for name, level in answer["noise"].items()}
    observed |= {"periodic in": ", ".join(answer["periodic"]) or "nothing", **(answer["evidence"] or {})}
    blocks.append(
        Table(["Feature", "Value"], [(key.replace("_", " "), value) for key, value in observed.items()])
    )
    blocks += [Picture(figure, CAPTIONS[name]) for name, figure in result.figures().items()]
    return Page("discover", result.status, result.ok, blocks)
