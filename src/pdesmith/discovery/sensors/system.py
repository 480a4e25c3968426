"""Time series seen through a window that slides along them."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
import sympy as sp
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial import Polynomial

from pdesmith.discovery.frame import CandidateFit, RegressionFrame, finite
from pdesmith.discovery.samples import SampledFields
from pdesmith.discovery.sensors.evidence import CLEANEST, MeasuredFrame
from pdesmith.discovery.sensors.series import MOST_PLAIN, Series
from pdesmith.discovery.terms import Candidate, LibraryTerm, order_of
from pdesmith.errors import InputError
from pdesmith.language.calculus import Delay
from pdesmith.language.numeric import atoms
from pdesmith.weakform import Array, WeakForm

BUMP = Polynomial([1, 0, -1]) ** 12
NARROWEST = 7
"""The half-width, in samples, from which the plain sum integrates the bump and its derivatives."""
WIDTHS = (2.0, 3.0, 4.5)
"""Half-widths in radians at the edge of the band. The first lets a third harmonic through."""
STRIDES = 3.5
"""Windows to a half-width."""
NOISY_SHARE = 0.05
MOST_ROWS, FEWEST_ROWS = 20_000, 20
BLOCKS = 4


class Slider:
    """Copies of one bump along an even clock, wherever the record covers them."""

    def __init__(self, series: Series, half: int, stride: int) -> None:
        self.half, self.stride, self.step = half, stride, series.grid["t"].step
        self.size = len(series.grid["t"])
        inside = np.ones(self.size, bool) if series.inside is None else series.inside
        self.kept = np.asarray(self._views(inside & (series.grid["t"].nodes >= series.history)).all(1))

    def __len__(self) -> int:
        return int(self.kept.sum())

    def integrate(self, values: Array, subscript: str) -> Array:
        places, order = np.linspace(-1, 1, 2 * self.half + 1), len(subscript)
        weights = BUMP.deriv(order)(places) / BUMP(places).sum() * (-1 / (self.half * self.step)) ** order
        return np.asarray(np.einsum("ij,j->i", self._views(values), weights)[self.kept])

    def _views(self, values: Array) -> Array:
        return sliding_window_view(np.broadcast_to(values, self.size), 2 * self.half + 1)[:: self.stride]


def as_series(samples: SampledFields) -> Series:
    """If gaps leave room for few windows, only simulation can use the readings."""
    series = Series.of(samples)
    if series.inside is None or len(samples.grid["t"]) > MOST_PLAIN:
        return series
    is_ragged = len(_slider(series, WIDTHS[-1], order=2, records=1)) < 2 * FEWEST_ROWS
    return Series.of(samples, is_ragged=True) if is_ragged else series


def _slider(series: Series, width: float, order: int, records: int) -> Slider:
    count = len(series.grid["t"])
    half = max(int(min(width / series.band, count / 16)), NARROWEST + order - 1)
    return Slider(series, half, max(int(half / STRIDES), count * records // MOST_ROWS, 1))


class SeriesSystem:
    """The windows of all records, one after another."""

    def __init__(self, records: Sequence[Series], target: sp.Symbol) -> None:
        self.records, self.target, self.jets = records, target, records[0].jets
        for width in WIDTHS:  # the narrowest at which noise does not swamp the target
            self.sliders = [self._slider(series, width) for series in records]
            self.forms = [self._form(s, w, s.values) for s, w in zip(records, self.sliders, strict=True)]
            self.shaken = self._shaken()
            plain, shaken = (
                self._integrals(forms, LibraryTerm(target)) for forms in (self.forms, self.shaken)
            )
            if np.linalg.norm(shaken - plain) < NOISY_SHARE * np.linalg.norm(plain):
                break
        self.cuts = np.cumsum([0, *map(len, self.sliders)])
        self._columns: dict[LibraryTerm, Array] = {}

    def column(self, term: LibraryTerm) -> Array:
        if term not in self._columns and self._is_a_difference(term):
            self._columns[term] = np.zeros(self.cuts[-1])
        if term not in self._columns:
            self._columns[term] = self.weights * finite(self._integrals(self.forms, term))
        return self._columns[term]

    def frame(self, anchor: Candidate, coefficients: Array) -> RegressionFrame:
        noise = self._noise(anchor, coefficients)
        frame = self._frame(anchor, coefficients, noise, slice(None))
        if len(self.records) > 1:
            frame.parts = [self._frame(anchor, coefficients, noise, slice(*e)) for e in pairwise(self.cuts)]
        return frame

    def neutral_frame(self, nothing: Candidate) -> RegressionFrame:
        return self._frame(nothing, np.zeros(0), np.zeros(self.cuts[-1]), slice(None))

    def blocks(self, leader: CandidateFit) -> list[RegressionFrame]:
        """Whole records if there are enough; else stretches with a window's length left out between them."""
        noise, stretches = self._noise(leader.candidate, leader.coefficients), []
        for slider, (first, last) in zip(self.sliders, pairwise(self.cuts), strict=True):
            cuts = np.linspace(first, last, -(-BLOCKS // len(self.records)) + 1).astype(int)
            shared = 2 * slider.half // slider.stride
            stretches += [slice(start + shared * (start > first), end) for start, end in pairwise(cuts)]
        return [
            self._frame(leader.candidate, leader.coefficients, noise, rows, is_own_scale=False)
            for rows in stretches
            if rows.stop > rows.start
        ]

    def picture(self, values: Array) -> Array:
        kept = self.sliders[0].kept
        picture = np.full(len(kept), np.nan)
        picture[kept] = values[: self.cuts[1]]
        return picture

    @cached_property
    def weights(self) -> Array:
        """From the stated uncertainties of the target's field."""
        field = self.jets.found_in(self.target)[self.target][0]
        if not all(field in series.uncertainties for series in self.records):
            return np.ones(self.cuts[-1])
        pairs = zip(self.records, self.sliders, strict=True)
        return np.asarray(
            np.concatenate([w.integrate(s.uncertainties[field] ** 2, "") for s, w in pairs]) ** -0.5
        )

    def _is_a_difference(self, term: LibraryTerm) -> bool:
        field = self.jets.found_in(self.target)[self.target][0]
        own = [delay for delay in atoms(term.expression, Delay) if delay.args[0].name == field]
        shortest = self.records[0].shortest_delay
        return any(complex(delay.args[1].xreplace(term.constants)).real < shortest for delay in own)

    def _slider(self, series: Series, width: float) -> Slider:
        slider = _slider(series, width, order_of(self.target, "t", self.jets), len(self.records))
        if len(slider) < FEWEST_ROWS:
            raise InputError(
                f"{series.name or 'the record'} has too many gaps for windows, and too many readings to "
                "simulate; crop it to 5,000"
            )
        return slider

    @staticmethod
    def _form(series: Series, slider: Slider, values: dict[str, Array]) -> WeakForm:
        noise = series.noise if series.noisy else ()
        return WeakForm(
            values, series.grid, slider, noise, None if series.smooth is series.values else series.smooth
        )

    def _shaken(self) -> list[WeakForm]:
        """The records with a second helping of their own noise."""
        random, forms = np.random.default_rng(0), []
        for series, slider in zip(self.records, self.sliders, strict=True):
            values = {
                name: values
                + series.uncertainties.get(name, series.deviation(name)) * random.normal(size=len(values))
                for name, values in series.values.items()
            }
            forms.append(self._form(series, slider, values))
        return forms

    @staticmethod
    def _integrals(forms: Sequence[WeakForm], term: LibraryTerm) -> Array:
        return np.concatenate([form.column(term.expression, term.constants) for form in forms])

    def _noise_in(self, term: LibraryTerm) -> Array:
        """What that second helping adds to a column."""
        return finite(self.weights * self._integrals(self.shaken, term) - self.column(term))

    def _noise(self, anchor: Candidate, coefficients: Array) -> Array:
        weighted = [(1.0, LibraryTerm(anchor.target)), *zip(-coefficients, anchor.terms, strict=True)]
        return np.asarray(np.sum([weight * self._noise_in(term) for weight, term in weighted], 0))

    def _frame(
        self, anchor: Candidate, coefficients: Array, noise: Array, rows: slice, is_own_scale: bool = True
    ) -> RegressionFrame:
        target, scaled = self.column(LibraryTerm(anchor.target)), rows if is_own_scale else slice(None)
        level, size = (float(np.sqrt(np.mean(values[scaled] ** 2))) for values in (noise, target))
        is_noisy = level > CLEANEST * size
        unit = level if is_noisy else size or 1.0
        return MeasuredFrame(
            anchor,
            coefficients,
            self.jets,
            target[rows] / unit,
            lambda term: self.column(term)[rows] / unit,
            (lambda term: self._noise_in(term)[rows] / unit) if is_noisy else None,
        )
