"""Downloads a query's result as Arrow from Tunnel, MaxCompute's download service.

Comparisons use it. A download gives all its rows or raises an error.
In this file, "instance" is MaxCompute's word for one run of a query.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import pairwise
from queue import Empty, Full, Queue
from typing import Any

from odps import ODPS
from odps.models import TableSchema
from odps.tunnel import InstanceTunnel

from dawnline.core.connectors.maxcompute.compare_types import download_type
from dawnline.core.connectors.maxcompute.session import error_message
from dawnline.core.tasks.compare.columns import CompareError
from dawnline.core.tasks.compare.progress import CompareProgress

_TRIES = 3  # A download fails after this many tries in a row that bring no rows.
_POLL_SECONDS = 0.1
_END = object()  # A thread sends this after the last item of its source.


class Download:
    """Downloads one result.

    A `limited` download is silently cut at 10,000 rows. A MaxCompute project with data protection turned on
    allows only limited downloads.
    """

    def __init__(self, client: ODPS, instance: str, progress: CompareProgress, *, limited: bool) -> None:
        self._progress = progress
        (self._session,) = self._read_on_threads([_open_session(client, instance, limited)])
        self.rows = int(self._session.count)
        self.types = [column.type for column in self._session.schema.columns]

    def batches(self, ranges: int) -> Iterator[Any]:
        """Yield all the rows as Arrow batches. They are split into `ranges` parts, which are read at once."""
        names = [f"c{n}" for n in range(len(self.types))]
        self._session.schema = TableSchema.from_lists(names, list(map(download_type, self.types)))
        boundaries = sorted({self.rows * n // ranges for n in range(ranges + 1)})
        return self._read_on_threads([self._read_range(start, end) for start, end in pairwise(boundaries)])

    def _read_range(self, start: int, end: int) -> Iterator[Any]:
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
            except Exception as error:  # The SDK does not wrap the errors of urllib3 and Arrow.
                cause = error_message(error)
            if tries == _TRIES:
                raise CompareError(f"the download broke off at row {start:,} of {self.rows:,}: {cause}")
        if start > end:
            raise CompareError(f"the download gave more than the {self.rows:,} rows of the result")

    def _read_on_threads(self, sources: Sequence[Iterator[Any]]) -> Iterator[Any]:
        """Yield the items of all the sources.

        The SDK sleeps for minutes when the server limits its requests. So each source is read on its own
        thread, and a comparison that is stopped does not wait for that thread.
        """
        queue: Queue[Any] = Queue(maxsize=2)
        reader_stopped = threading.Event()

        def put(item: object) -> bool:
            """Put the item in the queue. Return False if nobody reads the queue any more."""
            while not reader_stopped.is_set():
                with suppress(Full):
                    queue.put(item, timeout=_POLL_SECONDS)
                    return True
            return False

        def copy_to_queue(source: Any) -> None:
            try:
                with closing(source):
                    for item in source:
                        if not put(item):
                            return
                    put(_END)
            except Exception as error:
                put(error)

        for source in sources:
            threading.Thread(target=copy_to_queue, args=(source,), daemon=True).start()
        unfinished_sources = len(sources)
        try:
            while unfinished_sources:
                self._progress.raise_if_stopped()
                try:
                    item = queue.get(timeout=_POLL_SECONDS)
                except Empty:
                    continue
                if isinstance(item, Exception):
                    raise item
                if item is _END:
                    unfinished_sources -= 1
                else:
                    yield item
        finally:
            reader_stopped.set()


def _open_session(client: ODPS, instance: str, limited: bool) -> Iterator[Any]:
    """Yield one download session. This is a generator so that `_read_on_threads` can run it."""
    try:
        session = InstanceTunnel(client).create_download_session(instance, limit=limited)
    except Exception as error:
        hint = ""
        if getattr(error, "status_code", None) == 403 and not limited:
            hint = " (rows need the Download permission and no project protection; counts do not)"
        raise CompareError(f"cannot download the result: {error_message(error)}{hint}") from error
    yield session
