"""Values on cells, on scattered nodes and on regions."""

import numpy as np
import pytest

from pdesmith import verify
from pdesmith.testing import Case
from pdesmith.verification.layouts import ScatteredNodes, TensorNodes


def test_cell_averages_are_integrals():
    edges = np.array([0, 0.3, 1.0])
    cells = TensorNodes(((edges[1:] + edges[:-1]) / 2,), (np.diff(edges),))
    assert cells.sample(lambda points: points[0] ** 5) == pytest.approx(
        np.diff(edges**6 / 6) / np.diff(edges)
    )


def test_scattered_values_of_a_plane_are_moved_onto_a_grid():
    x, y = points = np.random.default_rng(0).uniform(0, [[1], [50]], (2, 400))
    rows = np.linspace(0, 1, 7), np.linspace(0, 50, 5)
    moved = ScatteredNodes(points, rows).onto(1 + 2 * x - y / 50, rows)
    assert moved == pytest.approx(1 + 2 * rows[0][:, None] - rows[1] / 50, abs=5e-3)


def test_averages_labelled_with_centres_keep_their_order(corpus):
    entry = corpus("drift_averages")
    verdict = verify(entry.function('"x": edges', '"x": x[:, 1]'), entry.problem, order=3)
    assert verdict.ok, str(verdict)
    assert any("cell averages" in note for note in verdict.notes)


@pytest.mark.parametrize(("edit", "status"), [((), "passed"), (("0.5 / k**2", "0.51 / k**2"), "failed")])
def test_scattered_nodes(corpus, edit, status):
    on_grid = corpus("sheet_implicit").function(*edit)

    def solve(case):
        result = on_grid(case)
        order = np.random.default_rng(0).permutation((case.n + 1) ** 2)
        x, y = (row.ravel()[order] for row in np.meshgrid(result["x"], result["y"], indexing="ij"))
        return {"t": case.times, "x": x, "y": y, "u": result["u"].reshape(len(case.times), -1)[:, order]}

    assert verify(solve, corpus("sheet_implicit").problem).status == status


def test_the_offered_mesh_tends_to_the_region(corpus):
    mesh = Case.of(corpus("holed_skfem").problem, 64).mesh
    area = abs(np.linalg.det(np.diff(mesh.points[mesh.cells], axis=1))).sum() / 2
    assert area == pytest.approx(2 * 1.4 - np.pi * 0.3**2, rel=1e-3)
    assert np.linalg.norm(mesh.points[mesh.sides["x^2 + y^2 < 0.1"]], axis=-1) == pytest.approx(0.3)


def test_a_hole_of_the_wrong_size_fails(corpus):
    entry = corpus("holed_skfem")
    wider = "p = case.mesh.points; p = p + 0.1 * p * np.exp(9 - 100 * (p**2).sum(1, keepdims=True)); "
    solve = entry.function("mesh = skfem.MeshTri(case.mesh.points", wider + "mesh = skfem.MeshTri(p")
    assert verify(solve, entry.problem).status == "failed"
