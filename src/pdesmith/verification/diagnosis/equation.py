"""The equation that a solver really solves, fitted in weak form to what it converges to."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations, combinations_with_replacement, product

import numpy as np
import sympy as sp

from pdesmith.data.formulas import sampled_function
from pdesmith.language import Problem, to_text
from pdesmith.numerics.extrapolation import Limit, rms
from pdesmith.verification.child import Array
from pdesmith.verification.manufacturing import LEAST_SHARE
from pdesmith.verification.study import Study
from pdesmith.verification.terms import EquationTerm, as_number, terms_of
from pdesmith.verification.verdict import Finding
from pdesmith.weakform import Grid, GridAxis, Lattice, WeakForm

SOURCE = EquationTerm(1, sp.Symbol("source"), -1, "source")
LEAST_CHANGE = 0.002
LEAST_CLEAR_CHANGE = 0.0005
"""For a single change that explains all but a twentieth of the residual."""
_WINDOWS = (1, 12, 6, 4)
_MAX_CHANGES = 3


@dataclass(frozen=True)
class TermChanges:
    changes: dict[EquationTerm, complex]
    """What to add to each coefficient, the weightiest first."""
    misfit: float
    """The part of the residual that the changes leave unexplained."""


@dataclass(frozen=True)
class Residual:
    """What is left of one equation. `size` is relative to its terms."""

    size: float
    findings: list[Finding]
    is_explained: bool
    is_faint: bool
    """Whether it is small beside the changes in the single terms, as quadrature errors are."""


def residuals(study: Study) -> list[Residual]:
    """Those of the equations that the solver clearly does not satisfy, the largest first."""
    windows = _Windows(study)
    found = [r for field in study.problem.fields if (r := _residual(study, windows, field))]
    found.sort(key=lambda residual: -residual.size)
    return [residual for residual in found if residual.size > 0.1 * found[0].size and residual.findings]


def leeway(study: Study) -> list[Limit]:
    """The residual of each equation, as the change in its weakest coefficient that would leave as much."""
    windows, found = _Windows(study), []
    for equation in study.problem.equations:
        own = terms_of(study.problem, equation)
        weights = np.array([term.coefficient for term in own])
        expected = _columns(windows.expected, own)
        sizes = np.array([rms(column) for column in weights[:, None] * expected])
        weakest = max(sizes.min(), LEAST_SHARE / 2 * sizes.sum())
        changes = windows.solutions.map(_columns, own).map(np.subtract, expected)
        found.append(changes.map(np.transpose).map(np.matmul, weights / weakest))
    return found


def _residual(study: Study, windows: "_Windows", field: str) -> Residual | None:
    problem = study.problem
    own = terms_of(problem, problem.equations[problem.fields.index(field)])
    weights = np.array([term.coefficient for term in own])
    expected, columns = _columns(windows.expected, own), windows.solutions.map(_columns, own)
    residual = columns.map(lambda rows: weights @ (rows - expected))
    # A wrong condition changes each term too, but leaves their sum alone.
    moved = sum(map(rms, weights[:, None] * (columns.best - expected)))
    if not residual.size > max(1.2 * residual.doubt, 0.08 * moved):
        return None
    candidates = dict(zip(own, columns.best, strict=True))
    if study.trial.has_source and field not in problem.constraints:
        candidates[SOURCE] = -weights @ expected
    size = residual.size / sum(rms(term.coefficient * column) for term, column in candidates.items())
    own, strangers = list(candidates), list(_strangers(problem, own))
    candidates |= dict(zip(strangers, _columns(windows.solutions.best, strangers), strict=True))
    fit = _best_fit(candidates, _pivot(problem, field, own), residual)
    whose = f" for {field}" if len(problem.fields) > 1 else ""
    # A first-order step that does not shrink leaves such a term, and that is the better explanation.
    is_step = (
        any(t.name == f"{field}_tt" and not t.coefficient for t in fit.changes) and not study.step_shrinks
    )
    # What extrapolation leaves of the truncation error looks like a stranger too.
    is_remnant = not any(term.coefficient for term in fit.changes) and not residual.exceeds(0)
    if fit.misfit < 0.15 + 0.2 * residual.doubt / residual.size and not (is_step or is_remnant):
        return Residual(
            size,
            _findings(own, fit, size, whose and f" in the equation{whose}"),
            True,
            residual.size < 0.25 * moved,
        )
    if size < LEAST_CHANGE or residual.size < max(0.4 * moved, 2 * residual.doubt):
        return None
    nearest = next(iter(fit.changes)).name if fit.misfit < 0.35 else None
    message = (
        f"the output does not satisfy the equation{whose}: the residual is {size:.2%} of its terms, and no "
        "simple change of coefficients explains that; check where and when the source and the coefficients "
        "are evaluated, and that each step continues from the last"
    )
    return Residual(size, [Finding("equation", message, nearest)], False, False)


def _columns(form: WeakForm, terms: list[EquationTerm]) -> Array:
    return np.array([term.side * form.column(term.body) for term in terms])


class _Windows:
    """Weak forms of the expected fields and the solver's, away from the sides and from the start."""

    def __init__(self, study: Study) -> None:
        problem = self.problem = study.problem
        later = [] if study.times is None else [slice(int(len(study.times) > 5), None)]
        self.inner = (*later, *_inner_box(study))
        self.grid = Grid(
            *[GridAxis(a.name, a.nodes[part]) for a, part in zip(study.grid.axes, self.inner, strict=True)]
        )
        counts = {
            name: len(self.grid["t"]) // 2
            if name == "t"
            else max(2, min(_WINDOWS[len(problem.axes)] * study.trial.detail, len(self.grid[name]) // 4))
            for name in self.grid.names
        }
        orders = {c: max(2, *[problem.space_order(f, c) for f in problem.fields]) for c in self.grid.names}
        self.lattice = Lattice.of_splines(self.grid, counts, orders)
        self.expected, self.solutions = self._form(study.expected), study.solutions().map(self._form)

    def _form(self, fields: Mapping[str, Array]) -> WeakForm:
        mesh = self.grid.mesh.values()
        data = {
            n: sampled_function(self.problem, n)(*mesh) + np.zeros(self.grid.shape) for n in self.problem.data
        }
        return WeakForm(
            {**{f: values[self.inner] for f, values in fields.items()}, **data}, self.grid, self.lattice
        )


def _inner_box(study: Study) -> list[slice]:
    """The middle of a box, or a large box within a region."""
    if study.problem.is_box:
        return [slice(len(row) // 8, -(len(row) // 8)) for row in study.nodes]
    from scipy.ndimage import distance_transform_cdt

    depths = distance_transform_cdt(np.pad(study.inside, 1))[(slice(1, -1),) * study.inside.ndim]
    centre = np.unravel_index(depths.argmax(), depths.shape)
    box = [slice(i - depths.max() + 1, i + depths.max()) for i in centre]
    for axis, (low, high) in product(range(len(box)), ((1, 0), (0, 1))):
        while True:
            wider = [*box[:axis], slice(box[axis].start - low, box[axis].stop + high), *box[axis + 1 :]]
            if wider[axis].start < 0 or wider[axis].stop > depths.shape[axis] or not depths[*wider].all():
                break
            box = wider
    return box


def _strangers(problem: Problem, own: list[EquationTerm]) -> Iterator[EquationTerm]:
    """Terms that the equation lacks and that a slip could bring in."""
    jets, fields = problem.jets, [sp.Symbol(field) for field in problem.fields]
    present = {name for term in own for name, _ in problem.unknowns.found_in(term.body).values()}
    bodies = [sp.S.One, *fields]
    bodies += [a * b for a, b in combinations_with_replacement(fields, 2) if {a.name, b.name} <= present]
    for field in (name for name in problem.fields if name in present):
        symbol = sp.Symbol(field)
        slopes = [jets.symbol(field, axis) for axis in problem.axes]
        bodies += [symbol**3, *slopes, *[symbol * slope for slope in slopes], *[slope**2 for slope in slopes]]
        bodies += [jets.symbol(field, a + b) for a, b in combinations_with_replacement(problem.axes, 2)]
        bodies += [] if problem.steady else [jets.symbol(field, "t"), jets.symbol(field, "tt")]
    return (
        EquationTerm(0, body, -1, to_text(body)) for body in bodies if all(body != term.body for term in own)
    )


def _pivot(problem: Problem, field: str, own: list[EquationTerm]) -> EquationTerm:
    """The term whose coefficient is held, since an equation may be multiplied by any number."""
    if order := problem.time_order(field):
        for term in own:
            if problem.jets.order(problem.jets.expand(term.body), field, "t") == order:
                return term
    return SOURCE if SOURCE in own else own[0]


def _best_fit(candidates: dict[EquationTerm, Array], pivot: EquationTerm, residual: Limit) -> TermChanges:
    """The fewest changes that explain the residual, those to the equation's own terms by preference."""
    terms = [term for term, column in candidates.items() if np.isfinite(column).all() and column.any()]
    matrix = np.array([candidates[term] for term in terms])
    norms = np.linalg.norm(matrix, axis=1)
    matrix, target = matrix / norms[:, None], -residual.best / np.linalg.norm(residual.best)
    gram, projections = matrix.conj() @ matrix.T, matrix.conj() @ target
    free = [i for i, term in enumerate(terms) if term != pivot]
    handicaps = np.array(
        [1.2 if term in (pivot, SOURCE) else 1 if term.coefficient else 2.5 for term in terms]
    )
    is_own = np.array([bool(term.coefficient) for term in terms])
    noise = max(0.01, 0.3 * residual.doubt / residual.size)

    def best_of(subsets: list[tuple[int, ...]]) -> tuple[float, TermChanges]:
        index = np.array(subsets)
        blocks = gram[index[:, :, None], index[:, None, :]] + 1e-12 * np.eye(index.shape[1])
        weights = np.linalg.solve(blocks, projections[index][..., None])[..., 0]
        misfits = np.sqrt(abs(1 - (weights * projections[index].conj()).sum(axis=1).real))
        scores = np.hypot(misfits, noise) * handicaps[index].prod(axis=1) * 2.0 ** min(index.shape[1], 4)
        # To change every term but the pivot is to change the pivot alone, with room for noise.
        scores *= np.where((index.shape[1] > 1) & (is_own[index].sum(axis=1) >= is_own.sum() - 1), 3, 1)
        best = scores.argmin()
        order = np.argsort(-abs(weights[best]))
        changes = weights[best] / norms[index[best]] * np.linalg.norm(residual.best)
        return scores[best], TermChanges(
            {terms[index[best, i]]: complex(changes[i]) for i in order}, misfits[best]
        )

    groups: list[list[tuple[int, ...]]] = [
        [(i,) for i in range(len(terms))],
        [tuple(i for i in free if terms[i].coefficient and terms[i] != SOURCE)],
    ]
    groups += [list(combinations(free, count)) for count in range(2, _MAX_CHANGES + 1)]
    return min((best_of(group) for group in groups if group and group[0]), key=lambda pair: pair[0])[1]


def _findings(own: list[EquationTerm], fit: TermChanges, size: float, whose: str) -> list[Finding]:
    findings = []
    least = LEAST_CLEAR_CHANGE if len(fit.changes) == 1 and fit.misfit < 0.05 else LEAST_CHANGE
    for term, change in fit.changes.items():
        if abs(change) > least * abs(term.coefficient) and (term.coefficient or size > LEAST_CHANGE / 2):
            label = (
                "the source"
                if term == SOURCE
                else "the constant"
                if term.body == 1
                else to_text(term.body, 4)
            )
            found = _rounded(term.coefficient + change, term.coefficient or change, change)
            side = " on the right side" if not term.coefficient else ""
            message = f"{label} has coefficient {found}{side}{whose}, expected {_plain(term.coefficient, 6)}"
            findings.append(Finding("equation", message, term.name))
    if findings:
        findings[0] = replace(
            findings[0], message=f"{findings[0].message}. The solver solves {_solved(own, fit)}"
        )
    return findings


def _solved(own: list[EquationTerm], fit: TermChanges) -> str:
    sides: dict[int, list[sp.Expr]] = {1: [], -1: []}
    for term in dict.fromkeys([*own, *fit.changes]):
        change = fit.changes.get(term, 0)
        value = term.coefficient + change
        parts = [part * (abs(part) > 0.02 * abs(change)) for part in (value.real, value.imag)]
        sides[term.side].append(as_number(complex(*parts)) * term.body)
    return " = ".join(to_text(sp.Add(*parts), 4) for parts in sides.values())


def _rounded(value: complex, size: complex, change: complex) -> str:
    """With three figures of the expected value, or as many as it takes to show the change."""
    places = int(max(2 - np.floor(np.log10(abs(size))), 1 - np.floor(np.log10(abs(change)))))
    value = complex(round(value.real, places) + 0.0, round(value.imag, places) + 0.0)
    return f"{value.real:.{places}f}" if not value.imag and 0 <= places <= 6 else _plain(value, 4)


def _plain(value: complex, digits: int) -> str:
    return to_text(as_number(complex(value)), digits)
