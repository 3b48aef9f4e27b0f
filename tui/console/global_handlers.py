"""Handles the keys that work in the same way on every page. keymap.py binds the keys to these functions.

Each handler gets the page that is on top of the stack.
"""

from collections.abc import Callable
from datetime import date
from functools import partial
from typing import TYPE_CHECKING, Any

from dawnline.core.common.wording import count
from dawnline.core.interfaces.task_kind import task_kind
from dawnline.core.model.pauses import PauseScope, PauseTarget
from dawnline.core.model.requests import EndPause, Operation, OperationType
from dawnline.core.workspace.views import Health, InstanceView
from dawnline.tui.console.actions import Tab
from dawnline.tui.console.content.chart_rows import query_for
from dawnline.tui.console.content.instance_cells import time_text
from dawnline.tui.console.screens.backfill_form import BackfillForm
from dawnline.tui.console.screens.definition import DefinitionPage
from dawnline.tui.console.screens.deploy import DeployDialog
from dawnline.tui.console.screens.details import DetailsPage
from dawnline.tui.console.screens.dialog import Answer, LoadingDialog, QuestionDialog
from dawnline.tui.console.screens.forecast_page import ForecastPage
from dawnline.tui.console.screens.log import LogPage
from dawnline.tui.console.screens.machines import MachinesPage
from dawnline.tui.console.screens.page import ConsoleServices, DayPage, Page
from dawnline.tui.console.screens.parents_and_children import RelativesPage
from dawnline.tui.console.screens.preview import PreviewDialog
from dawnline.tui.console.screens.report import ReportPage
from dawnline.tui.console.screens.results import ResultsPage
from dawnline.tui.console.screens.why import WhyPage
from dawnline.tui.console.terminal import ExitMode

if TYPE_CHECKING:
    from dawnline.core.workspace.hosting import Backlog


def show_details(page: Page) -> None:
    if isinstance(page, DetailsPage) and page.instance.items:
        _show_items(page, page.instance.key, page.instance.day)
    elif isinstance(page, DetailsPage):
        page.console.say("These are its details. Press u for its parents, or d for its children.", "dim")
    else:
        page.open_for_instance(DetailsPage)


def show_log(page: Page) -> None:
    if isinstance(page, LogPage):
        page.console.say("This is its log.", "dim")
    else:
        page.open_for_instance(LogPage)


def show_wait_reasons(page: Page) -> None:
    page.open_for_instance(WhyPage)


def show_why_late(page: ForecastPage[Any]) -> None:
    from dawnline.tui.console.screens.why_late import WhyLatePage

    if promise := page.baseline_view:
        query = query_for(promise, page.console.poller.overview.today)
        page.console.open(WhyLatePage(query.name, query.day, query.hour, promise.estimate))
    else:
        page.console.say("No baseline is selected.")


def show_report(page: Page) -> None:
    instance = page.instance
    if isinstance(page, ReportPage):
        page.console.say("This is its report.", "dim")
    elif isinstance(page, ResultsPage):
        page.console.say("These are its results.", "dim")
    elif instance and (instance.items is not None or not task_kind(instance.kind).leaves_report):
        page.open_for_instance(ResultsPage)
    else:
        page.open_for_instance(ReportPage)


def show_definition(page: Page) -> None:
    if isinstance(page, DefinitionPage):
        page.console.say("This is its definition.", "dim")
    elif node := page.selected_node:
        page.console.open(DefinitionPage(node, page.instance))
    else:
        page.console.say(page.why_no_instance())


def show_parents(page: Page) -> None:
    """List an instance's parents. An item has no edges, so its loop is listed, with all its items."""
    instance = page.instance
    if instance and instance.loop:
        _show_items(page, instance.loop, instance.day)
    else:
        page.open_for_instance(partial(RelativesPage, parents=True))


def show_children(page: Page) -> None:
    _open_for_whole_instance(page, partial(RelativesPage, parents=False))


def show_graph(page: Page) -> None:
    from dawnline.tui.console.screens.graph import GraphPage

    if isinstance(page, GraphPage):
        page.do_centre()
    elif isinstance(page, ForecastPage):
        _open_for_whole_instance(page, partial(GraphPage, promise=page.baseline_view))
    else:
        _open_for_whole_instance(page, GraphPage)


def show_history(page: Page) -> None:
    from dawnline.tui.console.screens.history import HistoryPage

    instance = page.instance
    promise = page.baseline_view if isinstance(page, ForecastPage) else None
    baseline = promise.name if promise else None
    if isinstance(page, HistoryPage):
        page.console.say("This is its history.", "dim")
    elif instance:
        page.console.open(HistoryPage(instance.node, instance.day, instance.loop or instance.key, baseline))
        if instance.run is not None:
            page.console.say("The history shows only scheduled instances, and no triggered ones.", "dim")
    elif page.selected_node or baseline:
        day = page.chosen_day if isinstance(page, DayPage) else None
        page.console.open(HistoryPage(page.selected_node, day, baseline=baseline))
    else:
        page.console.say(page.why_no_instance())


def search_logs(page: Page) -> None:
    from dawnline.tui.console.screens.log_search import LogSearchPage

    if isinstance(page, LogSearchPage):
        page.do_search()
    elif isinstance(page, DayPage):
        page.console.open(LogSearchPage(page.day))
    else:
        page.console.open(LogSearchPage(page.instance.day if page.instance else None))


def copy_ids(page: Page) -> None:
    if targets := _require_targets(page):
        page.console.copy_to_clipboard(" ".join(each.id for each in targets))
        copied = targets[0].id if len(targets) == 1 else f"{len(targets)} ids"
        page.console.say(f"Copied {copied}", "green")


def preview_operation(page: Page, verb: OperationType, *, downstream: bool = False) -> None:
    if targets := _require_targets(page):
        keys = tuple(each.key for each in targets)
        operation = Operation(verb, keys, downstream=downstream, lenient=len(keys) > 1)
        page.console.open(PreviewDialog(operation, page))


def toggle_frozen(page: Page) -> None:
    all_frozen = all(each.frozen for each in page.targets)
    preview_operation(page, OperationType.UNFREEZE if all_frozen else OperationType.FREEZE)


def backfill(page: Page) -> None:
    if nodes := _require_nodes(page):
        today = page.console.poller.overview.today
        days = [each.day for each in page.targets] or [page.day if isinstance(page, DayPage) else today]
        page.console.open(BackfillForm(nodes, min(days), max(days), today, page))


def trigger(page: Page) -> None:
    from dawnline.tui.console.screens.trigger import TriggerForm

    nodes = _require_nodes(page)
    if len(nodes) > 1:
        page.console.say(f"Nodes are triggered one at a time, and {len(nodes):,} are selected.")
    elif nodes:
        node = nodes[0]
        page.console.open(
            LoadingDialog(
                f"Trigger {node}",
                partial(page.workspace.triggers.parameters, node),
                lambda parameters: TriggerForm(node, parameters, page),
            )
        )


def toggle_paused(page: Page) -> None:
    from dawnline.tui.console.screens.pause_previews import NodePauseDialog, PauseDialog

    console = page.console
    nodes = _require_nodes(page)
    if len(nodes) > 1:
        console.say(f"Nodes are paused one at a time, and {len(nodes):,} are selected. C pauses many.")
    elif nodes:
        target = PauseTarget(PauseScope.NODE, nodes[0])
        has_end = any(pause.target == target for pause in console.poller.overview.pauses)
        console.open(PauseDialog(EndPause(target), page) if has_end else NodePauseDialog(nodes[0], page))


def toggle_pauses(page: Page) -> None:
    from dawnline.tui.console.screens.pauses import PausesPage

    if isinstance(page, PausesPage):
        page.console.close(page)
    else:
        page.console.open(PausesPage(page.targets))


def probe(page: Page) -> None:
    console = page.console
    instance = page.instance
    if instance is None:
        console.say(page.why_no_instance())
    elif not task_kind(instance.kind).is_polled:
        console.say(f"Only a check can be probed, and {instance.node} is a {instance.kind} node.")
    else:
        console.background.run(
            partial(console.workspace.operations.probe_now, instance),
            lambda _: console.say(f"Probing {instance.id}. Its log will show the result.", "green"),
            lambda error: console.say(str(error)),
        )


def deploy(page: Page) -> None:
    page.console.open(DeployDialog())


def switch_tab(page: Page, tab: Tab) -> None:
    page.console.switch(tab)


def toggle_machines(page: Page) -> None:
    if isinstance(page, MachinesPage):
        page.do_back()
    else:
        page.console.open(MachinesPage())


def start_engine(page: Page) -> None:
    console = page.console
    poller = console.poller
    if console.workspace.read_only:
        console.say("This console is read-only, so it runs no engine.")
    elif not poller.may_host:
        console.say("Only the owner of the project's state can run its engine.")
    elif poller.holds_lease:
        console.say("The engine is already running in this console.")
    elif poller.waits_for_serve and poller.health is Health.LIVE:
        console.say("`dawnline serve` runs the engine, so this console does not start one.")
    elif poller.engine_started:
        console.say("This console is on standby, and takes over if the engine dies.")
    else:
        poller.offer_to_host()


def ask_to_start_engine(console: ConsoleServices, backlog: "Backlog") -> None:
    """Ask before starting an engine that would at once run instances whose time has passed."""
    oldest = time_text(backlog.oldest, console.zone, console.now)
    question = QuestionDialog(
        "Start the engine?",
        f"No engine is serving the schedule. If you start one, it runs "
        f"{count(backlog.count, 'instance')} whose time has passed. The oldest was due at {oldest}.",
        yes=Answer("Start it, and catch up", console.poller.host),
        no=Answer("Only look. Press E to start it later", lambda: None),
    )
    console.open(question)


def suspend(page: Page) -> None:
    if page.console.poller.runs_schedule:
        page.console.say("Suspending would stop the engine, which runs in this console.")
    else:
        page.app.action_suspend_process()


def quit_console(page: Page) -> None:
    console = page.console
    if console.demo or not console.poller.runs_schedule:
        # Another process's engine may die just now, and this console's engine would then take over.
        # The user has not agreed to stop scheduling, so the mode is HAND_OVER.
        console.exit(ExitMode.HAND_OVER)
        return
    question = QuestionDialog(
        "Leave scheduling running?",
        "The engine runs in this console. Running tasks continue in both cases.",
        yes=Answer("Quit, and keep scheduling in the background", partial(console.exit, ExitMode.HAND_OVER)),
        no=Answer("Quit, and stop scheduling", partial(console.exit, ExitMode.STOP)),
    )
    console.open(question)


def _show_items(page: Page, loop: int, day: date) -> None:
    from dawnline.tui.console.screens.chosen_instances import ChosenInstancesPage

    page.console.open(ChosenInstancesPage("items", day, [loop], open_loops=True))


def _open_for_whole_instance(page: Page, make_page: Callable[[InstanceView], Page]) -> None:
    """Open a page about edges. An item has no edges, so the page is about its loop."""
    page.open_for_instance(lambda instance: make_page(_loop_of(instance)))


def _loop_of(instance: InstanceView) -> InstanceView:
    """Return enough of an item's loop to open a page, which then reads the loop's own state."""
    if instance.loop is None:
        return instance
    return instance._replace(key=instance.loop, loop=None, item=None)


def _require_targets(page: Page) -> list[InstanceView]:
    """Return the selected instances. If there are none, tell the user why."""
    targets = page.targets
    if not targets:
        page.console.say(page.why_no_instance())
    return targets


def _require_nodes(page: Page) -> list[str]:
    """Return the selected nodes. If there are none, tell the user why."""
    nodes = page.target_nodes
    if not nodes:
        page.console.say(page.why_no_instance())
    return nodes
