"""Unicode, LaTeX and products without a sign are spellings of the one grammar."""

import random

import pytest

from pdesmith import InputError
from pdesmith.language.syntax import Source
from pdesmith.language.tree import Node, call, plain_text
from pdesmith.language.vocabulary import Vocabulary

NAMES = Vocabulary(
    ("t", "x", "y"),
    parameters=frozenset(["nu", "k", "α", "m", "T_inf", "c0", "epsilon"]),
    definitions=frozenset(["b", "f"]),
    fields=frozenset(["u", "v", "phi"]),
    vectors=frozenset("b"),
)
LINE = Vocabulary(("x",), frozenset("k"), frozenset("f"), frozenset("u"))
POLAR = Vocabulary(("r", "θ"), fields=frozenset("u"))


def understood(text, names=NAMES):
    return Source("text", text, names).understood()


SPELLINGS = {
    "2*u": ["2u", "2 u", r"2\,u", "2·u", r"2 \cdot u", r"2\times u", "$2u$", r"\[ 2u. \]", r"\(2u\)"],
    "sin(2*pi*x)": [
        "sin(2 pi x)",
        r"\sin(2\pi x)",
        r"\sin\left(2 \pi x\right)",
        r"\sin{\left(2\pi x \right)}",
    ],
    "sin(2*π*x)": ["sin(2πx)"],
    "0.002*u - 2e-3*v": ["0.002u − 2e-3 v"],
    "(1 - u)*(u - k)": ["(1 - u)(u - k)", r"\left[1-u\right]\left\{u-k\right\}", r"\bigl(1-u\bigr) [u-k]"],
    "k*(1 + x)^2": ["k(1 + x)^2", "k(1+x)²", "k(1+x)^{2}"],
    "x*(1 - x)": ["x(1-x)"],
    "u^2*(1 - u)": ["u^2(1-u)", "u²(1-u)"],
    "u^m*u_x": ["u^m u_x", "u^{m}u_x"],
    "(1/2)*u": [r"\frac{1}{2}u", r"\frac12 u", r"\tfrac 1 2 u", "(1/2)u", "½u", "½ u"],
    "x^(1/10)": ["x^⅒"],
    "u*u_x": [r"u{\frac {\partial u}{\partial x}}"],
    "u_n": ["n·∇u", "∇u·n", "(n·∇)u", "n̂·∇u", r"\nabla u \cdot \mathbf{n}", r"\hat{\mathbf{n}}\cdot\nabla u"],
    "-k*u_n": ["-k n·∇u", "-k∇u·n", r"-k\nabla u\cdot\hat n"],
    "-(k*u_n)": ["-n·(k∇u)"],
    "dot(n, b)*u - k*u_n": ["(b u - k∇u)·n"],
    "2*u/k": ["2u/k"],
    "u_t": [
        *("∂u/∂t", "∂_t u", "∂ₜu", "∂/∂t u", "du/dt", "d u / d t", "d/dt(u)", "𝜕𝑢/𝜕𝑡", "uₜ", "u_{t}"),
        *(r"\partial_t u", r"\partial_{t}u", r"\frac{\partial u}{\partial t}", r"\partial u/\partial t"),
        *(
            r"\dfrac{du}{dt}",
            r"\frac{\mathrm{d}u}{\mathrm{d}t}",
            r"\frac{\partial}{\partial t} u",
            r"\dot{u}",
        ),
        r"\frac{{\partial u}}{{\partial t}}",
    ],
    "u_xx": [
        *("∂²u/∂x²", "∂^2u/∂x^2", "∂2u/∂x2", "d2u/dx2", "d²u/dx²", "d^2u/dx^2", "∂_x² u", "∂²_x u", "∂_xx u"),
        *(
            "uₓₓ",
            "u_{xx}",
            "u_{x x}",
            "∂u_x/∂x",
            "∂_x ∂_x u",
            "(u_x)_x",
            r"\partial_{xx} u",
            r"\partial_x^2 u",
        ),
        *(
            r"\frac{\partial^2 u}{\partial x^2}",
            r"\frac{\partial^{2}}{\partial x^{2}} u",
            r"\frac{d^2u}{dx^2}",
        ),
    ],
    "u_xy": ["∂²u/∂x∂y", "d2u/dxdy", r"\frac{\partial^2 u}{\partial x \, \partial y}"],
    "u*u_x*v_y": ["u ∂u/∂x ∂v/∂y", "u du/dx dv/dy", "u*(∂_x u)(∂_y v)"],
    "dx(k*u_x)": [
        *("∂_x(k u_x)", "(k u_x)_x", "∂(k u_x)/∂x", "∂/∂x(k ∂u/∂x)", "d/dx(k du/dx)", "∂_x[k ∂_x u]"),
        r"\frac{\partial}{\partial x}\left(k \frac{\partial u}{\partial x}\right)",
    ],
    "dx(u^2)/2": ["(u^2)_x/2", "∂_x(u²)/2", r"\frac{\partial u^2}{\partial x}/2"],
    "nu*laplace(u)": [
        "ν∇²u",
        "νΔu",
        "ν ∆u",
        "nu ∇^2 u",
        r"\nu\nabla^2 u",
        r"\nu \Delta u",
        r"\nu\nabla^{2}{u}",
    ],
    "laplace(laplace(u))": ["∇⁴u", "Δ²u", "ΔΔu", r"\Delta^2 u"],
    "div(k*grad(u))": [
        "∇·(k∇u)",
        "∇.(k∇u)",
        "∇⋅(k ∇u)",
        r"\nabla\cdot(k\nabla u)",
        r"\operatorname{div}(k \nabla u)",
    ],
    "dot(b, grad(u))": [
        "b·∇u",
        "(b·∇)u",
        r"\left(\mathbf{b}\cdot\nabla\right)u",
        r"\mathbf{b} \cdot \nabla u",
        r"\vec b\cdot\nabla u",
    ],
    "dot(k*grad(u), grad(v))": ["k∇u·∇v"],
    "abs(grad(u))^2*u": ["|∇u|²u", r"\left|\nabla u\right|^2 u", r"\lvert\nabla u\rvert^{2}u"],
    "exp(-x)*u": ["e^{-x}u", r"\mathrm{e}^{-x} u", "e^(-x) u", r"\exp\{-x\}u", "e^-x*u"],
    "sqrt(2)*x": [r"\sqrt{2}x", r"\sqrt2 x", "√(2) x"],
    "x^(1/3)": [r"\sqrt[3]{x}", r"x^{1/3}", r"x^{\frac{1}{3}}"],
    "sin(x)^2*cos(y)": [r"\sin^2 x \cos y", "sin²(x) cos(y)", r"\sin^{2}(x)\cos{y}"],
    "phi_t + dx(u^2)": ["φₜ + (u²)ₓ"],
    "cos(α)*u_x": ["cos(α)u_x"],
    "grad(u)/k": ["∇u/k"],
    "log10(x)": [r"\log_{10} x"],
    "α*phi_x*epsilon": ["alpha φ_x ε", r"\alpha \varphi_{x} \varepsilon", "αϕ_x ϵ"],
    "T_inf + c0": [r"T_\infty + c₀", r"T_{\text{inf}} + c0"],
    "u_t = u_xx": [
        r"\begin{equation} u_t &= u_{xx}, \end{equation}",
        "$$u_t = u_{xx}$$",
        r"\begin{equation}\label{eq:heat} u_t = u_{xx}. \tag{2.1} \nonumber\end{equation}",
        r"u_t = u_{xx} \tag*{a} \notag",
        r"{\displaystyle u_{t}=u_{xx}\,.}",
    ],
    "u + v": [r"{\displaystyle u} + {\displaystyle v}"],
    "where(0 <= x < 1, 1, 0)": [r"where(0 \le x \lt 1, 1, 0)"],
}


@pytest.mark.parametrize(
    ("plain", "typed"), [(plain, t) for plain, texts in SPELLINGS.items() for t in texts]
)
def test_a_spelling_is_understood(plain, typed):
    assert understood(typed) == plain


def test_primes_where_there_is_one_coordinate():
    assert (
        understood(r"u'' + u′^2 + u^{\prime\prime\prime} = (k u')'", LINE)
        == "u_xx + u_x^2 + u_xxx = dx(k*u_x)"
    )


def test_a_greek_coordinate():
    typed = r"u_{\theta\theta} + \frac{\partial^2 u}{\partial \theta^2} + \partial_\theta u = \cos\theta"
    assert understood(typed, POLAR) == "u_θθ + u_θθ + u_θ = cos(θ)"


@pytest.mark.parametrize(
    ("typed", "question"),
    [
        *((text, "above or below") for text in ("1/2u", "1/2 u", "x/2π", "1/k(1 + x)", "1/x ∂u/∂x")),
        *((text, "part of the number") for text in ("2e-3u", "1d-3")),
        *(
            (text, "where does the argument end")
            for text in ("sin 2x", "sin x^2", "sin x/2", r"\sin\pi x", "√2x")
        ),
        *(
            (text, "where does the exponent end")
            for text in ("u^2m", "e^-k t", "e^2x", "2^k t", "u^m(1 - u)")
        ),
        *((text, "what is differentiated") for text in ("∂_x u^2", "∇u²", "∂_x(u + 1)^2", "Δu^3")),
        *((text, "how far does the derivative reach") for text in ("∂_x u v", "∇·k∇u", "∂_x f ∂_x u")),
        *(
            (text, "value at a point")
            for text in ("k(x)", "k(x, y)", "1.234(5)", "∂u/∂x(0)", "u[1 - u]", "(u)(0)")
        ),
        *(
            (text, "orders above and below")
            for text in ("∂²u/∂x", "∂u/∂x²", r"\frac{\partial u^2}{\partial x^2}")
        ),
        *((text, "operator is missing") for text in ("1 000", "x 2", "1.5 x 10^-3", "2\n u")),
        *((text, "is no field to take the Laplacian") for text in ("Δx", r"\Delta t", "Δk")),
        *((text, "a unit") for text in ("5 m", "u = 9.8 m/s^2", r"300\,\mathrm{K}")),
        *((text, "how far does") for text in ("∂_x k*u", "∂_x 1/u", "∂_x u·v", "∂/∂x (1 + u) ∂u/∂x")),
        *((text, "where does the argument end") for text in (r"\sin(2m + 1)\pi x", r"\sqrt x^2")),
        *((text, "write a power with") for text in ("2ˣ", "u²ₓ", "(1 + u)ᵐ")),
        ("u^(2)_x", "what is differentiated"),
        ("u''", "Write u_tt or u_xx or u_yy"),
        ("u^{(4)}", "derivative or a power"),
        (r"\sin^{-1} x", "inverse or the reciprocal"),
        (r"2\frac{1}{2}", "mixed number"),
        ("{u + v}k", "braces"),
        ("|2|x|-1|", "open or close"),
        ("∇×b", "curl"),
        ("(∂_t + b·∇)u", "expected a number"),
        ("(k + b·∇)u", "b·∇u"),
        ("(b·∇)u v", "how far does"),
        ("k*u/(2m) v", r"Write \(k\*u/\(2\*m\)\)\*v or k\*u/\(\(2\*m\)\*v\)"),
        *((text, "mixed number") for text in ("2½", "2 ½", r"2{\frac{1}{2}}")),
        *((text, "a factor or an exponent") for text in ("x½", "(1 + u)½")),
        *((text, "what does its dot mean") for text in (r"\dot{k}", r"\dot f", r"\ddot{x}")),
        *((text, "held fixed") for text in ("(∂u/∂x)_t", r"\left(\frac{\partial u}{\partial x}\right)_y")),
        *((text, "or does .* cancel") for text in (r"\frac{D u}{D t}", r"\frac{\delta f}{\delta u}")),
        *((text, "a remark") for text in (r"k \qquad (1-2)", r"k \quad x")),
        (r"\sin{\pi}x", "where does the argument end"),
        ("q\u0307", "without the dot"),
        ("∂u/∂v", "v is not a coordinate"),
        (r"|\mathbf{x}|", "define the vector"),
        (r"\phi + \varphi", "one thing"),
        (r"\hat{u}", r"\\hat is not read"),
        (r"\partail_t u", r"did you mean '\\partial'"),
        (r"{\partial u \over \partial t}", r"write \\frac\{a\}\{b\}"),
        *(
            (text, "under the key of its side")
            for text in (r"\left.\frac{\partial u}{\partial x}\right|_{x=0}", r"u_x\big|_{x=0}", "u|_{t = 0}")
        ),
        *((text, "in plain text") for text in (r"\int u", r"\overline{u}")),
        (r"u_{,x}", "only letters and digits"),
    ],
)
def test_two_meanings_get_a_question(typed, question):
    with pytest.raises(InputError, match=question):
        understood(typed)


@pytest.mark.parametrize(
    ("typed", "question"), [("f'", "no field"), ("k'", "no field"), ("u'(0)", "at a point")]
)
def test_a_prime_in_doubt_gets_a_question(typed, question):
    with pytest.raises(InputError, match=question):
        understood(typed, LINE)


@pytest.mark.parametrize(
    ("typed", "limit"),
    [
        *((start * 45 + "u" + end * 45, "nested") for start, end in ("[]", ("{2", "}"), "||", ("2(", "+1)"))),
        *((start * 45 + "u" + "}" * 45, "nested") for start in (r"\sqrt{", r"\frac{1}{", "e^{", r"\sin{")),
        *((start * 5000 + "u", "nested") for start in ("∇", "∂_x ", "sin ", "√", "∂", "Δ ")),
        (r"\frac{\partial " * 45 + "u" + r"}{\partial x}" * 45, "nested"),
        (r"\dot{" * 45 + "u" + "}" * 45, "nested"),
        ("∂_x^8(2" * 15 + "u" + ")" * 15, "order 8"),
        ("∂_x^999999999999 u", "order 8"),
        ("(2u)_" + "x" * 5000, "order 8"),
        ("∇⁸u+" * 1500 + "u", "longer"),
    ],
    ids=lambda text: text[:12],
)
def test_limits_hold(typed, limit):
    with pytest.raises(InputError, match=limit):
        understood(typed)


def random_tree(draw, depth):
    if not depth:
        leaf = draw.choice(["2", "0.5", "x", "k", "nu", "α", "u", "phi", "u_x", "u_xx", "phi_t", "v_xy"])
        return Node("number" if leaf[0].isdigit() else "name", 0, leaf)
    first, *rest = parts = tuple(random_tree(draw, draw.randrange(depth)) for _ in range(draw.choice([2, 3])))
    scaled = Node("product", 0, "", (Node("name", 0, "k"), first), ("*",))
    return draw.choice(
        [
            Node("sum", 0, "", parts, tuple(draw.choice("+-") for _ in rest)),
            Node("product", 0, "", parts, ("*",) * len(rest)),
            Node("product", 0, "", parts[:2], ("/",)),
            Node("power", 0, "", parts[:2]),
            Node("negate", 0, "", (first,)),
            call(draw.choice(["sin", "exp", "sqrt", "abs", "laplace"]), 0, first),
            call("dx", 0, scaled),
            call("div", 0, call("grad", 0, first)),
        ]
    )


UNICODE = {
    "names": {"nu": ["ν"], "phi": ["φ"], "α": ["alpha"], "phi_t": ["∂φ/∂t", "φ_t", "dφ/dt"]}
    | {"u_x": ["∂u/∂x", "uₓ", "du/dx"], "u_xx": ["∂²u/∂x²", "d²u/dx²"], "v_xy": ["∂²v/∂x∂y"]},
    "bracket": ["(@)", "[@]"],
    "minus": ["−"],
    "times": ["·", "×"],
    "/": ["(@)/(#)", "(@)÷(#)"],
    "power": ["(@)^(#)"],
    "sin": ["sin(@)"],
    "exp": ["e^(@)"],
    "sqrt": ["√(@)"],
    "abs": ["|(@)|"],
    "laplace": ["∇²(@)", "Δ(@)"],
    "dx": ["∂(@)/∂x", "∂_x(@)", "(@)_x", "d/dx(@)"],
    "div": ["∇·(@)"],
    "grad": ["∇(@)"],
}
LATEX = {
    "names": {"nu": [r"\nu "], "phi": [r"\phi "], "α": [r"\alpha "], "phi_t": [r"\phi_{t}", r"\dot{\phi}"]}
    | {"u_x": [r"\frac{\partial u}{\partial x}"], "u_xx": ["u_{xx}", r"\frac{\partial^2 u}{\partial x^2}"]},
    "bracket": [r"\left(@\right)", r"\Big[@\Big]", r"\{@\}"],
    "minus": ["-"],
    "times": [r"\cdot ", r"\times "],
    "/": [r"\frac{@}{#}", r"\dfrac{@}{#}"],
    "power": [r"\left(@\right)^{#}"],
    "sin": [r"\sin\left(@\right)"],
    "exp": ["e^{@}", r"\exp(@)"],
    "sqrt": [r"\sqrt{@}"],
    "abs": [r"\left|@\right|"],
    "laplace": [r"\nabla^2(@)", r"\Delta\left(@\right)"],
    "dx": [
        r"\frac{\partial}{\partial x}\left(@\right)",
        r"\partial_x(@)",
        r"\frac{\partial (@)}{\partial x}",
    ],
    "div": [r"\nabla\cdot\left(@\right)"],
    "grad": [r"\nabla(@)"],
}


def typed_as(node, style, draw):
    def bracketed(part, *loose):
        text = typed_as(part, style, draw)
        return draw.choice(style["bracket"]).replace("@", text) if part.kind in loose else text

    if not node.children:
        return draw.choice(style["names"].get(node.text, [node.text]))
    if node.kind == "negate":
        return style["minus"][0] + bracketed(node.children[0], "sum", "product")
    if node.kind == "sum":
        signs = ["", *(style["minus"][0] if sign == "-" else sign for sign in node.operators)]
        return " ".join(
            sign + bracketed(part, "sum") for sign, part in zip(signs, node.children, strict=True)
        )
    if "*" in node.operators:
        first, *rest = (bracketed(part, "sum", "product", "negate") for part in node.children)
        for before, part, text in zip(node.children, node.children[1:], rest, strict=False):
            # The sign stays before a number, and before a bracket that might hold arguments.
            may_omit = part.kind == "name" or (text[0] not in "([0123456789" and part.kind == "call")
            may_omit &= before.text not in ("laplace", "dx", "div", "sin")
            may_omit &= not text.startswith(("(", "|", "\\left"))
            may_omit |= part.kind == "sum" and before.text in ("k", "nu", "2")
            first += (draw.choice([" ", r"\,"]) if may_omit else draw.choice(style["times"])) + text
        return first
    form = draw.choice(style[node.text or "".join(node.operators) or node.kind])
    parts = [typed_as(part, style, draw) for part in node.children]
    return form.replace("@", parts[0]).replace("#", parts[-1])


@pytest.mark.parametrize("style", [None, UNICODE, LATEX], ids=["plain", "unicode", "latex"])
def test_a_random_tree_in_any_spelling_parses_to_itself(style):
    draw = random.Random(0)
    for _ in range(400):
        tree = random_tree(draw, 4)
        text = typed_as(tree, style, draw) if style else plain_text(tree)
        assert Source("text", text, NAMES).expression() == tree, text


def test_any_text_is_refused_cleanly_or_means_what_its_echo_means():
    pieces = [
        *"()[]{}|+-*/^_'·∂∇Δ√² dexuk2$",
        "sin",
        "dx",
        "du",
        "ν",
        r"\frac",
        r"\left(",
        r"\sqrt",
        r"\dot ",
    ]
    draw = random.Random(0)
    for _ in range(6000):
        source = Source("text", "".join(draw.choices(pieces, k=draw.randint(1, 7))), LINE)
        try:
            tree = source.expression()
        except InputError:
            continue
        assert Source("echo", source.understood()).expression() == tree, source.text
