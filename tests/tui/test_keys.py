import re
from pathlib import Path

from dawnline.tui.console.actions import KeyScope
from dawnline.tui.console.keymap import ACTIONS, actions_in
from dawnline.tui.console.screens.backfill_form import BackfillForm
from dawnline.tui.console.screens.backfills import BackfillsPage
from dawnline.tui.console.screens.confirmation import Confirmation


def test_the_manual_lists_exactly_the_keys_that_there_are():
    manual = (Path(__file__).parents[2] / "docs/console.md").read_text("utf-8").partition("## Keys")[2]
    expected = []
    for scope in KeyScope:
        for place, action in enumerate(actions_in({scope})):
            keys = " ".join(f"`{name}`" for name in action.key_names)
            expected.append(["" if place else scope.value, keys, action.help])
    rows = [[cell.strip() for cell in row.split("|")] for row in re.findall(r"^\|(.*)\|$", manual, re.M)]
    assert rows[2:] == expected


def test_no_key_means_two_things_on_one_page():
    shared = {KeyScope.INSTANCE, KeyScope.MOVING, KeyScope.EVERYWHERE}
    apart = [BackfillsPage.scopes, BackfillForm.scopes, Confirmation.scopes]
    pages = [shared | {scope} for scope in set(KeyScope).difference(*apart)]
    for scopes in [*pages, *apart]:
        keys = [key for action in actions_in(scopes) for key in action.keys]
        assert len(keys) == len(set(keys))


def test_a_key_has_one_meaning_on_all_screens():
    """Enter opens, and Tab and the arrows move, so what they do depends on the screen."""
    same_meaning = {
        "/": "filter.*|search",  # Look for text on this screen.
        "[": "previous_day|previous_attempt",
        "]": "next_day|next_attempt",
        "n": "next_.*|no",  # It means "no" only in a question.
        "N": "previous_.*",
        "s": "sort.*",
        "space": "mark|leave_out",
        "r": "rerun|resume_backfill",  # Run it again.
        "x": "kill|cancel_backfill",
        "a": "acknowledge|length",
    }
    for key in {key for action in ACTIONS for key in action.keys} - {"enter", "tab", "left", "right"}:
        names = {action.name for action in ACTIONS if key in action.keys}
        pattern = same_meaning.get(key, min(names))
        assert all(re.fullmatch(pattern, name) for name in names), (key, names)


def test_enter_is_the_only_key_for_an_instance_that_a_screen_takes_for_its_own():
    every = actions_in({KeyScope.INSTANCE})
    for scope in (
        KeyScope.BASELINES,
        KeyScope.INSTANCES,
        KeyScope.WORKFLOWS,
        KeyScope.KEY_PATH,
        KeyScope.EVENTS,
        KeyScope.COMPARISONS,
        KeyScope.REPORT,
        KeyScope.LOG,
    ):
        assert {each.name for each in set(every) - set(actions_in({KeyScope.INSTANCE, scope}))} <= {"details"}


def test_no_key_is_one_that_tmux_or_a_plain_terminal_swallows():
    assert not [key for action in ACTIONS for key in action.keys if re.search(r"shift|\+enter|\+b$", key)]


def test_exactly_the_actions_that_change_the_project_are_dangerous():
    assert {action.name for action in ACTIONS if action.dangerous} == {
        *("rerun", "rerun_downstream", "kill", "mark_success", "freeze", "pause", "unlink", "probe"),
        *("backfill", "cancel_backfill", "deploy", "acknowledge", "ignore", "advice", "trigger"),
        "resume_backfill",
    }
