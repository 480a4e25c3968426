"""Frames from the weak form: generalised least squares, with the noise carried through the equation."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import sympy as sp
from scipy.linalg import cholesky
from scipy.linalg.lapack import dtrtri

from pdesmith.discovery.frame import RegressionFrame, finite
from pdesmith.discovery.grammar import HIGHEST_ORDER
from pdesmith.discovery.measurement.effects import SharedError
from pdesmith.discovery.samples import SampledFields
from pdesmith.discovery.sampling.layout import windows_for
from pdesmith.discovery.terms import Candidate, LibraryTerm, order_of, written_out
from pdesmith.weakform import Array, Lattice, WeakForm
from pdesmith.weakform.grid import separable
from pdesmith.weakform.integrals import slope_of

RIDGE = 1e-7
STIFFNESS = 4.0


class WeakSystem:
    """The data seen through one lattice of windows."""

    def __init__(
        self, samples: SampledFields, target: sp.Symbol, differences: bool, share: float = 1.0
    ) -> None:
        """`share` scales the number of windows; fewer are wider."""
        self.samples = samples
        orders = dict.fromkeys(samples.space, HIGHEST_ORDER) | {"t": order_of(target, "t", samples.jets)}
        build = Lattice.of_differences if differences else Lattice.of_splines
        self.windows = windows_for(samples, orders, build, share)
        self.raw, self.on_noise = samples.form(self.windows), self.windows
        """`on_noise` are the windows as white noise meets them."""
        if samples.filters and isinstance(self.windows, Lattice):
            self.on_noise = self.windows.filtered(samples.filters)
        self._columns: dict[tuple[sp.Expr, tuple[float, ...]], Array] = {}

    def column(self, term: LibraryTerm) -> Array:
        """From the raw data, so unbiased but noisy. Zero for a term that has no value on some of it."""
        key = term.expression, term.inner
        if key not in self._columns:
            self._columns[key] = finite(self.raw.column(term.expression, term.constants))
        return term.unit * self._columns[key]

    def frame(self, anchor: Candidate, coefficients: Array) -> RegressionFrame:
        with np.errstate(all="ignore"):
            return Linearisation(self, anchor, coefficients).frame()

    def neutral_frame(self, nothing: Candidate) -> RegressionFrame:
        """With no terms yet, but weighted as if there were a large fourth derivative.

        That mutes the fine scales, where the noise in any such term would swamp its signal.
        """
        samples, stiff = self.samples, []
        smooth = WeakForm(samples.smooth, samples.grid, self.windows)
        sign = 1 if order_of(nothing.target, "t", samples.jets) % 2 else -1  # so that the two never cancel
        size = sign * STIFFNESS * np.linalg.norm(smooth.column(nothing.target))
        for axis in samples.space:
            symbol = samples.jets.symbol(nothing.field, 4 * axis)
            least = (
                samples.values[nothing.field].std()
                * np.sqrt(len(self.windows))
                / samples.grid[axis].length ** 4
            )
            stiff.append(
                (
                    float(size / (max(np.linalg.norm(smooth.column(symbol)), 1e2 * least) or 1)),
                    LibraryTerm(symbol),
                )
            )
        return Linearisation(self, nothing, np.zeros(0), stiff).frame()

    def picture(self, values: Array) -> Array:
        """One value a window as an array with the axes of the data; NaN where there is no window."""
        return self.windows.picture(values)

    def rows(self, values: Array) -> Array:
        return np.concatenate([values.real, values.imag]) if self.samples.jets.is_complex else values


class Linearisation:
    """One Gauss-Newton step towards the solution of the anchor's equation that is nearest to the data.

    The residual comes from the raw data. The columns come from that nearest solution, which shares no
    noise with the residual; columns from the raw data would bias every coefficient towards zero.
    """

    def __init__(
        self,
        system: WeakSystem,
        anchor: Candidate,
        coefficients: Array,
        stiff: Sequence[tuple[float, LibraryTerm]] = (),
    ) -> None:
        self.system, self.samples, self.anchor, self.coefficients = (
            system,
            system.samples,
            anchor,
            coefficients,
        )
        pairs = zip(-coefficients, anchor.terms, strict=True)
        self.sum = [
            (1.0, LibraryTerm(anchor.target)),
            *[(w, term) for w, term in pairs if system.column(term).any()],
        ]
        weighted = [
            (weight * term.unit, term.expression, term.constants) for weight, term in [*self.sum, *stiff]
        ]
        self.response = system.raw.response(weighted, self.samples.noise)
        self.is_neutral = bool(stiff)
        self.shared = list(
            map(self._shared, self.samples.shared if isinstance(system.windows, Lattice) else ())
        )
        self.whitening = self._whitening()
        self.residual = self._whiten(np.sum([weight * system.column(term) for weight, term in self.sum], 0))

    def frame(self) -> RegressionFrame:
        rows = len(self.residual)
        target = self.residual + sum((-w * self._column(term) for w, term in self.sum[1:]), np.zeros(rows))
        second, first = (
            np.array([finite(self._whiten(error)) for error in errors]).reshape(-1, rows).T
            for errors in (self._second_order_errors(), self._first_order_errors())
        )
        # A residual far below the supposed noise shows that there is none: the signal is barely resolved.
        is_seen = self.residual @ self.residual > 0.4 * rows or any(
            e.is_bound for e in self.samples.errors.values()
        )
        is_noisy = self.samples.noisy and not self.is_neutral and bool(is_seen)
        truncation = second, first
        return RegressionFrame(
            self.anchor,
            self.coefficients,
            self.samples.jets,
            target,
            self._column,
            truncation,
            rows * is_noisy,
        )

    def correction(self, residual: Array) -> Array:
        """The least noise that leaves this whitened residual: for each source, in units of its size."""
        windows, weights = self.system.on_noise, self.whitening.T @ residual
        if self.samples.jets.is_complex:
            weights = weights[: len(windows)] - 1j * weights[len(windows) :]
        linear = len(self.samples.noise)
        shifts = [(g[:linear] * windows.spread(weights, s)).real for s, g in self.response.items()]
        total, filters = np.asarray(np.sum(shifts, 0)), self.samples.filters
        return np.array([separable(filters, shift) for shift in total]) if filters else total

    def _shared(self, error: SharedError) -> Array:
        """What each of its modes adds to each window."""
        windows, row = self.system.windows, self.samples.parts.index((error.field, 1))
        assert isinstance(windows, Lattice)
        change = error.pattern / self.samples.noise[row].size
        parts = [windows.by_slice(g[row] * change, s, error.axis) for s, g in self.response.items()]
        return self.system.rows(np.sum(parts, 0) @ error.modes.T)

    def _whiten(self, values: Array) -> Array:
        return np.asarray(self.whitening @ self.system.rows(values))

    def _column(self, term: LibraryTerm) -> Array:
        if not self.samples.noisy:
            return self._whiten(self.system.column(term))
        if term in self.anchor.terms and not self.system.column(term).any():
            return np.zeros(len(self.residual))
        return self._whiten(term.unit * self.nearest.column(term.expression, term.constants))

    def _whitening(self) -> Array:
        windows = self.system.on_noise
        if self.samples.jets.is_complex:
            real, imag = ({s: take(g) for s, g in self.response.items()} for take in (np.real, np.imag))
            cross = windows.covariance(real, imag)
            covariance = np.block(
                [[windows.covariance(real, real), cross], [cross.T, windows.covariance(imag, imag)]]
            )
        else:
            covariance = windows.covariance(self.response, self.response)
        for modes in self.shared:
            covariance += modes @ modes.T
        if self.samples.forcing and isinstance(self.system.windows, Lattice):
            covariance += self.system.windows.covariance_of(self.samples.forcing)
        scale = np.sqrt(np.maximum(covariance.diagonal(), 1e-12 * covariance.diagonal().max()))
        correlation = covariance / scale / scale[:, None] + RIDGE * np.eye(len(scale))
        inverse, _ = dtrtri(cholesky(correlation, lower=True, check_finite=False), lower=True)
        return np.asarray(inverse / scale)

    @cached_property
    def nearest(self) -> WeakForm:
        samples, windows = self.samples, self.system.windows
        if not samples.noisy:
            return self.system.raw
        if self.is_neutral:
            return WeakForm(samples.smooth, samples.grid, windows)
        # The data is moved only as far as noise can have moved it, so a wrong anchor cannot reshape it.
        trust = min(1.0, 1.2 * len(self.residual) / (self.residual @ self.residual))
        fields = dict(samples.smooth)
        for (name, size), shift in zip(samples.noise, trust * self.correction(self.residual), strict=True):
            fields[name] = fields[name] - samples.smoother(size * shift)
        for error, modes in zip(samples.shared, self.shared, strict=False):
            amplitudes = trust * (self.whitening @ modes).T @ self.residual @ error.modes
            slices = amplitudes.reshape(
                [-1 if axis == error.axis else 1 for axis in range(error.pattern.ndim)]
            )
            fields[error.field] = fields[error.field] - samples.smoother(slices * error.pattern)
        return WeakForm(fields, samples.grid, windows)

    def _second_order_errors(self) -> Iterator[Array]:
        """h²/6 times two more derivatives: of each flux, and of each derivative inside a product."""
        form, grid, windows = self.nearest, self.samples.grid, self.system.windows
        for weight, term in self.sum:
            pieces = list(form.pieces(term.expression, term.constants))
            for axis in grid.axes:
                if held := [(s, values) for s, values in pieces if axis.name in s]:
                    curved = (windows.integrate(grid.differentiate(v, 2 * axis.name, 2), s) for s, v in held)
                    yield weight * term.unit * axis.step**2 / 6 * np.sum(list(curved), 0)
        for symbol, letter, slope in self._slopes():
            if np.ndim(slope):
                error = slope * grid.differentiate(form.jet(symbol), 2 * letter, 2)
                yield grid[letter].step ** 2 / 6 * windows.integrate(error, "")

    def _first_order_errors(self) -> Iterator[Array]:
        """Those of Euler steps in time and of upwind differences in space."""
        form, grid, windows = self.nearest, self.samples.grid, self.system.windows
        for symbol, letter, slope in self._slopes():
            if symbol.name.endswith(f"_{letter}") and not np.iscomplexobj(slope):
                error = np.abs(slope) * grid.differentiate(form.jet(symbol), letter, 4)
                yield grid[letter].step / 2 * windows.integrate(error, "")

    def _slopes(self) -> list[tuple[sp.Symbol, str, Array]]:
        """Each derivative in the written-out equation, with one of its axes and its factor."""
        jets, slopes = self.samples.jets, dict[sp.Symbol, Array]()
        for weight, term in self.sum:
            expression = written_out(term.expression, jets)
            for symbol, (_, subscript) in jets.found_in(expression).items():
                if subscript:
                    slope = self.nearest.evaluate(slope_of(expression, symbol, 1, jets), term.constants)
                    slopes[symbol] = slopes.get(symbol, 0) + weight * term.unit * slope
        return [
            (s, letter, slope)
            for s, slope in slopes.items()
            for letter in sorted({*s.name.rpartition("_")[2]})
        ]
