"""Joins small Arrow batches into larger tables, because one INSERT for each small batch is slow."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow

from dawnline.core.tasks.compare.progress import CompareProgress

_TABLE_BYTES = 8_000_000


def join_batches(batches: Iterable[Any], progress: CompareProgress) -> Iterator[Any]:
    """Yield the batches as Arrow tables of about 8 MB."""
    pending = []
    pending_bytes = 0
    for batch in batches:
        progress.raise_if_stopped()
        pending.append(batch)
        pending_bytes += batch.nbytes
        if pending_bytes > _TABLE_BYTES:
            yield pyarrow.Table.from_batches(pending)
            pending = []
            pending_bytes = 0
    if pending:
        yield pyarrow.Table.from_batches(pending)
