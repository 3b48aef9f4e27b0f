"""Gathers Arrow batches that are too small to be worth a statement each."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow

from dawnline.core.tasks.compare.progress import Progress

_BYTES = 8_000_000


def gathered(batches: Iterable[Any], progress: Progress) -> Iterator[Any]:
    held, size = [], 0
    for batch in batches:
        progress.go_on()
        held.append(batch)
        if (size := size + batch.nbytes) > _BYTES:
            yield pyarrow.Table.from_batches(held)
            held, size = [], 0
    if held:
        yield pyarrow.Table.from_batches(held)
