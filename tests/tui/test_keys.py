import re
from pathlib import Path

from dawnline.tui.keys import ACTIONS, Scope, actions_in
from dawnline.tui.screens.backfill_form import BackfillForm
from dawnline.tui.screens.backfills import BackfillsPage
from dawnline.tui.screens.confirmation import Confirmation


def test_the_manual_lists_exactly_the_keys_that_there_are():
    manual = (Path(__file__).parents[2] / "docs/console.md").read_text("utf-8").partition("## Keys")[2]
    expected = []
    for scope in Scope:
        for place, action in enumerate(actions_in({scope})):
            keys = " ".join(f"`{name}`" for name in action.key_names)
            expected.append(["" if place else scope.value, keys, action.help])
    rows = [[cell.strip() for cell in row.split("|")] for row in re.findall(r"^\|(.*)\|$", manual, re.M)]
    assert rows[2:] == expected


def test_no_key_means_two_things_on_one_page():
    shared = {Scope.INSTANCE, Scope.MOVING, Scope.EVERYWHERE}
    apart = [BackfillsPage.scopes, BackfillForm.scopes, Confirmation.scopes]
    pages = [shared | {scope} for scope in set(Scope).difference(*apart)]
    for scopes in [*pages, *apart]:
        keys = [key for action in actions_in(scopes) for key in action.keys]
        assert len(keys) == len(set(keys))


def test_enter_is_the_only_key_for_an_instance_that_a_screen_takes_for_its_own():
    every = actions_in({Scope.INSTANCE})
    for scope in (
        Scope.BASELINES,
        Scope.INSTANCES,
        Scope.WORKFLOWS,
        Scope.KEY_PATH,
        Scope.EVENTS,
        Scope.COMPARISONS,
        Scope.REPORT,
        Scope.LOG,
    ):
        assert {each.name for each in set(every) - set(actions_in({Scope.INSTANCE, scope}))} <= {"details"}


def test_no_key_is_one_that_tmux_or_a_plain_terminal_swallows():
    assert not [key for action in ACTIONS for key in action.keys if re.search(r"shift|\+enter|\+b$", key)]
