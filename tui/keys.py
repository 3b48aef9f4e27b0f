"""The one table of actions. Keys, tabs, the footer, help, the palette and the manual all follow it."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum


class Scope(Enum):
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

    scope: Scope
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


def _action(scope: Scope, keys: str, name: str, label: str, help: str, argument: str | None = None) -> Action:
    return Action(scope, tuple(keys.split()), name, label, help, argument)


def _screen(key: str, title: str, page: str, help: str) -> Action:
    return _action(Scope.EVERYWHERE, key, "switch", title, help, f"dawnline.tui.screens.{page}")


def _operation(key: str, name: str, label: str, help: str) -> Action:
    return _action(Scope.INSTANCE, key, "operate", label, help, name)


def _days(scope: Scope) -> tuple[Action, ...]:
    return (
        _action(scope, "[", "previous_day", "previous day", "Go to the previous day"),
        _action(scope, "]", "next_day", "next day", "Go to the next day"),
        _action(scope, "t", "today", "today", "Go to today"),
    )


def _attempts(scope: Scope) -> tuple[Action, ...]:
    return (
        _action(scope, "[", "previous_attempt", "earlier attempt", "Show the previous attempt"),
        _action(scope, "]", "next_attempt", "later attempt", "Show the next attempt"),
    )


ACTIONS = (
    _action(Scope.INSTANCE, "enter", "details", "details", "Show its details"),
    _action(Scope.INSTANCE, "l", "log", "log", "Open its log"),
    _action(Scope.INSTANCE, "w", "why", "why", "Say why it waits, down to the cause"),
    _action(Scope.INSTANCE, "v", "report", "report", "View what a comparison found"),
    _operation("r", "rerun", "rerun", "Rerun it"),
    _operation("R", "rerun_downstream", "with downstream", "Rerun it and all that is downstream"),
    _operation("x", "kill", "kill", "Kill it"),
    _operation("m", "mark_success", "mark success", "Mark it as succeeded"),
    _operation("f", "freeze", "freeze", "Freeze or unfreeze it"),
    _action(Scope.INSTANCE, "P", "probe", "probe now", "Probe a polling check now"),
    _action(Scope.INSTANCE, "b", "backfill", "backfill", "Backfill its node over some days"),
    _action(Scope.INSTANCE, "p", "pause", "pause", "Pause or resume its node"),
    _action(Scope.INSTANCE, "U", "unlink", "unlink", "Unlink the listed parent or child"),
    _action(Scope.INSTANCE, "u", "parents", "parents", "List its parents"),
    _action(Scope.INSTANCE, "d", "children", "children", "List its children"),
    _action(Scope.INSTANCE, "c", "copy", "copy", "Copy its id"),
    _action(Scope.INSTANCE, "space", "mark", "select", "Select several for an operation"),
    _action(Scope.BASELINES, "enter", "key_path", "key path", "Open its key path"),
    _action(Scope.BASELINES, "right", "list_cycles", "cycles", "List an hourly baseline's cycles"),
    _action(Scope.BASELINES, "left", "fold_cycles", "fold", "Fold its cycles into one line"),
    *_days(Scope.BASELINES),
    _action(Scope.INSTANCES, "/", "filter", "filter", "Filter: state:failed owner:ops sales"),
    _action(Scope.INSTANCES, "!", "trouble", "trouble", "Show trouble only, or everything"),
    *_days(Scope.INSTANCES),
    _action(Scope.INSTANCES, "s", "sort", "sort", "Sort by state, time, name or duration"),
    _action(Scope.INSTANCES, "S", "reverse", "reverse", "Reverse the order"),
    _action(Scope.WORKFLOWS, "right", "expand", "expand", "Expand a workflow or a node"),
    _action(Scope.WORKFLOWS, "left", "collapse", "collapse", "Collapse, or go up a level"),
    _action(Scope.WORKFLOWS, "i", "definition", "definition", "Show the node's definition"),
    _action(Scope.WORKFLOWS, "/", "find", "find", "Find a node"),
    _action(Scope.KEY_PATH, "i", "what_if", "what-if", "What if: NODE=45m, NODE=skip, pool:P=16"),
    _action(Scope.KEY_PATH, "s", "whole_scope", "scope", "Show the whole scope, or the key path"),
    _action(Scope.KEY_PATH, "+ =", "zoom_in", "zoom", "Zoom in on the selected instance"),
    _action(Scope.KEY_PATH, "-", "zoom_out", "zoom out", "Zoom out"),
    _action(Scope.KEY_PATH, "0", "fit", "fit", "Fit the whole night"),
    _action(Scope.KEY_PATH, "left", "pan_earlier", "pan", "Pan to earlier times"),
    _action(Scope.KEY_PATH, "right", "pan_later", "pan", "Pan to later times"),
    _action(Scope.KEY_PATH, "n", "next_baseline", "next baseline", "Go to the next baseline"),
    _action(Scope.KEY_PATH, "N", "previous_baseline", "previous", "Go to the previous baseline"),
    *_days(Scope.KEY_PATH),
    _action(Scope.EVENTS, "enter", "open", "details", "Show the instance, message or request"),
    _action(Scope.EVENTS, "a", "acknowledge", "acknowledge", "Acknowledge: mute its alerts for a time"),
    _action(Scope.EVENTS, "i", "ignore", "ignore", "Ignore: mute its alerts for good"),
    _action(Scope.EVENTS, "tab right", "next_section", "next", "Next of events, alerts and audit trail"),
    _action(Scope.EVENTS, "left", "previous_section", "previous", "Previous of those"),
    *_days(Scope.EVENTS),
    _action(Scope.COMPARISONS, "enter", "open_report", "report", "Open its report and its differing rows"),
    *_days(Scope.COMPARISONS),
    _action(Scope.REPORT, "enter", "open_row", "row", "Show the differing row in full"),
    _action(Scope.REPORT, "tab", "turn", "rules", "Turn from rows to rules, or back"),
    _action(Scope.REPORT, "/", "choose_rows", "filter", "Filter by a column, or a kind: source"),
    _action(Scope.REPORT, "n", "next_filter", "next filter", "Filter by the next kind or column"),
    _action(Scope.REPORT, "N", "previous_filter", "previous", "Filter by the previous one"),
    _action(Scope.REPORT, "right", "later_columns", "columns", "Show the columns to the right"),
    _action(Scope.REPORT, "left", "earlier_columns", "columns", "Show the columns to the left"),
    *_attempts(Scope.REPORT),
    _action(Scope.BACKFILLS, "enter", "open_days", "instances", "List the instances of its open days"),
    _action(Scope.BACKFILLS, "x", "cancel_backfill", "cancel", "Cancel the backfill"),
    _action(Scope.LOG, "/", "search", "search", "Search, ignoring case"),
    _action(Scope.LOG, "n", "next_match", "next", "Go to the next match"),
    _action(Scope.LOG, "N", "previous_match", "previous", "Go to the previous match"),
    *_attempts(Scope.LOG),
    _action(Scope.LOG, "W", "wrap", "wrap", "Wrap long lines, or not"),
    _action(Scope.LOG, "left", "pan_left", "left", "Scroll left"),
    _action(Scope.LOG, "right", "pan_right", "right", "Scroll right"),
    _action(Scope.FORM, "tab", "next_field", "next", "Go to the next field"),
    _action(Scope.FORM, "left", "less", "less", "A day earlier, one fewer, or switch"),
    _action(Scope.FORM, "right", "more", "more", "A day later, one more, or switch"),
    _action(Scope.FORM, "enter", "submit", "preview", "Show the preview"),
    _action(Scope.CONFIRM, "y", "yes", "confirm", "Confirm"),
    _action(Scope.CONFIRM, "n", "no", "no", "Decline"),
    _action(Scope.PREVIEW, "m", "message", "message", "Add a message for the audit trail"),
    _action(Scope.PREVIEW, "space", "leave_out", "leave out", "Leave one out of a rerun, or not"),
    _action(Scope.PREVIEW, "t", "through", "through", "Rerun later cycles too, through a day"),
    _action(Scope.PREVIEW, "o", "switch_values", "old values", "Use old parameter values, or live ones"),
    _action(Scope.PREVIEW, "a", "length", "how long", "Say how long to mute an event"),
    _action(Scope.MOVING, "j down", "down", "down", "Down"),
    _action(Scope.MOVING, "k up", "up", "up", "Up"),
    _action(Scope.MOVING, "pagedown ctrl+d", "page_down", "page down", "Down a page"),
    _action(Scope.MOVING, "pageup ctrl+u", "page_up", "page up", "Up a page"),
    _action(Scope.MOVING, "g home", "top", "top", "To the top"),
    _action(Scope.MOVING, "G end", "bottom", "follow", "To the bottom; a log then follows"),
    _screen("1", "Baselines", "baselines:BaselinesPage", "Baselines: will we be late, and why"),
    _screen("2", "Instances", "instances:InstancesPage", "Instances: one day's work"),
    _screen("3", "Workflows", "workflows:WorkflowsPage", "Workflows: nodes and definitions"),
    _screen("4", "Key path", "key_path:KeyPathPage", "Key path: a baseline's Gantt chart"),
    _screen("5", "Events", "events:EventsPage", "Events, alerts and the audit trail"),
    _screen("6", "Comparisons", "comparisons:ComparisonsPage", "Comparisons: do the copies agree"),
    _screen("7", "Backfills", "backfills:BackfillsPage", "Backfills: progress and cancelling"),
    _action(Scope.EVERYWHERE, "escape", "back", "back", "Go back, cancel, or clear a filter"),
    _action(Scope.EVERYWHERE, ":", "palette", "go to", "Jump to a node, or run any action"),
    _action(Scope.EVERYWHERE, "D", "deploy", "deploy", "Deploy the project's files"),
    _action(Scope.EVERYWHERE, "E", "host", "start engine", "Start the engine in this console"),
    _action(Scope.EVERYWHERE, "M", "machines", "machines", "Show the engine, pools and workers"),
    _action(Scope.EVERYWHERE, "?", "help", "help", "Show help"),
    _action(Scope.EVERYWHERE, "ctrl+z", "suspend", "suspend", "Suspend, unless hosting the engine"),
    _action(Scope.EVERYWHERE, "q ctrl+c", "quit", "quit", "Quit"),
)
CANCELS = ("escape", "ctrl+c")  # these leave any prompt or dialog
SCREENS = tuple(action for action in ACTIONS if action.name == "switch")


def actions_in(scopes: Collection[Scope]) -> list[Action]:
    """A screen's own use of a key takes the place of its use on an instance."""
    found = [action for action in ACTIONS if action.scope in scopes]
    own = {key for action in found if action.scope is not Scope.INSTANCE for key in action.keys}
    return [action for action in found if action.scope is not Scope.INSTANCE or own.isdisjoint(action.keys)]


def screen_named(title: str) -> str:
    return next(str(screen.argument) for screen in SCREENS if screen.label == title)


def action_for(key: str, scopes: Collection[Scope]) -> Action | None:
    return next((action for action in actions_in(scopes) if key in action.keys), None)


def action_named(name: str) -> Action:
    """By its name; an operation, by its argument."""
    return next(action for action in ACTIONS if name in (action.name, action.argument))
