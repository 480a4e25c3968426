import pytest

from pdesmith import InputError
from pdesmith.development import Workbench
from pdesmith.development.libraries import Library, read_profile, reading
from pdesmith.development.task import read_task

BLOCK = """equations = ["u_t = laplace(u)"]
domain = { x = [0, 1], y = [0, 1], t = [0, 1] }
boundary = { all = "periodic" }
initial = { u = "sin(2*pi*x)" }
"""


def fenced(text, fence="```", info="toml"):
    return f"{fence}{info}\n{text}{fence}\n"


def read(tmp_path, text, name="task.md", encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return read_task(tmp_path / name)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (fenced(BLOCK).replace("\n", "\r\n"), "utf-8-sig"),
        (fenced(BLOCK, "~~~", "TOML"), "utf-16"),
        ("1. The case:\n\n" + "".join(f"   {line}\n" for line in fenced(BLOCK).splitlines()), "utf-8"),
        (fenced("print(1)\n", info="python") + fenced(BLOCK, info="{.toml}"), "cp1252"),
    ],
)
def test_the_block_is_found_however_it_is_saved(tmp_path, text, encoding):
    assert read(tmp_path, text, encoding=encoding).block.problem.periodic == {"x", "y"}


def test_a_second_block_is_not_ignored(tmp_path):
    table = '[algorithm]\nlattice = "d2q5"\ncollision = "trt"\nprecision = "single"\n'
    task = read(tmp_path, "# Wärme\n" + fenced(BLOCK) + fenced(table), "2-D Wärme.md")
    algorithm = task.block.algorithm
    assert (algorithm.lattice, algorithm.collision, algorithm.precision) == ("D2Q5", "TRT", "float32")
    assert (task.name, task.title) == ("2_d_warme", "Wärme")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (fenced(BLOCK) * 2, "2 toml blocks"),
        (fenced(BLOCK)[:-4], "never closed"),
        (fenced(BLOCK[:40] + "\n"), "not valid TOML"),
        (fenced(BLOCK + 'algorithm = { colision = "BGK" }\n'), "did you mean 'collision'"),
        (fenced(BLOCK + 'algorithm = { collision = "KBC" }\n'), "'TRT' or 'MRT'"),
        (fenced(BLOCK + "algorithm = { cells = 1000000 }\n"), "algorithm.cells"),
        (fenced(BLOCK.replace('"sin(2*pi*x)"', '{ file = "a.nc", variable = "u" }')), "give a formula"),
    ],
)
def test_a_bad_task_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "extra", "message"),
    [
        ("# Only prose", [], "no ```toml block"),
        (fenced(BLOCK.replace("laplace(u)", "laplace(u) - u_xxxx")), [], "u_xxxx"),
        (fenced(BLOCK), ["--library", "xbl"], "did you mean 'xlb'"),
        (fenced(BLOCK), ["--resume"], "no interrupted run"),
    ],
)
def test_the_command_leaves_nothing_after_bad_input(tmp_path, cli, text, extra, message):
    (tmp_path / "task.md").write_text(text)
    done = cli("develop", "task.md", "--into", "lib", "--json", *extra)
    assert done.returncode == 2
    assert message in done.answer["message"]
    assert [path.name for path in tmp_path.iterdir()] == ["task.md"]


def test_a_profile_file_extends_a_shipped_one(tmp_path):
    (tmp_path / "rules.txt").write_text("No loops.")
    (tmp_path / "mine.toml").write_text(
        'extends = "standalone"\npackage = "src/my/solvers"\nguidelines = "rules.txt"'
    )
    (tmp_path / "GUIDELINES.txt").write_text("No globals.")
    library = Library(tmp_path, read_profile(tmp_path / "mine.toml"))
    assert (library.import_name, library.profile.generator) == ("my.solvers", "numba")
    assert reading.guidelines(library) == "No loops.\nNo globals."
    (tmp_path / "mine.toml").write_text('package = "../elsewhere"')
    with pytest.raises(InputError, match="package"):
        read_profile(tmp_path / "mine.toml")


def test_modules_go_inside_a_checkout_of_xlb(tmp_path):
    assert Library(tmp_path, read_profile("xlb")).import_name == "xlb_extensions"
    (tmp_path / "xlb/operator").mkdir(parents=True)
    (tmp_path / "xlb/operator/operator.py").touch()
    assert Library(tmp_path, read_profile("xlb")).import_name == "xlb.extensions"


def test_sources_are_chosen_by_relevance_within_the_budget():
    texts = {"mesh.py": "read mesh faces " * 9, "collision.py": "relax viscosity " * 9, "own/a.py": "x"}
    assert list(reading.most_relevant(texts, "a viscosity law", 200, "own/")) == ["own/a.py", "collision.py"]


def test_a_model_sees_renames_and_placeholders_and_the_library_does_not(tmp_path):
    pytest.importorskip("jax")
    read(tmp_path, "A collision with a relaxation rate\n" + fenced(BLOCK))
    bench = Workbench.open(tmp_path / "task.md", tmp_path / "lib", "xlb")
    assert "self.compute_dtype(freq_val)" in bench.briefing()
    assert "(omega)" not in bench.briefing()
    module = "from xlb.operator.boundary_condition import DoNothingBC, PeriodicBC\nfreq_val = 1.5\n"
    draft = bench.draft({"xlb_extensions/a.py": module, "tester.py": ""})
    assert draft.modules["xlb_extensions/a.py"].splitlines() == [
        "from xlb.operator.boundary_condition import DoNothingBC",
        "from xlb_extensions.placeholders import PeriodicBC",
        "omega = 1.5",
    ]
    assert "class PeriodicBC" in draft.modules["xlb_extensions/placeholders.py"]
    both = bench.draft({"tester.py": "omega = 2 * freq_val"})
    assert both.body == "freq_val = 2 * omega"
