"""Searches the logs of all attempts of some instances, and records which logs could not be searched."""

from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

from dawnline.core.baselines.monitor.log_masks import LogMasks
from dawnline.core.common.wording import count, first_names
from dawnline.core.model.instance_keys import node_number_of
from dawnline.core.model.states import ACTIVE, AttemptCause
from dawnline.core.store import attempts, items
from dawnline.core.store import instances as stored_instances
from dawnline.core.store.database import batches
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.instance_details import attempt_view
from dawnline.core.workspace.log_lines import LinePattern, MatchingLine, matching_lines
from dawnline.core.workspace.views import AttemptView, InstanceView, view_of
from dawnline.core.workspace.workspace import Workspace

_BLOCK_BYTES = 1 << 18  # This is small, so a search soon lets other threads run.


class LogMatch(NamedTuple):
    """Holds one matching line, and says whose log it is in."""

    instance: InstanceView
    attempt: int
    line: MatchingLine


class LogSearch:
    """Runs one search, which includes the items of loops. Its counts are up to date after each step."""

    def __init__(self, workspace: Workspace, instances: Sequence[InstanceView], pattern: LinePattern) -> None:
        self._state = workspace.state
        self._pattern = pattern
        with self._state.snapshot() as snapshot:
            self._instances = _with_items(snapshot, [each for each in instances if each.attempts])
            settings = snapshot.catalog.settings
            self._nodes = snapshot.catalog.nodes
            # Retention deletes the logs of attempts that ended before this time.
            self._expired_before = snapshot.now - (settings.retention.logs or inf)
        self._masks = LogMasks(settings, workspace.root)
        self.attempt_count = sum(each.attempts for each in self._instances)
        self.attempts_done = 0
        self.searched_logs = 0
        self.imported_runs = 0
        self.deleted_logs: list[str] = []
        self.unreadable_logs: list[str] = []

    @property
    def has_missed_logs(self) -> bool:
        return bool(self.deleted_logs or self.unreadable_logs)

    def steps(self) -> Iterator[list[LogMatch]]:
        """Yield the matches in order of instance, attempt and line. A step is short, and may find nothing."""
        for instance, attempt in self._attempts():
            if attempt.log:
                yield from self._search_log(instance, attempt)
            elif attempt.cause is AttemptCause.IMPORT:
                self.imported_runs += 1
            self.attempts_done += 1
            yield []

    def remarks(self) -> list[str]:
        """Return sentences about the attempts whose output was not searched."""
        remarks = []
        if deleted := self.deleted_logs:
            remarks.append(f"Retention has deleted {count(len(deleted), 'log')}: {first_names(deleted)}.")
        if unreadable := self.unreadable_logs:
            remarks.append(f"{count(len(unreadable), 'log')} cannot be read: {first_names(unreadable)}.")
        if self.imported_runs:
            remarks.append(f"There is no log for {count(self.imported_runs, 'imported run')}.")
        return remarks

    def _attempts(self) -> Iterator[tuple[InstanceView, AttemptView]]:
        for batch in batches(self._instances):
            # The snapshot ends before any log is read, because a search can take minutes.
            with self._state.snapshot() as snapshot:
                found = attempts.of_instances(snapshot.connection, [each.key for each in batch])
            for instance in batch:
                for attempt in found.get(instance.key, ()):
                    yield instance, attempt_view(attempt, self._state)

    def _search_log(self, instance: InstanceView, attempt: AttemptView) -> Iterator[list[LogMatch]]:
        name = instance.id if instance.attempts == 1 else f"{instance.id} attempt {attempt.number}"
        node_number = node_number_of(instance.key)
        mask = self._masks.of_node(self._nodes[node_number])
        try:
            for lines in matching_lines(_blocks_of(attempt), self._pattern, mask):
                yield [LogMatch(instance, attempt.number, line) for line in lines]
        except FileNotFoundError:
            if attempt.state in ACTIVE:  # An attempt is committed before its log is created.
                return
            # Retention goes by the time of a log's last write, which can be as early as the start.
            if attempt.started < self._expired_before:
                self.deleted_logs.append(name)
            elif attempt.mirror:  # The database stores nothing for an empty log.
                self.searched_logs += 1
            else:
                self.unreadable_logs.append(f"{name} (the file is gone)")
        except OSError as error:
            self.unreadable_logs.append(f"{name} ({error.strerror})")
        else:
            self.searched_logs += 1


def _with_items(snapshot: Snapshot, views: Sequence[InstanceView]) -> list[InstanceView]:
    """Put after each loop its items that have run, also those that have left its list."""
    keys = items.keys_of(snapshot.connection, [view.key for view in views])
    by_loop: dict[int | None, list[InstanceView]] = {}
    for item in stored_instances.by_keys(snapshot.connection, keys).values():
        if item.attempts:
            by_loop.setdefault(item.loop, []).append(view_of(item, snapshot.catalog))
    return [each for view in views for each in (view, *by_loop.get(view.key, ()))]


def _blocks_of(attempt: AttemptView) -> Iterator[bytes]:
    """Yield the bytes of an attempt's log. Raise FileNotFoundError if there is no log."""
    assert attempt.log
    if attempt.mirror:
        for data in attempt.mirror.stream(attempt.log):
            for start in range(0, len(data), _BLOCK_BYTES):
                yield data[start : start + _BLOCK_BYTES]
        return
    with attempt.log.open("rb") as file:
        # A running task may write faster than the search reads, so later output is left out.
        size = attempt.log.stat().st_size
        while block := file.read(min(_BLOCK_BYTES, size - file.tell())):
            yield block
