"""What surrounds every page: the header, the tabs, the banner and the footer."""

from typing import TYPE_CHECKING

from rich.text import Text

from dawnline.core.plain_text import one_line
from dawnline.core.planning.ids import business_date, local_time
from dawnline.core.project.durations import format_duration
from dawnline.core.wording import count
from dawnline.core.workspace.views import Health
from dawnline.tui.keys import SCREENS, action_named
from dawnline.tui.lookout import Lookout
from dawnline.tui.widgets.bar import Sides, first_fitting
from dawnline.tui.widgets.lines import abridged

if TYPE_CHECKING:
    from dawnline.tui.app import Console

KEY = "bold cyan"


def header(console: "Console", room: int) -> Sides:
    overview = console.lookout.overview
    now = local_time(console.now, overview.zone)
    brand = Text.assemble(("dawnline  ", "bold yellow"))
    time = Text.assemble(f"  {now:%a %H:%M %Z}", (" · bizdate ", "dim"), f"{business_date(now.date()):%m-%d}")
    health, places = _engine(console.lookout)
    spare = room - brand.cell_len - time.cell_len - health.cell_len - 2
    left = Text.assemble(brand, abridged(Text(one_line(overview.project), "bold"), spare), time)
    if console.demo:
        speed = f"×{console.workspace.clock.speed:g}"
        labels = (Text(f" {each} ", "reverse magenta") for each in (f"demo · clock {speed}", f"demo {speed}"))
        left = Text.assemble(left, "  ", first_fitting(room - left.cell_len - health.cell_len - 4, *labels))
    if overview.crew.has_broker and not console.lookout.unreachable:
        crew = Text(count(overview.crew.live, "worker"), "bold red" if overview.crew.problem else "green")
        health = first_fitting(room - left.cell_len - 2, Text.assemble(crew, "  ", health), health)
    choices = [Text.assemble(health, (f" {place}", "dim")) for place in places]
    return left, first_fitting(room - left.cell_len - 2, *choices, health)


def _engine(lookout: Lookout) -> tuple[Text, list[str]]:
    """Its health, and ever shorter ways to say where it is."""
    engine = lookout.overview.engine
    if lookout.unreachable:
        return Text("? engine unknown", "bold red"), []
    if lookout.starting:
        return Text("○ engine starting", "yellow"), []
    if lookout.health is Health.NONE:
        return Text("✗ no engine", "bold red"), []
    where = one_line(f"{engine.role}, pid {engine.pid} on {engine.host}")
    places = ["in this console", "here"] if lookout.leading else [f"in {where}", f"pid {engine.pid}"]
    if lookout.trouble:
        return Text("▲ engine in trouble", "bold red"), places
    if lookout.started and not lookout.leading:
        places.insert(0, f"in {where} · standing by")
    if lookout.health is Health.LIVE:
        return Text("● engine live", "green"), places
    return Text(f"▲ engine {engine.health}", "bold red"), places


def banner(lookout: Lookout) -> str | None:
    engine = lookout.overview.engine
    if lookout.unreachable:
        return f"NO DATABASE: what is shown may be out of date. {_sentence(lookout.unreachable)}"
    if lookout.trouble:
        return f"ENGINE IN TROUBLE: states may be out of date. {_sentence(lookout.trouble)}"
    if engine.problem is None or lookout.starting:
        problem = lookout.overview.crew.problem
        return f"WORKERS: {problem}. M lists them." if problem else _ran_early(lookout)
    remedy = "Press E to start one here." if lookout.may_host else "Run `dawnline serve`."
    if lookout.waits_for_serve and lookout.may_host:
        remedy = "Press E, or restart `dawnline serve`."
    if lookout.started:
        remedy = "It runs in this console." if lookout.leading else "This console is taking over."
    if lookout.health is Health.NONE:
        undone = "scheduled" if lookout.may_host else "scheduled or recorded"
        return f"NO ENGINE: nothing is being {undone}. {remedy}"
    if lookout.health is Health.STALLED:
        silence = format_duration(round(engine.heartbeat_age or 0))
        return f"ENGINE STALLED: pid {engine.pid} on {engine.host} has been silent for {silence}. {remedy}"
    return f"NOT SCHEDULING: {engine.problem}. {remedy}"


def _ran_early(lookout: Lookout) -> str | None:
    early = lookout.ran_early
    if not early:
        return None
    names = ", ".join(view.id for view in early[:2])
    if len(early) > 2:
        names += f" and {len(early) - 2:,} more"
    return f"THE CLOCK WAS AHEAD: {names} ran early. A rerun waits for the right time."


def undelivered(lookout: Lookout) -> Text:
    if not (failing := lookout.attention.failing_alerts):
        return Text()
    return Text(
        f"✗ {count(failing, 'alert')} cannot be delivered. Press 5, then Tab, to see why.", "bold red"
    )


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


def tabs(console: "Console", room: int) -> Sides:
    notes = [progress] if (progress := console.backfills.note) else []
    if console.lookout.files_differ and console.workspace.read_only:
        notes.append(Text("files differ from live", "magenta"))
    elif console.lookout.files_differ:
        notes.append(Text.assemble(("files differ: ", "magenta"), hint("deploy")))
    if console.workspace.read_only:
        notes.append(Text(" read-only ", "reverse"))
    right = Text("  ").join(notes)
    crumbs = [page.crumb for page in console.pages[1:] if page.crumb]
    trails = [
        Text("".join(f" › {crumb}" for crumb in shown), "bold")
        for shown in (crumbs, ["…", *crumbs[-1:]] if len(crumbs) > 1 else crumbs)
    ]
    choices = [Text.assemble(line, trail) for line in _tab_lines(console) for trail in trails]
    return first_fitting(room - right.cell_len - 2 * bool(right), *choices), right


def _tab_lines(console: "Console") -> list[Text]:
    """Ever shorter: the tabs lose their names from the last to the first, but never the current one."""
    lines, events = [], console.lookout.attention.open_events
    for named in range(len(SCREENS), -1, -1):
        line = []
        for place, screen in enumerate(SCREENS):
            tab, current = Text.assemble((screen.keys[0], KEY)), screen.argument == console.screen_name
            if current or place < named:
                tab.append(" ").append(screen.label, "bold underline" if current else "dim")
            if events and screen.label == "Events":
                tab.append(f" ●{events:,}", "bold red")
            line.append(tab)
        lines += [Text("  ").join(line), *([Text(" ").join(line)] if named == len(SCREENS) - 1 else [])]
    return lines


def footer(console: "Console", room: int) -> Sides:
    page = console.pages[-1]
    if page.prompt and not page.shows_prompt:
        return page.prompt.line(room), Text()
    right = hint("help") if action_named("help").scope in page.scopes else Text()
    left = Text()
    for name, label in page.footer_hints():
        if action_named(name).operation and console.workspace.read_only:
            continue
        longer = Text.assemble(left, "  " if left else "", hint(name, label))
        if longer.cell_len <= room - right.cell_len - 2:
            left = longer
    return left, right


def hint(name: str, label: str | None = None) -> Text:
    action = action_named(name)
    return Text.assemble((action.key_names[0], KEY), " ", label or action.label)
