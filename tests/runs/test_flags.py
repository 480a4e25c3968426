"""Python and MCP callers are told arguments, and the command line is told flags."""

import ast
import inspect
import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from typer.main import get_command

import pdesmith
from pdesmith import InputError
from pdesmith.cli import app
from pdesmith.runs.flags import ARGUMENTS, PROSE, reworded
from pdesmith.testing import assert_solves

SOURCE = Path(pdesmith.__file__).parent
HEAT = """
equations = ["u_t = 0.1*u_xx"]
domain = {x = [0, "2*pi"], t = [0, 1]}
boundary = {x = "periodic"}
initial = {u = "sin(x)"}
"""
WITHOUT_ARGUMENT = {"--free", "--json", "--root", "--sweep"}
OF_OTHER_PROGRAMS = {"verification/sandbox.py", "development/source.py", "development/inspection.py"}
WORDS_AS_VALUES = {"auto", "comma", "none", "semicolon", "space", "standalone", "tab", "whitespace"}
WORDS_AS_VALUES |= {"poisson", "relative", "separate"}


def messages():
    """Each string outside the command line's own modules, with X for what is filled in."""
    for path in sorted(SOURCE.rglob("*.py")):
        name = path.relative_to(SOURCE).as_posix()
        if name.startswith(("cli/", "examples/")) or name == "runs/flags.py":
            continue
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        skipped = {node.value for node in nodes if isinstance(node, ast.Expr)}  # docstrings
        for node in nodes:
            if isinstance(node, ast.JoinedStr):
                skipped.update(node.values)
                yield name, "".join(p.value if isinstance(p, ast.Constant) else "X" for p in node.values)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in skipped:
                yield name, node.value


def test_every_flag_in_a_message_is_reworded():
    left = {
        (name, flag)
        for name, text in messages()
        if " " in text or name not in OF_OTHER_PROGRAMS
        for flag in re.findall(r"(?<![\w-])--[a-z][a-z-]*", reworded(text))
        if flag not in {*WITHOUT_ARGUMENT, "--record"}  # which is a tester's
    }
    assert not left


def test_no_word_of_a_sentence_is_taken_for_a_value():
    """A new word after a flag goes into PROSE, or into WORDS_AS_VALUES here."""
    unknown = {
        (name, flag, word)
        for name, text in messages()
        for flag, word in re.findall(r"(--[a-z-]+) ([a-z]{2,})(?![\w=(\[]|[:,]\S)", text)
        if flag in ARGUMENTS and ARGUMENTS[flag].kind in (str, list, dict)
        if not PROSE.fullmatch(word) and word not in WORDS_AS_VALUES
    }
    assert not unknown


def test_no_message_names_an_argument_of_python():
    names = [argument.name.rpartition(".")[2] for argument in ARGUMENTS.values()]
    pattern = rf"\b({'|'.join(n for n in names if '_' in n)})\b|\b({'|'.join(names)})=(True|False|[\"{{\[])"
    sentences = [(name, text) for name, text in messages() if " " in text and not name.startswith("mcp/")]
    assert not [(name, text) for name, text in sentences if re.search(pattern, text)]


@pytest.mark.parametrize("job", ["discover", "solve", "verify", "develop"])
def test_each_flag_of_a_job_stands_for_an_argument_that_it_has(job):
    flags = {flag for one in get_command(app).commands[job].params for flag in one.opts if flag[0] == "-"}
    function = getattr(pdesmith, job)
    only_flags = {"discover": {"--seed"}, "solve": {"--seed", "--scheduler"}}.get(job, set())
    for flag in flags - WITHOUT_ARGUMENT - only_flags:
        owner, _, name = ARGUMENTS[flag].name.rpartition(".")
        assert name in inspect.signature(pdesmith.Model if owner else function).parameters, flag


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("pass --coord t=0:1", 'pass coords={"t": "0:1"}'),
        ("as in --coord t=a --coord 'x=b (m)'.", 'as in coords={"t": "a", "x": "b (m)"}.'),
        ("--coord x: no such axis", '`coords["x"]`: no such axis'),
        ("--crop t=5: a range is LOW:HIGH", 'crop={"t": "5"}: a range is LOW:HIGH'),
        ("pass --axes t,x or --axes x,t, or stop", 'pass axes="t,x" or axes="x,t", or stop'),
        ("in order (--axes t,x) and --axes names 3", 'in order (axes="t,x") and `axes` names 3'),
        ("--field u, and repeat --field for each", 'fields=["u"], and extend `fields` for each'),
        ("with --field a=U[:,0] --field 'T (°C)'", 'with fields=["a=U[:,0]", "T (°C)"]'),
        ("each with --field (u=NAME[0] or v)", "each with `fields` (u=NAME[0] or v)"),
        ("--field, --input and --uncertainty choose", "`fields`, `inputs` and `uncertainty` choose"),
        ("another --out, or pass --force to go on", "another `out`, or pass force=True to go on"),
        ("pass --no-source if need be", "pass source=False if need be"),
        ("the 3 s of --max-seconds ran out", "the 3 s of `max_seconds` ran out"),
        ("with --norm l1 --rtol 1e-2", 'with norm="l1", rtol=0.01'),
        ("the model's name and --base-url; it's", "the model's name and `Model.base_url`; it's"),
        ("as in --base-url http://h:80/v1", 'as in Model(..., base_url="http://h:80/v1")'),
        ("pass --thousands . or --decimal ,", 'pass thousands="." or decimal=","'),
        (
            "pass --decimal , --thousands ., or --decimal ..",
            'pass decimal=",", thousands=".", or decimal=".".',
        ),
        ("(--decimal ,) or (--thousands .).", '(decimal=",") or (thousands=".").'),
        (
            "--separator tab; --separator ';' or --thousands ' '",
            'separator="tab"; separator=";" or thousands=" "',
        ),
        ("""--thousands ''"'"'' or --thousands ''""", '''thousands="'" or thousands=""'''),
        ("pass --date-format '%m/%d/%y %H:%M'.", 'pass date_format="%m/%d/%y %H:%M".'),
        ("--header-rows 2, or --header-rows N", "header_rows=2, or header_rows=N"),
        ("pass --missing 6999 --missing -999.9 if so", 'pass missing=["6999", "-999.9"] if so'),
    ],
)
def test_rewording(message, expected):
    assert reworded(message) == expected


@pytest.mark.parametrize(
    "message",
    [
        "cannot read runs/--force or a--field or --out.csv",
        "it holds 'see --axes t,x' in row 3",
        "equations: unknown name\n    u_t = u --input\n    ^",
        "the solver has no --colour",
    ],
)
def test_the_users_own_text_stays(message):
    assert reworded(message) is message


def test_dashes_as_a_marker_hide_no_flag():
    assert reworded("pass --missing -- or --force", given=["--"]) == 'pass missing=["--"] or force=True'


def test_a_file_named_like_a_flag_keeps_its_name(tmp_path):
    path = tmp_path / "run --axes t,x --force 2.npy"
    np.save(path, np.ones((20, 20)))
    with pytest.raises(InputError) as refusal:
        pdesmith.discover(path)
    assert path.name in str(refusal.value) and "--" not in str(refusal.value).replace(path.name, "")


def test_the_advice_of_an_error_can_be_followed():
    data, options = np.ones((20, 30)), {}
    for argument in (r'axes=".*?"', r"coords=\{.*?\}"):
        with pytest.raises(InputError) as refusal:
            pdesmith.discover(data, **options)
        options |= eval(f"dict({re.search(argument, str(refusal.value))[0]})")
    assert options == {"axes": "t,x", "coords": {"t": "LOW:HIGH"}}


def test_each_front_end_gets_its_own_words(cli, tmp_path):
    (path := tmp_path / "heat.toml").write_text(HEAT)
    with pytest.raises(InputError, match=r"^`max_seconds` must be a positive number"):
        pdesmith.solve(path, max_seconds=0)
    with pytest.raises(InputError, match=r"^`order` must be"):
        assert_solves(print, path, order=-1)
    assert cli("solve", path, "--max-seconds", 0).stderr.startswith("error: --max-seconds must be")


def test_a_result_names_arguments_and_its_file_names_flags(tmp_path):
    solution = pdesmith.solve(pdesmith.Problem.from_toml(HEAT), max_seconds=1e-9, out=tmp_path, report=False)
    assert "`max_seconds`" in solution.message and "--" not in str(solution)
    stored = json.loads((tmp_path / "result.json").read_text())
    assert "--max-seconds" in stored["message"] == solution.to_dict()["message"]
    assert solution.to_xarray().u.shape[0] == 51


def test_a_verdicts_findings_name_arguments(tmp_path):
    (tmp_path / "solver.py").write_text("import elsewhere")
    verdict = pdesmith.verify(tmp_path / "solver.py", pdesmith.Problem.from_toml(HEAT))
    assert "folder to `allow" in verdict.findings[0].message and "--" not in str(verdict)
    assert "folder to --allow" in verdict.to_dict()["findings"][0]["message"]


def test_a_model_and_a_simulation_name_arguments(cli):
    with pytest.raises(InputError, match=r"^`Model\.timeout` must be"):
        pdesmith.Model("local:any", timeout=0)
    assert (
        "--model-timeout must be"
        in cli("discover", "u.nc", "--model", "local:any", "--model-timeout", 0).stderr
    )
    with pytest.raises(InputError, match=r"^`frames` must be"):
        pdesmith.Discovery(None).simulate(frames=1)


def test_the_public_functions_can_be_sent_to_other_processes():
    assert pickle.loads(pickle.dumps(pdesmith.solve)) is pdesmith.solve


def test_a_tool_names_its_own_arguments(tmp_path):
    mcp, anyio = pytest.importorskip("mcp"), pytest.importorskip("anyio")
    from pdesmith.mcp.root import Root
    from pdesmith.mcp.server import full_server

    np.save(tmp_path / "u.npy", np.ones((20, 30)))

    async def said(tool, arguments):
        async with mcp.Client(full_server(Root(tmp_path))) as client:
            result = await client.call_tool(tool, arguments)
        return result.content[0].text if result.is_error else result.structured_content["message"]

    refusal = anyio.run(said, "discover", {"file": "u.npy", "layout": {"axes": "t,x"}})
    assert 'layout={"coords": {"t": "LOW:HIGH"}}' in refusal and "--" not in refusal
    assert "`max_seconds`" in anyio.run(said, "solve", {"problem": HEAT, "max_seconds": 1e-9})
    refusal = anyio.run(said, "solve", {"problem": HEAT, "points": 10**7, "frames": 10**5})
    assert refusal.endswith("lower `points` or `frames`, or raise the command line's --max-memory")
