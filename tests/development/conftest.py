import importlib.util
from importlib.resources import files
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.interpolate import RegularGridInterpolator

from pdesmith.development.draft import complete
from pdesmith.development.generators.choice import generate
from pdesmith.development.libraries import Library, read_profile
from pdesmith.development.task import TaskFile
from pdesmith.verification.sandbox import bubblewrap_works

ROD = """# A rod with given ends

```toml
equations = ["u_t + a*u_x = D*u_xx"]
parameters = { a = 0.5, D = 0.1 }
domain = { x = [0, 1], t = [0, 1] }
boundary = { "x-" = "u = 1", "x+" = "u = 0" }
initial = { u = "1 - x" }
algorithm = { cells = 32 }
```
"""
MODULE = """import numpy as np


def march(ends, n, times, speed, diffusivity, start, source, left, right):
    h = (ends[1] - ends[0]) / n
    x = ends[0] + h * (np.arange(n) + 0.5)
    steps = int(np.ceil((times[1] - times[0]) * 6 * diffusivity / h**2))
    dt = (times[1] - times[0]) / steps
    omega = 1 / (0.5 + 3 * diffusivity * dt / h**2)
    shares = np.array([[4], [1 + 3 * speed * dt / h], [1 - 3 * speed * dt / h]]) / 6
    f, frames = shares * start(x), [start(x)]
    for step in range(steps * (len(times) - 1)):
        t = times[0] + (step + 0.5) * dt
        f = f + omega * (shares * f.sum(0) - f) + dt * shares * source(t, x)
        entering = left(t, ends[0]) / 3 - f[2, 0], right(t, ends[1]) / 3 - f[1, -1]
        f[1], f[2] = np.roll(f[1], 1), np.roll(f[2], -1)
        f[1, 0], f[2, -1] = entering
        if (step + 1) % steps == 0:
            frames.append(f.sum(0))
    return x, np.array(frames)
"""
TESTER = """from solvers.rod import march


def solve(case):
    left, right = case.boundary["x-"]["u"], case.boundary["x+"]["u"]
    a, D = case.parameters["a"], case.parameters["D"]
    x, u = march(case.domain["x"], case.n, case.times, a, D, case.initial["u"], case.source["u"], left, right)
    return {"t": case.times, "x": x, "u": u}
"""


@pytest.fixture
def rod(tmp_path):
    """A small task, a sound answer as a model might write it, and a library with a file of the user's."""
    if not bubblewrap_works():
        pytest.skip("a model's code needs bubblewrap")
    (tmp_path / "rod.md").write_text(ROD)
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "notes.txt").write_text("mine")
    answer = {"solvers/rod.py": MODULE, "tester.py": TESTER}
    return SimpleNamespace(task=tmp_path / "rod.md", into=tmp_path / "lib", files=answer)


@pytest.fixture(scope="session")
def contents():
    return lambda root: {str(p.relative_to(root)): p.is_file() and p.read_bytes() for p in root.rglob("*")}


@pytest.fixture(scope="session")
def example():
    return lambda name: Path(str(files("pdesmith.examples") / f"{name}.md"))


class Tester:
    """A tester file, loaded into this process."""

    def __init__(self, path):
        specification = importlib.util.spec_from_file_location(path.stem, path)
        self.module = importlib.util.module_from_spec(specification)
        importlib.invalidate_caches()
        specification.loader.exec_module(self.module)

    def run(self, cells, times=None, dt=None, **parameters):
        case = self.module.written_case(cells)
        case.dt = dt
        case.times = case.times if times is None else np.array(times, float)
        case.parameters |= parameters
        return self.module.solve(case)

    @staticmethod
    def at(result, values, points):
        return RegularGridInterpolator((result["x"], result["y"]), values)(points)


@pytest.fixture(scope="session")
def generated(tmp_path_factory):
    """Generate a block's code without checking it. Tests share the library, so each kernel compiles once."""
    root = tmp_path_factory.mktemp("generated")

    def build(block, library="standalone"):
        target = Library(
            root,
            read_profile(library).model_copy(update={"package": f"unchecked_{library.replace('-', '_')}"}),
        )
        task = TaskFile("case", "case", "", None).with_block(block)
        change = complete(generate(task.block, target), task, task.block, target)
        for path, text in change.files.items():
            (root / path).parent.mkdir(exist_ok=True)
            (root / path).write_text(text, encoding="utf-8")
        return Tester(root / change.tester)

    return build
