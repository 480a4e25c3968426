"""The rounds: observe, extract, propose, judge."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pdesmith.discovery.acceptance.vetoes import disguises, vetoes
from pdesmith.discovery.arbiter import Arbiter
from pdesmith.discovery.explorer import Explorer
from pdesmith.discovery.findings import DataSet, Findings
from pdesmith.discovery.holdout import Prediction, prediction
from pdesmith.discovery.hypotheses import TermRules, read_candidate, starts
from pdesmith.discovery.laws import Law, compact
from pdesmith.discovery.memory import CandidateRecord, Memory
from pdesmith.discovery.observer import DataDiagnostics
from pdesmith.discovery.phenomenology import Extractor, Measurements, Vision
from pdesmith.discovery.refit.simulation import NotSimulatedError
from pdesmith.discovery.ruling import PRAISE, Ruling
from pdesmith.discovery.samples import SampledFields
from pdesmith.discovery.settings import Settings
from pdesmith.discovery.synthesizer import Language, SearchSynthesizer, Synthesizer
from pdesmith.discovery.terms import Candidate, LibraryTerm, order_of
from pdesmith.errors import InputError
from pdesmith.llm import BudgetError, Session, provenance
from pdesmith.runs import emit
from pdesmith.weakform import Array


def search(records: Sequence[SampledFields], settings: Settings, session: Session | None = None) -> Findings:
    """One equation for each field, with the same coefficients in every data set."""
    samples = records[0]
    hypotheses = [read_candidate(text, samples, "hypothesis") for text in settings.equations]
    run = _Run(records, settings, adopts=session is None)
    extractor: Extractor = Vision(session, settings.panels) if session else Measurements()
    synthesizer: Synthesizer = (
        Language(session, run.explorer, settings) if session else SearchSynthesizer(run.explorer)
    )
    memory = run.memory
    while memory.round < settings.rounds and (fields := run.unsettled()):
        memory.round += 1
        proposals = hypotheses if memory.round == 1 else []
        try:
            if memory.rulings:
                memory.observation = replace(memory.observation, residuals=run.residuals())
            memory.evidence = extractor.extract(memory.observation) if settings.vision else None
            emit("evidence", round=memory.round, evidence=memory.evidence and memory.evidence.model_dump())
            for field in filter(samples.changes, fields):
                proposals += synthesizer.propose(memory, field)
        except BudgetError as error:
            emit("warning", f"{error}; the best candidate so far is reported")
            run.judge(fields, proposals)
            break
        run.judge(fields, proposals)
    return run.result(provenance(session))


def score(records: Sequence[SampledFields], settings: Settings) -> Findings:
    """Judge the hypotheses alone. One that cannot be read scores nothing, and the result says why."""
    run, samples, candidates = _Run(records, settings, adopts=False), records[0], []
    run.memory.round = 1
    for text in settings.equations:
        try:
            candidates.append(read_candidate(text, samples, "hypothesis"))
        except InputError as error:
            run.memory.refuse(text, "hypothesis", str(error))
    run.judge(samples.fields, candidates)
    return run.result(provenance(None) | {"proposer": "caller"})


class _Run:
    def __init__(self, records: Sequence[SampledFields], settings: Settings, adopts: bool) -> None:
        self.records, self.settings = records, settings
        self.samples = samples = records[0]
        self.rules = TermRules(samples, settings.require, settings.forbid, settings.beginnings)
        self.explorer = Explorer(records, self.rules, settings.finite_differences)
        self.arbiter, self.memory = Arbiter(self.explorer, settings, adopts), Memory(DataDiagnostics(samples))

    def unsettled(self) -> list[str]:
        rulings = self.memory.rulings
        return [f for f in self.samples.fields if f not in rulings or self._needs_more(rulings[f])]

    def _needs_more(self, ruling: Ruling) -> bool:
        samples, best = self.samples, ruling.best
        if ruling.status == "exhausted":
            return samples.changes(best.candidate.field) and not _differs(ruling)
        is_second = samples.space and order_of(best.candidate.target, "t", samples.jets) > 1
        return bool(is_second and any(disguises(Law.of(best, samples.jets), samples)))

    def judge(self, fields: Sequence[str], proposals: Sequence[Candidate]) -> None:
        memory = self.memory
        for field in fields:
            own = [c for c in proposals if c.field == field and self._is_allowed(c)]
            earlier = (
                [fit.candidate for fit in memory.rulings[field].standing.fits[:3]]
                if field in memory.rulings
                else []
            )
            tried = [start for candidate in own for start in starts(candidate, self.samples)]
            memory.rulings[field] = self.arbiter.judge(field, [*tried, *earlier])
            self._record(field, own)
        memory.rulings = self.arbiter.simulate(memory.rulings)
        for field, ruling in memory.rulings.items():
            equation, details = compact(ruling.best), {"status": ruling.status, "reason": ruling.reason}
            emit("ruling", equation, round=memory.round, field=field, **details, **ruling.score.to_dict())

    def residuals(self) -> dict[str, Array]:
        return {field: self._residual(ruling) for field, ruling in self.memory.rulings.items()}

    def result(self, source: Mapping[str, Any]) -> Findings:
        memory = self.memory
        memory.observation = replace(memory.observation, residuals=self.residuals())
        rulings, jets = [memory.rulings[field] for field in self.samples.fields], self.samples.jets
        laws = [Law.of(r.best, jets, r.standing.frame.whole_covariance(r.best)) for r in rulings]
        checks, forecast = [check for ruling in rulings for check in ruling.checks], self._prediction()
        if all(ruling.status != "exhausted" for ruling in rulings):
            checks += [check for law in laws for check in vetoes(law, self.samples, forecast)]
        return Findings(
            checks,
            PRAISE,
            laws,
            min((ruling.score for ruling in rulings), key=lambda score: score.r2),
            memory,
            source,
            alternatives=[Law.of(fit, jets) for ruling in rulings for fit in ruling.rivals],
            prediction=forecast,
            remarks=[*self._preparation(), *[remark for ruling in rulings for remark in ruling.remarks]],
            notes=[f"Finalists for {r.best.candidate.field}: {r.simulation}." for r in rulings],
            misfit=max(r.standing.frame.misfit(r.best) for r in rulings) or None,
            hidden=None if self.samples.is_short else max(map(self._hidden, rulings)),
            data_sets=self._data_sets(rulings),
        )

    def _hidden(self, ruling: Ruling) -> float:
        """In the weak form. A simulation is far more sensitive to some terms than to others."""
        frame, best = ruling.standing.frame, ruling.best
        if ruling.is_simulated:
            frame = self.explorer.system(best.candidate.target).frame(best.candidate, best.coefficients)
        return frame.hidden(frame.fit(best.candidate))

    def _preparation(self) -> list[str]:
        several = len(self.records) > 1
        return [
            f"{one.name}: " * several + note for one in self.records for note in [*one.notes, *_growth(one)]
        ]

    def _data_sets(self, rulings: Sequence[Ruling]) -> list[DataSet]:
        def data_set(index: int) -> DataSet:
            pairs = [(ruling.standing.frame.parts[index], ruling.best) for ruling in rulings]
            own = [(part, part.fit(best.candidate)) for part, best in pairs]
            laws = [Law.of(part.sharpened(fit), part.jets, part.covariance(fit)) for part, fit in own]
            is_vouched_for = self.samples.is_short and all(ruling.status != "exhausted" for ruling in rulings)
            agrees = is_vouched_for or all(part.admits(best) for part, best in pairs)
            return DataSet(self.records[index].name, laws, agrees)

        return [data_set(index) for index in range(min(len(r.standing.frame.parts) for r in rulings))]

    def _is_allowed(self, candidate: Candidate) -> bool:
        if objection := self.rules.objection(candidate):
            self.memory.refuse(str(candidate), candidate.origin, objection, candidate.field)
        return not objection

    def _record(self, field: str, proposals: Sequence[Candidate]) -> None:
        for fit, held_out in self.arbiter.scores(proposals):
            entry = CandidateRecord(self.memory.round, field, fit.candidate.origin, compact(fit), held_out)
            self.memory.entries.append(entry)
            emit("candidate", entry.equation, round=entry.round, origin=entry.origin, **held_out.to_dict())

    def _residual(self, ruling: Ruling) -> Array:
        candidate = ruling.best.candidate
        system = self.explorer.system(candidate.target)
        target = system.column(LibraryTerm(candidate.target))
        fitted = sum(
            c * system.column(t) for c, t in zip(ruling.best.coefficients, candidate.terms, strict=True)
        )
        size = np.sqrt(np.mean(np.abs(target) ** 2)) or 1.0
        return system.picture((target - fitted) / size)

    def _prediction(self) -> Prediction | str:
        rulings = self.memory.rulings.values()
        if self.samples.is_short:
            return "not simulated: the record is too short to hold any of it out"
        if not self.settings.simulation_seconds or not all(r.best.candidate.terms for r in rulings):
            return "not simulated"
        emit("progress", "Predicting held-out time")
        laws = [(r.best.candidate, r.holdout.coefficients(r.best.candidate, without=-1)) for r in rulings]
        try:
            return prediction(self.samples, laws)
        except NotSimulatedError as error:
            return f"not simulated: {error}"


def _growth(samples: SampledFields) -> list[str]:
    """Of noise that grows with the field, as that of counts does."""
    sizes = {name: abs(size) for name, size in samples.noise if np.ndim(size) and name not in samples.errors}
    return [
        f"The noise in {name} grows with it, from {size.min():.2g} to {size.max():.2g}; that is allowed for."
        for name, size in (sizes if samples.space else {}).items()
    ]


def _differs(ruling: Ruling) -> bool:
    """Whether each of several data sets is explained by the leader's terms, with coefficients of its own."""
    parts = ruling.standing.frame.parts
    return bool(parts) and all(part.is_explained(part.fit(ruling.best.candidate)) for part in parts)
