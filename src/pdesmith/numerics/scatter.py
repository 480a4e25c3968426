"""Points with no pattern that a formula could share, the same in every run."""

import math
from functools import cache
from random import Random

import numpy as np

from pdesmith.numerics import Array


@cache
def scatter(*shape: int) -> Array:
    """Uniform in [0, 1). Loading NumPy's own generator would add 3 MB to every solve."""
    draw = Random(0).random
    values = np.reshape([draw() for _ in range(math.prod(shape))], shape)
    values.flags.writeable = False
    return values
