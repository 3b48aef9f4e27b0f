"""Shows the engine, the pools and the workers."""

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult

from dawnline.core.common.command_hints import with_environment
from dawnline.core.common.plain_text import one_line
from dawnline.core.common.wording import count
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.background import BackgroundReader
from dawnline.tui.console.screens.page import Hints, Page
from dawnline.tui.console.widgets.lines import error_notice
from dawnline.tui.console.widgets.sheet import Sheet, facts, inert_text, section
from dawnline.tui.formatting.workers import worker_row

_MOST_LISTED = 5


def _read(workspace: Workspace) -> RenderableType:
    overview = workspace.overview()
    pools = workspace.instances.pools()
    engine = overview.engine
    workers_view = overview.workers_view
    where = Text.assemble(
        ("● live", "green"), one_line(f"  {engine.role}, pid {engine.pid} on {engine.host}")
    )
    about = [
        ("Engine", inert_text(f"✗ {engine.problem}", "bold red") if engine.problem else where),
        ("State", inert_text(workspace.state.database.name)),
        ("Tasks run", Text("on Celery workers" if workers_view.has_broker else "on the engine's machine")),
    ]
    slots = Table.grid(padding=(0, 2))
    for name, (used, size) in pools.items():
        no_worker_warning = Text(
            "✗ no worker serves it" if name in workers_view.unserved_pools else "", "bold red"
        )
        slots.add_row(inert_text(name), Text(f"{used} of {count(size, 'slot')} taken"), no_worker_warning)
    parts: list[RenderableType] = [facts(about), section("Pools", slots)]
    if workers_view.has_broker or workers_view.workers:
        lines: list[RenderableType] = []
        for worker in workers_view.workers:
            lines.append(Text("  ").join(inert_text(*cell) for cell in worker_row(worker)))
            lines += [inert_text(f"  {each}", "dim") for each in worker.running[:_MOST_LISTED]]
            if len(worker.running) > _MOST_LISTED:
                lines.append(Text(f"  and {len(worker.running) - _MOST_LISTED} more", "dim"))
        no_workers = Text(
            with_environment("No worker has started. Run `dawnline worker` to start one."), "bold red"
        )
        parts.append(section("Workers", Group(*lines or [no_workers])))
    return Group(*parts)


class MachinesPage(Page):
    """Shows where the engine and the workers run, and how full each pool is."""

    breadcrumb = "machines"
    body: Sheet
    reader: BackgroundReader[RenderableType]

    def __init__(self) -> None:
        super().__init__()
        self.body = Sheet()
        self.reader = BackgroundReader(
            self, self.body.show, lambda error: self.body.show(error_notice(error))
        )

    def compose(self) -> ComposeResult:
        yield self.body

    def footer_hints(self) -> Hints:
        return [("back", None), ("page_down", "more")]

    def reload(self) -> None:
        workspace = self.workspace
        self.reader.read(lambda: _read(workspace))

    def tick(self) -> None:
        self.reload()  # Heartbeats do not raise the change number.
