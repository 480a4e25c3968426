"""The lid-driven cavity from typed equations, against centre-line velocities."""

import pytest

HEIGHTS = [0.1016, 0.2813, 0.4531, 0.5, 0.6172, 0.7344, 0.8516, 0.9531]
WIDTHS = [0.0625, 0.1563, 0.2344, 0.5, 0.8047, 0.8594, 0.9063, 0.9531]
# Ghia, Ghia and Shin, J. Comput. Phys. 48 (1982), at Re = 100
NEWTONIAN = (
    [-0.06434, -0.15662, -0.21090, -0.20581, -0.13641, 0.00332, 0.23151, 0.68717],
    [0.09233, 0.16077, 0.17527, 0.05454, -0.24533, -0.22445, -0.16914, -0.08864],
)
# An independent finite-difference solution, good to 2e-4, at n = 1.25 and Re = 316.2
POWER_LAW = (
    [-0.1051, -0.2881, -0.2638, -0.2039, -0.0306, 0.1431, 0.3057, 0.6850],
    [0.1639, 0.2605, 0.2825, 0.0706, -0.4061, -0.3844, -0.2863, -0.1421],
)
EQUATIONS = [
    "u*u_x + v*u_y + p_x = dx(2*mu*u_x) + dy(mu*(u_y + v_x))",
    "u*v_x + v*v_y + p_y = dx(mu*(u_y + v_x)) + dy(2*mu*v_y)",
    "u_x + v_y = 0",
]


@pytest.mark.parametrize(
    ("viscosity", "table", "within"),
    [("1/100", NEWTONIAN, 0.012), ("(2*u_x^2 + 2*v_y^2 + (u_y + v_x)^2)^0.125/316.2", POWER_LAW, 2e-3)],
    ids=["newtonian", "power law"],
)
def test_the_centre_lines(solved, viscosity, table, within):
    walls = {"top": ["u = 1", "v = 0"], "all": ["u = 0", "v = 0"]}
    solution = solved(
        EQUATIONS, {"x": [0, 1], "y": [0, 1]}, walls, definitions={"mu": viscosity}, norm="l1", rtol=1e-3
    )
    found = solution.evaluate("u", x=0.5, y=HEIGHTS), solution.evaluate("v", x=WIDTHS, y=0.5)
    gap = max(abs(values - known).max() for values, known in zip(found, table, strict=True))
    print(f"largest difference from the table: {gap:.1e}")
    assert solution.ok and gap < within
