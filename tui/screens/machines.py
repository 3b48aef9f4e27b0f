"""The engine, the pools and the workers."""

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult

from dawnline.core.plain_text import one_line
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.background import Reader
from dawnline.tui.screens.page import Hints, Page
from dawnline.tui.widgets.lines import unreadable
from dawnline.tui.widgets.sheet import Sheet, facts, inert_text, section
from dawnline.tui.workers import worker_row

_NAMED = 5


def _read(workspace: Workspace) -> RenderableType:
    overview, pools = workspace.overview(), workspace.instances.pools()
    engine, crew = overview.engine, overview.crew
    where = Text.assemble(
        ("● live", "green"), one_line(f"  {engine.role}, pid {engine.pid} on {engine.host}")
    )
    about = [
        ("Engine", inert_text(f"✗ {engine.problem}", "bold red") if engine.problem else where),
        ("State", inert_text(workspace.state.database.name)),
        ("Tasks run", Text("on Celery workers" if crew.has_broker else "on the engine's machine")),
    ]
    slots = Table.grid(padding=(0, 2))
    for name, (used, size) in pools.items():
        starved = Text("✗ no worker serves it" * (name in crew.starved), "bold red")
        slots.add_row(inert_text(name), Text(f"{used} of {size} slots taken"), starved)
    parts: list[RenderableType] = [facts(about), section("Pools", slots)]
    if crew.has_broker or crew.workers:
        lines: list[RenderableType] = []
        for worker in crew.workers:
            lines.append(Text("  ").join(inert_text(*cell) for cell in worker_row(worker)))
            more = [f"and {len(worker.running) - _NAMED} more"] * (len(worker.running) > _NAMED)
            lines += [inert_text(f"  {each}", "dim") for each in (*worker.running[:_NAMED], *more)]
        nobody = Text("None has started: `dawnline worker` runs one.", "bold red")
        parts.append(section("Workers", Group(*lines or [nobody])))
    return Group(*parts)


class MachinesPage(Page):
    crumb = "machines"
    body: Sheet
    reader: Reader[RenderableType]

    def __init__(self) -> None:
        super().__init__()
        self.body = Sheet()
        self.reader = Reader(self, self.body.show, lambda error: self.body.show(unreadable(error)))

    def compose(self) -> ComposeResult:
        yield self.body

    def footer_hints(self) -> Hints:
        return [("back", None), ("page_down", "more")]

    def reload(self) -> None:
        workspace = self.workspace
        self.reader.read(lambda: _read(workspace))

    def tick(self) -> None:
        self.reload()  # heartbeats change no stamp

    def do_machines(self) -> None:
        self.do_back()
