"""Lists every action with its keys and its handler.

The footer, the help, the palette and the manual all follow this one table. A key has the same meaning on
every screen.
"""

from collections.abc import Callable, Collection
from functools import partial
from typing import TYPE_CHECKING, Any, Generic

from rich.text import Text

from dawnline.core.model.requests import OperationType
from dawnline.tui.console import global_handlers as handlers
from dawnline.tui.console.actions import KEY_STYLE, Action, KeyScope, PageType, Tab, key_name
from dawnline.tui.console.screens.help import HelpPage
from dawnline.tui.console.screens.page import DayPage, Page
from dawnline.tui.console.screens.palette import Palette

if TYPE_CHECKING:
    from dawnline.tui.console.screens.backfills import BackfillsPage
    from dawnline.tui.console.screens.baselines import BaselinesPage
    from dawnline.tui.console.screens.comparisons import ComparisonsPage
    from dawnline.tui.console.screens.confirmation import Confirmation
    from dawnline.tui.console.screens.dialog import Dialog
    from dawnline.tui.console.screens.events import EventsPage
    from dawnline.tui.console.screens.forecast_page import ForecastPage
    from dawnline.tui.console.screens.form import FormDialog
    from dawnline.tui.console.screens.graph import GraphPage
    from dawnline.tui.console.screens.history import HistoryPage
    from dawnline.tui.console.screens.instances import InstancesPage
    from dawnline.tui.console.screens.key_path import KeyPathPage
    from dawnline.tui.console.screens.log import LogPage
    from dawnline.tui.console.screens.log_search import LogSearchPage
    from dawnline.tui.console.screens.pauses import PausesPage
    from dawnline.tui.console.screens.report import ReportPage
    from dawnline.tui.console.screens.why_late import WhyLatePage
    from dawnline.tui.console.screens.workflows import WorkflowsPage

ACTIONS: list[Action[Any]] = []


def actions_in(scopes: Collection[KeyScope]) -> list[Action[Any]]:
    """Return the actions of some scopes. If two share a key, a page's own action hides the general one."""
    general = (KeyScope.INSTANCE, KeyScope.EVERYWHERE)
    found = [action for action in ACTIONS if action.scope in scopes]
    own_keys = {key for action in found if action.scope not in general for key in action.keys}
    return [each for each in found if each.scope not in general or own_keys.isdisjoint(each.keys)]


def action_for(key: str, scopes: Collection[KeyScope]) -> Action[Any] | None:
    return next((action for action in actions_in(scopes) if key in action.keys), None)


def action_named(name: str) -> Action[Any]:
    return next(action for action in ACTIONS if action.name == name)


def hint(name: str, label: str | None = None) -> Text:
    """Return an action's first key and its label, as the footer shows them."""
    action = action_named(name)
    return Text.assemble((action.key_names[0], KEY_STYLE), " ", label or action.label)


def unused_key_message(key: str) -> str:
    """Return what to say about a key that does nothing on the current page."""
    elsewhere = next((action for action in ACTIONS if key in action.keys), None)
    if elsewhere is None:
        return "That key does nothing. Press ? to list the keys."
    return f"{key_name(key)} does nothing here. {elsewhere.scope.value}: {elsewhere.help.lower()}."


def _open_palette(page: Page) -> None:
    page.console.open(Palette(actions_in(page.scopes - {KeyScope.MOVING})))


def _toggle_help(page: Page) -> None:
    if isinstance(page, HelpPage):
        page.do_back()
    else:
        page.console.open(HelpPage(ACTIONS, page.scopes))


class _ActionGroup(Generic[PageType]):
    """Adds the actions of one scope to ACTIONS. `PageType` is the class of page that the handlers get."""

    def __init__(self, scope: KeyScope) -> None:
        self._scope = scope

    def add(
        self,
        keys: str,
        name: str,
        label: str,
        help: str,
        handler: Callable[[PageType], object],
        *,
        dangerous: bool = False,
    ) -> None:
        """Add an action. `keys` are separated by spaces, as in "j down"."""
        ACTIONS.append(Action(self._scope, tuple(keys.split()), name, label, help, handler, dangerous))


def _add_day_actions(scope: KeyScope) -> None:
    days = _ActionGroup[DayPage[Any]](scope)
    days.add("[", "previous_day", "previous day", "Go to the previous day", lambda page: page.step_days(-1))
    days.add("]", "next_day", "next day", "Go to the next day", lambda page: page.step_days(1))
    days.add("t", "today", "today", "Go to today", lambda page: page.go_to(None))


def _add_advice_actions(scope: KeyScope) -> None:
    advice: _ActionGroup[ForecastPage[Any]] = _ActionGroup(scope)
    advice.add("A", "advice", "advice", "Carry out the advice", lambda page: page.do_advice(), dangerous=True)
    advice.add("O", "other_advice", "other", "Choose another advice", lambda page: page.do_other_advice())


def _add_attempt_actions(scope: KeyScope) -> None:
    attempts: _ActionGroup[LogPage | ReportPage] = _ActionGroup(scope)
    attempts.add(
        "[",
        "previous_attempt",
        "earlier attempt",
        "Show the previous attempt",
        lambda page: page.do_previous_attempt(),
    )
    attempts.add(
        "]", "next_attempt", "later attempt", "Show the next attempt", lambda page: page.do_next_attempt()
    )


_instance = _ActionGroup[Page](KeyScope.INSTANCE)
_instance.add("enter", "details", "details", "Show its details", handlers.show_details)
_instance.add("l", "log", "log", "Open its log", handlers.show_log)
_instance.add("w", "why", "why", "Show why it waits, and the root cause", handlers.show_wait_reasons)
_instance.add("v", "report", "report", "View its results, or its report", handlers.show_report)
_rerun = partial(handlers.preview_operation, verb=OperationType.RERUN)
_instance.add("r", "rerun", "rerun", "Rerun it", _rerun, dangerous=True)
_instance.add(
    "R",
    "rerun_downstream",
    "with downstream",
    "Rerun it and all that is downstream",
    partial(_rerun, downstream=True),
    dangerous=True,
)
_kill = partial(handlers.preview_operation, verb=OperationType.KILL)
_instance.add("x", "kill", "kill", "Kill it", _kill, dangerous=True)
_mark_success = partial(handlers.preview_operation, verb=OperationType.MARK_SUCCESS)
_instance.add("m", "mark_success", "mark success", "Mark it as succeeded", _mark_success, dangerous=True)
_instance.add("f", "freeze", "freeze", "Freeze or unfreeze it", handlers.toggle_frozen, dangerous=True)
_instance.add("P", "probe", "probe now", "Probe a polling check now", handlers.probe, dangerous=True)
_instance.add(
    "b", "backfill", "backfill", "Backfill its node over some days", handlers.backfill, dangerous=True
)
_instance.add(
    "X", "trigger", "trigger", "Trigger a new run of its node now", handlers.trigger, dangerous=True
)
_instance.add("p", "pause", "pause", "Pause or resume its node", handlers.toggle_paused, dangerous=True)
_instance.add(
    "U",
    "unlink",
    "unlink",
    "Unlink the listed parent or child",
    lambda page: page.do_unlink(),
    dangerous=True,
)
_instance.add("u", "parents", "parents", "List its parents", handlers.show_parents)
_instance.add("d", "children", "children", "List its children", handlers.show_children)
_instance.add("i", "definition", "definition", "Show its node's definition", handlers.show_definition)
_instance.add("h", "history", "history", "Show its node's history and trend", handlers.show_history)
_instance.add("z", "graph", "graph", "Draw the graph around it", handlers.show_graph)
_instance.add("c", "copy", "copy", "Copy its id", handlers.copy_ids)
_instance.add("space", "mark", "select", "Select several for an operation", lambda page: page.do_mark())
_instance.add(
    "*", "mark_all", "select all", "Select all rows of the list, or none", lambda page: page.do_mark_all()
)

_board: _ActionGroup["BaselinesPage"] = _ActionGroup(KeyScope.BASELINES)
_board.add("enter", "key_path", "key path", "Open its key path", lambda page: page.do_key_path())
_board.add(
    "right",
    "into_chart",
    "chart",
    "List hourly cycles, or enter the chart",
    lambda page: page.do_into_chart(),
)
_board.add(
    "left", "out_of_chart", "list", "Leave the chart, or fold the cycles", lambda page: page.do_out_of_chart()
)
_add_advice_actions(KeyScope.BASELINES)
_board.add("e", "explain", "why late", "Explain why it is later than usual", handlers.show_why_late)
_add_day_actions(KeyScope.BASELINES)

_list: _ActionGroup["InstancesPage"] = _ActionGroup(KeyScope.INSTANCES)
_list.add("enter", "open_instance", "open", "Show details, or open a folded row", lambda page: page.do_open())
_list.add("right", "unfold", "open", "List folded cycles, failures or items", lambda page: page.do_unfold())
_list.add("left", "fold", "fold", "Fold them into one row again", lambda page: page.do_fold())
_list.add("!", "trouble", "trouble", "Show trouble only, or everything", lambda page: page.do_trouble())
_add_day_actions(KeyScope.INSTANCES)
_list.add("s", "sort", "sort", "Sort by state, time, name or duration", lambda page: page.do_sort())
_list.add("S", "reverse", "reverse", "Reverse the order", lambda page: page.do_reverse())

_tree: _ActionGroup["WorkflowsPage"] = _ActionGroup(KeyScope.WORKFLOWS)
_tree.add(
    "enter", "open_branch", "details", "Show details, or expand a workflow", lambda page: page.do_open()
)
_tree.add("right", "expand", "expand", "Expand a workflow or a node", lambda page: page.do_expand())
_tree.add("left", "collapse", "collapse", "Collapse, or go up a level", lambda page: page.do_collapse())

_chart: _ActionGroup["KeyPathPage"] = _ActionGroup(KeyScope.KEY_PATH)
_chart.add("T", "what_if", "what-if", "Try: NODE=45m, NODE=skip, pool:P=16", lambda page: page.do_what_if())
_chart.add(
    "tab", "whole_scope", "scope", "Show the whole scope, or the key path", lambda page: page.do_whole_scope()
)
_chart.add("+ =", "zoom_in", "zoom", "Zoom in on the selected instance", lambda page: page.body.zoom(0.5))
_chart.add("-", "zoom_out", "zoom out", "Zoom out", lambda page: page.body.zoom(2))
_chart.add("0", "fit", "fit", "Fit the whole chart on the screen", lambda page: page.body.fit())
_chart.add("left", "pan_earlier", "pan", "Pan to earlier times", lambda page: page.pan(-1))
_chart.add("right", "pan_later", "pan", "Pan to later times", lambda page: page.pan(1))
_chart.add(
    "n", "next_baseline", "next baseline", "Go to the next baseline", lambda page: page.step_baseline(1)
)
_chart.add(
    "N", "previous_baseline", "previous", "Go to the previous baseline", lambda page: page.step_baseline(-1)
)
_add_advice_actions(KeyScope.KEY_PATH)
_chart.add("e", "explain", "why late", "Explain why it is later than usual", handlers.show_why_late)
_add_day_actions(KeyScope.KEY_PATH)

_why_late: _ActionGroup["WhyLatePage"] = _ActionGroup(KeyScope.WHY_LATE)
_why_late.add(
    "enter", "open_cause", "details", "Open the cause, or the missed day", lambda page: page.do_open()
)
_why_late.add(
    "tab",
    "other_list",
    "missed days",
    "Switch between causes and missed days",
    lambda page: page.do_other_list(),
)
_why_late.add(
    "n", "next_miss", "later miss", "Go to the next missed day", lambda page: page.step_miss(earlier=False)
)
_why_late.add(
    "N",
    "previous_miss",
    "earlier miss",
    "Go to the previous missed day",
    lambda page: page.step_miss(earlier=True),
)
_add_day_actions(KeyScope.WHY_LATE)

_events: _ActionGroup["EventsPage"] = _ActionGroup(KeyScope.EVENTS)
_events.add("enter", "open", "details", "Show the instance, message or request", lambda page: page.do_open())
_events.add(
    "a",
    "acknowledge",
    "acknowledge",
    "Acknowledge: mute its alerts for a time",
    lambda page: page.mute(permanently=False),
    dangerous=True,
)
_events.add(
    "I",
    "ignore",
    "ignore",
    "Ignore: mute its alerts permanently",
    lambda page: page.mute(permanently=True),
    dangerous=True,
)
_events.add(
    "tab right",
    "next_section",
    "next",
    "Next list: events, alerts, audit trail",
    lambda page: page.step_section(1),
)
_events.add(
    "left", "previous_section", "previous", "Go to the previous list", lambda page: page.step_section(-1)
)
_add_day_actions(KeyScope.EVENTS)

_comparisons: _ActionGroup["ComparisonsPage"] = _ActionGroup(KeyScope.COMPARISONS)
_comparisons.add(
    "enter", "open_report", "report", "Open its report and its differing rows", handlers.show_report
)
_add_day_actions(KeyScope.COMPARISONS)

_report: _ActionGroup["ReportPage"] = _ActionGroup(KeyScope.REPORT)
_report.add("enter", "open_row", "row", "Show the differing row in full", lambda page: page.do_open_row())
_report.add(
    "tab", "toggle_rules", "rules", "Switch between rows and rules", lambda page: page.do_toggle_rules()
)
_report.add(
    "n", "next_filter", "next filter", "Filter by the next kind or column", lambda page: page.step_filter(1)
)
_report.add(
    "N", "previous_filter", "previous", "Filter by the previous one", lambda page: page.step_filter(-1)
)
_report.add("right", "later_columns", "columns", "Show the columns to the right", lambda page: page.pan(1))
_report.add("left", "earlier_columns", "columns", "Show the columns to the left", lambda page: page.pan(-1))
_add_attempt_actions(KeyScope.REPORT)

_backfills: _ActionGroup["BackfillsPage"] = _ActionGroup(KeyScope.BACKFILLS)
_backfills.add(
    "enter",
    "open_days",
    "instances",
    "List the instances of days in progress",
    lambda page: page.do_open_days(),
)
_backfills.add(
    "r",
    "resume_backfill",
    "resume",
    "Repeat what has not succeeded, or change options",
    lambda page: page.do_resume_backfill(),
    dangerous=True,
)
_backfills.add(
    "x",
    "cancel_backfill",
    "cancel",
    "Cancel the backfill",
    lambda page: page.do_cancel_backfill(),
    dangerous=True,
)

_pauses: _ActionGroup["PausesPage"] = _ActionGroup(KeyScope.PAUSES)
_pauses.add("p", "pause", "pause", "Pause or resume it", lambda page: page.do_pause(), dangerous=True)
_pauses.add("r", "rerun", "rerun", "Rerun its failed instances", lambda page: page.do_rerun(), dangerous=True)
_pauses.add("l", "log", "log", "Open the log of its last failure", lambda page: page.do_log())
_pauses.add("enter", "open_failures", "list them", "List its failed instances", lambda page: page.do_open())

_history: _ActionGroup["HistoryPage"] = _ActionGroup(KeyScope.HISTORY)
_history.add(
    "left", "earlier_cell", "earlier", "Select the cell to the left", lambda page: page.step_days(-1)
)
_history.add("right", "later_cell", "later", "Select the cell to the right", lambda page: page.step_days(1))
_add_day_actions(KeyScope.HISTORY)
_history.add("<", "earlier_days", "earlier", "Scroll to earlier weeks", lambda page: page.step_screens(-1))
_history.add(">", "later_days", "later", "Scroll to later weeks", lambda page: page.step_screens(1))
_history.add(
    "tab",
    "toggle_durations",
    "durations",
    "Switch between states and durations",
    lambda page: page.do_toggle_durations(),
)
_history.add("n", "next_cycle", "next cycle", "Select the cell's next cycle", lambda page: page.step_cycle(1))
_history.add(
    "N", "previous_cycle", "previous", "Select the cell's previous cycle", lambda page: page.step_cycle(-1)
)
_history.add(
    "/", "filter_history", "filter", "Filter: state:failed baseline:morning", lambda page: page.do_filter()
)
_history.add("s", "sort_history", "sort", "Sort by trend or by name", lambda page: page.do_sort())

_graph: _ActionGroup["GraphPage"] = _ActionGroup(KeyScope.GRAPH)
_graph.add("left", "walk_up", "parent", "Go along an edge to a parent", lambda page: page.do_walk_up())
_graph.add("right", "walk_down", "child", "Go along an edge to a child", lambda page: page.do_walk_down())
_graph.add(
    "n",
    "next_baseline",
    "next baseline",
    "Mark the next baseline's key path",
    lambda page: page.step_baseline(1),
)
_graph.add(
    "N",
    "previous_baseline",
    "previous",
    "Mark the previous one's key path",
    lambda page: page.step_baseline(-1),
)

_found: _ActionGroup["LogSearchPage"] = _ActionGroup(KeyScope.LOG_SEARCH)
_found.add("enter", "open_match", "open log", "Open the log at this line", lambda page: page.do_open())
_add_day_actions(KeyScope.LOG_SEARCH)

_log: _ActionGroup["LogPage"] = _ActionGroup(KeyScope.LOG)
_log.add("/", "search", "search", "Search, ignoring case", lambda page: page.do_search())
_log.add("n", "next_match", "next", "Go to the next match", lambda page: page.do_next_match())
_log.add("N", "previous_match", "previous", "Go to the previous match", lambda page: page.do_previous_match())
_add_attempt_actions(KeyScope.LOG)
_log.add("W", "wrap", "wrap", "Turn wrapping of long lines on or off", lambda page: page.body.toggle_wrap())
_log.add("left", "pan_left", "left", "Scroll left", lambda page: page.pan(-1))
_log.add("right", "pan_right", "right", "Scroll right", lambda page: page.pan(1))

_form: _ActionGroup["FormDialog"] = _ActionGroup(KeyScope.FORM)
_form.add("tab", "next_field", "next", "Go to the next field", lambda page: page.do_down())
_form.add("left", "less", "less", "Lower the value, or switch yes and no", lambda page: page.step_value(-1))
_form.add("right", "more", "more", "Raise the value, or switch yes and no", lambda page: page.step_value(1))
_form.add("enter", "submit", "preview", "Show the preview", lambda page: page.do_submit())

_dialog: _ActionGroup["Dialog"] = _ActionGroup(KeyScope.CONFIRM)
_dialog.add("y", "yes", "confirm", "Confirm", lambda page: page.do_yes())
_dialog.add("n", "no", "no", "Decline", lambda page: page.do_no())

_preview: _ActionGroup["Confirmation[Any]"] = _ActionGroup(KeyScope.PREVIEW)
_preview.add("#", "message", "message", "Add a message for the audit trail", lambda page: page.do_message())
_preview.add(
    "space", "leave_out", "leave out", "Exclude or include the selected row", lambda page: page.do_leave_out()
)
_preview.add(
    "L",
    "through",
    "later cycles",
    "Rerun later cycles too, until a date",
    lambda page: page.do_rerun_through(),
)
_preview.add(
    "o",
    "switch_values",
    "old values",
    "Use old parameter values, or live ones",
    lambda page: page.do_switch_values(),
)
_preview.add(
    "tab",
    "switch_items",
    "all items",
    "Rerun all of a loop's items, or not",
    lambda page: page.do_switch_items(),
)
_preview.add(
    "B",
    "switch_full_refresh",
    "full refresh",
    "Rebuild dbt's tables from nothing, or not",
    lambda page: page.do_switch_full_refresh(),
)
_preview.add("a", "length", "how long", "Say how long to pause or to mute", lambda page: page.do_length())

_moving = _ActionGroup[Page](KeyScope.MOVING)
_moving.add("j down", "down", "down", "Down", lambda page: page.do_down())
_moving.add("k up", "up", "up", "Up", lambda page: page.do_up())
_moving.add("pagedown ctrl+d", "page_down", "page down", "Down a page", lambda page: page.move_pages(1))
_moving.add("pageup ctrl+u", "page_up", "page up", "Up a page", lambda page: page.move_pages(-1))
_moving.add("g home", "top", "top", "To the top", lambda page: page.move_to_edge(end=False))
_moving.add(
    "G end",
    "bottom",
    "follow",
    "To the bottom; a log then follows",
    lambda page: page.move_to_edge(end=True),
)

_everywhere = _ActionGroup[Page](KeyScope.EVERYWHERE)
_TAB_HELP = {
    Tab.BASELINES: "Baselines: will we be late, and why",
    Tab.INSTANCES: "Instances: one day's work",
    Tab.WORKFLOWS: "Workflows: nodes and definitions",
    Tab.KEY_PATH: "Key path: a baseline's Gantt chart",
    Tab.EVENTS: "Events, alerts and the audit trail",
    Tab.COMPARISONS: "Comparisons: do the copies agree",
    Tab.BACKFILLS: "Backfills: progress and cancelling",
    Tab.HISTORY: "History: nodes by days, and trends",
}
for _tab in Tab:
    _everywhere.add(_tab.key, "switch", _tab.value, _TAB_HELP[_tab], partial(handlers.switch_tab, tab=_tab))
_everywhere.add("escape", "back", "back", "Go back, cancel, or clear a filter", lambda page: page.do_back())
_everywhere.add("/", "filter", "filter", "Filter the list: state:failed sales", lambda page: page.do_filter())
_everywhere.add(":", "palette", "go to", "Jump to a node, or run any action", _open_palette)
_everywhere.add("F", "search_logs", "find in logs", "Find a text in all the day's logs", handlers.search_logs)
_everywhere.add("C", "pauses", "pauses", "Pause a connection, pool or workflow", handlers.toggle_pauses)
_everywhere.add("D", "deploy", "deploy", "Deploy the project's files", handlers.deploy, dangerous=True)
_everywhere.add("E", "host", "start engine", "Start the engine in this console", handlers.start_engine)
_everywhere.add("M", "machines", "machines", "Show the engine, pools and workers", handlers.toggle_machines)
_everywhere.add("?", "help", "help", "Show help", _toggle_help)
_everywhere.add("ctrl+z", "suspend", "suspend", "Suspend, unless the engine runs here", handlers.suspend)
_everywhere.add("q ctrl+c", "quit", "quit", "Quit", handlers.quit_console)
