"""All that there is to tell of one instance, or of one node."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import median

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from dawnline.core.dispatch.holdups import NEEDS_PERSON, Holdup
from dawnline.core.dispatch.polls import Finding, Poll
from dawnline.core.dispatch.states import ACTIVE, PENDING, State
from dawnline.core.plain_text import one_line
from dawnline.core.planning.ids import business_date, local_time
from dawnline.core.project.compare_definitions import CompareTask
from dawnline.core.project.definitions import (
    CheckTask,
    Dependency,
    Match,
    Node,
    Project,
    RerunRule,
    Settings,
    ShellTask,
)
from dawnline.core.project.durations import format_duration
from dawnline.core.project.graph import consumers
from dawnline.core.workspace.views import AttemptView, InstanceDetail, Link, NodeView
from dawnline.tui.cells import ending, has_findings, moment, origin, state_of, title, took
from dawnline.tui.compare_facts import compare_facts
from dawnline.tui.states import SKIP_REASONS, badge, glyph, style
from dawnline.tui.widgets.sheet import Fact, facts, inert_text, section

_MOST = 12  # of a list in a sheet
_MOST_EDGES = 100
_CODE_LINES = 200
_BARS = "▁▂▃▄▅▆▇█"


def holdup_text(holdup: Holdup) -> Text:
    who = holdup.id if holdup.depth else "It"
    return inert_text(f"{who} {holdup.text}", "red" if holdup.kind in NEEDS_PERSON else "")


def instance_sheet(
    detail: InstanceDetail, holdups: Sequence[Holdup], now: float, *, brief: bool = False
) -> RenderableType:
    instance, node, request = detail.instance, detail.node, detail.last_request
    pending = instance.state in PENDING

    def at(instant: float | None) -> str:
        return "" if instant is None else moment(instant, node.timezone, now, seconds=True)

    held = [holdup_text(each) for each in holdups[:3]] if pending else []
    ran = f"{at(instance.started)} → {at(instance.finished) or 'now'}  ({took(instance, now)})"
    scheduled = local_time(instance.scheduled, node.timezone)
    last = f"{request.verb} by {request.user} at {at(request.created)}" if request else None
    pairs: list[Fact] = [
        ("Outcome", None if pending else Text(ending(instance), style(instance.state))),
        ("Report", "v shows it, with the rows that differ" if has_findings(instance) else None),
        ("Held by", Text("\n").join(held)),
        *(_poll(detail.poll, at) if detail.poll and instance.state in ACTIVE else []),
        ("Frozen", "f unfreezes it" if instance.frozen else None),
        ("Skipped", SKIP_REASONS[instance.dry_run] if instance.dry_run else None),
        ("Ran", ran if took(instance, now) else None),
        ("Worker", detail.attempts[-1].worker if detail.attempts and not pending else None),
        ("Scheduled", f"{scheduled:%a %H:%M %Z} · bizdate {business_date(instance.day)}"),
        ("Node", " · ".join(filter(None, (node.workflow, node.kind, node.owner)))),
        ("About", node.description),
        ("Params", "\n".join(f"{name} = {value}" for name, value in detail.params.items())),
        ("Operated", f"{last}: {request.message}" if request and request.message else last),
    ]
    parts: list[RenderableType] = [title(instance), Text(), facts(pairs)]
    if len(detail.attempts) > brief:
        rows = [
            _attempt(each, at(each.started), detail.other_params(each)) for each in reversed(detail.attempts)
        ]
        parts.append(section("Attempts", _table(rows, len(rows), 3 if brief else _MOST)))
    for heading, links in (("Parents", detail.parents), ("Children", detail.children)):
        if links:
            rows = [_link(link, brief) for link in links[:_MOST]]
            parts.append(section(heading, _table(rows, len(links), 4 if brief else _MOST)))
    if not brief:
        parts += [section("Definition", facts([*_settings(node), ("Outputs", ", ".join(node.outputs))]))]
        parts += _code(node)
    return Group(*parts)


def _poll(poll: Poll, at: Callable[[float | None], str]) -> list[Fact]:
    seen = inert_text(poll.seen, "red" if poll.finding is Finding.COULD_NOT_TELL else "")
    when = f", the last at {at(poll.probed)}" if poll.probed else ""
    return [
        ("Waits for", poll.waits_for),
        ("Last saw", seen),
        ("Probes", f"{poll.probes:,}{when}" + (f" · next at {at(poll.next_at)}" if poll.next_at else "")),
        ("Deadline", at(poll.deadline)),
    ]


def node_sheet(
    view: NodeView, nodes: Mapping[str, NodeView], recent: Sequence[AttemptView]
) -> RenderableType:
    node = view.definition
    heading = Text.assemble(inert_text(node.name, "bold"), ("  paused" if view.paused else "", "bold blue"))
    about: list[Fact] = [
        ("About", node.description),
        ("Node", " · ".join(filter(None, (node.workflow, node.kind, node.owner)))),
    ]
    params: Fact = "Params", "\n".join(f"{name} = {value}" for name, value in node.params.items())
    parts: list[RenderableType] = [
        heading,
        Text(),
        facts([*about, *_settings(node), params, _recent(recent)]),
    ]
    parents = [(edge.node, _provenance(edge)) for edge in node.after]
    parents += [(name, "previous cycle") for name in node.previous]
    children = [
        (child, _provenance(edge))
        for child in view.children
        for edge in nodes[child].definition.after
        if edge.node == node.name
    ]
    children += [
        (name, "previous cycle") for name, each in nodes.items() if node.name in each.definition.previous
    ]
    consumed = consumers(Project(Settings(""), {name: each.definition for name, each in nodes.items()}))
    outputs = [(name, _consumed_by(consumed[name])) for name in node.outputs]
    reads = [(name, "") for name in node.inputs] + [
        (name, "external: no node outputs it") for name in node.external
    ]
    for name, edges in (("Parents", parents), ("Children", children), ("Reads", reads), ("Outputs", outputs)):
        if edges:
            rows = [(inert_text(other), inert_text(source, "dim")) for other, source in edges[:_MOST_EDGES]]
            parts.append(section(name, _table(rows, len(edges), _MOST_EDGES)))
    return Group(*parts, *_code(node))


def _provenance(edge: Dependency) -> str:
    return edge.origin if edge.match is Match.AUTO else f"{edge.origin} · match {edge.match}"


def _consumed_by(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _MOST_EDGES:,} more" if len(names) > _MOST_EDGES else ""
    return f"→ {', '.join(names[:_MOST_EDGES])}{rest}" if names else "no node consumes it"


def _settings(node: Node) -> list[Fact]:
    cron = f"  cron {node.schedule.cron}" if node.schedule.cron else ""
    valid = [f"{word} {day}" for word, day in (("from", node.valid_from), ("until", node.valid_until)) if day]
    delay = f", {format_duration(node.retry_delay)} apart" if node.retry_delay else ""
    limit = f" · {node.max_parallel} at a time" if node.max_parallel else ""
    return [
        ("Schedule", Text.assemble(inert_text(node.schedule.text), (cron, "dim"))),
        ("Zone", node.timezone),
        ("Calendar", node.calendar.name if node.calendar else None),
        ("Valid", " ".join(valid)),
        ("Pool", f"{node.pool} · priority {node.priority}{limit}" if node.kind != "check" else None),
        ("Retries", f"{node.retries}{delay}" if node.retries else None),
        ("Timeout", format_duration(node.timeout) if node.timeout else None),
        ("Rerun", None if node.rerun is RerunRule.ALWAYS else node.rerun.value),
        ("File", node.place),
    ]


def _recent(attempts: Sequence[AttemptView]) -> Fact:
    """A bar for each duration, oldest first."""
    runs = [(max(0, a.finished - a.started), a.state) for a in reversed(attempts) if a.finished is not None]
    if not runs:
        return "Recent", Text("no runs yet", "dim")
    longest = max(seconds for seconds, _ in runs) or 1
    line = Text()
    for seconds, state in runs:
        bar = _BARS[round(seconds / longest * (len(_BARS) - 1))]
        line.append(bar if state is State.SUCCEEDED else glyph(state), style(state))
    line.append(f"  last {format_duration(runs[-1][0])}")
    if len(good := [seconds for seconds, state in runs if state is State.SUCCEEDED]) > 1:
        line.append(f" · usually {format_duration(median(good))}")
    return "Recent", line


def _code(node: Node) -> list[RenderableType]:
    if node.task is None:
        return []
    if isinstance(node.task, CheckTask):
        return [section("Check", facts(_check(node.task)))]
    if isinstance(node.task, CompareTask):
        return [section("Comparison", facts(compare_facts(node.task)))]
    if isinstance(node.task, ShellTask):
        heading, code = "Command", node.task.command
    else:
        heading, code = one_line(node.task.file or "SQL"), node.task.text
    lines = code.rstrip().splitlines()
    rest = [f"… {len(lines) - _CODE_LINES:,} more lines"] if len(lines) > _CODE_LINES else []
    return [section(heading, inert_text("\n".join([*lines[:_CODE_LINES], *rest])))]


def _check(check: CheckTask) -> list[Fact]:
    limits = [
        check.until is not None and f"at {check.until // 3600:02}:{check.until // 60 % 60:02}",
        check.lasts and f"after {format_duration(check.lasts)}",
        check.max_checks and f"after {check.max_checks:,} probes",
    ]
    return [
        ("Connection", check.connection),
        *((name.capitalize(), getattr(check, name)) for name in ("path", "table", "topic", "group", "sql")),
        ("Partition", "/".join(map("=".join, check.partition.items()))),
        ("Rests for", format_duration(check.unchanged_for) if check.unchanged_for else None),
        ("Every", format_duration(check.every)),
        ("Gives up", ", or ".join(each for each in limits if each) or "after 1d"),
    ]


def _attempt(attempt: AttemptView, started: str, other_params: str) -> tuple[Text, ...]:
    length = "" if attempt.finished is None else format_duration(max(0, attempt.finished - attempt.started))
    why = inert_text(" · ".join(filter(None, (ending(attempt) or attempt.cause.value, other_params))), "dim")
    return Text(str(attempt.number), "dim"), badge(attempt.state), Text(started), Text(length), why


def _link(link: Link, brief: bool) -> tuple[Text, ...]:
    return state_of(link.instance), inert_text(link.id), *([] if brief else [origin(link)])


def _table(rows: Iterable[Sequence[Text]], count: int, most: int) -> RenderableType:
    table = Table.grid(padding=(0, 2))
    for row in list(rows)[:most]:
        table.add_row(*row)
    return Group(table, Text(f"and {count - most:,} more", "dim")) if count > most else table
