"""The weak form of a few terms in one tile, boiled down to sums that add up over tiles.

It is plain least squares, some hundred times cheaper than the Arbiter's frames. What noise adds to the sums
is measured by integrating a second time, with noise of the same local size added.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import comb

import numpy as np
import xarray as xr

from pdesmith.discovery.samples import SampledFields
from pdesmith.discovery.sampling.region import continued
from pdesmith.discovery.streaming.blocks import dimensions
from pdesmith.discovery.streaming.tiling import Tile
from pdesmith.discovery.terms import Candidate, LibraryTerm, order_of
from pdesmith.language import Jets
from pdesmith.runs import muted
from pdesmith.weakform import Array, Grid, GridAxis, Lattice, Masked, Noise, WeakForm
from pdesmith.weakform.parts import by_parts
from pdesmith.weakform.windows import Splines

NODES_A_WINDOW = (6, 9, 13, 20, 30, 45)
NOISE_SHARE = 0.03
"""Windows are widened until noise makes no more than this share of any term's sum of squares."""
DIFFERENCE = 4
NUDGE = 1e-2
"""The added noise is scaled down by this, so that the change is linear in it."""


@dataclass(frozen=True)
class Screen:
    terms: tuple[LibraryTerm, ...]
    jets: Jets
    is_noisy: bool
    nodes_a_window: int = NODES_A_WINDOW[0]

    @classmethod
    def suited(cls, candidates: Sequence[Candidate], samples: SampledFields, tile: xr.Dataset) -> "Screen":
        """For every term of `candidates`, with the narrowest windows that the noise in `tile` allows."""
        terms = dict.fromkeys(term for c in candidates for term in (LibraryTerm(c.target), *c.terms))
        screen = cls(tuple(terms), samples.jets, samples.noisy)
        shares = {screen: np.inf}
        for width in NODES_A_WINDOW:
            wider = replace(screen, nodes_a_window=width)
            if (sums := wider.sums(tile)).any():
                total, noise = sums.diagonal(axis1=1, axis2=2)
                shares[wider] = max(float(np.max(noise / np.maximum(total, 1e-300))), NOISE_SHARE)
        return min(shares, key=shares.__getitem__) if np.isfinite(min(shares.values())) else screen

    def own(self, sums: Array, candidate: Candidate) -> Array:
        """The rows and columns of a candidate's target and terms."""
        chosen = [self.terms.index(term) for term in (LibraryTerm(candidate.target), *candidate.terms)]
        return np.asarray(sums[..., chosen, :][..., chosen])

    def stream(self, tiles: Sequence[Tile]) -> Array:
        with muted():
            return np.array([self.sums(tile.read()) for tile in tiles])

    def sums(self, tile: xr.Dataset) -> Array:
        """The terms' products summed over windows, and the part of that which is noise: (2, term, term).

        Zero for a tile that holds no data. NaN if it cannot be screened, as when gaps leave few windows.
        """
        grid = Grid(*[GridAxis(name, np.asarray(tile[name], float)) for name in dimensions(tile)])
        fields = {str(name): variable.values for name, variable in tile.items()}
        inside = np.logical_and.reduce([np.isfinite(values) for values in fields.values()])
        sums = np.zeros((2, len(self.terms), len(self.terms)))
        if not inside.any():
            return sums
        lattice = Lattice(grid, [self._splines(axis) for axis in grid.axes])
        windows = lattice if inside.all() else Masked(lattice, inside)
        if len(windows) < max(0.25 * inside.mean() ** 2 * len(lattice), 1):
            return sums + np.nan
        sizes = _noise_sizes(fields) if self.is_noisy else []
        if not inside.all():
            fields = {name: continued(values, inside, grid) for name, values in fields.items()}
        smooth = SampledFields(fields, grid).smooth if sizes and self._holds_derivatives else None
        columns = self._columns(WeakForm(fields, grid, windows, sizes, smooth))
        sums[0] = (columns.conj() @ columns.T).real
        if sizes:
            seed = np.array([axis.nodes[0] for axis in grid.axes]).view(np.uint64)
            nudged = WeakForm(_nudged(fields, sizes, seed), grid, windows, sizes, smooth)
            changes = (self._columns(nudged) - columns) / NUDGE
            sums[1] = (changes.conj() @ changes.T).real
        return sums

    def _columns(self, form: WeakForm) -> Array:
        return np.array([term.unit * form.column(term.expression, term.constants) for term in self.terms])

    def _splines(self, axis: GridAxis) -> Splines:
        order = max(order_of(term.expression, axis.name, self.jets) for term in self.terms)
        count = max(len(axis) // self.nodes_a_window, 3)
        if np.ptp(np.diff(axis.nodes)) > 1e-6 * axis.step:
            return Splines(axis, count, order)
        return _even_splines(axis.name, len(axis), float(f"{axis.step:.11e}"), count, order)

    @property
    def _holds_derivatives(self) -> bool:
        """Whether some cannot be moved onto the windows."""
        integrands = [integrand for t in self.terms for _, integrand in by_parts(t.expression, self.jets)]
        return any(subscript for _, subscript in self.jets.found_in(*integrands).values())


@lru_cache(maxsize=16)
def _even_splines(name: str, nodes: int, step: float, count: int, order: int) -> Splines:
    return Splines(GridAxis(name, step * np.arange(nodes)), count, order)


def _noise_sizes(fields: Mapping[str, Array]) -> list[Noise]:
    """A high difference has no signal left in it, and the size of the noise around each node."""
    sources = []
    for name, values in fields.items():
        for unit in (1, 1j) if np.iscomplexobj(values) else (1,):
            sizes = values.real if unit == 1 else values.imag
            for axis in range(values.ndim):
                sizes = np.diff(sizes, DIFFERENCE, axis)
            sizes = np.abs(sizes) / comb(2 * DIFFERENCE, DIFFERENCE) ** (values.ndim / 2)
            if (gaps := np.isnan(sizes)).any():
                sizes[gaps] = 0 if gaps.all() else np.sqrt(np.mean(sizes[~gaps] ** 2))
            sources.append(Noise(name, unit * np.pad(sizes, DIFFERENCE // 2, "symmetric")))
    return sources


def _nudged(fields: Mapping[str, Array], sources: Sequence[Noise], seed: Array) -> dict[str, Array]:
    """Random signs make the differences white again. The seed is the tile's own, whichever worker has it."""
    nudged, random = dict(fields), np.random.default_rng(seed)
    for name, size in sources:
        nudged[name] = nudged[name] + size * (2 * NUDGE * random.integers(0, 2, size.shape, bool) - NUDGE)
    return nudged
