from fractions import Fraction

import pytest

from pdesmith.data.units import unit_text


@pytest.mark.parametrize(
    ("powers", "text"),
    [
        ({"m": 2, "s": -1}, "m^2/s"),
        ([("m/s", 1), ("s", -1), ("m/s", -1), ("m", 2)], "m^2/s"),
        ([("m/s", 1), ("m s-1", -1)], "1"),
        ({"hours since 2020-01-01": -1, "-": 1}, "1/h"),
        ({"kg/m³": Fraction(1, 2), "meters": 1}, "kg^(1/2)/m^(1/2)"),
        ({"W/(m K)": 1, "1/s": 1}, "W/(m K s)"),
        ({"W/m/K": -1}, "m K/W"),
        ({"mm": 1, "m": -1, "°C": 1}, "mm °C/m"),
        ({"uM": 1, "um": 1, "mS": 1, "ms": -1}, "uM µm mS/ms"),
        ({"10^3 cells": -2}, "1/(10^3 cells)^2"),
    ],
)
def test_products(powers, text):
    assert unit_text(powers) == text
