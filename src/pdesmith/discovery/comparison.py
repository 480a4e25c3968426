"""Several data sets, each with its own coefficients: is there one structure, and who disagrees?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pdesmith.discovery.acceptance import criteria
from pdesmith.discovery.acceptance.checks import STATUSES, Check, until_refuted
from pdesmith.discovery.explorer import Explorer
from pdesmith.discovery.findings import DataSet, Findings
from pdesmith.discovery.holdout import Holdout, Score
from pdesmith.discovery.hypotheses import TermRules
from pdesmith.discovery.laws import Law
from pdesmith.discovery.loop import search
from pdesmith.discovery.samples import SampledFields
from pdesmith.discovery.search import Standing
from pdesmith.discovery.settings import Settings
from pdesmith.discovery.terms import Candidate
from pdesmith.llm import Session, provenance
from pdesmith.runs import mapped

Structure = tuple[Candidate, ...]
"""One equation for each field."""
WORSE = 25.0
"""The loss by which a data set's own equation must fit better for it to disagree with a structure."""
STANDARD_ERRORS, RELATIVE = 5.0, 0.01
"""Two coefficients differ if they are further apart than both of these together."""


@dataclass(frozen=True, eq=False)
class _Alone:
    findings: Findings
    structure: Structure


@dataclass(frozen=True)
class _DataSetFit:
    """A structure fitted to one data set."""

    laws: Sequence[Law]
    score: Score
    holds: bool


def compare(records: Sequence[SampledFields], settings: Settings, session: Session | None) -> Findings:
    """Search each data set alone, and take the structure that holds in most of them."""
    if session:  # one budget and one journal, so in this process
        alone = [_alone(samples, settings, session) for samples in records]
    else:
        alone = mapped(partial(_alone, settings=settings), records, "Searching each data set")
    leaders: dict[object, _Alone] = {}
    for one in sorted(alone, key=lambda one: -STATUSES.index(one.findings.status)):
        leaders.setdefault(tuple(candidate.form for candidate in one.structure), one)
    tried = [
        (leader, mapped(partial(_trial, structure=leader.structure, settings=settings), alone, "Comparing"))
        for leader in leaders.values()
    ]
    leader, trials = max(tried, key=lambda pair: _support(*pair))
    holds = [trial.holds for trial in trials]
    agrees = holds if settings.own_coefficients else _majority(trials)
    data_sets = []
    for one, trial, agreed in zip(alone, trials, agrees, strict=True):
        stands_alone = one.findings.status == "accepted" and not settings.own_coefficients
        laws = trial.laws if trial.holds and not stands_alone else one.findings.laws
        data_sets.append(DataSet(one.findings.samples.name, laws, agreed))
    shown = leader if agrees[alone.index(leader)] or not any(agrees) else alone[agrees.index(True)]
    score = min((trial.score for trial in trials), key=lambda score: score.r2)
    return replace(
        shown.findings,
        checks=list(until_refuted(_checks(leader.findings, data_sets, holds, score, settings))),
        praise="one structure explains every data set, each with its own coefficients",
        laws=data_sets[alone.index(shown)].laws,
        score=score,
        source=provenance(session),
        data_sets=data_sets,
        remarks=[
            f"The coefficients at the top are those of {shown.findings.samples.name}.",
            *shown.findings.remarks,
        ],
    )


def _alone(samples: SampledFields, settings: Settings, session: Session | None = None) -> _Alone:
    findings = search([samples], settings, session)
    structure = tuple(findings.memory.rulings[field].best.candidate for field in samples.fields)
    findings.memory.rulings = {}  # their frames are large, and would travel back from a worker
    return _Alone(findings, structure)


def _trial(alone: _Alone, structure: Structure, settings: Settings) -> _DataSetFit:
    samples = alone.findings.samples
    explorer = Explorer([samples], TermRules(samples), settings.finite_differences)
    laws, scores, holds = [], [], True
    for candidate, own in zip(structure, alone.structure, strict=True):
        hill_climb = explorer.hill_climb(candidate.field, candidate.target)
        frame = hill_climb.own_frame(hill_climb.neutral.fit(hill_climb.neutral.refined(candidate)))
        fit = frame.own
        holds &= bool(candidate.terms) and Standing(frame, [fit]).is_explained
        if own.target == candidate.target and alone.findings.status == "accepted":
            holds &= bool(
                frame.loss(np.array(fit.squares)) - frame.loss(np.array(frame.fit(own).squares)) < WORSE
            )
        laws.append(Law.of(frame.sharpened(fit), samples.jets, frame.covariance(fit)))
        scores.append(Holdout(hill_climb.system.blocks(fit)).score(fit.candidate))
    return _DataSetFit(laws, min(scores, key=lambda score: score.r2), holds)


def _support(leader: _Alone, trials: Sequence[_DataSetFit]) -> tuple[int, ...]:
    terms = sum(len(candidate.terms) for candidate in leader.structure)
    return STATUSES.index(leader.findings.status), sum(trial.holds for trial in trials), -terms


def _majority(trials: Sequence[_DataSetFit]) -> list[bool]:
    """Who is among more than half that have the same coefficients."""
    groups = [[one.holds and other.holds and _are_alike(one, other) for other in trials] for one in trials]
    largest = max(groups, key=sum)
    return largest if 2 * sum(largest) > len(trials) else [False] * len(trials)


def _are_alike(one: _DataSetFit, other: _DataSetFit) -> bool:
    first, second = ([product for law in trial.laws for product in law.products] for trial in (one, other))
    return len(first) == len(second) and all(
        abs(a.coefficient - b.coefficient)
        <= STANDARD_ERRORS * np.hypot(a.standard_error, b.standard_error) + RELATIVE * abs(a.coefficient)
        for a, b in zip(first, second, strict=True)
    )


def _checks(
    leader: Findings, data_sets: Sequence[DataSet], holds: Sequence[bool], score: Score, settings: Settings
) -> Iterator[Check]:
    others, name = [one.name for one in data_sets if not one.agrees], leader.samples.name
    openings = {
        "exhausted": "no data set has an equation of its own",
        "ambiguous": "no data set settles the structure alone",
    }
    for check in leader.checks:
        yield replace(check, objection=f"{openings[check.criterion.otherwise]}: in {name}, {check.objection}")
    is_minority = 0 < len(others) < len(data_sets)
    who = f"{', '.join(others)} disagrees with the others" if is_minority else "they disagree"
    yield criteria.SHARING.check(holds.count(False), f"no one structure explains every data set: {who}")
    if not settings.own_coefficients:
        who = f" ({', '.join(others)} disagrees)" if is_minority else ""
        yield criteria.SHARING.check(
            len(others) or len(data_sets),
            f"the data sets do not share their coefficients{who}; --own-coefficients gives each its own",
        )
    objection = f"the confidence, {score.confidence:.4g}%, is under {settings.threshold:g}%"
    yield criteria.CONFIDENCE.check(score.confidence, objection, settings.threshold)
