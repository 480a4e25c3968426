"""Draws the README's picture: ``python docs/picture.py``."""

import tempfile
from pathlib import Path

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

import pdesmith
from pdesmith.examples import catalogue

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    catalogue()["burgers_data"].write(folder / "data.nc")
    clean = xr.load_dataset(folder / "data.nc").u
    noisy = clean + 0.1 * float(clean.std()) * np.random.default_rng(0).standard_normal(clean.shape)
    found = pdesmith.discover(noisy, out=folder / "found", report=False)
    solution = pdesmith.solve(folder / "found/problem.toml", rtol=1e-4, frames=len(clean))
    solved = solution.to_xarray().u

figure = Figure(figsize=(9.5, 2.9), layout="constrained")
left, right = figure.subplots(1, 2)
left.pcolormesh(noisy.x, noisy.t, noisy, cmap="RdBu_r")
left.set(title="Data with 10% noise", xlabel="x", ylabel="t")
for frame, colour in zip((10, 45, 100), ("#1f6fb2", "#d1791a", "#17703a"), strict=True):
    right.plot(noisy.x, noisy[frame], ".", color=colour, markersize=2.5, alpha=0.5)
    right.plot(solved.x, solved[frame], color=colour, label=f"t = {float(clean.t[frame]):g}")
right.set(title=f"{found.status}, and solved: {str(found).splitlines()[1].strip()}", xlabel="x", ylabel="u")
right.title.set_fontsize(10)
left.title.set_fontsize(10)
right.legend(frameon=False)
figure.savefig(Path(__file__).with_name("picture.png"), dpi=100)
