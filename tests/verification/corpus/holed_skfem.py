"""scikit-fem: linear triangles on the mesh that the case offers."""

import numpy as np
import skfem
from skfem.models import laplace, mass


def solve(case):
    mesh = skfem.MeshTri(case.mesh.points.T.copy(), case.mesh.cells.T.copy())
    basis, k = skfem.Basis(mesh, skfem.ElementTriP1()), case.parameters["k"]
    held = np.unique(case.mesh.sides["all"])
    free = [facet for facet in mesh.boundary_facets() if not np.isin(mesh.facets[:, facet], held).all()]
    hole, g = skfem.FacetBasis(mesh, basis.elem, facets=np.array(free)), case.boundary["x^2 + y^2 < 0.1"]["u"]
    matrix = k * laplace.assemble(basis) + mass.assemble(basis) + 2 * k * mass.assemble(hole)
    load = skfem.LinearForm(lambda v, w: (1 + case.source["u"](*w.x)) * v).assemble(basis)
    load += skfem.LinearForm(lambda v, w: k * g(*w.x) * v).assemble(hole)
    u = basis.zeros()
    u[held] = case.boundary["all"]["u"](*mesh.p[:, held])
    return {"x": mesh.p[0], "y": mesh.p[1], "u": skfem.solve(*skfem.condense(matrix, load, x=u, D=held))}
