"""Groups unsuccessful instances by their last error, so that one cause can be dealt with at once."""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from operator import attrgetter
from typing import NamedTuple

from dawnline.core.baselines.monitor.log_excerpts import LogExcerpts, names_error
from dawnline.core.common.plain_text import shortened
from dawnline.core.interfaces.task_kind import task_kind
from dawnline.core.model.definitions import Node
from dawnline.core.model.instance import Instance
from dawnline.core.model.states import ACTIVE, UNSUCCESSFUL, State
from dawnline.core.store import instances, items
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.state import ProjectState
from dawnline.core.workspace.views import InstanceView, view_of

_COMPARED_CHARACTERS = 16384
_SHOWN_CHARACTERS = 400
_MOST_CACHED = 20_000
# Matches times and ids. Other numbers stay, because a port, a status or an error code tells errors apart.
_TIME_OR_ID = re.compile(
    r"""
    (?<!\d) \d{4}[-/]\d\d[-/]\d\d (?:[ T]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?  # 2026-03-01
    | (?<![\w:.]) \d\d:\d\d:\d\d (?:[.,]\d+)? (?![\w:])                     # 04:05:06
    | (?<!\d) 20\d\d[01]\d[0-3]\d (?:\d{9}[a-z0-9]*|\d{2,6})? (?!\d)        # 20260301, or a job id after it
    | \b \d+(?:\.\d+)? \s? (?:ms|s|secs?|(?:milli)?seconds?) \b             # 1.5s
    | \b [0-9a-f]{8} (?:-[0-9a-f]{4}){3} -[0-9a-f]{12} \b                   # a UUID
    | \b (?:0x)? [0-9a-f]{12,} \b                                           # a hash or an address
    | (?<=@run-) \d+                                                        # a triggered run
    """,
    re.VERBOSE | re.IGNORECASE,
)
# Matches a value that its label calls an id, such as "pid 4711" or "request_id=a81f".
_LABELLED_ID = re.compile(
    r"""
    \b (?:pid|process|thread|session|transaction|job) [\s:=\#]+ \d+ \b
    | \b (?: (?:request|req|trace|session|query|job|run|task|transaction|connection|correlation) [\s_-]? id
           | (?<!error\s) (?<!event\s) (?<!message\s) id )
      [\s:=\#'"]+ [\w-]* \d [\w-]*
    """,
    re.VERBOSE | re.IGNORECASE,
)
_NO_ANSWER = "; could not tell: "  # In a check's reason, the error of its last probe follows this.


@dataclass(frozen=True, slots=True)
class FailureGroup:
    """Holds the instances that have the same last error."""

    error: str  # one line, as the first instance has it, with secrets masked
    instances: list[InstanceView]  # in order of time


class _LastError(NamedTuple):
    """Holds one instance's error, and two forms of it for comparing."""

    text: str
    pattern: str  # without times and ids
    nameless: str  # also without the name of its own node


class FailureGroups:
    """Gives the front ends the failures of a day, by cause. The log of each attempt is read only once."""

    def __init__(self, state: ProjectState) -> None:
        self._state = state
        self._errors: dict[tuple[int, int, int], _LastError] = {}  # by key, attempt and revision

    def on_day(self, day: date) -> list[FailureGroup]:
        """Group the day's failed, killed and lost instances. The largest group comes first.

        A loop that has ended has the error of its first failed item. A loop that is still running cannot be
        rerun, so its unsuccessful items are listed in its place.
        """
        if len(self._errors) > _MOST_CACHED:
            self._errors = {}
        with self._state.snapshot() as snapshot:
            connection = snapshot.connection
            found = instances.matching(connection, days=[day], states=UNSUCCESSFUL | ACTIVE, triggered=True)
            failures = [each for each in found if each.state in UNSUCCESSFUL]
            for loop in found:
                if loop.is_running_loop:
                    failures += items.of_loop(connection, loop.key, UNSUCCESSFUL)
            logs = LogExcerpts(snapshot, self._state.folder, error_width=_COMPARED_CHARACTERS)
            errors = {view_of(each, snapshot.catalog): self._error(snapshot, logs, each) for each in failures}
        return _grouped(errors)

    def _error(self, snapshot: Snapshot, logs: LogExcerpts, instance: Instance) -> _LastError:
        cache_key = (instance.key, instance.attempts, instance.revision)
        if (error := self._errors.get(cache_key)) is None:
            name = snapshot.catalog.entries[instance.node_number].name
            failed = _first_unsuccessful_item(snapshot, instance) or instance
            text = _error_text(logs, failed, snapshot.catalog.nodes[instance.node_number])
            # The text of a timeout has the node's limit, which does not make it another error.
            pattern = re.sub(r"^timed out after [\w.]+", "timed out", text)
            pattern = _LABELLED_ID.sub("<id>", _TIME_OR_ID.sub("<id>", pattern))
            if logs.is_hidden(failed.key):  # Its error is not known, so it belongs with no other.
                pattern = str(failed.key)
            nameless = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "<node>", pattern)
            error = self._errors[cache_key] = _LastError(text, pattern, nameless)
        return error


def _first_unsuccessful_item(snapshot: Snapshot, loop: Instance) -> Instance | None:
    if not loop.items or loop.state is State.KILLED:
        return None
    states = (State.FAILED, State.LOST)
    return next(iter(items.first_in_each_state(snapshot.connection, loop.key, states, 1)), None)


def _error_text(logs: LogExcerpts, instance: Instance, node: Node) -> str:
    """Return what the engine recorded about the failure, and the error in its log."""
    if instance.state is not State.FAILED:
        return instance.reason or instance.state.value
    if node.polling and instance.reason:
        return " ".join(instance.reason.rpartition(_NO_ANSWER)[2].split())
    line = _without_place(logs.of_instance(instance.key).error_line or "", node)
    if line and names_error(line):
        return f"{instance.reason}: {line}" if instance.reason and instance.reason not in line else line
    if instance.reason:
        return instance.reason
    ending = "failed" if instance.exit_code is None else f"exit code {instance.exit_code}"
    if logs.is_hidden(instance.key):
        return f"{ending}; the log may hold a secret that is not set here, so it was not read"
    return f"{ending}: {line}" if line else f"{ending}, with no output"


def _without_place(line: str, node: Node) -> str:
    """Remove the place in the node's own script from the start of an error, such as "sql/load.sql:12: "."""
    places = [
        *(rf"{re.escape(file)}:\d+" for file in task_kind(node.kind).files(node.task)),
        r"<sql of \S+>:\d+",
        rf"{re.escape(node.name)}: (?:eval: )?line \d+",  # This is how bash writes it.
    ]
    return re.sub(rf"^(?:{'|'.join(places)}): ", "", line)


def _grouped(errors: dict[InstanceView, _LastError]) -> list[FailureGroup]:
    nodes_by_pattern: dict[str, set[str]] = defaultdict(set)
    for view, error in errors.items():
        nodes_by_pattern[error.pattern].add(view.node)
    groups: dict[tuple[State, str], FailureGroup] = {}
    for view in sorted(errors, key=attrgetter("time_order")):
        error = errors[view]
        # If another node has the same error, a word in it only happens to be this node's name.
        is_shared = len(nodes_by_pattern[error.pattern]) > 1
        key = (view.state, error.pattern if is_shared else error.nameless)
        if key not in groups:
            groups[key] = FailureGroup(shortened(error.text, _SHOWN_CHARACTERS), [])
        groups[key].instances.append(view)
    return sorted(groups.values(), key=lambda group: -len(group.instances))
