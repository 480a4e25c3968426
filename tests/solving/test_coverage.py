"""One manufactured problem for each kind of term, condition and domain."""

import pytest

LINE, SQUARE = {"x": [0, 1]}, {"x": [0, 1], "y": [-0.5, 1]}
CUBE, TIME = {**SQUARE, "z": [0, 0.7]}, {"t": [0, 0.5]}
RING, TORUS = {"x": [0, "2*pi"]}, {"x": [0, "2*pi"], "y": [0, "2*pi"]}
U1, V1 = "2 + sin(3*x - 2*t) + x*t", "cos(2*x + t)*exp(x/2)"
U2, V2 = "2 + sin(2*x + y)*exp(y/2) + x*y", "cos(x - 2*y) + x^2"
U2T, U3 = "2 + sin(2*x + y - t)*exp(y/2)", "sin(2*x + y)*exp(z) + y*z"
WAVE, WAVE2 = "exp(sin(x - t))", "exp(sin(x - t)/2)*cos(y + t)"
VALUE, PERIODIC = {"all": ["u"]}, {"all": "periodic"}

CASES = {
    "nonlinear diffusion": (["u_t - (1 + u^2)*u_xx - 2*u*u_x^2"], U1, LINE | TIME, VALUE),
    "robin and radiation": (
        ["u_t - u_xx"],
        U1,
        LINE | TIME,
        {"x-": ["u_x - (2 + t)*u"], "x+": ["u_x + u^4"]},
    ),
    "coefficients in time": (["(2 + x*t)*u_t - (1 + sin(5*t)^2)*u_xx + t*u_x"], U1, LINE | TIME, VALUE),
    "advection": (["u_t - (1 + x)*u_x"], U1, LINE | TIME, {"x+": ["u"]}),
    "advection, outflow at both ends": (["u_t + (x - 0.4)*u_x"], U1, LINE | TIME, {}),
    "absorbing wave": (["u_tt - u_xx + sin(u)"], U1, LINE | TIME, {"x-": ["u_t - u_x"], "x+": ["u"]}),
    "third order": (["u_t + u*u_x + u_xxx"], U1, LINE | TIME, {"x-": ["u"], "x+": ["u", "u_x"]}),
    "fourth order": (["u_t + u*u_x + u_xx + u_xxxx"], U1, LINE | TIME, {"all": ["u", "u_xx"]}),
    "bbm": (["u_t - u_xxt + u*u_x"], U1, LINE | TIME, VALUE),
    "schroedinger": (["I*u_t + u_xx + abs(u)^2*u"], "exp(I*(2*x - t))*(1 + x)", LINE | TIME, VALUE),
    "helmholtz, outgoing": (["u_xx + 400*u"], "exp(20*I*x) + x", LINE, {"x-": ["u"], "x+": ["u_x - 20*I*u"]}),
    "two species": (
        ["u_t - u_xx + u*v", "v_t - v_xx/10 - u*v"],
        (U1, V1),
        LINE | TIME,
        {"all": ["u", "v_x"]},
    ),
    "acoustics": (["u_t + v_x", "v_t + u_x"], (U1, V1), LINE | TIME, VALUE),
    "two-way advection": (["u_t + u_x - v", "v_t - v_x + u"], (U1, V1), LINE | TIME, {"all": ["u", "v"]}),
    "split cahn-hilliard": (
        ["u_t - v_xx", "v + u_xx/10 - u^3"],
        (U1, V1),
        LINE | TIME,
        {"all": ["u_x", "v_x"]},
    ),
    "elliptic-parabolic": (["u_t - u_xx + v_x", "v_xx - u"], (U1, V1), LINE | TIME, {"all": ["u", "v"]}),
    "immobile species": (["u_t - u_xx + v", "v_t + v - u"], (U1, V1), LINE | TIME, VALUE),
    "sphere": (
        ["u_t - u_rr - 2/r*u_r"],
        "cos(2*r)*exp(-t)",
        {"r": [0, 1]} | TIME,
        {"r-": ["u_r"], "r+": ["u"]},
    ),
    "no space": (["u_tt + sin(u)"], "cos(3*t) + t", TIME, {}),
    "both conditions on one side": (["u_xx + u"], "exp(x)", LINE, {"x-": ["u", "u_x"]}),
    "steady, degenerate at zero": (["u*u_xx + u_x^2"], "2 + sin(3*x)", LINE, VALUE),
    "sixth order": (["u_t - u_xxxxxx + u^3"], WAVE, RING | TIME, PERIODIC),
    "periodic bbm": (["u_t - u_xxt + u*u_x"], WAVE, RING | TIME, PERIODIC),
    "sine-gordon": (["u_tt - u_xx + sin(u)"], WAVE, RING | TIME, PERIODIC),
    "periodic, varying medium": (["u_t - (2 + sin(x))*u_xx"], WAVE, RING | TIME, PERIODIC),
    "cross diffusion": (
        ["u_t - u_xx - v_xx/2", "v_t - v_xx + u*v"],
        (WAVE, "cos(x + t)"),
        RING | TIME,
        PERIODIC,
    ),
    "periodic, steady": (["u_xx - u^3 - u"], "exp(sin(x))", RING, PERIODIC),
    "swift-hohenberg": (["u_t + u_xxxx + 2*u_xxyy + u_yyyy + 2*u_xx + u^3"], WAVE2, TORUS | TIME, PERIODIC),
    "anisotropy": (["u_xx + 1.5*u_xy + u_yy"], U2, SQUARE, {"all": ["u"], "y+": ["u_y + u"], "x-": ["u_x"]}),
    "minimal surface": (["(1 + u_y^2)*u_xx - 2*u_x*u_y*u_xy + (1 + u_x^2)*u_yy"], U2, SQUARE, VALUE),
    "clamped plate": (
        ["u_xxxx + 2*u_xxyy + u_yyyy"],
        U2,
        SQUARE,
        {"x-": ["u", "u_x"], "x+": ["u", "u_x"], "y-": ["u", "u_y"], "y+": ["u", "u_yy"]},
    ),
    "elasticity with a traction": (
        ["3*u_xx + u_yy + 2*v_xy", "v_xx + 3*v_yy + 2*u_xy"],
        (U2, V2),
        SQUARE,
        {"all": ["u", "v"], "x+": ["3*u_x + v_y", "u_y + v_x"]},
    ),
    "steady advection": (["2*u_x - u_y + u"], U2, SQUARE, {"x-": ["u"], "y+": ["u"]}),
    "polar": (
        ["u_t - u_rr - u_r/r - u_qq/r^2"],
        "exp(r*cos(q) - t)",
        {"r": [0.2, 1], "q": [0, "2*pi"]} | TIME,
        {"all": ["u"], "q": "periodic"},
    ),
    "plane wave, absorbing": (
        ["u_tt - u_xx - u_yy"],
        U2T,
        SQUARE | TIME,
        {"all": ["u"], "x+": ["u_t + u_x"]},
    ),
    "plane schroedinger": (["I*u_t + u_xx + u_yy"], "exp(I*(x + 2*y - t))", SQUARE | TIME, VALUE),
    "plane advection": (["u_t + u_x + 2*u_y"], U2T, SQUARE | TIME, {"x-": ["u"], "y-": ["u"]}),
    "plane cahn-hilliard": (
        ["u_t - v_xx - v_yy", "v + u_xx + u_yy - u^3/4"],
        (WAVE2, "sin(x + y - t)"),
        TORUS | TIME,
        PERIODIC,
    ),
    "plane acoustics": (
        ["u_t + v_x + w_y", "v_t + u_x", "w_t + u_y"],
        (U2T, "cos(x + y + t)", "sin(x - y*t)"),
        SQUARE | TIME,
        VALUE,
    ),
    "solid, nonlinear": (["u_xx + u_yy + u_zz + u_xz - u^3"], U3, CUBE, {"all": ["u"], "z+": ["u_z"]}),
    "solid, advection": (["u_x + u_y + 2*u_z"], U3, CUBE, {"x-": ["u"], "y-": ["u"], "z-": ["u"]}),
}


IN_PIECES = ["acoustics", "absorbing wave", "third order", "split cahn-hilliard", "sine-gordon", "anisotropy"]


@pytest.mark.parametrize(
    ("name", "method"), [(n, None) for n in CASES] + [(n, "adaptive") for n in IN_PIECES]
)
def test_meets_the_tolerance(name, method, manufactured, meets):
    operators, formulas, domain, boundary = CASES[name]
    exact = dict(zip("uvw", [formulas] if isinstance(formulas, str) else formulas, strict=False))
    meets(manufactured(operators, exact, domain, boundary), exact, points=23, method=method)
