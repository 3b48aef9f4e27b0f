"""Makes the lines around every page: the header, the tabs, the banner and the footer."""

from rich.text import Text

from dawnline.core.common.durations import format_duration
from dawnline.core.common.plain_text import one_line
from dawnline.core.common.time_zones import local_time
from dawnline.core.common.wording import count
from dawnline.core.model.ids import business_date
from dawnline.core.workspace.views import Health
from dawnline.tui.console.actions import KEY_STYLE, Tab
from dawnline.tui.console.backfill_progress import RunningBackfills
from dawnline.tui.console.keymap import action_named, hint
from dawnline.tui.console.screens.page import ConsoleServices
from dawnline.tui.console.status_poller import StatusPoller
from dawnline.tui.console.widgets.bar import Sides, first_fitting
from dawnline.tui.console.widgets.lines import shorten_name


def header(console: ConsoleServices, room: int) -> Sides:
    overview = console.poller.overview
    now = local_time(console.now, overview.zone)
    brand = Text.assemble(("dawnline  ", "bold yellow"))
    time = Text.assemble(f"  {now:%a %H:%M %Z}", (" · bizdate ", "dim"), f"{business_date(now.date()):%m-%d}")
    health, locations = _engine_health(console.poller)
    spare = room - brand.cell_len - time.cell_len - health.cell_len - 2
    left = Text.assemble(brand, shorten_name(Text(one_line(overview.project), "bold"), spare), time)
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
    return left, first_fitting(room - left.cell_len - 2, *choices, health)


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
    remedy = "Press E to start one here." if poller.may_host else "Run `dawnline serve`."
    if poller.waits_for_serve and poller.may_host:
        remedy = "Press E, or restart `dawnline serve`."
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


def undelivered(poller: StatusPoller) -> Text:
    """Return the warning about alerts that cannot be delivered, or an empty text."""
    if not (failing := poller.attention.failing_alerts):
        return Text()
    return Text(
        f"✗ {count(failing, 'alert')} cannot be delivered. Press 5, then Tab, to see why.", "bold red"
    )


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


def tabs(console: ConsoleServices, backfills: RunningBackfills, room: int) -> Sides:
    """Return the tabs and the names of the open pages on the left, and short notes on the right."""
    notes = []
    if progress := backfills.progress:
        notes.append(progress)
    if console.poller.files_differ and console.workspace.read_only:
        notes.append(Text("files differ from live", "magenta"))
    elif console.poller.files_differ:
        notes.append(Text.assemble(("files differ: ", "magenta"), hint("deploy")))
    if console.workspace.read_only:
        notes.append(Text(" read-only ", "reverse"))
    right = Text("  ").join(notes)
    crumbs = [page.breadcrumb for page in console.pages[1:] if page.breadcrumb]
    short_crumbs = ["…", crumbs[-1]] if len(crumbs) > 1 else crumbs
    trails = [Text("".join(f" › {crumb}" for crumb in shown), "bold") for shown in (crumbs, short_crumbs)]
    choices = [Text.assemble(line, trail) for line in _tab_lines(console) for trail in trails]
    if right:
        room -= right.cell_len + 2
    return first_fitting(room, *choices), right


def _tab_lines(console: ConsoleServices) -> list[Text]:
    """Return ways to draw the tabs, from longest to shortest.

    The tabs lose their names from the last to the first. The current tab always keeps its name.
    """
    lines = []
    open_events = console.poller.attention.open_events
    for named_count in range(len(Tab), -1, -1):
        labels = []
        for index, tab in enumerate(Tab):
            label = Text.assemble((tab.key, KEY_STYLE))
            is_current = tab is console.tab
            if is_current or index < named_count:
                label.append(" ").append(tab.value, "bold underline" if is_current else "dim")
            if open_events and tab is Tab.EVENTS:
                label.append(f" ●{open_events:,}", "bold red")
            labels.append(label)
        lines.append(Text("  ").join(labels))
        if named_count == len(Tab) - 1:  # Try narrower gaps before a second tab loses its name.
            lines.append(Text(" ").join(labels))
    return lines


def footer(console: ConsoleServices, room: int) -> Sides:
    """Return the page's key hints that fit on the left, and the help key on the right."""
    page = console.pages[-1]
    right = hint("help") if action_named("help").scope in page.scopes else Text()
    left = Text()
    for name, label in page.footer_hints():
        if action_named(name).dangerous and console.workspace.read_only:
            continue
        longer = Text.assemble(left, "  " if left else "", hint(name, label))
        if longer.cell_len <= room - right.cell_len - 2:
            left = longer
    return left, right
