"""The observed order of convergence, and whether it meets a demand."""

from collections.abc import Sequence
from itertools import pairwise
from math import log2

SLACK = 0.35
"""Orders are whole numbers or halves, so one this near to the demand is taken to meet it."""


def observed(errors: Sequence[float], floor: float) -> tuple[list[float], bool]:
    """The order between each run and the next, and whether they end because the error has sunk below
    `floor` and stopped falling: there rounding or the solver's own tolerances take over."""
    orders: list[float] = []
    for coarse, fine in pairwise(errors):
        order = log2(max(coarse, 1e-16) / max(fine, 1e-16))
        if coarse < 1e-11 or (order < 0.5 and coarse < floor):
            if len(orders) > 1 and orders[-1] < orders[-2]:
                orders.pop()  # it already felt the floor
            return orders, True
        orders.append(order)
    return orders, False


def meets(orders: Sequence[float], is_at_floor: bool, demand: float, is_last_word: bool) -> bool | None:
    """None while another run could change the answer."""
    if is_at_floor:
        return not orders or orders[-1] >= demand - SLACK
    if len(orders) < 2:
        return None
    before, now = orders[-2:]
    # A small error of lower order hides behind a larger one, and shows as a drift away from the demand.
    is_drifting = abs(now - demand) > max(0.03, 0.9 * abs(before - demand)) and now < demand + 0.5
    if min(before, now) >= demand - SLACK and not is_drifting and now > demand - 0.15:
        return True
    if max(before, now) < demand - SLACK and now < before + 0.05 and now > 0.3:
        return False
    if not is_last_word:
        return None
    return True if typical(orders) >= demand - SLACK else None if now > before + 0.1 else False


def typical(orders: Sequence[float]) -> float:
    """The last order, or a mean where they go up and down, as with times rounded to whole steps."""
    if len(orders) > 3 and min(orders[-2:]) < 0.5 < max(orders[-4:-2]) - 1:
        return sum(orders[-4:]) / 4
    if len(orders) > 2 and (orders[-1] - orders[-2]) * (orders[-2] - orders[-3]) < 0:
        return (orders[-1] + orders[-2]) / 2
    return orders[-1]
