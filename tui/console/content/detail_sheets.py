"""Builds the full description of one instance, or of one node."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import median

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from dawnline.core.common.durations import format_duration
from dawnline.core.common.plain_text import literal_text, one_line, shortened
from dawnline.core.common.time_zones import local_time
from dawnline.core.common.wording import count
from dawnline.core.interfaces.task_kind import SourceText, task_kind
from dawnline.core.model.definitions import (
    Dependency,
    Match,
    Node,
    Project,
    RerunRule,
    RetryReason,
    Settings,
)
from dawnline.core.model.ids import business_date
from dawnline.core.model.polls import Poll, ProbeStatus
from dawnline.core.model.states import ACTIVE, PENDING, UNSUCCESSFUL, State
from dawnline.core.scheduling.graph import consumers
from dawnline.core.scheduling.wait_reasons import WaitReason
from dawnline.core.workspace.loop_items import LoopSummary
from dawnline.core.workspace.views import AttemptView, EdgeView, InstanceDetail, InstanceView, NodeView
from dawnline.tui.console.content.flow_facts import (
    flow_settings,
    result_lines,
    short_value,
    values_read,
)
from dawnline.tui.console.content.instance_cells import (
    cause_text,
    duration_text,
    edge_origin,
    end_reason,
    found_differences,
    state_badge,
    time_text,
    title,
)
from dawnline.tui.console.widgets.sheet import Fact, facts, inert_text, section
from dawnline.tui.formatting.flow_text import loop_progress
from dawnline.tui.formatting.states import WARNING_LOOK, badge_of, glyph, look_of, style

_MOST_ROWS = 12  # A list in a sheet shows at most this many rows.
_MOST_EDGES = 100
_MOST_PARAM_CHARACTERS = 1000
MOST_ITEMS = 5
_MOST_CODE_LINES = 200
_BARS = "▁▂▃▄▅▆▇█"


def wait_reason_text(wait_reason: WaitReason) -> Text:
    who = wait_reason.id if wait_reason.depth else "It"
    return inert_text(f"{who} {wait_reason.text}", "red" if wait_reason.needs_person else "")


def instance_sheet(
    detail: InstanceDetail,
    wait_reasons: Sequence[WaitReason],
    loop: LoopSummary | None,
    now: float,
    *,
    brief: bool = False,
    code: Sequence[SourceText] = (),
) -> RenderableType:
    """Describe an instance. The `brief` form is for a pane, and leaves out the definition.

    `code` is what its last attempt has really run. After a failure or a warning, it is near the top.
    """
    instance = detail.instance
    node = detail.node
    request = detail.last_request
    pending = instance.state in PENDING

    def format_time(instant: float | None) -> str:
        return "" if instant is None else time_text(instant, node.timezone, now, seconds=True)

    reason_lines = [wait_reason_text(each) for each in wait_reasons[:3]] if pending else []
    finished = format_time(instance.finished) or "now"
    ran = f"{format_time(instance.started)} → {finished}  ({duration_text(instance, now)})"
    scheduled = local_time(instance.scheduled, node.timezone)
    operated = f"{request.verb} by {request.user} at {format_time(request.created)}" if request else None
    listed = {each.name for each in task_kind(node.kind).result_lists}
    other_results = {name: values for name, values in detail.results.items() if name not in listed}
    pairs: list[Fact] = [
        (
            "Outcome",
            None if pending or instance.dry_run else Text(end_reason(instance), look_of(instance)[1]),
        ),
        ("Mode", Text("full refresh", "magenta") if detail.is_full_refresh else None),
        ("Items", (loop_progress(loop.counts) if loop.counts else "The list is empty") if loop else None),
        ("Report", "Press v to see it, with the rows that differ" if found_differences(instance) else None),
        ("Held by", Text("\n").join(reason_lines)),
        *(_poll_facts(detail.poll, format_time) if detail.poll and instance.state in ACTIVE else []),
        (
            "Outage",
            inert_text(detail.outage.describe(node.timezone, now), "yellow") if detail.outage else None,
        ),
        ("Frozen", "Press f to unfreeze it" if instance.frozen else None),
        ("Skipped", instance.skip_reason),
        ("Ran", ran if duration_text(instance, now) else None),
        ("Worker", detail.attempts[-1].worker if detail.attempts and not pending else None),
        ("Results", result_lines(other_results, 3 if brief else _MOST_ROWS)),
        ("Read", values_read(detail)),
        *flow_settings(node),
        (
            "Scheduled" if instance.run is None else "Triggered",
            f"{scheduled:%a %H:%M %Z} · bizdate {business_date(instance.day)}",
        ),
        ("Node", " · ".join(filter(None, (node.workflow, node.kind, node.owner)))),
        ("About", node.description),
        (
            "Params",
            "\n".join(
                f"{name} = {shortened(literal_text(value), _MOST_PARAM_CHARACTERS)}"
                for name, value in detail.params.items()
            ),
        ),
        ("Operated", f"{operated}: {request.message}" if request and request.message else operated),
    ]
    parts: list[RenderableType] = [title(instance), Text(), facts(pairs)]
    parts += _result_list_sections(detail, 3 if brief else _MOST_ROWS)
    code_sections = [_code_section(each) for each in code]
    if instance.state in UNSUCCESSFUL or instance.has_warning:
        parts += code_sections
        code_sections = []
    if loop and loop.notable and not brief:
        item_rows = [_item_row(item, now) for item in loop.notable]
        parts.append(section("Items", _table(item_rows, loop.counts.total(), MOST_ITEMS)))
    if len(detail.attempts) > (1 if brief else 0):
        rows = [
            _attempt_row(each, format_time(each.started), detail.other_params(each))
            for each in reversed(detail.attempts)
        ]
        parts.append(section("Attempts", _table(rows, len(rows), 3 if brief else _MOST_ROWS)))
    for heading, edges in (("Parents", detail.parents), ("Children", detail.children)):
        if edges:
            rows = [_edge_row(edge, brief) for edge in edges[:_MOST_ROWS]]
            parts.append(section(heading, _table(rows, len(edges), 4 if brief else _MOST_ROWS)))
    if not brief:
        parts += [section("Definition", facts([*_settings(node), ("Outputs", ", ".join(node.outputs))]))]
        parts += _task_sections(node)
    return Group(*parts, *code_sections)


def _result_list_sections(detail: InstanceDetail, most: int) -> list[RenderableType]:
    """Return a section for each result that the task's kind shows as a list, such as the failed tests."""
    sections = []
    for listed in task_kind(detail.node.kind).result_lists:
        if values := detail.results.get(listed.name):
            sign, colour = (glyph(State.FAILED), "red") if listed.is_failure else WARNING_LOOK
            rows = [[Text.assemble((f"{sign} ", colour), literal_text(value))] for value in values[:most]]
            sections.append(section(listed.heading, _table(rows, len(values), most)))
    return sections


def _poll_facts(poll: Poll, format_time: Callable[[float | None], str]) -> list[Fact]:
    seen = inert_text(poll.seen, "red" if poll.finding is ProbeStatus.COULD_NOT_TELL else "")
    when = f", the last at {format_time(poll.probed)}" if poll.probed else ""
    return [
        ("Waits for", poll.waits_for),
        ("Last saw", seen),
        (
            "Probes",
            f"{poll.probes:,}{when}" + (f" · next at {format_time(poll.next_at)}" if poll.next_at else ""),
        ),
        ("Deadline", format_time(poll.deadline)),
    ]


def node_sheet(
    view: NodeView, nodes: Mapping[str, NodeView], recent: Sequence[AttemptView]
) -> RenderableType:
    """Describe a node. `nodes` holds all live nodes, and `recent` holds this node's latest attempts."""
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
        facts([*about, *flow_settings(node), *_settings(node), params, _recent_runs(recent)]),
    ]
    parents = [(edge.node, _edge_source(edge)) for edge in node.after]
    parents += [(name, "previous cycle") for name in node.previous]
    children = [
        (child, _edge_source(edge))
        for child in view.children
        for edge in nodes[child].definition.after
        if edge.node == node.name
    ]
    children += [
        (name, "previous cycle") for name, each in nodes.items() if node.name in each.definition.previous
    ]
    consumed = consumers(Project(Settings(""), {name: each.definition for name, each in nodes.items()}))
    outputs = [(name, _consumed_by(consumed[name])) for name in node.outputs]
    reads = [(name, "") for name in node.inputs]
    reads += [(name, "external: no node outputs it") for name in node.external]
    for name, edges in (("Parents", parents), ("Children", children), ("Reads", reads), ("Outputs", outputs)):
        if edges:
            rows = [(inert_text(other), inert_text(source, "dim")) for other, source in edges[:_MOST_EDGES]]
            parts.append(section(name, _table(rows, len(edges), _MOST_EDGES)))
    return Group(*parts, *_task_sections(node))


def _edge_source(edge: Dependency) -> str:
    return edge.origin if edge.match is Match.AUTO else f"{edge.origin} · match {edge.match}"


def _consumed_by(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _MOST_EDGES:,} more" if len(names) > _MOST_EDGES else ""
    return f"→ {', '.join(names[:_MOST_EDGES])}{rest}" if names else "no node consumes it"


def _retries(node: Node) -> str:
    text = str(node.retries)
    if RetryReason.TIMEOUT in node.retry_on:
        text += f" after a {' or a '.join(node.retry_on)}"
    first = node.delay_before_retry(0)
    last = node.delay_before_retry(node.retries - 1)
    if last > first:
        return f"{text}, {format_duration(first)} to {format_duration(last)} apart"
    return f"{text}, {format_duration(first)} apart" if first else text


def _settings(node: Node) -> list[Fact]:
    cron = f"  cron {node.schedule.cron}" if node.schedule.cron else ""
    valid = [f"{word} {day}" for word, day in (("from", node.valid_from), ("until", node.valid_until)) if day]
    limit = f" · {node.max_parallel} at a time" if node.max_parallel else ""
    return [
        ("Schedule", Text.assemble(inert_text(node.schedule.text), (cron, "dim"))),
        ("Zone", node.timezone),
        ("Calendar", node.calendar.name if node.calendar else None),
        ("Valid", " ".join(valid)),
        ("Runs on", node.runs_on),
        ("Pool", f"{node.pool} · priority {node.priority}{limit}" if node.polling is None else None),
        ("Retries", _retries(node) if node.retries else None),
        ("Timeout", format_duration(node.timeout) if node.timeout else None),
        ("Rerun", None if node.rerun is RerunRule.ALWAYS else node.rerun.value),
        ("Webhook", f"POST /trigger/{node.name}" if node.webhook_token else None),
        ("File", node.place),
    ]


def _recent_runs(attempts: Sequence[AttemptView]) -> Fact:
    """Return a small bar for the duration of each recent attempt, the oldest first."""
    runs = [(max(0, a.finished - a.started), a.state) for a in reversed(attempts) if a.finished is not None]
    if not runs:
        return "Recent", Text("no runs yet", "dim")
    longest = max(seconds for seconds, _ in runs) or 1
    line = Text()
    for seconds, state in runs:
        bar = _BARS[round(seconds / longest * (len(_BARS) - 1))]
        line.append(bar if state is State.SUCCEEDED else glyph(state), style(state))
    line.append(f"  last {format_duration(runs[-1][0])}")
    successes = [seconds for seconds, state in runs if state is State.SUCCEEDED]
    if len(successes) > 1:
        line.append(f" · usually {format_duration(median(successes))}")
    return "Recent", line


def _task_sections(node: Node) -> list[RenderableType]:
    """Return the facts and the code of the node's task."""
    if node.task is None:
        return []
    kind = task_kind(node.kind)
    sections = []
    if task_facts := kind.facts(node.task):
        sections.append(section(kind.title, facts(task_facts)))
    if source := kind.source_text(node.task):
        sections.append(_code_section(source))
    return sections


def _code_section(source: SourceText) -> RenderableType:
    lines = source.text.rstrip().splitlines()
    if len(lines) > _MOST_CODE_LINES:
        lines[_MOST_CODE_LINES:] = [f"… {count(len(lines) - _MOST_CODE_LINES, 'more line')}"]
    return section(one_line(source.heading), inert_text("\n".join(lines)))


def _attempt_row(attempt: AttemptView, started: str, other_params: str) -> tuple[Text, ...]:
    length = "" if attempt.finished is None else format_duration(max(0, attempt.finished - attempt.started))
    why = inert_text(
        " · ".join(
            filter(
                None,
                (
                    "full refresh" if attempt.is_full_refresh else "",
                    end_reason(attempt) or cause_text(attempt.cause),
                    shortened(other_params, _MOST_PARAM_CHARACTERS),
                ),
            )
        ),
        "dim",
    )
    return Text(str(attempt.number), "dim"), badge_of(attempt), Text(started), Text(length), why


def _item_row(item: InstanceView, now: float) -> tuple[Text, ...]:
    value = Text(short_value(item.item or ""))
    return state_badge(item), value, Text(duration_text(item, now)), Text(end_reason(item), "dim")


def _edge_row(edge: EdgeView, brief: bool) -> tuple[Text, ...]:
    return state_badge(edge.instance), inert_text(edge.id), *([] if brief else [edge_origin(edge)])


def _table(rows: Iterable[Sequence[Text]], total: int, most: int) -> RenderableType:
    """Return a table of the first `most` rows. A last line counts the rest of the `total` rows."""
    table = Table.grid(padding=(0, 2))
    for row in list(rows)[:most]:
        table.add_row(*row)
    return Group(table, Text(f"and {total - most:,} more", "dim")) if total > most else table
