"""The graph with scripted replies. They test the plumbing and the judges, and say nothing about any model."""

import json

import pytest

from pdesmith import InputError, PdesmithError
from pdesmith.development import Workbench, steps
from pdesmith.development.draft import complete
from pdesmith.development.inspection import inspect_statically
from pdesmith.jobs.develop import develop
from pdesmith.jobs.trials import trials
from pdesmith.llm.scripted import Script
from pdesmith.runs import listening

APPROVAL = [{"problems": []}]
STREAMING = "        f[1], f[2] = np.roll(f[1], 1), np.roll(f[2], -1)\n"
FAULTS = {
    "wrong equation": ("solvers/rod.py", STREAMING + "        f[1, 0], f[2, -1] = entering\n", ""),
    "wrong side": ("tester.py", "    left, right =", "    right, left ="),
    "spurious": ("solvers/rod.py", "frames.append(f.sum(0))", "frames.append(frames[0])"),
}


def reply(files, tail=""):
    return "".join(f"FILE: {path}\n```python\n{text}```\n\n" for path, text in files.items()) + tail


def edited(files, path, old, new):
    assert old in files[path]
    return files | {path: files[path].replace(old, new)}


def run(rod, script, **options):
    return develop(rod.task, into=rod.into, model=script.model, report=False, **options)


def prompts(script, role):
    return [text for asked, text, _ in script.asked if asked == role]


@pytest.mark.parametrize(
    ("fault", "hint"), [("wrong equation", "u_x"), ("wrong side", "x-"), ("spurious", "initial")]
)
def test_each_silent_fault_is_caught_diagnosed_and_repaired(rod, fault, hint):
    faulty = edited(rod.files, *FAULTS[fault])
    script = Script(generator=[reply(faulty)], inspector=APPROVAL, debugger=[reply(rod.files)])
    result = run(rod, script)
    roles = ["generator", "inspector 1", "checker", "debugger", "inspector 2", "checker", "packer"]
    assert (result.status, [turn.role for turn in result.turns]) == ("merged", roles)
    assert hint in prompts(script, "debugger")[0].partition("What is wrong with it:")[2]
    assert (rod.into / "solvers/rod.py").read_text() == rod.files["solvers/rod.py"]
    assert "Guidelines:" in prompts(script, "debugger")[0]


def test_a_fault_that_is_never_repaired_merges_nothing(rod, contents, monkeypatch, tmp_path):
    monkeypatch.setattr(steps, "MAX_REPAIRS", 1)
    before, faulty = contents(rod.into), [reply(edited(rod.files, *FAULTS["wrong equation"]))]
    script = Script(generator=faulty, inspector=APPROVAL, debugger=faulty)
    result = develop(rod.task, into=rod.into, model=script.model, out=tmp_path / "run")
    assert (result.status, result.files, result.failure) == ("rejected", (), "wrong equation")
    assert contents(rod.into) == before
    assert "was not merged" in (tmp_path / "run/report.html").read_text()


def test_trials_class_the_failures_and_leave_the_library_alone(rod, contents, monkeypatch):
    monkeypatch.setattr(steps, "MAX_REPAIRS", 0)
    answers = [reply(edited(rod.files, *FAULTS[fault])) for fault in ("wrong side", "spurious")]
    script, before = (
        Script(generator=[*answers, reply(rod.files), "No."], inspector=APPROVAL),
        contents(rod.into),
    )
    table = trials([rod.task], models=[script.model], count=4, into=rod.into)
    assert str(table).splitlines()[1].split() == ["rod", "scripted", "1/4", "1", "0", "1", "1", "0"]
    assert contents(rod.into) == before


@pytest.mark.parametrize(
    ("path", "old", "new", "message"),
    [
        (
            "solvers/rod.py",
            "import numpy as np",
            "import numpy as np, lbmtools",
            "lbmtools, which does not exist",
        ),
        ("solvers/rod.py", "import numpy as np", "import numpy as np, sympy", "does not depend on"),
        (
            "solvers/rod.py",
            "import numpy as np",
            "import numpy as np\nfrom numpy.version import stream",
            "no such name",
        ),
        ("solvers/rod.py", "f + omega *", "f + freq *", "freq"),
        ("solvers/rod.py", "    h = (ends", "    x = x + dt\n    h = (ends", "Undefined name"),
        ("solvers/rod.py", "def march(", "def march((", "not valid Python"),
        ("tester.py", "from solvers.rod import march", "def march(*_): ...", "bypasses"),
        ("solvers/rod.py", "def march(", "def stream(f): ...\ndef march(", "bypasses stream"),
    ],
)
def test_the_static_checks(rod, path, old, new, message):
    bench = Workbench.open(rod.task, rod.into)
    draft = bench.draft(edited(rod.files, path, old, new))
    findings = inspect_statically(
        draft, complete(draft, bench.task, bench.block, bench.library), bench.library
    )
    assert message in findings[0].message


def test_a_tester_that_calls_the_module_only_for_show_fails(rod):
    own = rod.files["solvers/rod.py"] + rod.files["tester.py"].replace("import march", "import step")
    files = {
        "solvers/rod.py": "def step():\n    return 0\n",
        "tester.py": own.replace("    a, D =", "    step()\n    a, D ="),
    }
    bench = Workbench.open(rod.task, rod.into)
    checked = bench.check(files)
    assert "bypasses" in checked.verdict.findings[0].message
    with pytest.raises(InputError, match="passed"):
        bench.pack(checked)


def test_a_clean_exit_is_not_enough(rod):
    files = edited(rod.files, "tester.py", "    a, D =", "    raise SystemExit(0)\n    a, D =")
    assert "VTK" in Workbench.open(rod.task, rod.into).check(files).verdict.findings[0].message


@pytest.mark.parametrize(
    "path",
    ["../x.py", "/tmp/x.py", "solvers/../x.py", "tests/test_old.py", "solvers/conftest.py", "solvers/old.py"],
)
def test_a_model_may_only_add_to_the_package(rod, path):
    (rod.into / "solvers").mkdir()
    (rod.into / "solvers/old.py").write_text("mine = 1\n")
    with pytest.raises(InputError, match=r"not allowed|must all stay"):
        Workbench.open(rod.task, rod.into).draft(rod.files | {path: "theirs = 1\n"})


def test_inspectors_are_heard_a_bounded_number_of_times_and_a_cure_becomes_a_guideline(rod, tmp_path):
    crashing = reply(edited(rod.files, "solvers/rod.py", "f.sum(0) - f)", 'np.einsum("ij->k", f) - f)'))
    cure = reply(rod.files, "GUIDELINE: Do not use einsum.")
    objections = [{"problems": ["the sign of a"]}] * 2 + APPROVAL
    script = Script(generator=[crashing], inspector=objections, debugger=[crashing, cure])
    result = run(rod, script, out=tmp_path / "run")
    assert len(prompts(script, "generator")) == 1 + steps.MAX_INSPECTIONS
    assert "the sign of a" in prompts(script, "generator")[1]
    assert result.ok
    assert (tmp_path / "run/proposed_guidelines.txt").read_text() == "Do not use einsum.\n"


def test_a_drafted_block_is_saved_and_resuming_pays_for_nothing_twice(rod, tmp_path):
    prose, _, block = rod.task.read_text().partition("```")
    rod.task.write_text(prose)
    script = Script(drafter=["```" + block], generator=[reply(rod.files)], inspector=APPROVAL)

    def interrupt(event):
        if event.message.startswith("Verifying"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), listening(interrupt):
        run(rod, script, out=tmp_path / "run")
    with pytest.raises(InputError, match="another task"):
        develop(rod.task, into=tmp_path / "other", model=script.model, out=tmp_path / "run", resume=True)
    assert run(rod, script, out=tmp_path / "run", resume=True).status == "merged"
    assert [role for role, *_ in script.asked] == ["drafter", "generator", "inspector"]
    saved = json.loads((tmp_path / "run/result.json").read_text())
    assert "rests on" in saved["notes"][0]
    assert saved["usage"]["requests"] == 3
    assert "u_t + a*u_x" in (tmp_path / "run/drafted.toml").read_text()


def test_the_best_verified_design_is_merged(rod, monkeypatch):
    monkeypatch.setattr(steps, "MAX_REPAIRS", 0)
    rod.task.write_text(rod.task.read_text().replace("cells = 32", "cells = 32, open = true, rounds = 3"))
    wasteful = edited(rod.files, "solvers/rod.py", "    h = (ends", "    sum(range(10**7))\n    h = (ends")
    wrong = edited(rod.files, *FAULTS["spurious"])
    script = Script(
        generator=[reply(wasteful)], inspector=APPROVAL, designer=[reply(rod.files), reply(wrong)]
    )
    assert run(rod, script).ok
    assert (rod.into / "solvers/rod.py").read_text() == rod.files["solvers/rod.py"]
    assert "round 1 passed" in prompts(script, "designer")[0]


def test_py_pde_is_only_a_profile(rod):
    pytest.importorskip("pde")
    module = """import pde


class Drift(pde.PDEBase):
    def __init__(self, a, D, source, left, right):
        super().__init__()
        self.a, self.D, self.source, self.left, self.right = a, D, source, left, right

    def evolution_rate(self, state, t=0):
        bc = {"x-": {"value": float(self.left(t, 0))}, "x+": {"value": float(self.right(t, 1))}}
        change = self.D * state.laplace(bc, backend="scipy") - self.a * state.gradient(bc, backend="scipy")[0]
        return change + self.source(t, state.grid.axes_coords[0])
"""
    bench = Workbench.open(rod.task, rod.into, "py-pde")
    assert "class PDEBase" in bench.briefing()
    tester = bench.library.profile.template.replace("PACKAGE.my_module", "pde_extensions.drift").replace(
        "MyPDE", "Drift"
    )
    arguments = '*case.parameters.values(), case.source["u"], *(side["u"] for side in case.boundary.values())'
    tester = tester.replace('case.parameters["D"], source=lambda t: case.source["u"](t, x)', arguments)
    files = {
        "pde_extensions/drift.py": module,
        "tester.py": tester.replace("periodic=True", "periodic=False"),
    }
    assert bench.pack(bench.check(files)).status == "merged"


def test_only_the_built_in_generator_runs_without_bubblewrap(rod, monkeypatch):
    for module in ("verification.sandbox", "development.checker"):
        monkeypatch.setattr(f"pdesmith.{module}.bubblewrap_works", lambda: False)
    script = Script(generator=[reply(rod.files)])
    with pytest.raises(PdesmithError, match="bubblewrap"):
        run(rod, script)
    assert not script.asked
    assert develop(rod.task, into=rod.into).status == "merged"
