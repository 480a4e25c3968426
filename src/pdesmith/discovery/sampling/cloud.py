"""A grid for a point cloud, and the part of it that the points cover."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from pdesmith.discovery.sampling.kriging import LAYER_GAP, Kernel, Points, spread_evenly
from pdesmith.discovery.sampling.region import covered_places, in_hull
from pdesmith.weakform import Array, Grid, GridAxis

NODES_A_POINT = 6
MOST_NODES = {1: 4000, 2: 50_000, 3: 130_000, 4: 250_000}
FEWEST_ALONG = {1: 100, 2: 56, 3: 36, 4: 18}
MOST_LAYERED_NODES = 400_000
FEWEST_A_LAYER = 96
FEWEST_THINNED = 500
STRUNG_OUT = 1.1
"""How many times the distance from point to point the gaps may be, before a cloud is thinned."""
MOVING = 0.02
"""The share of the region that must be bare at some time, for the region to count as moving."""


class Cloud:
    """If its points come in layers along one axis, such as frames in time, the layers become the nodes."""

    def __init__(self, names: Sequence[str], places: Array) -> None:
        self.names, self.low, self.extent = names, places.min(0), np.ptp(places, axis=0)
        self.layer = _layered_axis(places)
        lengths, self.layers = self.extent.copy(), np.zeros(1)
        if self.layer is not None:
            self.layers = np.unique(places[:, self.layer])
            lengths[self.layer] = np.diff(self.layers).min() / LAYER_GAP
            plane = FEWEST_ALONG[len(names) - 1] ** (len(names) - 1)
            self.layers = self.layers[:: -(-len(self.layers) // max(MOST_LAYERED_NODES // plane, 20))]
        self.metric = Kernel(lengths, layer=self.layer)
        self.places = np.unique(places[self._is_in_use(places)], axis=0)
        self.cell = self._thinning_cell()

    def prepared(self, points: Points) -> Points:
        """One point for each place, and none that only crowds out a neighbour from another direction."""
        points = points.take(self._is_in_use(points.places))
        rows = np.column_stack([points.places, points.values.real, points.values.imag])
        points = points.take(np.unique(rows, axis=0, return_index=True)[1])  # a copy is no second measurement
        places, which = np.unique(points.places, axis=0, return_inverse=True)
        precision, sums = np.bincount(which, 1 / points.variances), np.zeros(len(places), points.values.dtype)
        np.add.at(sums, which, points.values / points.variances)
        points = Points(places, sums / precision, 1 / precision)
        if self.cell:
            points = points.take(_one_a_cell(self._unit(places), self.cell))
        return points._replace(variances=points.variances / np.median(points.variances))

    def grid(self, kernels: Sequence[Kernel]) -> Grid:
        """Finer than the points, and finest along the axes on which the fields change most."""
        free = self.metric.free
        dimensions = int(free.sum())
        detail = np.max([self.extent / kernel.lengths for kernel in kernels], 0)[free]
        detail = np.sqrt(detail / np.exp(np.log(detail).mean())).clip(0.5, 2)
        total = min(NODES_A_POINT * len(self.places), MOST_NODES[min(len(self.names), 4)]) / len(self.layers)
        counts = detail * (total / detail.prod()) ** (1 / dimensions)
        return self._grid(np.maximum(counts, FEWEST_ALONG[min(dimensions, 4)]))

    def covered(self, places: Array, grid: Grid) -> Array:
        places, free = self._unit(places), self.metric.free
        nodes = self._unit(_nodes(grid))
        inside = covered_places(places, nodes, free).reshape(grid.shape)
        if self.names[0] != "t" or not free[1:].all() or len(free) < 3:
            has_hull = free.all() and len(free) in (2, 3)
            return inside & in_hull(places, nodes).reshape(grid.shape) if has_hull else inside
        # A region that stands still has a sharper edge in all times together.
        sites, plane = np.unique(places[:, 1:], axis=0), nodes[: inside[0].size, 1:]
        lasting = (covered_places(sites, plane, free[1:]) & in_hull(sites, plane)).reshape(grid.shape[1:])
        if np.mean(inside & ~lasting) > 0.5 * inside.mean():  # seen along time, the points form tracks
            return inside
        core = ndimage.minimum_filter(
            lasting, [(length // 6) | 1 for length in lasting.shape], mode="constant"
        )
        is_moving = np.mean(core & ~inside) > MOVING * lasting.mean()
        return np.asarray(lasting & (inside | (not is_moving)))

    def _grid(self, counts: Array) -> Grid:
        free = iter(counts.astype(int))
        ends = zip(self.names, self.low, self.low + self.extent, self.metric.free, strict=True)
        return Grid(
            *[GridAxis(n, np.linspace(a, b, next(free)) if f else self.layers) for n, a, b, f in ends]
        )

    def _unit(self, places: Array) -> Array:
        return np.asarray((places - self.low) / self.metric.lengths)

    def _is_in_use(self, places: Array) -> Array:
        if self.layer is None:
            return np.ones(len(places), bool)
        return np.isin(places[:, self.layer], self.layers)

    def _thinning_cell(self) -> float:
        """Zero, unless the points lie along tracks. Predicting one from the next on its track would say
        nothing of how well the gaps between the tracks are bridged."""
        free, random = self.metric.free, np.random.default_rng(0)
        everywhere = places = self._unit(self.places)
        dimensions, cell = int(free.sum()), 0.0
        while dimensions > 1 and len(places) > FEWEST_THINNED * len(self.layers):
            tree, chosen = KDTree(places), places[spread_evenly(places, dimensions, 2000, random)]
            spacing, reach = tree.query(chosen, [2, 17])[0].T
            directions = random.normal(size=chosen.shape) * free
            directions *= (reach * random.uniform(0.5, 1.5, len(reach)) / np.linalg.norm(directions, axis=1))[
                :, None
            ]
            # Of two opposite steps, one stays inside the region.
            gaps = np.minimum(tree.query(chosen + directions)[0], tree.query(chosen - directions)[0])
            gap, spacing = np.quantile([gaps, spacing], 0.8, axis=1)
            if gap < (0.75 if cell else STRUNG_OUT) * spacing:
                break
            cell = max(1.3 * cell, float(gap))
            places = everywhere[_one_a_cell(everywhere, cell)]
        return cell


def _nodes(grid: Grid) -> Array:
    return np.column_stack([np.broadcast_to(mesh, grid.shape).ravel() for mesh in grid.mesh.values()])


def _one_a_cell(places: Array, cell: float) -> Array:
    """The point nearest to the middle of each cell."""
    cells = np.round(places / cell)
    order = np.argsort(np.linalg.norm(places / cell - cells, axis=1))
    return np.sort(order[np.unique(cells[order], axis=0, return_index=True)[1]])


def _layered_axis(places: Array) -> int | None:
    """The first axis with so few values that each holds a cloud of its own, or the same sites again."""
    for axis in range(places.shape[1] * (places.shape[1] > 1)):
        each = len(places) / len(np.unique(places[:, axis]))
        if each >= FEWEST_A_LAYER:
            return axis
        if each >= 16 and len(np.unique(np.delete(places, axis, 1), axis=0)) < 2 * each:
            return axis
    return None
