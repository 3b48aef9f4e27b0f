"""Downloads the result of a MaxCompute instance as Arrow: all of its rows, or an error."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import pairwise
from queue import Empty, Full, Queue
from typing import Any

from odps import ODPS
from odps.models import TableSchema
from odps.tunnel import InstanceTunnel

from dawnline.core.connections.maxcompute_session import told
from dawnline.core.tasks.compare.columns import CompareError
from dawnline.core.tasks.compare.progress import Progress
from dawnline.core.tasks.compare.sides.maxcompute_types import laid_out_as

_TRIES = 3  # in a row that bring nothing
_LOOK_SECONDS = 0.1
_END = object()


class Download:
    """A protected project gives only a `limited` result, which is cut at 10,000 rows without a word."""

    def __init__(self, client: ODPS, instance: str, progress: Progress, *, limited: bool) -> None:
        self._progress = progress
        (self._session,) = self._awaited([_opened(client, instance, limited)])
        self.rows = int(self._session.count)
        self.types = [column.type for column in self._session.schema.columns]

    def batches(self, ranges: int) -> Iterator[Any]:
        names = [f"c{n}" for n in range(len(self.types))]
        self._session.schema = TableSchema.from_lists(names, list(map(laid_out_as, self.types)))
        cuts = sorted({self.rows * n // ranges for n in range(ranges + 1)})
        return self._awaited([self._range(start, end) for start, end in pairwise(cuts)])

    def _range(self, start: int, end: int) -> Iterator[Any]:
        """A stream that breaks, or simply ends too soon, is taken up where it stopped."""
        tries = 0
        while start < end:
            tries, cause = tries + 1, "it ended early"
            try:
                with self._session.open_arrow_reader(start, end - start) as reader:
                    for batch in reader:
                        if batch.num_rows:
                            start, tries = start + batch.num_rows, 0
                            yield batch
            except Exception as error:  # the SDK lets through those of urllib3 and Arrow
                cause = told(error)
            if tries == _TRIES:
                raise CompareError(f"the download broke off at row {start:,} of {self.rows:,}: {cause}")
        if start > end:
            raise CompareError(f"the download gave more than the {self.rows:,} rows of the result")

    def _awaited(self, sources: Sequence[Iterator[Any]]) -> Iterator[Any]:
        """Each on a thread that a stop can leave behind: the SDK sleeps for minutes when throttled."""
        arrivals: Queue[Any] = Queue(maxsize=2)
        over = threading.Event()

        def hand_over(item: object) -> bool:
            while not over.is_set():
                with suppress(Full):
                    arrivals.put(item, timeout=_LOOK_SECONDS)
                    return True
            return False

        def drain(source: Any) -> None:
            try:
                with closing(source):
                    if all(map(hand_over, source)):
                        hand_over(_END)
            except Exception as error:
                hand_over(error)

        for source in sources:
            threading.Thread(target=drain, args=(source,), daemon=True).start()
        going = len(sources)
        try:
            while going:
                self._progress.go_on()
                try:
                    item = arrivals.get(timeout=_LOOK_SECONDS)
                except Empty:
                    continue
                if isinstance(item, Exception):
                    raise item
                if item is _END:
                    going -= 1
                else:
                    yield item
        finally:
            over.set()


def _opened(client: ODPS, instance: str, limited: bool) -> Iterator[Any]:
    try:
        session = InstanceTunnel(client).create_download_session(instance, limit=limited)
    except Exception as error:
        is_denied = getattr(error, "status_code", None) == 403 and not limited
        hint = " (rows need the Download permission and no project protection; counts do not)" * is_denied
        raise CompareError(f"cannot download the result: {told(error)}{hint}") from error
    yield session
