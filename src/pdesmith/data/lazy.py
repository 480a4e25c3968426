"""A stored array as the data of an xarray variable."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from xarray.backends import BackendArray
from xarray.core import indexing

from pdesmith.data.stored import Stored, Values, loaded


def lazily_indexed(values: Values, present: list[bool], shape: tuple[int, ...], dtype: type) -> Any:
    """`values` has those axes of `shape` that are `present`, and is repeated along the others."""
    return indexing.LazilyIndexedArray(_Blocks(values, present, shape, dtype))


class _Blocks(BackendArray):
    def __init__(self, values: Values, present: list[bool], shape: tuple[int, ...], dtype: type) -> None:
        self.values, self.present, self.shape, self.dtype = values, present, shape, np.dtype(dtype)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.BASIC, self._read)

    def _read(self, key: tuple[int | slice, ...]) -> NDArray[Any]:
        spans = [part if isinstance(part, slice) else slice(part, part + 1 or None) for part in key]
        sizes = [len(range(size)[span]) for size, span in zip(self.shape, spans, strict=True)]
        own = tuple(span for span, present in zip(spans, self.present, strict=True) if present)
        block = np.expand_dims(
            loaded(self.values[own]), np.flatnonzero(np.logical_not(self.present)).tolist()
        )
        is_ours = isinstance(self.values, Stored) and all(self.present)
        block = np.array(
            block if is_ours else np.broadcast_to(block, sizes),
            self.dtype,
            order="C",
            copy=None if is_ours else True,
        )
        block[np.isinf(block)] = np.nan
        return block[(*(slice(None) if isinstance(part, slice) else 0 for part in key), ...)]
