"""The actions that are the same on every page."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from dawnline.core.dispatch.requests import Operation, Verb
from dawnline.core.wording import count
from dawnline.core.workspace.views import Health, InstanceView
from dawnline.tui.cells import moment
from dawnline.tui.screens.backfill_form import BackfillForm
from dawnline.tui.screens.deploy import DeployDialog
from dawnline.tui.screens.details import DetailsPage
from dawnline.tui.screens.dialog import Question
from dawnline.tui.screens.help import HelpPage
from dawnline.tui.screens.log import LogPage
from dawnline.tui.screens.machines import MachinesPage
from dawnline.tui.screens.page import Page
from dawnline.tui.screens.palette import Palette
from dawnline.tui.screens.preview import PauseDialog, PreviewDialog
from dawnline.tui.screens.relatives import RelativesPage
from dawnline.tui.screens.report import ReportPage
from dawnline.tui.screens.why import WhyPage
from dawnline.tui.terminal import Ending

if TYPE_CHECKING:
    from dawnline.core.workspace.hosting import Backlog
    from dawnline.tui.app import Console


class Commands:
    def __init__(self, console: "Console") -> None:
        self._console = console

    @property
    def _page(self) -> Page:
        return self._console.pages[-1]

    def do_details(self) -> None:
        self._open(DetailsPage)

    def do_log(self) -> None:
        self._open(LogPage)

    def do_why(self) -> None:
        self._open(WhyPage)

    def do_report(self) -> None:
        if (instance := self._page.instance) and instance.kind != "compare":
            self._console.say(f"Only a comparison has a report, and {instance.node} is {instance.kind}.")
        else:
            self._open(ReportPage)

    def do_parents(self) -> None:
        self._open(partial(RelativesPage, parents=True))

    def do_children(self) -> None:
        self._open(partial(RelativesPage, parents=False))

    def do_copy(self) -> None:
        if targets := self._targets():
            self._console.copy_to_clipboard(" ".join(each.id for each in targets))
            self._console.say(
                f"Copied {targets[0].id if len(targets) == 1 else f'{len(targets)} ids'}", "green"
            )

    def do_operate(self, name: str) -> None:
        if targets := self._targets():
            downstream = name == "rerun_downstream"
            verb = Verb.RERUN if downstream else Verb[name.upper()]
            if verb is Verb.FREEZE and all(each.frozen for each in targets):
                verb = Verb.UNFREEZE
            keys = tuple(each.key for each in targets)
            operation = Operation(verb, keys, downstream=downstream, lenient=len(keys) > 1)
            self._console.open(PreviewDialog(operation, self._page))

    def do_backfill(self) -> None:
        if nodes := self._nodes():
            today = self._console.lookout.overview.today
            days = [each.day for each in self._page.targets] or [today]
            self._console.open(BackfillForm(nodes, min(days), max(days), today, self._page))

    def do_pause(self) -> None:
        if len(nodes := self._nodes()) > 1:
            self._console.say(f"Nodes are paused one at a time, and {len(nodes):,} are selected.")
        elif nodes:
            self._console.open(PauseDialog(nodes[0], self._page))

    def do_probe(self) -> None:
        console, instance = self._console, self._page.instance
        if instance is None:
            console.say(self._page.why_no_instance())
        elif instance.kind != "check":
            console.say(f"Only a check can be probed, and {instance.node} is {instance.kind}.")
        else:
            console.background.run(
                partial(console.workspace.operations.probe_now, instance),
                lambda _: console.say(f"Probing {instance.id}; its log will have the answer.", "green"),
                lambda error: console.say(str(error)),
            )

    def do_deploy(self) -> None:
        self._console.open(DeployDialog())

    def do_switch(self, name: str) -> None:
        self._console.switch(name)

    def do_palette(self) -> None:
        self._console.open(Palette(self._page.scopes))

    def do_help(self) -> None:
        self._console.open(HelpPage(self._page.scopes))

    def do_machines(self) -> None:
        self._console.open(MachinesPage())

    def do_host(self) -> None:
        console, lookout = self._console, self._console.lookout
        if console.workspace.read_only:
            console.say("This console is read-only, so it runs no engine.")
        elif not lookout.may_host:
            console.say("Only the owner of the project's state can run its engine.")
        elif lookout.leading:
            console.say("The engine is already running in this console.")
        elif lookout.waits_for_serve and lookout.health is Health.LIVE:
            console.say("`dawnline serve` runs the engine, so this console starts none.")
        elif lookout.started:
            console.say("This console stands by, and takes over if the engine dies.")
        else:
            lookout.offer_to_host()

    def ask_to_host(self, backlog: "Backlog") -> None:
        console = self._console
        since = moment(backlog.oldest, console.zone, console.now)
        text = (
            f"No engine is serving the schedule. Starting one runs {count(backlog.count, 'instance')} "
            f"that fell due meanwhile, the oldest at {since}."
        )
        yes = "Start it, and catch up", console.lookout.host
        console.open(
            Question("Start the engine?", text, yes=yes, no=("Only look; E starts it later", lambda: None))
        )

    def do_suspend(self) -> None:
        if self._console.lookout.needed:
            self._console.say("Suspending would stop the engine, which runs in this console.")
        else:
            self._console.action_suspend_process()

    def do_quit(self) -> None:
        console = self._console
        if console.demo or not console.lookout.needed:
            # Should the other engine have died this very moment, nobody has agreed to stop scheduling.
            console.exit(Ending.HAND_OVER)
            return
        question = Question(
            "Leave scheduling running?",
            "The engine runs in this console. Tasks that have started go on either way.",
            yes=("Quit, and keep scheduling in the background", partial(console.exit, Ending.HAND_OVER)),
            no=("Quit, and stop scheduling", partial(console.exit, Ending.STOP)),
        )
        console.open(question)

    def _targets(self) -> list[InstanceView]:
        if not (targets := self._page.targets):
            self._console.say(self._page.why_no_instance())
        return targets

    def _nodes(self) -> list[str]:
        if not (nodes := self._page.target_nodes):
            self._console.say(self._page.why_no_instance())
        return nodes

    def _open(self, page_for: Callable[[InstanceView], Page]) -> None:
        if instance := self._page.instance:
            self._console.open(page_for(instance))
        else:
            self._console.say(self._page.why_no_instance())
