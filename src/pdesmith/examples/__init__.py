"""Examples that ship with the package: problem files, task files and computed data."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path


@dataclass(frozen=True)
class Example:
    file_name: str
    description: str
    command: str
    write: Callable[[Path], object]
    data: "Example | None" = None
    """A table that goes with it."""


def catalogue() -> dict[str, Example]:
    """Every ``.toml`` and ``.md`` file here is an example, described by its first line.

    A problem with a table of the same name is one to fit.
    """
    data = "Burgers' equation, from its Cole-Hopf solution"
    found = {"burgers_data": Example("burgers_data.nc", data, "discover burgers_data.nc", _write_burgers)}
    for suffix, command in ((".toml", "solve {}"), (".md", "develop {} --into mylib")):
        for file in sorted(files(__name__).iterdir(), key=lambda file: file.name):
            if file.name.endswith(suffix):
                content = file.read_bytes()
                title = content.decode().partition("\n")[0].strip("# \r")
                found[file.name.removesuffix(suffix)] = Example(
                    file.name, title, command.format(file.name), _writer(content)
                )
    for table in (file for file in files(__name__).iterdir() if file.name.endswith(".csv")):
        name, readings = (
            table.name.removesuffix(".csv"),
            Example(table.name, "", "", _writer(table.read_bytes())),
        )
        found[name] = replace(found[name], command=f"fit {name}.toml {table.name}", data=readings)
    return found


def _writer(content: bytes) -> Callable[[Path], object]:
    return lambda path: path.write_bytes(content)


def _write_burgers(path: Path) -> None:
    """u_t = -u*u_x + 0.1*u_xx: u = -2ν φ_x/φ for any positive φ that solves the heat equation."""
    import numpy as np

    from pdesmith.data.writing import write_netcdf

    viscosity, count = 0.1, 256
    x, t = np.linspace(0, 2 * np.pi, count, endpoint=False), np.linspace(0, 4, 101)
    potential = np.exp((0.8 * np.cos(x) + 0.2 * np.sin(2 * x)) / (2 * viscosity))
    k = np.fft.rfftfreq(count, 1 / count)
    spectrum = np.fft.rfft(potential) * np.exp(-viscosity * k**2 * t[:, None])
    u = -2 * viscosity * np.fft.irfft(1j * k * spectrum) / np.fft.irfft(spectrum)
    write_netcdf(path, {"t": t, "x": x}, {"u": (("t", "x"), u)})
