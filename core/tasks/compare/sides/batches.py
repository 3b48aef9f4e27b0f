"""Gathers Arrow batches that are too small to be worth a statement each."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow

from dawnline.core.tasks.compare.progress import CompareProgress

_BYTES = 8_000_000


def gathered(batches: Iterable[Any], progress: CompareProgress) -> Iterator[Any]:
    """Yield the batches as Arrow tables of about 8 MB."""
    held = []
    size = 0
    for batch in batches:
        progress.raise_if_stopped()
        held.append(batch)
        size += batch.nbytes
        if size > _BYTES:
            yield pyarrow.Table.from_batches(held)
            held = []
            size = 0
    if held:
        yield pyarrow.Table.from_batches(held)
