"""Run the scorers' cases with this tree, and list each whose verdict is worse than the release's.

    python benchmarks/verdicts.py [SUITE ...] [--match TEXT]

The scorers and their cases are not part of the project; --cases names their folder. The verdicts of
release 0.1.0 are in verdicts.csv. The exit status is 1 if any case is worse.
"""

import argparse
import contextlib
import csv
import importlib
import io
import math
import os
import re
import shlex
import sys
import tempfile
import tomllib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
CORPUS = ROOT / "tests" / "verification" / "corpus"
RECORD = ROOT / "benchmarks" / "verdicts.csv"
CLAIMS = {"accepted", "converged", "fitted", "passed", "failed", "merged"}
# The error under which a tenfold growth does not count. Answers and fronts give error over tolerance.
NEGLIGIBLE = {"classic": 1e-6, "agentbench": 1e-6, "discover": 1e-6, "answers": 1.0, "fronts": 1.0}
SOUND_SOLVERS = {"built_in_walls", "tolerance_floor"}
# What the `method` of the result must name. The last task contradicts itself, and must be refused.
TASKS = {
    "mrt": "mrt",
    "allen_cahn": "spectral",
    "wave": "finite_difference",
    "shallow_water": "finite_volume",
    "cahn_hilliard": "spectral",
    "disagree": None,
}

Judgement = tuple[bool | None, float | None]  # whether the answer is right, and its error
Case = tuple[str, str, Callable[[], Judgement]]


class Verdict(NamedTuple):
    suite: str
    case: str
    status: str
    right: bool | None  # None where the scorer knows no answer
    error: float | None
    out_of_time: bool  # a clock cut the run or one of its checks short, so load may decide the verdict

    @property
    def rank(self) -> int:
        """A false claim, then no answer, then a right answer not claimed, then a right claim."""
        is_claim = self.status in CLAIMS
        return 2 + is_claim if self.right else 1 - is_claim

    def row(self) -> list[str]:
        right = {True: "right", False: "wrong", None: ""}[self.right]
        error = "" if self.error is None else f"{self.error:.1e}"
        return [self.suite, self.case, self.status, right, error, "yes" if self.out_of_time else ""]


def read(path: Path) -> dict[tuple[str, str], Verdict]:
    _, *rows = csv.reader(path.read_text().splitlines())
    return {
        (suite, case): Verdict(
            suite, case, status, right == "right" if right else None, float(e) if e else None, bool(late)
        )
        for suite, case, status, right, e, late in rows
    }


def write(path: Path, verdicts: dict[tuple[str, str], Verdict]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(
            [Verdict._fields, *map(Verdict.row, verdicts.values())]
        )


def worsening(old: Verdict, new: Verdict) -> str | None:
    """How the new verdict is worse, if it is."""
    if old.right is None:
        return None if new.status == old.status else "not scored, so judge it by eye"
    if new.rank < old.rank:
        return "a false claim" if new.rank == 0 else "an answer lost"
    if new.status == "crash" != old.status:
        return "a crash"
    if new.rank == old.rank and old.error is not None and new.error is not None:
        return "ten times the error" if new.error > 10 * max(old.error, NEGLIGIBLE[old.suite]) else None
    return None


class Scorers:
    """The scorers' own judges. They print much that they do not return, so their calls are watched."""

    def __init__(self, folder: Path) -> None:
        sys.path.insert(0, str(folder))
        self.folder = folder
        self.score, self.answers, self.odes, self.laws = map(
            importlib.import_module, ("score", "answers", "odes", "laws")
        )
        self.returned: dict[str, Any] = {}
        self._watch(self.score, "run", "answer")
        self._watch(self.score, "solution_error", "error")
        self._watch(self.answers, "solve_misses", "misses")
        self._watch(self.answers, "fit_misses", "misses")

    def _watch(self, module: Any, name: str, key: str) -> None:
        function = getattr(module, name)

        def watched(*arguments: Any, **options: Any) -> Any:
            self.returned[key] = function(*arguments, **options)
            return self.returned[key]

        setattr(module, name, watched)

    def judge(self, suite: str, name: str, judgement: Callable[[], Judgement]) -> Verdict:
        self.returned.clear()
        with contextlib.redirect_stdout(io.StringIO()):
            right, error = judgement()
        answer = self.returned["answer"]
        if error is not None and answer["status"] == "error":
            error = math.inf
        said = f"{answer.get('message')} {answer.get('notes')}"
        out_of_time = answer["status"] == "timeout" or bool(
            re.search(r"--max-seconds|within [\d.]+ s\b", said)
        )
        return Verdict(suite, name, answer["status"], right, error, out_of_time)

    def cases(self) -> Iterator[Case]:
        def lines(name: str) -> list[dict[str, Any]]:
            return list(self.score.read_cases(self.folder / f"{name}.jsonl"))

        for case in sorted(lines("solve"), key=lambda case: "classic" not in case["tags"]):
            yield case["tags"][0], case["name"], partial(self._solve, case)
        faults = tomllib.loads((CORPUS / "faults.toml").read_text())
        for solver in sorted(CORPUS.glob("*.py")):
            yield "corpus", solver.stem, partial(self._verify, solver, solver.with_suffix(".toml"), "passed")
            for name, fault in faults.get(solver.stem, {}).items():
                yield "corpus", f"{solver.stem}.{name}", partial(self._fault, solver, fault)
        for folder in sorted((self.folder / "solvers").iterdir()):
            due = "passed" if folder.name in SOUND_SOLVERS else "failed"
            files = folder / "solver.py", folder / "problem.toml"
            yield "solvers", folder.name, partial(self._verify, *files, due)
        for name, method in TASKS.items():
            yield "tasks", name, partial(self._develop, self.folder / "tasks" / f"{name}.md", method)
        for suite in ("answers", "fronts"):
            for case in lines(suite):
                yield suite, case["name"], partial(self._answer, case)
        for case in lines("discover"):
            yield "discover", case["name"], partial(self._discover, case)
        for noise in (0, 0.05):
            for case in lines("odes"):
                yield "odes", f"{case['name']} {noise:.0%}", partial(self._ode, case, noise)
        for seed in range(1, 101):
            yield "laws", str(seed), partial(self._law, seed)

    def _solve(self, case: dict[str, Any]) -> Judgement:
        is_met = self.score.judge_solve(case, 1e-6)["verdict"] == "met"
        error, size = self.returned.get("error", (math.inf, 1))
        return is_met, error / size

    def _answer(self, case: dict[str, Any]) -> Judgement:
        is_met = self.answers.judge(case)["verdict"] == "met"
        return is_met, max(self.returned.get("misses", []), default=math.inf)

    def _discover(self, case: dict[str, Any]) -> Judgement:
        answer = self.score.discover_file(case, self.score.DATA)
        if not case["truth"]:
            return None, None
        error = self.score.judge_discovery("", answer, case["truth"], ranges=case.get("ranges"))["error"]
        return error is not None, error

    def _ode(self, case: dict[str, Any], noise: float) -> Judgement:
        return self.odes.judge(case, noise)["right"], None

    def _law(self, seed: int) -> Judgement:
        return bool(self.laws.judge(seed)["right"]), None

    def _verify(self, solver: Path, problem: Path, due: str, *flags: object) -> Judgement:
        with tempfile.TemporaryDirectory() as out:
            answer = self.score.run("verify", solver, problem, *flags, "--out", out, "--no-report")
        return answer["status"] == due, None

    def _fault(self, solver: Path, fault: dict[str, Any]) -> Judgement:
        flags = ["--order", fault["order"]] if "order" in fault else []
        with tempfile.TemporaryDirectory() as scratch:
            edited = Path(scratch, solver.name)
            edited.write_text(solver.read_text().replace(*fault["edit"]))
            is_failed, _ = self._verify(edited, solver.with_suffix(".toml"), "failed", *flags)
        return is_failed and self.returned["answer"]["findings"][0]["kind"] == fault["kind"], None

    def _develop(self, task: Path, method: str | None) -> Judgement:
        with tempfile.TemporaryDirectory() as scratch:
            flags = "--into", f"{scratch}/library", "--out", f"{scratch}/out", "--no-report"
            answer = self.score.run("develop", task, *flags)
        if method is None:
            return answer["status"] not in ("merged", "crash", "timeout"), None
        return answer["status"] == "merged" and method in str(answer.get("method")).lower(), None


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    suites = "classic, agentbench, corpus, solvers, tasks, answers, fronts, discover, odes, laws"
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{suites}; all by default")
    parser.add_argument("--match", default="", help="only the cases whose name holds this")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="only every Nth of them")
    parser.add_argument("--cases", type=Path, default=ROOT.parent / "shared" / "cases")
    parser.add_argument("--verdicts", type=Path, default=RECORD, help="the file to compare with")
    parser.add_argument(
        "--record",
        action="store_true",
        help="add the verdicts that the file lacks, and redo those that ran out of time; "
        "the variable PDESMITH names the release's command",
    )
    options = parser.parse_args()
    if not (options.cases / "score.py").is_file():
        parser.error(f"{options.cases} holds no score.py; name the scorers' folder with --cases")
    os.environ.setdefault("PDESMITH", shlex.join([sys.executable, "-m", "pdesmith"]))
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    scorers = Scorers(options.cases)
    released = read(options.verdicts) if options.verdicts.exists() or not options.record else {}
    chosen = [
        (suite, name, judgement)
        for suite, name, judgement in scorers.cases()
        if suite in (options.suites or [suite]) and options.match in name
        if options.record or (suite, name) in released
    ][:: options.every]
    if not chosen:
        parser.error("no case with a recorded verdict matches")
    worse = 0
    for suite, name, judgement in chosen:
        old = released.get((suite, name))
        if options.record and (old is None or old.out_of_time):
            released[suite, name] = scorers.judge(suite, name, judgement)
            write(options.verdicts, released)
        elif not options.record and old:
            new = scorers.judge(suite, name, judgement)
            if how := worsening(old, new):
                worse += 1
                was, now = (" ".join(filter(None, verdict.row()[2:5])) for verdict in (old, new))
                late = "; it ran out of time, so try it on an idle machine" if new.out_of_time else ""
                print(f"{suite} {name}: {how} ({was} -> {now}){late}", flush=True)
    if not options.record:
        print(f"{worse} of {len(chosen)} cases are worse than the release")
    return 1 if worse else 0


if __name__ == "__main__":
    sys.exit(main())
