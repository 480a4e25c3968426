"""The rounds with unknown fields: propose, score by transfer, and at the end audit once."""

from collections.abc import Sequence
from dataclasses import replace

from pdesmith.discovery.findings import STATUSES, Findings
from pdesmith.discovery.hypotheses import Rules
from pdesmith.discovery.media.estimates import Named
from pdesmith.discovery.media.fitting import Fit
from pdesmith.discovery.media.hypotheses import read_structure
from pdesmith.discovery.media.judge import Ruling, audited, rule, transfer_score
from pdesmith.discovery.media.modes import Modes
from pdesmith.discovery.media.proposer import proposals
from pdesmith.discovery.media.pursuit import Pursuit
from pdesmith.discovery.media.records import Division
from pdesmith.discovery.media.structure import Structure
from pdesmith.discovery.media.summary import findings_of
from pdesmith.discovery.memory import Entry, Memory
from pdesmith.discovery.observer import Observation
from pdesmith.discovery.phenomenology import Extractor, Measurements, Vision
from pdesmith.discovery.samples import Samples
from pdesmith.discovery.settings import Settings
from pdesmith.discovery.synthesizer import CANDIDATES
from pdesmith.errors import InputError
from pdesmith.llm import BudgetError, Session, provenance
from pdesmith.runs import emit

PROMISING = 0.05
"""The share of the target's χ² that a first look may leave, for that order in time to be tried first."""


def investigate_media(
    records: Sequence[Samples], settings: Settings, session: Session | None = None
) -> Findings:
    """One equation for each field, whose coefficients are constants or fields that all the records share."""
    if settings.finite_differences or settings.own_coefficients:
        flag = "--finite-differences" if settings.finite_differences else "--own-coefficients"
        raise InputError(f"{flag} cannot be used with unknown fields")
    division = Division(records)
    hypotheses = [read_structure(text, records[0], "hypothesis") for text in settings.equations]
    modes, rules = Modes(records), Rules(records[0], settings.require, settings.forbid)
    memory = Memory(Observation(division.open[0].samples))
    cases = [_Case(field, division, modes, rules, settings, session is None) for field in records[0].fields]
    extractor: Extractor = Vision(session, settings.panels) if session else Measurements()
    asked = session if settings.unknown_fields else None
    while memory.round < (settings.rounds if asked else 1) and (
        unsettled := [c for c in cases if not c.is_settled]
    ):
        memory.round += 1
        structures, is_spent = hypotheses * (memory.round == 1), False
        try:
            memory.evidence = extractor.extract(memory.observation) if settings.vision else None
            emit("evidence", round=memory.round, evidence=memory.evidence and memory.evidence.model_dump())
            for case in unsettled if asked else ():
                structures += proposals(asked, memory, case.field, settings, len(records))
        except BudgetError as error:
            emit("warning", f"{error}; the best candidate so far is reported")
            is_spent = True
        for case in unsettled:
            case.judge([structure for structure in structures if structure.field == case.field], memory)
        if is_spent:
            break
    rulings = [case.concluded() for case in cases]
    memory.observation = Observation(records[0])
    return findings_of(rulings, division, memory, provenance(session))


class _Case:
    """One field's equation, of first or second order in time."""

    def __init__(
        self,
        field: str,
        division: Division,
        modes: Modes,
        rules: Rules,
        settings: Settings,
        is_built_in: bool,
    ) -> None:
        self.field, self.division, self.modes, self.rules, self.settings = (
            field,
            division,
            modes,
            rules,
            settings,
        )
        self.adopts_fields, self.adopts_constants = (
            is_built_in and settings.unknown_fields,
            is_built_in or not settings.unknown_fields,
        )
        self.pursuits: dict[int, Pursuit] = {}
        self.ruling: Ruling | None = None

    @property
    def is_settled(self) -> bool:
        return self.ruling is not None and self.ruling.status != "exhausted"

    def judge(self, structures: Sequence[Structure], memory: Memory) -> None:
        self._explore()
        for order in (1, 2):
            if own := [
                s
                for s in structures
                if s.target.name.endswith("_" + "t" * order) and self._admits(s, order, memory)
            ]:
                self._pursuit(order).consider(own)
                self._record(self._pursuit(order).proposed(pruned=False)[-len(own) :], own, memory)
        pursuits = sorted(self.pursuits.values(), key=_standing)
        rulings = (
            rule(p, self.adopts_fields, self.adopts_constants, self.settings.threshold) for p in pursuits
        )
        self.ruling = ruling = next(filter(None, rulings), None)
        leader = pursuits[0]
        if ruling and ruling.status == "accepted" and ruling.pursuit is not leader:
            reason = "an equation of lower order in time transfers as well; data with waves that go both ways would decide"
            self.ruling = replace(ruling, status="ambiguous", reason=reason, rivals=[leader.best])
        if self.adopts_fields:
            fits = sorted(leader.contest.fits.values(), key=lambda fit: leader.contest.lead(leader.best, fit))
            self._record(fits[:CANDIDATES], [], memory)

    def concluded(self) -> Ruling:
        ruling, leader = self.ruling, min(self.pursuits.values(), key=_standing)
        if ruling is None:
            nothing = leader.contest.fit(replace(leader.best.structure, parts=()))
            ruling = Ruling("exhausted", "no equation was proposed that could be fitted", leader, nothing)
        if (
            ruling.status == "exhausted"
            and not ruling.rivals
            and leader.best.is_explained
            and leader.best.structure.parts
        ):
            ruling = replace(ruling, rivals=[leader.best])
        return audited(ruling) if STATUSES.index(ruling.status) else ruling

    def _explore(self) -> None:
        """The second order only if the first explains too little, and before it if it looks better."""
        first = self._pursuit(1)
        is_promising = _unexplained(first.best) < PROMISING
        for order in (
            (1, 2) if is_promising else sorted((1, 2), key=lambda n: _unexplained(self._pursuit(n).best))
        ):
            self._pursuit(order).explore()
            if self._pursuit(order).best.is_explained:
                break

    def _pursuit(self, order: int) -> Pursuit:
        if order not in self.pursuits:
            target = self.division.records[0].jets.symbol(self.field, "t" * order)
            self.pursuits[order] = Pursuit(self.division, self.modes, self.field, target, self.rules)
        return self.pursuits[order]

    def _admits(self, structure: Structure, order: int, memory: Memory) -> bool:
        pursuit = self._pursuit(order)
        if objection := pursuit.objection(structure.products(pursuit.jets)):
            memory.refuse(str(structure), structure.origin, objection, self.field)
        return not objection

    def _record(self, fits: Sequence[Fit], proposed: Sequence[Structure], memory: Memory) -> None:
        for index, fit in enumerate(fits):
            origin, score = proposed[index].origin if proposed else "search", transfer_score(fit)
            entry = Entry(memory.round, self.field, origin, str(Named(fit).law()), score)
            memory.entries.append(entry)
            emit("candidate", entry.equation, round=entry.round, origin=origin, **score.to_dict())


def _unexplained(fit: Fit) -> float:
    signal = fit.frame.excess(fit.frame.energies.sum())
    return fit.excess / signal if signal else 1.0


def _standing(pursuit: Pursuit) -> tuple[float, int]:
    """The lower order wins if both explain the data."""
    best = pursuit.best
    return 0.0 if best.is_explained and best.structure.parts else _unexplained(best), pursuit.orders["t"]
