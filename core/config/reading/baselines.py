"""Reads `baselines`. This happens after the workflows are read, because baselines name nodes and outputs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from dawnline.core.common.errors import UsageError
from dawnline.core.common.mistakes import Mistakes
from dawnline.core.common.names import fold
from dawnline.core.common.times_of_day import HOUR, is_within_hour, parse_hour, parse_time
from dawnline.core.common.yaml_tree import YamlBlank, YamlMapping
from dawnline.core.config.keys.settings import BaselineSection
from dawnline.core.config.reading.channels import read_notify
from dawnline.core.config.reading.sections import read_section
from dawnline.core.model.definitions import Baseline, Channel, Node

_REQUIRED_KEY_HINTS = {"nodes": "with at least one node", "committed": "like 06:00"}


class BaselineReader:
    """Reads the baselines. After a mistake the result is incomplete, and only helps to find more mistakes."""

    def __init__(
        self,
        nodes: Mapping[str, Node],
        groups: Mapping[str, Sequence[str]],
        channels: Mapping[str, Channel],
        report: Mistakes,
    ) -> None:
        self._nodes = nodes
        self._groups = {fold(name): members for name, members in groups.items()}
        self._channels = channels
        self._report = report

    def read(self, baselines: YamlMapping) -> dict[str, Baseline]:
        found = (self._baseline(name, baselines) for name in baselines)
        return {baseline.name: baseline for baseline in found if baseline}

    def _baseline(self, name: str, baselines: YamlMapping) -> Baseline | None:
        place = baselines.place(name)
        if not name.strip() or not isinstance(baselines[name], YamlMapping):
            self._report.add(
                place, "a baseline is a name with keys, like daily: {nodes: [a], committed: 06:00}"
            )
            return None
        # Work on a copy, because invalid keys are removed from it.
        written: YamlMapping = baselines[name].editable_copy()
        written.line = place.line
        for key, hint in _REQUIRED_KEY_HINTS.items():
            if not written.get(key) or isinstance(written[key], YamlBlank):
                self._report.add(written.place(key), f"the baseline {name!r} needs {key!r}, {hint}")
                written.pop(key, None)
        section = read_section(BaselineSection, written, self._report)
        if section is None:
            return None
        committed, hourly = self._committed(written)
        return Baseline(
            name=name,
            nodes=tuple(dict.fromkeys(self._members(section.nodes, written))),
            committed=committed,
            hourly=hourly,
            margin=section.margin,
            priority=section.priority,
            notify=read_notify(section.notify, written, self._channels, self._report),
            enabled=section.enabled,
            slow_by=section.slow.by,
            slow_at_least=section.slow.at_least,
            alert_above=section.alert_above,
        )

    def _members(self, words: Sequence[str], written: YamlMapping) -> Iterator[str]:
        """Yield the nodes that the entries of `nodes` mean. An entry may name an output or a group."""
        for position, word in enumerate(words):
            place = written.place("nodes", position)
            match self._nodes_by_name_or_output.get(fold(word)):
                case None if fold(word) in self._groups:
                    yield from self._groups[fold(word)]
                case None:
                    outputs = (output for node in self._nodes.values() for output in node.outputs)
                    self._report.add_unknown(place, "node", word, [*self._nodes, *outputs, *self._groups])
                case [name]:
                    yield name
                case writers:
                    self._report.add(
                        place, f"{' and '.join(map(repr, writers))} write {word}; name one of the nodes"
                    )

    @cached_property
    def _nodes_by_name_or_output(self) -> dict[str, list[str]]:
        """Return the nodes that each case-folded name may mean. A node's name wins over an output."""
        writers = defaultdict(list)
        for node in self._nodes.values():
            for output in set(map(fold, node.outputs)):
                writers[output].append(node.name)
        return dict(writers) | {fold(name): [name] for name in self._nodes}

    def _committed(self, written: YamlMapping) -> tuple[int | None, dict[int, int]]:
        """Return the daily committed time and the committed times by hour. At most one of the two is set.

        Times are seconds after midnight. `":40"` gives {0: 2400, 1: 6000, ...}.
        """
        times = written.get("committed")
        if isinstance(times, YamlMapping):
            return None, self._by_hour(times)
        if times is None:
            return None, {}
        try:
            seconds = _time(times)
        except UsageError as error:
            self._report.add(written.place("committed"), f"committed: {error}")
            return None, {}
        if is_within_hour(times):
            return None, {hour: hour * HOUR + seconds for hour in range(24)}
        return seconds, {}

    def _by_hour(self, times: YamlMapping) -> dict[int, int]:
        hourly: dict[int, int] = {}
        for key, text in times.items():
            try:
                hour = parse_hour(key)
                seconds = _time(text)
                if is_within_hour(text):
                    seconds += hour * HOUR
                if hour in hourly:
                    raise UsageError(f"hour {hour} is given twice")
                if seconds < hour * HOUR:
                    raise UsageError(
                        f"{text!r} is before its own hour, {hour:02}:00; for the next day, add 24 hours"
                    )
                hourly[hour] = seconds
            except UsageError as error:
                self._report.add(times.place(key), f"committed: {error}")
        return dict(sorted(hourly.items()))


def _time(written: object) -> int:
    if not isinstance(written, str):
        raise UsageError("expected one time like 06:00, or times by hour like {2: '02:40', 3: ':50'}")
    return parse_time(written)
