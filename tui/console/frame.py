"""Makes the lines around every page: the header, the tabs, the banner and the footer."""

from functools import lru_cache

from rich.text import Text

from dawnline.core.common.command_hints import with_environment
from dawnline.core.common.durations import format_duration
from dawnline.core.common.plain_text import one_line
from dawnline.core.common.time_zones import local_time
from dawnline.core.common.wording import count
from dawnline.core.model.ids import business_date
from dawnline.core.model.pauses import PauseScope, PauseTarget
from dawnline.core.workspace.views import Health, Overview
from dawnline.tui.console.actions import KEY_STYLE, Tab
from dawnline.tui.console.backfill_progress import RunningBackfills
from dawnline.tui.console.content.environment_label import PROTECTED_STYLE, environment_label
from dawnline.tui.console.content.instance_cells import is_failing
from dawnline.tui.console.keymap import action_named, hint
from dawnline.tui.console.screens.page import ConsoleServices, Hints
from dawnline.tui.console.status_poller import StatusPoller
from dawnline.tui.console.widgets.bar import Sides, first_fitting
from dawnline.tui.console.widgets.lines import fit_to_width, shorten_name


def header(console: ConsoleServices, room: int) -> Sides:
    overview = console.poller.overview
    now = local_time(console.now, overview.zone)
    time = Text.assemble(f"  {now:%a %H:%M %Z}", (" · bizdate ", "dim"), f"{business_date(now.date()):%m-%d}")
    health, locations = _engine_health(console.poller)
    left = Text.assemble(_names(overview, room - time.cell_len - health.cell_len - 2), time)
    if console.demo:
        speed = f"×{console.workspace.clock.speed:g}"
        labels = (Text(f" {each} ", "reverse magenta") for each in (f"demo · clock {speed}", f"demo {speed}"))
        left = Text.assemble(left, "  ", first_fitting(room - left.cell_len - health.cell_len - 4, *labels))
    if overview.workers_view.has_broker and not console.poller.database_error:
        workers = Text(
            count(overview.workers_view.live, "worker"),
            "bold red" if overview.workers_view.problem else "green",
        )
        health = first_fitting(room - left.cell_len - 2, Text.assemble(workers, "  ", health), health)
    choices = [Text.assemble(health, (f" {location}", "dim")) for location in locations]
    right = first_fitting(room - left.cell_len - 2, *choices, health)
    if overview.protected:
        bar = fit_to_width(left.plain, max(0, room - right.cell_len - 2))
        left = Text(bar.plain, PROTECTED_STYLE)
    return left, right


def _names(overview: Overview, room: int) -> Text:
    """Return the program's, the project's and the environment's name. The last one is never cut."""
    brand = Text.assemble(("dawnline  ", "bold yellow"))
    project = Text(one_line(overview.project), "bold")
    if overview.environment is None:
        return Text.assemble(brand, shorten_name(project, room - brand.cell_len))
    margin = " " if overview.protected else ""
    label = environment_label(overview)
    environment = Text.assemble(" ", (f" {label}" if overview.protected else f" {label} ", "bold reverse"))
    short = shorten_name(project, max(1, room - environment.cell_len - len(margin)))
    return first_fitting(
        room, Text.assemble(margin, brand, project, environment), Text.assemble(margin, short, environment)
    )


def _engine_health(poller: StatusPoller) -> tuple[Text, list[str]]:
    """Return the engine's health, and texts that say where it runs, from longest to shortest."""
    engine = poller.overview.engine
    if poller.database_error:
        return Text("? engine unknown", "bold red"), []
    if poller.engine_starting:
        return Text("○ engine starting", "yellow"), []
    if poller.health is Health.NONE:
        return Text("✗ no engine", "bold red"), []
    where = one_line(f"{engine.role}, pid {engine.pid} on {engine.host}")
    locations = ["in this console", "here"] if poller.holds_lease else [f"in {where}", f"pid {engine.pid}"]
    if poller.engine_error:
        return Text("▲ engine in trouble", "bold red"), locations
    if poller.engine_started and not poller.holds_lease:
        locations.insert(0, f"in {where} · standing by")
    if poller.health is Health.LIVE:
        return Text("● engine live", "green"), locations
    return Text(f"▲ engine {engine.health}", "bold red"), locations


def banner(poller: StatusPoller) -> str | None:
    """Return the most important warning, if there is one."""
    engine = poller.overview.engine
    if poller.database_error:
        return f"NO DATABASE: what is shown may be out of date. {_sentence(poller.database_error)}"
    if poller.engine_error:
        return f"ENGINE IN TROUBLE: states may be out of date. {_sentence(poller.engine_error)}"
    if engine.problem is None or poller.engine_starting:
        problem = poller.overview.workers_view.problem
        return f"WORKERS: {problem}. Press M to list them." if problem else _ran_early_warning(poller)
    remedy = "Press E to start one here." if poller.may_host else with_environment("Run `dawnline serve`.")
    if poller.waits_for_serve and poller.may_host:
        remedy = with_environment("Press E, or restart `dawnline serve`.")
    if poller.engine_started:
        remedy = "It runs in this console." if poller.holds_lease else "This console is taking over."
    if poller.health is Health.NONE:
        stopped_work = "scheduled" if poller.may_host else "scheduled or recorded"
        return f"NO ENGINE: nothing is being {stopped_work}. {remedy}"
    if poller.health is Health.STALLED:
        silence = format_duration(round(engine.heartbeat_age or 0))
        return f"ENGINE STALLED: pid {engine.pid} on {engine.host} has been silent for {silence}. {remedy}"
    return f"NOT SCHEDULING: {engine.problem}. {remedy}"


def _ran_early_warning(poller: StatusPoller) -> str | None:
    early = poller.ran_early
    if not early:
        return None
    names = ", ".join(view.id for view in early[:2])
    if len(early) > 2:
        names += f" and {len(early) - 2:,} more"
    return f"THE CLOCK WAS AHEAD: {names} ran early. A rerun waits for the right time."


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


def tabs(console: ConsoleServices, room: int) -> Sides:
    """Return the tabs that fit on the first line."""
    first_line, _ = _tab_lines(console, room)
    return first_line, Text()


def _tab_lines(console: ConsoleServices, room: int) -> tuple[Text, Text]:
    """Return the tabs that fit in `room`, and the others, which go on the line below.

    Every tab keeps its name, and its place depends only on the width of the terminal.
    """
    first_line, second_line = _arrange_tabs(console.tab, console.poller.attention.open_events, room)
    return first_line.copy(), second_line.copy()


@lru_cache(maxsize=8)  # The frame is updated after every key.
def _arrange_tabs(current: Tab, open_events: int, room: int) -> tuple[Text, Text]:
    labels = [_tab_label(tab, current, open_events) for tab in Tab]
    for gap in ("  ", " "):
        line = Text(gap).join(labels)
        if line.cell_len <= room:
            return line, Text()
    fitting = len(labels)
    while fitting > 1 and Text("  ").join(labels[:fitting]).cell_len > room:
        fitting -= 1
    return Text("  ").join(labels[:fitting]), Text("  ").join(labels[fitting:])


def _tab_label(tab: Tab, current: Tab, open_events: int) -> Text:
    name_style = "bold underline" if tab is current else "dim"
    label = Text.assemble((tab.key, KEY_STYLE), " ", (tab.value, name_style))
    if tab is Tab.EVENTS:
        # The count always takes three cells, so that the tabs after it do not move.
        badge = f"●{open_events}" if open_events < 100 else "99+"
        label.append(f"{badge if open_events else '':>3}", "bold red")
    return label


def below_tabs(console: ConsoleServices, backfills: RunningBackfills, room: int) -> Sides:
    """Return the last tabs, the open pages and undelivered alerts on the left, and notes on the right.

    If room is short, the names of the open pages are left out first, and then the notes.
    """
    _, last_tabs = _tab_lines(console, room)
    choices = [
        Text.assemble((" ── ", "dim")).join(part for part in (last_tabs, trail, warning) if part)
        for trail in _trails(console)
        for warning in _undelivered_warnings(console.poller)
    ]
    notes = _notes(console, backfills)
    shortest = choices[-1].cell_len
    while notes and shortest + 2 + Text("  ").join(notes).cell_len > room:
        del notes[0]
    right = Text("  ").join(notes)
    if right:
        room -= right.cell_len + 2
    return first_fitting(room, *choices), right


def _notes(console: ConsoleServices, backfills: RunningBackfills) -> list[Text]:
    notes = []
    if progress := backfills.progress:
        notes.append(progress)
    if console.poller.files_differ and console.workspace.read_only:
        notes.append(Text("files differ from live", "magenta"))
    elif console.poller.files_differ:
        notes.append(Text.assemble(("files differ: ", "magenta"), hint("deploy")))
    if console.workspace.read_only:
        notes.append(Text(" read-only ", "reverse"))
    return notes


def _trails(console: ConsoleServices) -> list[Text]:
    """Return ways to name the open pages, such as "Instances › log", from longest to shortest."""
    crumbs = [page.breadcrumb for page in console.pages[1:] if page.breadcrumb]
    if not crumbs:
        return [Text()]
    earlier = " › ".join([console.tab.value, *crumbs[:-1]])
    trails = [Text.assemble((f"{start} › ", "dim"), (crumbs[-1], "bold")) for start in (earlier, "…")]
    return [*trails, Text()]


def _undelivered_warnings(poller: StatusPoller) -> list[Text]:
    """Return ways to warn about alerts that cannot be delivered, from longest to shortest."""
    if not (failing := poller.attention.failing_alerts):
        return [Text()]
    warning = f"✗ {count(failing, 'alert')} cannot be delivered"
    endings = (". Press 5, then Tab, to see why.", ". Press 5, then Tab.", "")
    return [Text(warning + ending, "bold red") for ending in endings]


def footer(console: ConsoleServices, room: int) -> Sides:
    """Return the page's key hints that fit on the left, and the help key on the right."""
    page = console.pages[-1]
    right = hint("help") if action_named("help").scope in page.scopes else Text()
    left = Text()
    hints = page.footer_hints()
    for name, label in [*hints[:2], *_connection_hints(console), *hints[2:]]:
        if action_named(name).dangerous and console.workspace.read_only:
            continue
        longer = Text.assemble(left, "  " if left else "", hint(name, label))
        if longer.cell_len <= room - right.cell_len - 2:
            left = longer
    return left, right


def _connection_hints(console: ConsoleServices) -> Hints:
    """Return the hint that leads from a failing instance to pausing or resuming its connection."""
    page = console.pages[-1]
    instance = page.instance
    if instance is None or not is_failing(instance) or action_named("pauses").scope not in page.scopes:
        return []
    overview = console.poller.overview
    names = console.node_connections.of(instance.node, overview.version)
    if not names:
        return []
    if len(names) > 1 or console.workspace.read_only:
        return [("pauses", "connections")]
    target = PauseTarget(PauseScope.CONNECTION, names[0])
    is_paused = any(pause.target.is_same(target) and not pause.window for pause in overview.pauses)
    return [("pauses", f"{'resume' if is_paused else 'pause'} {shorten_name(names[0], 16)}")]
