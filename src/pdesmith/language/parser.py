"""Tokens to a syntax tree, by recursive descent. Each notation becomes nodes of the one grammar."""

import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace

from pdesmith.language import products
from pdesmith.language.calculus import MAX_ORDER
from pdesmith.language.functionals import KINDS
from pdesmith.language.products import Ending
from pdesmith.language.tokens import BRACKETS, TextError, Token, after_exponent, closing_brackets
from pdesmith.language.tree import FRACTIONAL, Kind, Node, call, notation
from pdesmith.language.vocabulary import VECTOR_OPERATORS, Vocabulary, is_operator

MAX_NESTING = 40
MATERIAL = "Write it out, as in u_t + b·∇u for Du/Dt"
_ARGUMENT_BRACKETS = ("(", "[", "{", "\\{")
_DERIVATIVES = "write a derivative as ∂u/∂x, ∂²u/∂x², ∂_x u or u_x"


class Parser:
    def __init__(self, tokens: list[Token], vocabulary: Vocabulary) -> None:
        self.tokens, self.vocabulary = tokens, vocabulary
        self.closing = closing_brackets(tokens)
        self.index = self.depth = 0
        self.in_bars = False
        self.ending = Ending.CLOSED
        """Of the factor that was read last."""

    def expression(self) -> Node:
        tree = self.disjunction()
        if self.next.text == "=":
            raise self.error("a value belongs here, not an equation; keep the right side")
        self.expect("")
        return tree

    def equation(self) -> tuple[Node, Node]:
        left = self.disjunction()
        self.expect("=")
        if self.next.text == "=":
            raise self.error("write an equation with one '='")
        right = self.disjunction()
        self.expect("")
        return left, right

    @property
    def next(self) -> Token:
        return self.peek(0)

    def peek(self, ahead: int) -> Token:
        return self.tokens[min(self.index + ahead, len(self.tokens) - 1)]

    def pop(self) -> Token:
        self.index += 1
        return self.peek(-1)

    def take(self, *signs: str) -> str | None:
        return self.pop().text if self.next.text in signs and self.next.kind in ("sign", "end") else None

    def error(self, message: str) -> TextError:
        return TextError(message, self.next.start)

    def expect(self, sign: str) -> None:
        if self.take(sign) is not None:
            return
        found = self.next
        if found.kind in ("subscript", "primes"):
            message = "this must follow a name or a bracket, as in u_x^2 or (u^2)_x"
        elif found.text == ",":
            message = "unexpected comma; write decimals with a point"
        elif sign in BRACKETS:
            message = "a group in braces belongs here, as in \\frac{a}{b}"
        elif sign not in ("", "="):
            message = "only <, <=, > and >= compare" if found.text == "=" else "a closing bracket is missing"
        elif found.text in BRACKETS.values():
            message = "this bracket was never opened"
        elif found.text == "^":
            message = "what is raised to this power? Use brackets"
        else:
            message = "an equation needs '='; write ... = 0" if sign else "one '=' too many"
        raise self.error(message)

    def chain(self, kind: Kind, operand: Callable[[], Node], *signs: str) -> Node:
        children, operators = [operand()], []
        while sign := self.take(*signs):
            operators.append(sign)
            children.append(operand())
        return Node(kind, children[0].start, "", (*children,), (*operators,)) if operators else children[0]

    def disjunction(self) -> Node:
        return self.chain("or", self.conjunction, "or")

    def conjunction(self) -> Node:
        return self.chain("and", self.comparison, "and")

    def comparison(self) -> Node:
        return self.chain("comparison", self.sum, "<", "<=", ">", ">=")

    def sum(self) -> Node:
        return self.chain("sum", self.product, "+", "-")

    def product(self, explicit: tuple[str, ...] = ("*", "·", "/")) -> Node:
        factors, signs = [self.signed()], list[str]()
        while (sign := self.take(*explicit)) or self.begins_factor():
            is_function = self.next.kind == "name" and self.vocabulary.is_function(self.next.text)
            ahead = self.tokens[self.index : self.index + 8]
            if not sign and signs[-1:] == ["/"] and self.next.kind != "number":
                question = products.above_or_below(factors, signs, self.signed(), self.vocabulary)
                raise TextError(question, ahead[0].start)
            if not sign:
                products.check_adjacent(self.ending, self.peek(-1), ahead, is_function)
            else:
                products.check_signed(self.ending, factors[-1], self.peek(-1), is_function, self.vocabulary)
            signs.append(sign or "*")
            factors.append(self.signed())
        return products.product_of(factors, signs, self.vocabulary)

    def begins_factor(self) -> bool:
        return self.next.begins_factor and not (self.in_bars and self.next.text == "|")

    def signed(self) -> Node:
        start = self.next.start
        self.descend()
        if sign := self.take("+", "-"):
            node = self.signed() if sign == "+" else Node("negate", start, children=(self.signed(),))
        else:
            node = self.atom()
            if self.next.kind in ("primes", "subscript"):
                node = self.marked(node)
            if self.take("^"):
                node = self.power(node, start)
        self.depth -= 1
        return node

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise self.error(f"nested more than {MAX_NESTING} deep; use [definitions]")

    def power(self, base: Node, start: int) -> Node:
        first, is_e = self.next, base == Node("name", 0, "e") and not self.vocabulary.is_literal
        if first.text != "{":
            exponent = self.signed()
            if self.peek(-1).kind in ("primes", "subscript"):
                raise TextError(products.OPERAND, self.peek(-1).start)
        elif [self.peek(1).text, self.peek(3).text, self.peek(4).text] == ["(", ")", "}"]:
            raise self.error("is this a derivative or a power? Write u_xxxx or u^4")
        else:
            exponent = self.bracketed()
        if self.ending not in (Ending.FUNCTION, Ending.OPERATOR) and first.typed[0] not in "({[⁻⁰¹²³⁴⁵⁶⁷⁸⁹":
            is_exponential = is_e or first.text == "-" or base.kind == "number"
            usual = Ending.WHOLE_EXPONENT if exponent.kind == "number" else Ending.EXPONENT
            is_scale = base.text == "10" and self.peek(-1).kind == "number"
            self.ending = usual if is_scale or not is_exponential else Ending.EXPONENTIAL
        if is_e and "e" in self.vocabulary.declared:
            if first.text == "{" and exponent.kind != "number":
                raise TextError("is this the declared e, or Euler's? Write e^(...) or exp(...)", start)
        elif is_e and (first.text == "{" or not self.vocabulary.is_free("e")):
            return call("exp", start, exponent)
        return Node("power", start, children=(base, exponent))

    def atom(self) -> Node:
        token = self.next
        if token.kind == "name":
            return self.named()
        if token.kind == "number":
            self.ending = Ending.CLOSED
            return Node("number", token.start, self.pop().text)
        if not token.begins_factor:
            found = repr(token.typed) if token.text else "the end"
            raise self.error(f"expected a number, a name or a bracket, but found {found}")
        match token.text:
            case "∂":
                return self.partial()
            case "∇" | "Δ":
                return self.nabla()
            case "\\frac":
                return self.fraction()
            case "√" | "\\sqrt":
                return self.root()
            case "\\dot" | "\\ddot":
                return self.dotted()
            case "(" if [self.peek(ahead).text for ahead in (2, 3, 4)] == ["·", "∇", ")"]:
                return self.advection()
            case "(" if self.begins_fractional():
                return self.fractional()
            case "|" | "\\lvert":
                return call("abs", token.start, self.bracketed())
        node = self.bracketed()
        if token.text == "{" and node.kind in ("sum", "product", "negate") and self.peek(-2).text != ")":
            is_whole = node.kind != "sum" and self.next.text != "^"
            if not is_whole and self.next.text != "}":  # LaTeX does not print them
                raise TextError("are these braces meant as brackets? Write round ones", token.start)
        return node

    def items(self, later: Callable[[], Node] | None = None) -> tuple[Node, ...]:
        """What stands between the next bracket and its partner. `later` reads all but the first."""
        opening, outside = self.pop().text, self.in_bars
        self.in_bars = opening == "|"
        items = [self.disjunction()]
        while self.take(","):
            items.append((later or self.disjunction)())
        self.expect(BRACKETS.get(opening, "|"))
        self.in_bars, self.ending = outside, Ending.CLOSED
        return tuple(items)

    def place(self) -> Node:
        """In a functional: a coordinate with its value, as in ``x = 0``, or a side such as ``z+``."""
        if self.next.kind == "name" and self.peek(1).text in ("+", "-") and self.peek(2).text == ")":
            return Node("name", self.next.start, self.pop().text + self.pop().text)
        return self.chain("comparison", self.sum, "=")

    def bracketed(self) -> Node:
        start, items = self.next.start, self.items()
        return items[0] if len(items) == 1 else Node("tuple", start, children=items)

    def latex_argument(self) -> Node:
        if self.next.text == "{":
            return self.bracketed()
        if self.next.kind not in ("name", "number") or len(self.next.text) > 1:
            self.expect("{")
        self.ending = Ending.CLOSED
        return Node("name" if self.next.kind == "name" else "number", self.next.start, self.pop().text)

    def named(self) -> Node:
        token, names = self.pop(), self.vocabulary
        if self.next.text == "(" and not names.is_factor(token.text):
            node = call(token.text, token.start, *self.items(self.place if token.text in KINDS else None))
            self.ending = products.ending_of_call(node, names)
            return node
        if names.is_function(token.text):
            past = self.tokens[after_exponent(self.tokens, self.index)]
            if past.begins_factor:
                exponent = self.whole_exponent()
                node = self.applied(token.text, token.start)
                raised = Node("power", token.start, children=(node, Node("number", token.start, exponent)))
                return raised if exponent else node
            is_negative = past.text == "^" and "-" in (self.peek(1).text, self.peek(2).text)
            if is_negative and not names.is_literal:
                raise self.error("is this the inverse or the reciprocal? Write asin(x) or 1/sin(x)")
        is_value = names.is_factor(token.text) or names.is_free(token.text)
        self.ending = Ending.CLOSED if is_value else Ending.FIELD
        return Node("name", token.start, token.text)

    def applied(self, name: str, start: int) -> Node:
        """A function of what follows, in brackets or bare."""
        if self.next.text not in _ARGUMENT_BRACKETS:
            return call(
                name, start, self.operand(Ending.OPERATOR if name in VECTOR_OPERATORS else Ending.FUNCTION)
            )
        is_invisible = self.next.text == "{" and self.peek(1).text != "("
        items = self.items()
        if is_invisible and self.next.text == "^":
            raise self.error(products.ARGUMENT)
        is_list = len(items) == 1 and items[0].kind == "tuple" and name not in ("abs", "div")
        node = call(name, start, *(items[0].children if is_list else items))
        self.ending = products.ending_of_call(node, self.vocabulary, is_invisible and name != "sqrt")
        return node

    def operand(self, ending: Ending) -> Node:
        """The one factor that a function or an operator acts on."""
        is_closed = self.next.text in (*BRACKETS, "|")
        self.descend()
        node = self.bracketed() if self.next.text == "{" else self.atom()
        if self.next.kind in ("primes", "subscript"):
            node = self.marked(node)
        self.depth -= 1
        if self.next.text == "^":
            raise self.error(products.OPERAND if ending is Ending.OPERATOR else products.ARGUMENT)
        self.ending = Ending.BRACKETED_OPERATOR if is_closed and ending is Ending.OPERATOR else ending
        return node

    def whole_exponent(self) -> str:
        """The digits of ``^2`` or ``^{2}``, or none."""
        end = after_exponent(self.tokens, self.index)
        digits = "".join(token.text for token in self.tokens[self.index : end] if token.kind == "number")
        self.index = end
        return digits

    def order(self) -> int:
        """Of a derivative. Text copied from a page has lost the height of it: ``∂2u``."""
        start, is_flat = self.next.start, self.next.text.isdigit() and not self.next.gap
        digits = self.pop().text if is_flat else self.whole_exponent() or "1"
        if len(digits) > 1 or not 0 < int(digits) <= MAX_ORDER:
            raise TextError(f"derivatives are limited to order {MAX_ORDER}", start)
        return int(digits)

    def root(self) -> Node:
        token = self.pop()
        if token.text == "√":
            return self.applied("sqrt", token.start)
        if self.next.text == "(":
            return call("sqrt", token.start, self.bracketed())
        if self.next.text != "[":
            if self.peek(1).text == "^":
                raise self.error(products.ARGUMENT)
            return call("sqrt", token.start, self.latex_argument())
        exponent = _quotient(Node("number", token.start, "1"), self.bracketed())
        return Node("power", token.start, children=(self.latex_argument(), exponent))

    def fraction(self) -> Node:
        start = self.pop().start
        below = self.closing.get(self.index, len(self.tokens)) - self.index + 1
        if self.peek(1).text == self.peek(below + 1).text == "∂" and self.peek(below + 2).kind == "name":
            self.expect("{")
            self.expect("∂")
            order = self.order()
            operand = None if self.next.text == "}" else self.product()
            self.expect("}")
            self.expect("{")
            letters = self.differentials(order)
            if not self.take("}"):
                raise self.error(f"the orders above and below differ; {_DERIVATIVES}")
            return self.derivative(operand, letters, start)
        mark = self.peek(1).text
        is_repeated = mark == self.peek(below + 1).text and self.peek(below + 2).kind == "name"
        if is_repeated and mark in ("D", "d", "δ", "delta"):
            raise TextError(f"is this a derivative, or does {mark} cancel? {MATERIAL}", start)
        return replace(_quotient(self.latex_argument(), self.latex_argument()), start=start)

    def partial(self) -> Node:
        start = self.pop().start
        order = self.order()
        if self.next.kind == "subscript":
            letters = self.vocabulary.letters(self.pop().text)
            order = order if order > 1 or self.next.text != "^" else self.order()
            if len(letters) > 1 and order not in (1, len(letters)):
                raise TextError(f"the order and the subscript differ; {_DERIVATIVES}", start)
            return self.derivative(None, letters if len(letters) > 1 else letters * order, start)
        operand = None if self.next.text == "/" else self.product(explicit=())
        if not self.take("/"):
            raise TextError(_DERIVATIVES, start)
        return self.derivative(operand, self.differentials(order), start)

    def differentials(self, order: int) -> str:
        """The letters of a denominator such as ``∂x²∂y``."""
        letters, start = "", self.next.start
        while len(letters) < order and self.take("∂"):
            name = re.fullmatch(r"([^\W\d_])([2-9]?)", self.vocabulary.letters(self.next.text))
            if not name:
                raise self.error(f"a coordinate belongs here; {_DERIVATIVES}")
            self.pop()
            letters += name[1] * (int(name[2]) if name[2] else self.order())
        if len(letters) != order:
            raise TextError(f"the orders above and below differ; {_DERIVATIVES}", start)
        return letters

    def derivative(self, operand: Node | None, letters: str, start: int) -> Node:
        """Without an operand in its numerator, it acts on what follows."""
        self.check_letters(letters, start)
        if operand is None:
            operand = self.operand(Ending.OPERATOR)
        else:
            self.ending = Ending.FIELD
        return self.differentiated(operand, letters, start)

    def nabla(self) -> Node:
        token = self.pop()
        order = self.order() * (2 if token.text == "Δ" else 1)
        names = ["div" if self.take("·") else "grad"] if order == 1 else ["laplace"] * (order // 2)
        if (order > 1 and order % 2) or not self.next.begins_factor:
            raise TextError("write ∇u, b·∇u, ∇·(k∇u) or ∇²u, and a curl by its components", token.start)
        node = self.operand(Ending.OPERATOR)
        for name in names:
            node = notation(name, token.start, node)
        return self.within_order(node)

    def begins_fractional(self) -> bool:
        minus, name, *ending = (self.peek(ahead).text for ahead in range(1, 5))
        is_operator = name in ("laplace", "Δ", "Delta") and not self.vocabulary.spelling(name)
        return minus == "-" and is_operator and ending == [")", "^"]

    def fractional(self) -> Node:
        """``(-Δ)^s u``"""
        start = self.next.start
        self.index += 5
        self.descend()
        power = self.atom()
        self.depth -= 1
        self.take("*", "·")
        return call(FRACTIONAL, start, self.operand(Ending.OPERATOR), power)

    def advection(self) -> Node:
        """``(v·∇)c``"""
        start, velocity = self.pop().start, self.atom()
        for sign in "·∇)":
            self.expect(sign)
        gradient = notation("grad", start, self.operand(Ending.OPERATOR))
        if products.is_normal(velocity, self.vocabulary):
            return products.along_normal(gradient, self.vocabulary)
        return call("dot", start, velocity, gradient)

    def dotted(self) -> Node:
        """A dot is a time derivative on a field. Elsewhere it may be part of a name, as of a heat source."""
        dot, node = self.pop(), self.latex_argument()
        if node.kind == "name" and not self.vocabulary.may_be_field(node.text):
            message = f"{node.text} is no field, so what does its dot mean? For a source or a rate write "
            raise TextError(
                f"{message}{node.text} without the dot; for its derivative, dt({node.text})", dot.start
            )
        self.ending = Ending.FIELD
        return self.differentiated(node, "t" * dot.text.count("d"), dot.start)

    def marked(self, node: Node) -> Node:
        """With its primes, or with the subscript after its bracket."""
        before, mark, coordinates = self.peek(-1), self.pop(), self.vocabulary.coordinates
        if mark.kind == "subscript":
            if before.text not in (")", "]", "\\}") and node.kind != "name":
                raise TextError("a subscript must follow a name or a bracket, as in (u^2)_x", mark.start)
            inside = self.tokens[bisect_left(self.tokens, node.start, key=lambda t: t.start) : self.index]
            if node.kind == "name" and sum(token.text == "∂" for token in inside) > 1:
                message = f"is {mark.text} held fixed, or is this another derivative? Write {node.text} or "
                raise TextError(f"{message}{node.text}{mark.text}", mark.start)
            return self.differentiated(node, self.vocabulary.letters(mark.text), node.start)
        if len(coordinates) != 1:
            options = " or ".join(f"u_{letter * len(mark.text[:MAX_ORDER])}" for letter in coordinates or "x")
            raise TextError(f"along which coordinate is this prime? Write {options}", mark.start)
        if not node.children and (node.kind == "number" or not self.vocabulary.may_be_field(node.text)):
            message = (
                f"{node.text} is no field, so what does its prime mean? Write d{coordinates[0]}({node.text})"
            )
            raise TextError(f"{message}, or give {node.text}' a name of its own", mark.start)
        self.ending = Ending.FIELD if before.kind == "name" else Ending.CLOSED
        return self.differentiated(node, coordinates[0] * len(mark.text), node.start)

    def differentiated(self, node: Node, letters: str, start: int) -> Node:
        """A field takes subscripts, and anything else ``dx(...)``."""
        names = self.vocabulary
        self.check_letters(letters, start)
        if node.kind == "name" and names.may_be_field(node.text):
            name = node.text + (letters if names.is_derivative(node.text) else f"_{letters}")
            if name not in names.declared:
                return Node("name", start, name)
        if "n" in letters:
            raise TextError("only a field has a normal derivative; write it out", start)
        for letter in letters:
            node = notation(f"d{letter}", start, node)
        return self.within_order(node)

    def check_letters(self, letters: str, start: int) -> None:
        coordinates = self.vocabulary.coordinates
        if len(letters) > MAX_ORDER:
            raise TextError(f"derivatives are limited to order {MAX_ORDER}", start)
        if foreign := [letter for letter in letters if letter not in (*coordinates, "n")]:
            known = ", ".join(coordinates) or "none"
            raise TextError(f"{foreign[0]} is not a coordinate; the coordinates are {known}", start)

    def within_order(self, node: Node) -> Node:
        """An order stands for so many nested calls, which the count of brackets does not see."""

        def operators(part: Node) -> int:
            own = part.kind == "call" and is_operator(part.text, self.vocabulary.coordinates)
            return own + max(map(operators, part.children), default=0)

        if operators(node) > MAX_ORDER:
            raise TextError(f"derivatives are limited to order {MAX_ORDER}", node.start)
        return node


def _quotient(above: Node, below: Node) -> Node:
    return Node("product", above.start, "", (above, below), ("/",))
