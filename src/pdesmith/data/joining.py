"""Files that are parts of one data set."""

from dataclasses import replace

import numpy as np

from pdesmith.data.contents import ROW, Contents, arrays_in, check_size
from pdesmith.data.coordinates import letter_of
from pdesmith.data.stored import loaded

Named = list[tuple[str, Contents]]


def joined(files: Named) -> Named:
    return _as_snapshots(files) or _with_coordinate_files(files)


def _as_snapshots(files: Named) -> Named:
    """Tables with the same columns, each at one time of its own, are one table."""
    tables = [arrays_in(contents) for _, contents in files]
    clock = next((name for name in tables[0] if letter_of(name) == "t"), None)
    is_alike = all(
        table.keys() == tables[0].keys() and all(a.dims == ROW for a in table.values()) for table in tables
    )
    if len(files) < 2 or clock is None or not is_alike or " since " in tables[0][clock].units:
        return []
    times = [np.unique(loaded(table[clock].values)) for table in tables]
    if any(len(time) > 1 for time in times) or len(np.unique(times)) < len(files):
        return []
    check_size([(len(tables[0]), sum(table[clock].values.size for table in tables))])
    whole: Contents = {
        name: replace(column, values=np.concatenate([loaded(table[name].values) for table in tables]))
        for name, column in tables[0].items()
    }
    return [(f"{files[0][0]} to {files[-1][0]}", files[0][1] | whole)]


def _with_coordinate_files(files: Named) -> Named:
    """A file that holds only a vector such as ``x`` or ``run_t`` is a coordinate of the others."""
    vectors: dict[str, Contents] = {}
    for file, contents in files:
        for name, item in arrays_in(contents).items() if len(contents) == 1 else ():
            if (letter := letter_of(name.rpartition("_")[2])) and item.values.ndim == 1:
                vectors[file] = {letter: item}
    shared = {letter: item for contents in vectors.values() for letter, item in contents.items()}
    if len(shared) < len(vectors) or len(vectors) == len(files):
        return files
    return [(file, shared | contents) for file, contents in files if file not in vectors]
