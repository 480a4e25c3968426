"""Save what the installed release reads and writes, in a new folder: python record.py FOLDER

Name the folder after the version. It needs every extra and bubblewrap. Scripted replies stand in for models.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import surface

import pdesmith
from pdesmith.examples import catalogue
from pdesmith.jobs.analyst import analyse
from pdesmith.llm import Call, Reply
from pdesmith.llm.scripted import Script

RING = """equations = ["u_t + a*u_x = nu*u_xx"]
parameters = { a = 1, nu = 0.1 }
domain = { x = [0, "2*pi"], t = [0, 1] }
boundary = { x = "periodic" }
initial = { u = "sin(x) + cos(2*x) + sin(3*x)" }
"""
ROD = """equations = ["u_t + a*u_x = D*u_xx"]
parameters = { a = 0.5, D = 0.1 }
domain = { x = [0, 1], t = [0, 1] }
boundary = { "x-" = "u = 1", "x+" = "u = 0" }
initial = { u = "1 - x" }
"""
SOLVER = """import numpy as np


def solve(case):
    x, dx = np.linspace(*case.domain["x"], case.n, endpoint=False, retstep=True)
    a, nu = case.parameters["a"], case.parameters["nu"]
    frames = [u := case.initial["u"](x)]
    for start, end in zip(case.times, case.times[1:]):
        times, dt = np.linspace(start, end, 1 + case.n**2 // 64, endpoint=False, retstep=True)
        for t in times:
            left, right = np.roll(u, 1), np.roll(u, -1)
            rate = nu * (left - 2 * u + right) / dx**2 - a * (right - left) / (2 * dx)
            u = u + dt * (rate + case.source["u"](t, x))
        frames.append(u)
    return {"t": case.times, "x": x, "u": np.array(frames)}
"""
RUFF = """exclude = ["*"]  # saved as the release wrote them
cache-dir = "../../../.ruff_cache"
"""
MODULE = {
    "solvers/ring.py": SOLVER.replace("def solve", "def march"),
    "tester.py": "from solvers.ring import march\n\n\ndef solve(case):\n    return march(case)\n",
}


def task(title, problem):
    return f"# {title}\n\n```toml\n{problem}algorithm = {{ cells = 32 }}\n```\n"


INPUTS = {
    "ring.toml": RING,
    "disk.toml": 'equations = ["-laplace(u) = 4"]\ndomain = { region = "disk(0, 0, 1)" }\n'
    'boundary = { all = "u = 0" }\nexact = { u = "1 - x^2 - y^2" }\n',
    "rod.toml": ROD,
    "sound.py": SOLVER,
    "faulty.py": SOLVER.replace("nu * (", "2 * nu * ("),
    "ring.md": task("Drift and diffusion on a ring", RING),
    "rod.md": task("A rod with given ends", ROD),
    "growth.md": task("Growth along a rod", ROD.replace("D*u_xx", "D*u_xx + u*(1 - u)")),
    "profile.toml": 'extends = "standalone"\npackage = "flows"\ntests = "checks"\n',
    "table.csv": "time (s),angle (rad)\n" + "".join(f"{k / 10},{np.sin(k / 10):.4f}\n" for k in range(12)),
}
# Each leaves runs/NAME.
RUNS = {
    "solve": "solve ring.toml --rtol 1e-8 --points 41 --frames 31",
    "elements": "solve disk.toml --points 9 --vtk",
    "sweep": "solve ring.toml --sweep nu=0.1,0.2 --points 9 --frames 3",
    "discover": "discover runs/solve/solution.nc",
    "verify": "verify sound.py ring.toml",
    "verify_faulty": "verify faulty.py ring.toml",
    "develop": "develop rod.md --into library",
    "analyst": "analyst sine",
    "trials": "trials rod.md --library profile.toml -n 1",
}
# Only the answers of these are kept.
ANSWERS = {
    "own_coefficients": "discover first.npz second.npz --own-coefficients --no-report",
    "unknown_fields": "discover uneven_1.npz uneven_2.npz --hypothesis 'u_t = k(x)*u_xx' --no-report",
    "inspect_grid": "inspect runs/solve/solution.nc",
    "inspect_table": "inspect table.csv",
    "inspect_unclear": "inspect bare.npy",
    "inspect_missing": "inspect missing.csv",
    "bad_file": "solve missing.toml",
    "bad_flag": "solve ring.toml --no-such-flag",
    "taken_folder": "solve ring.toml --out runs/solve",
}
TOOL_CALLS = {
    "solve": {"problem": "ring.toml", "points": 9, "frames": 3},
    "observe_data": {"file": "first.npz"},
    "score_equations": {"file": "first.npz", "equations": ["u_t = a*u_x + b*u_xx"]},
    "describe_task": {"task": "growth.md", "into": "library"},
}


def write_inputs():
    for name, text in INPUTS.items():
        Path(name).write_text(text)
    t, x = np.linspace(0, 1, 25), np.arange(40) * np.pi / 20
    for name, phase in (("first", 1), ("second", 2)):
        u = sum(
            np.exp(-0.1 * k * k * t[:, None]) * np.sin(k * (x - t[:, None] + k * phase)) for k in (1, 2, 3)
        )
        np.savez(name, u=u, t=t, x=x)
    for name, start in (("uneven_1", "sin(2*x) + cos(3*x)"), ("uneven_2", "cos(x) + sin(3*x + 1)")):
        ring = {"domain": {"x": [0, "2*pi"], "t": [0, 1]}, "boundary": {"x": "periodic"}}
        problem = pdesmith.Problem("u_t = (0.1 + 0.05*sin(x))*u_xx", **ring, initial={"u": start})
        np.savez(name, u=pdesmith.solve(problem, rtol=1e-8, frames=len(t)).evaluate("u", x=x), t=t, x=x)
    np.save("bare", np.arange(6.0).reshape(2, 3))


def record_commands():
    commands = {}
    for name, line in (RUNS | ANSWERS).items():
        arguments = shlex.split(line) + (["--out", f"runs/{name}", "--no-report"] if name in RUNS else [])
        command = [sys.executable, "-m", "pdesmith", *arguments, "--json"]
        done = subprocess.run(command, capture_output=True, check=False)
        commands[name] = {"arguments": shlex.join(arguments), "exit": done.returncode}
        if name in ANSWERS:
            commands[name]["answer"] = json.loads(done.stdout)
    return commands


def record_models():
    experiment = Call("1", "solve_pde", {"name": "sine", "config": {"nx": 20, "nt": 1600}})

    def evaluation(prompt):
        latest = re.findall(r'"solution_id": "(\w+)"', prompt)[-1]
        return Reply(calls=[Call("2", "evaluate_solution", {"solution_id": latest})])

    script = Script(
        analyst=[Reply("Action: many steps", [experiment]), evaluation, "That is enough."],
        generator=["".join(f"FILE: {path}\n```python\n{text}```\n\n" for path, text in MODULE.items())],
        inspector=[{"problems": []}],
    )
    analyse("sine", model=script.model, out="runs/analyst_model", report=False)
    options = {"model": script.model, "dry_run": True, "out": "runs/develop_model", "report": False}
    pdesmith.develop("ring.md", into="other", **options)


def record_examples():
    """The example problems and tasks, with the equations that each problem was taken to mean."""
    Path("examples").mkdir()
    for example in catalogue().values():
        if example.file_name.endswith((".toml", ".md")):
            example.write(Path("examples", example.file_name))
    problems = sorted(Path("examples").glob("*.toml"))
    return {path.name: list(map(str, pdesmith.load(path).to_sympy())) for path in problems}


def record_surface():
    """A member is public if the manual's table of the API names it."""
    manual = (Path(pdesmith.__file__).parents[2] / "docs/results.md").read_text(encoding="utf-8")
    named = re.findall(r"`(\w+)", manual.partition("## The Python API")[2])
    with surface.mcp_client(Path.cwd()) as call:
        parts = {
            "python": surface.python(named.__contains__),
            "commands": surface.commands(),
            "tools": list(surface.tools(call)),
        }
        results = {
            tool: {"arguments": given, "answer": call("call_tool", tool, given).structured_content}
            for tool, given in TOOL_CALLS.items()
        }
    results["describe_task"]["answer"]["briefing"] = ""  # long, and only its type is compared
    Path("surface").mkdir()
    for name, lines in parts.items():
        Path("surface", f"{name}.txt").write_text("\n".join(dict.fromkeys(lines)) + "\n")
    return results


def main(folder):
    folder.mkdir()
    os.chdir(folder)
    write_inputs()
    record = {"commands": record_commands()}
    record_models()
    record |= {"equations": record_examples(), "tools": record_surface()}
    Path("record.json").write_text(json.dumps(record, indent=1) + "\n")
    Path("ruff.toml").write_text(RUFF)
    for scratch in (*Path("runs").glob("*-[0-9]*"), *Path().rglob("__pycache__")):
        shutil.rmtree(scratch)
    local = f"({re.escape(str(Path.cwd()))}|{re.escape(tempfile.gettempdir())}/pdesmith-\\w+)/"
    for path in Path().rglob("*.json*"):
        path.write_text(re.sub(local, "", path.read_text(encoding="utf-8")), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
