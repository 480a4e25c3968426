"""Discovery from scattered samples, and from grids with gaps and outliers, beside the full grid."""

import time

import numpy as np
import pandas as pd

import pdesmith

SEEDS = range(5)


def burgers(t, x):
    """By the Cole-Hopf transform of two decaying modes."""
    waves = [(k, a * np.exp(-0.3 * k * k * t), k * x + phase) for k, a, phase in [(1, 0.9, 0), (2, 0.5, 1)]]
    heat = 1.7 + sum(a * np.cos(angle) for _, a, angle in waves)
    return 0.6 * sum(k * a * np.sin(angle) for k, a, angle in waves) / heat


def kdv(t, x):
    """Two solitons that pass through each other."""
    t = t - 1
    return (
        12
        * (3 + 4 * np.cosh(2 * x - 0.8 * t) + np.cosh(4 * x - 6.4 * t))
        / (3 * np.cosh(x - 2.8 * t) + np.cosh(3 * x - 3.6 * t)) ** 2
    )


LAWS = {burgers: {"u*u_x": -1, "u_xx": 0.3}, kdv: {"u*u_x": -0.6, "u_xxx": -0.1}}
RANGES = {burgers: (0, 2 * np.pi), kdv: (-6, 6)}


def full(law, noise, random):
    t, x = np.linspace(0, 2, 151), np.linspace(*RANGES[law], 256)
    u = law(t[:, None], x)
    return {"u": u + noise * u.std() * random.normal(size=u.shape), "t": t, "x": x}


def scattered(law, noise, random):
    t, x = random.uniform(0, 2, 5000), random.uniform(*RANGES[law], 5000)
    u = law(t, x)
    return pd.DataFrame({"t": t, "x": x, "u": u + noise * u.std() * random.normal(size=u.shape)})


def damaged(law, noise, random):
    """30% of the values are missing, and 1% are off by 2 to 10 standard deviations."""
    data = full(law, noise, random)
    u, chance = data["u"], random.random(data["u"].shape)
    u += (chance > 0.99) * u.std() * random.uniform(2, 10, u.shape) * random.choice([-1, 1], u.shape)
    u[chance < 0.3] = np.nan
    return data


def measure(law, sampling, noise):
    errors, began = [], time.process_time()
    for seed in SEEDS:
        result = pdesmith.discover(sampling(law, noise, np.random.default_rng(seed)))
        found = {term["term"]: term["coefficient"] for term in result.terms}
        if result.ok and found.keys() == LAWS[law].keys():
            errors.append(max(abs(found[term] / value - 1) for term, value in LAWS[law].items()))
    return errors, time.process_time() - began


def main():
    print("| Data | Noise | Exact and accepted | Largest error | Time over the full grid's |")
    print("|---|---|---|---|---|")
    for law, sampling, noise in [(burgers, scattered, 0.05), (kdv, damaged, 0), (kdv, damaged, 0.05)]:
        (errors, seconds), (_, plain) = measure(law, sampling, noise), measure(law, full, noise)
        print(
            f"| {law.__name__}, {sampling.__name__} | {noise:.0%} | {len(errors)} of {len(SEEDS)} "
            f"| {max(errors, default=np.nan):.1e} | {seconds / plain:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
