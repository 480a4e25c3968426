"""One result of each kind, made once. Hostile text goes wherever a user's or a model's words can."""

import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import pdesmith
from pdesmith import Development, Problem, Verdict
from pdesmith.development.result import Turn
from pdesmith.verification.verdict import ErrorMap, Finding, SolverRun

HOSTILE = '</script></pre></math>"><b id="injected">$\\bad{$ {{ 7*7 }}'
VTK = """# vtk DataFile Version 4.2
test case
ASCII
DATASET RECTILINEAR_GRID
DIMENSIONS 3 2 1
X_COORDINATES 3 double
0 1 2
Y_COORDINATES 2 double
0 10
Z_COORDINATES 1 double
0
POINT_DATA 6
SCALARS u double 1
LOOKUP_TABLE default
0 1 2 10 11 12
"""
CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
]


@pytest.fixture(scope="session")
def hostile():
    return HOSTILE


@pytest.fixture(scope="session")
def heat():
    domain = {"x": [0, "pi"], "t": [0, 1]}
    problem = Problem(
        "u_t = dx(nu*u_x)",
        domain=domain,
        parameters={"nu": 1},
        boundary={"all": "u = 0"},
        initial={"u": "sin(x)"},
    )
    return pdesmith.solve(problem, frames=11)


@pytest.fixture(scope="session")
def diffusion():
    """A discovery of u_t = 0.1 u_xx from its closed form."""
    t, x = np.linspace(0, 1, 31), np.arange(32) * np.pi / 16
    u = sum(np.exp(-0.1 * k * k * t[:, None]) * np.sin(k * x + k * k) for k in (1, 2, 3))
    coordinates = {"t": ("t", t, {"units": "s"}), "x": ("x", x, {"units": "m"})}
    return pdesmith.discover(xr.Dataset({"u": (("t", "x"), u, {"units": "K"})}, coordinates))


@pytest.fixture(scope="session")
def verdict(heat):
    nodes = {"t": np.linspace(0, 1, 3), "x": np.linspace(0, 3, 4)}
    return Verdict(
        "failed",
        HOSTILE,
        order=3.0,
        findings=(Finding("crash", f"first\n{HOSTILE}"),),
        notes=(HOSTILE,),
        runs=(
            SolverRun(HOSTILE, 8, 0.8, 0.1),
            SolverRun(HOSTILE, 16, 0.1, 0.1),
            SolverRun(HOSTILE, 32, None, 0.1),
        ),
        _error_map=ErrorMap(HOSTILE, nodes, np.outer(*nodes.values())),
        _problem=heat.problem,
    )


@pytest.fixture(scope="session")
def development(verdict):
    return Development(
        "rejected",
        HOSTILE,
        "lib",
        verdict=replace(verdict, _error_map=None),
        patch=f"--- a/{HOSTILE}\n+++ b/{HOSTILE}\n@@ -1 +1,2 @@\n-old\n+new\n+{HOSTILE * 5}\n",
        turns=(Turn("generator", HOSTILE), Turn("checker", str(verdict))),
        proposed_guidelines=(HOSTILE,),
        proposer=HOSTILE,
        _vtk=VTK,
        _equations=("u_t = u_xx", HOSTILE),
    )


@pytest.fixture(scope="session")
def browse(tmp_path_factory):
    """What Chromium makes of some pages: by name and width, what ``browser.html`` saw."""
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("no Chromium is on PATH")

    def run(pages):
        folder = tmp_path_factory.mktemp("browser")
        (folder / "pages.js").write_text(f"const PAGES = {json.dumps(pages)};")
        start = Path(shutil.copy(Path(__file__).with_name("browser.html"), folder))
        command = [
            program,
            *CHROMIUM_FLAGS,
            f"--user-data-dir={folder / 'profile'}",
            "--dump-dom",
            start.as_uri(),
        ]
        dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=180).stdout
        return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.S)[1]))

    return run
