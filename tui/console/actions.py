"""The one table of actions. Keys, tabs, the footer, help, the palette and the manual all follow it."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum


class KeyScope(Enum):
    """Where an action applies. The values are the headings of help and of the manual."""

    INSTANCE = "On an instance, in any screen"
    BASELINES = "Baselines"
    INSTANCES = "Instances"
    WORKFLOWS = "Workflows"
    KEY_PATH = "Key path"
    EVENTS = "Events"
    COMPARISONS = "Comparisons"
    REPORT = "A comparison's report"
    BACKFILLS = "Backfills"
    LOG = "Log"
    FORM = "The backfill form"
    CONFIRM = "Previews and questions"
    PREVIEW = "Previews"
    MOVING = "Moving"
    EVERYWHERE = "Everywhere"


@dataclass(frozen=True, slots=True)
class Action:
    """Carried out by the method `do_<name>` of the page on top, or else of `Commands`."""

    scope: KeyScope
    keys: tuple[str, ...]  # the character typed, or Textual's name for a key that has none
    name: str
    label: str
    help: str
    argument: str | None = None

    @property
    def operation(self) -> bool:
        """Whether it changes anything, and so goes through a preview."""
        return self.name in _OPERATIONS

    @property
    def key_names(self) -> list[str]:
        return [key_name(key) for key in self.keys]


_OPERATIONS = ("operate", "backfill", "pause", "unlink", "cancel_backfill", "deploy", "acknowledge", "ignore")
_KEY_NAMES = {
    "enter": "Enter",
    "escape": "Esc",
    "space": "Space",
    "tab": "Tab",
    "up": "↑",
    "down": "↓",
    "left": "←",
    "right": "→",
    "pageup": "PgUp",
    "pagedown": "PgDn",
    "home": "Home",
    "end": "End",
}


def key_name(key: str) -> str:
    return _KEY_NAMES.get(key) or key.replace("ctrl+", "Ctrl+")


def _action(
    scope: KeyScope, keys: str, name: str, label: str, help: str, argument: str | None = None
) -> Action:
    return Action(scope, tuple(keys.split()), name, label, help, argument)


def _screen(key: str, title: str, page: str, help: str) -> Action:
    return _action(KeyScope.EVERYWHERE, key, "switch", title, help, f"dawnline.tui.console.screens.{page}")


def _operation(key: str, name: str, label: str, help: str) -> Action:
    return _action(KeyScope.INSTANCE, key, "operate", label, help, name)


def _days(scope: KeyScope) -> tuple[Action, ...]:
    return (
        _action(scope, "[", "previous_day", "previous day", "Go to the previous day"),
        _action(scope, "]", "next_day", "next day", "Go to the next day"),
        _action(scope, "t", "today", "today", "Go to today"),
    )


def _attempts(scope: KeyScope) -> tuple[Action, ...]:
    return (
        _action(scope, "[", "previous_attempt", "earlier attempt", "Show the previous attempt"),
        _action(scope, "]", "next_attempt", "later attempt", "Show the next attempt"),
    )


ACTIONS = (
    _action(KeyScope.INSTANCE, "enter", "details", "details", "Show its details"),
    _action(KeyScope.INSTANCE, "l", "log", "log", "Open its log"),
    _action(KeyScope.INSTANCE, "w", "why", "why", "Say why it waits, down to the cause"),
    _action(KeyScope.INSTANCE, "v", "report", "report", "View what a comparison found"),
    _operation("r", "rerun", "rerun", "Rerun it"),
    _operation("R", "rerun_downstream", "with downstream", "Rerun it and all that is downstream"),
    _operation("x", "kill", "kill", "Kill it"),
    _operation("m", "mark_success", "mark success", "Mark it as succeeded"),
    _operation("f", "freeze", "freeze", "Freeze or unfreeze it"),
    _action(KeyScope.INSTANCE, "P", "probe", "probe now", "Probe a polling check now"),
    _action(KeyScope.INSTANCE, "b", "backfill", "backfill", "Backfill its node over some days"),
    _action(KeyScope.INSTANCE, "p", "pause", "pause", "Pause or resume its node"),
    _action(KeyScope.INSTANCE, "U", "unlink", "unlink", "Unlink the listed parent or child"),
    _action(KeyScope.INSTANCE, "u", "parents", "parents", "List its parents"),
    _action(KeyScope.INSTANCE, "d", "children", "children", "List its children"),
    _action(KeyScope.INSTANCE, "c", "copy", "copy", "Copy its id"),
    _action(KeyScope.INSTANCE, "space", "mark", "select", "Select several for an operation"),
    _action(KeyScope.BASELINES, "enter", "key_path", "key path", "Open its key path"),
    _action(KeyScope.BASELINES, "right", "list_cycles", "cycles", "List an hourly baseline's cycles"),
    _action(KeyScope.BASELINES, "left", "fold_cycles", "fold", "Fold its cycles into one line"),
    *_days(KeyScope.BASELINES),
    _action(KeyScope.INSTANCES, "/", "filter", "filter", "Filter: state:failed owner:ops sales"),
    _action(KeyScope.INSTANCES, "!", "trouble", "trouble", "Show trouble only, or everything"),
    *_days(KeyScope.INSTANCES),
    _action(KeyScope.INSTANCES, "s", "sort", "sort", "Sort by state, time, name or duration"),
    _action(KeyScope.INSTANCES, "S", "reverse", "reverse", "Reverse the order"),
    _action(KeyScope.WORKFLOWS, "right", "expand", "expand", "Expand a workflow or a node"),
    _action(KeyScope.WORKFLOWS, "left", "collapse", "collapse", "Collapse, or go up a level"),
    _action(KeyScope.WORKFLOWS, "i", "definition", "definition", "Show the node's definition"),
    _action(KeyScope.WORKFLOWS, "/", "find", "find", "Find a node"),
    _action(KeyScope.KEY_PATH, "i", "what_if", "what-if", "What if: NODE=45m, NODE=skip, pool:P=16"),
    _action(KeyScope.KEY_PATH, "s", "whole_scope", "scope", "Show the whole scope, or the key path"),
    _action(KeyScope.KEY_PATH, "+ =", "zoom_in", "zoom", "Zoom in on the selected instance"),
    _action(KeyScope.KEY_PATH, "-", "zoom_out", "zoom out", "Zoom out"),
    _action(KeyScope.KEY_PATH, "0", "fit", "fit", "Fit the whole night"),
    _action(KeyScope.KEY_PATH, "left", "pan_earlier", "pan", "Pan to earlier times"),
    _action(KeyScope.KEY_PATH, "right", "pan_later", "pan", "Pan to later times"),
    _action(KeyScope.KEY_PATH, "n", "next_baseline", "next baseline", "Go to the next baseline"),
    _action(KeyScope.KEY_PATH, "N", "previous_baseline", "previous", "Go to the previous baseline"),
    *_days(KeyScope.KEY_PATH),
    _action(KeyScope.EVENTS, "enter", "open", "details", "Show the instance, message or request"),
    _action(KeyScope.EVENTS, "a", "acknowledge", "acknowledge", "Acknowledge: mute its alerts for a time"),
    _action(KeyScope.EVENTS, "i", "ignore", "ignore", "Ignore: mute its alerts for good"),
    _action(KeyScope.EVENTS, "tab right", "next_section", "next", "Next of events, alerts and audit trail"),
    _action(KeyScope.EVENTS, "left", "previous_section", "previous", "Previous of those"),
    *_days(KeyScope.EVENTS),
    _action(KeyScope.COMPARISONS, "enter", "open_report", "report", "Open its report and its differing rows"),
    *_days(KeyScope.COMPARISONS),
    _action(KeyScope.REPORT, "enter", "open_row", "row", "Show the differing row in full"),
    _action(KeyScope.REPORT, "tab", "turn", "rules", "Turn from rows to rules, or back"),
    _action(KeyScope.REPORT, "/", "choose_rows", "filter", "Filter by a column, or a kind: source"),
    _action(KeyScope.REPORT, "n", "next_filter", "next filter", "Filter by the next kind or column"),
    _action(KeyScope.REPORT, "N", "previous_filter", "previous", "Filter by the previous one"),
    _action(KeyScope.REPORT, "right", "later_columns", "columns", "Show the columns to the right"),
    _action(KeyScope.REPORT, "left", "earlier_columns", "columns", "Show the columns to the left"),
    *_attempts(KeyScope.REPORT),
    _action(KeyScope.BACKFILLS, "enter", "open_days", "instances", "List the instances of its open days"),
    _action(KeyScope.BACKFILLS, "x", "cancel_backfill", "cancel", "Cancel the backfill"),
    _action(KeyScope.LOG, "/", "search", "search", "Search, ignoring case"),
    _action(KeyScope.LOG, "n", "next_match", "next", "Go to the next match"),
    _action(KeyScope.LOG, "N", "previous_match", "previous", "Go to the previous match"),
    *_attempts(KeyScope.LOG),
    _action(KeyScope.LOG, "W", "wrap", "wrap", "Wrap long lines, or not"),
    _action(KeyScope.LOG, "left", "pan_left", "left", "Scroll left"),
    _action(KeyScope.LOG, "right", "pan_right", "right", "Scroll right"),
    _action(KeyScope.FORM, "tab", "next_field", "next", "Go to the next field"),
    _action(KeyScope.FORM, "left", "less", "less", "A day earlier, one fewer, or switch"),
    _action(KeyScope.FORM, "right", "more", "more", "A day later, one more, or switch"),
    _action(KeyScope.FORM, "enter", "submit", "preview", "Show the preview"),
    _action(KeyScope.CONFIRM, "y", "yes", "confirm", "Confirm"),
    _action(KeyScope.CONFIRM, "n", "no", "no", "Decline"),
    _action(KeyScope.PREVIEW, "m", "message", "message", "Add a message for the audit trail"),
    _action(KeyScope.PREVIEW, "space", "leave_out", "leave out", "Leave one out of a rerun, or not"),
    _action(KeyScope.PREVIEW, "t", "through", "through", "Rerun later cycles too, through a day"),
    _action(KeyScope.PREVIEW, "o", "switch_values", "old values", "Use old parameter values, or live ones"),
    _action(KeyScope.PREVIEW, "a", "length", "how long", "Say how long to mute an event"),
    _action(KeyScope.MOVING, "j down", "down", "down", "Down"),
    _action(KeyScope.MOVING, "k up", "up", "up", "Up"),
    _action(KeyScope.MOVING, "pagedown ctrl+d", "page_down", "page down", "Down a page"),
    _action(KeyScope.MOVING, "pageup ctrl+u", "page_up", "page up", "Up a page"),
    _action(KeyScope.MOVING, "g home", "top", "top", "To the top"),
    _action(KeyScope.MOVING, "G end", "bottom", "follow", "To the bottom; a log then follows"),
    _screen("1", "Baselines", "baselines:BaselinesPage", "Baselines: will we be late, and why"),
    _screen("2", "Instances", "instances:InstancesPage", "Instances: one day's work"),
    _screen("3", "Workflows", "workflows:WorkflowsPage", "Workflows: nodes and definitions"),
    _screen("4", "Key path", "key_path:KeyPathPage", "Key path: a baseline's Gantt chart"),
    _screen("5", "Events", "events:EventsPage", "Events, alerts and the audit trail"),
    _screen("6", "Comparisons", "comparisons:ComparisonsPage", "Comparisons: do the copies agree"),
    _screen("7", "Backfills", "backfills:BackfillsPage", "Backfills: progress and cancelling"),
    _action(KeyScope.EVERYWHERE, "escape", "back", "back", "Go back, cancel, or clear a filter"),
    _action(KeyScope.EVERYWHERE, ":", "palette", "go to", "Jump to a node, or run any action"),
    _action(KeyScope.EVERYWHERE, "D", "deploy", "deploy", "Deploy the project's files"),
    _action(KeyScope.EVERYWHERE, "E", "host", "start engine", "Start the engine in this console"),
    _action(KeyScope.EVERYWHERE, "M", "machines", "machines", "Show the engine, pools and workers"),
    _action(KeyScope.EVERYWHERE, "?", "help", "help", "Show help"),
    _action(KeyScope.EVERYWHERE, "ctrl+z", "suspend", "suspend", "Suspend, unless hosting the engine"),
    _action(KeyScope.EVERYWHERE, "q ctrl+c", "quit", "quit", "Quit"),
)
CANCELS = ("escape", "ctrl+c")  # these leave any prompt or dialog
SCREENS = tuple(action for action in ACTIONS if action.name == "switch")


def actions_in(scopes: Collection[KeyScope]) -> list[Action]:
    """A screen's own use of a key takes the place of its use on an instance."""
    found = [action for action in ACTIONS if action.scope in scopes]
    own = {key for action in found if action.scope is not KeyScope.INSTANCE for key in action.keys}
    return [
        action for action in found if action.scope is not KeyScope.INSTANCE or own.isdisjoint(action.keys)
    ]


def screen_named(title: str) -> str:
    return next(str(screen.argument) for screen in SCREENS if screen.label == title)


def action_for(key: str, scopes: Collection[KeyScope]) -> Action | None:
    return next((action for action in actions_in(scopes) if key in action.keys), None)


def action_named(name: str) -> Action:
    """By its name; an operation, by its argument."""
    return next(action for action in ACTIONS if name in (action.name, action.argument))
