"""What a report costs: each command with and without it, in processor seconds, and the size of the page."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

CORPUS = Path(__file__).resolve().parents[1] / "tests" / "verification" / "corpus"
EXAMPLES = ("heat", "plate_with_hole", "burgers_data")
COMMANDS = {
    "solve heat": ["solve", "heat.toml"],
    "solve plate_with_hole": ["solve", "plate_with_hole.toml"],
    "discover burgers_data": ["discover", "burgers_data.nc"],
    "verify burgers": ["verify", *[CORPUS / f"burgers_differences.{kind}" for kind in ("py", "toml")]],
}
REPEATS = 3


def seconds(folder, *words):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "pdesmith", *words], cwd=folder, capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    print(f"{'':24}{'without':>9}{'with':>9}{'ratio':>7}{'page':>9}")
    with tempfile.TemporaryDirectory() as folder:
        for name in EXAMPLES:
            seconds(folder, "example", name)
        for name, words in COMMANDS.items():
            command = [*words, "--out", "run", "--force"]
            pairs = [
                (seconds(folder, *command, "--no-report"), seconds(folder, *command)) for _ in range(REPEATS)
            ]
            bare, whole = map(median, zip(*pairs, strict=True))
            size = Path(folder, "run", "report.html").stat().st_size / 1000
            print(f"{name:24}{bare:7.1f} s{whole:7.1f} s{whole / bare:7.2f}{size:6.0f} kB")


if __name__ == "__main__":
    main()
