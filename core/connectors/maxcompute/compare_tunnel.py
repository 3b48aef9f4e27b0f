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

from dawnline.core.connectors.maxcompute.compare_types import laid_out_as
from dawnline.core.connectors.maxcompute.session import told
from dawnline.core.tasks.compare.columns import CompareError
from dawnline.core.tasks.compare.progress import CompareProgress

_TRIES = 3  # It gives up after this many tries in a row that bring no rows.
_POLL_SECONDS = 0.1
_END = object()


class Download:
    """Downloads one result.

    A protected project gives only a `limited` result, which is silently cut at 10,000 rows.
    """

    def __init__(self, client: ODPS, instance: str, progress: CompareProgress, *, limited: bool) -> None:
        self._progress = progress
        (self._session,) = self._awaited([_opened(client, instance, limited)])
        self.rows = int(self._session.count)
        self.types = [column.type for column in self._session.schema.columns]

    def batches(self, ranges: int) -> Iterator[Any]:
        """Yield all the rows, read in this many ranges at once."""
        names = [f"c{n}" for n in range(len(self.types))]
        self._session.schema = TableSchema.from_lists(names, list(map(laid_out_as, self.types)))
        cuts = sorted({self.rows * n // ranges for n in range(ranges + 1)})
        return self._awaited([self._range(start, end) for start, end in pairwise(cuts)])

    def _range(self, start: int, end: int) -> Iterator[Any]:
        """Yield a range of rows. A stream that breaks, or ends too soon, is resumed where it stopped."""
        tries = 0
        while start < end:
            tries += 1
            cause = "it ended early"
            try:
                with self._session.open_arrow_reader(start, end - start) as reader:
                    for batch in reader:
                        if batch.num_rows:
                            start += batch.num_rows
                            tries = 0
                            yield batch
            except Exception as error:  # The SDK lets the errors of urllib3 and Arrow through.
                cause = told(error)
            if tries == _TRIES:
                raise CompareError(f"the download broke off at row {start:,} of {self.rows:,}: {cause}")
        if start > end:
            raise CompareError(f"the download gave more than the {self.rows:,} rows of the result")

    def _awaited(self, sources: Sequence[Iterator[Any]]) -> Iterator[Any]:
        """Yield the items of all the sources.

        Each is read on a thread that a stop can abandon, because the SDK sleeps for minutes when throttled.
        """
        arrivals: Queue[Any] = Queue(maxsize=2)
        over = threading.Event()

        def hand_over(item: object) -> bool:
            while not over.is_set():
                with suppress(Full):
                    arrivals.put(item, timeout=_POLL_SECONDS)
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
                self._progress.raise_if_stopped()
                try:
                    item = arrivals.get(timeout=_POLL_SECONDS)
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
        hint = ""
        if getattr(error, "status_code", None) == 403 and not limited:
            hint = " (rows need the Download permission and no project protection; counts do not)"
        raise CompareError(f"cannot download the result: {told(error)}{hint}") from error
    yield session
