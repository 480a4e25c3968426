"""The observed order of convergence, and whether it meets a demand."""

from collections.abc import Sequence
from itertools import pairwise
from math import log2

SLACK = 0.35
"""Orders are whole numbers or halves, so one this near to the demand is taken to meet it."""


def observed(
    errors: Sequence[float], floor: float, is_single: bool = False, is_adaptive: bool = False
) -> tuple[list[float], bool]:
    """The order between each run and the next, and whether they end because the error has sunk below
    `floor` and stopped falling: there rounding or the solver's own tolerances take over."""
    orders = [log2(max(coarse, 1e-16) / max(fine, 1e-16)) for coarse, fine in pairwise(errors)]
    for index, order in enumerate(orders):
        # Two errors of opposite sign cancel once, after which the sum falls again.
        stops = order < 0.5 and not (len(orders) > index + 1 and 0.7 < orders[-1] < 1.3 and not is_single)
        # Rounding grows with n, and bends the curve faster than an error of lower order can.
        bends = is_single and index > 0 and order < orders[index - 1] - 0.4 < 2.5
        bends |= is_adaptive and index > 0 and order < max(orders[:index]) - 0.5
        if errors[index] < 1e-11 or (errors[index] < floor and (stops or bends)):
            kept = orders[:index]
            has_felt_floor = len(kept) > 1 and kept[-1] < kept[-2]
            return kept[:-1] if has_felt_floor else kept, True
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
