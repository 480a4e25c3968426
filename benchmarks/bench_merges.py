"""How long each example takes from its Markdown to a merged module, in sequence into one library."""

import time
from importlib.resources import files
from tempfile import TemporaryDirectory

import pdesmith

EXAMPLES = ("advection_diffusion", "boundary_conditions", "fisher_kpp", "power_law_cavity")

if __name__ == "__main__":
    for library, names in (("standalone", EXAMPLES), ("xlb", EXAMPLES[:2])):
        with TemporaryDirectory() as folder:
            for name in names:
                began, task = time.perf_counter(), str(files("pdesmith.examples") / f"{name}.md")
                status = pdesmith.develop(task, into=folder, library=library).status
                print(f"| {library} | {name} | {status} | {time.perf_counter() - began:.0f} s |", flush=True)
