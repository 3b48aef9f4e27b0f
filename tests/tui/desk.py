"""A console on a project in the middle of a bad night, driven by keys."""

import asyncio
import os
import time
from contextlib import asynccontextmanager
from dataclasses import replace

from textual import events

from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.app import ConsoleApp

NARROW, WIDE = (80, 24), (160, 45)
SHOP = {
    "sales": """
        export_orders: {shell: ./export.sh, schedule: "daily 01:00", owner: data-eng, outputs: [shop.orders]}
        clean_orders: {shell: ./clean.sh, schedule: "daily 01:00", owner: data-eng, after: [shop.orders]}
        订单汇总: {shell: ./sum.sh, schedule: "daily 02:00", after: [clean_orders]}
        """,
    "finance": """
        fetch_payments:
          shell: ./fetch.sh ${day}
          schedule: daily 01:30
          owner: finance-data
          description: "Downloads the [bold]settlement[/] file."
          params: {day: "${yyyy-mm-dd}"}
          after: [export_orders]
        ledger: {shell: ./ledger.sh, schedule: "daily 02:00", after: [fetch_payments, clean_orders]}
        report: {shell: ./report.sh, schedule: "daily 05:00", after: [ledger]}
        """,
}


def troubled(night):
    """At 03:00: fetch_payments has failed, 订单汇总 is running, and ledger and report wait."""
    night.go_to("01:00")
    for time_of_day, name in (("01:12", "export_orders"), ("01:30", "clean_orders")):
        night.go_to(time_of_day)
        night.write_log(name, b"done\n")
        night.finish(name)
    night.go_to("01:34")
    night.write_log("fetch_payments", b"signed in\n10%\r20%\n\x1b[31mERROR\x1b[0m 503 [/] \x80\x1b[2J\n")
    night.finish("fetch_payments", code=1)
    night.go_to("02:00")
    night.go_to("03:00")
    return night


class Desk:
    def __init__(self, night, console, pilot):
        self.night, self.console, self.pilot = night, console, pilot

    async def press(self, *keys):
        """In one burst, as over a slow line."""
        for key in keys:
            self.console.post_message(events.Key(key, key if len(key) == 1 else None))
        await self.settle()

    async def settle(self):
        """Until it shows what is stored. The project's engine ticks meanwhile."""
        await self._idle()
        self.console.call_later(self.console.tick)
        await self._drawn()
        self.console.call_later(self.console.tick)  # The footer's hints depend on the finished layout.
        await self._drawn()

    async def _drawn(self):
        await self._idle()
        # A layout can start a read, whose answer can change the layout: go on until neither is left.
        while self.console.is_running:
            await self.pilot.pause(0)
            if not self.console.background.busy and not self._drawing:
                return
            await self._idle()

    @property
    def _drawing(self):
        widgets = self.console.screen.walk_children(with_self=True)
        return any(each.message_queue_size or (each._layout_required and each.display) for each in widgets)

    async def until(self, text):
        deadline = time.monotonic() + 30
        while text not in self.text:
            assert time.monotonic() < deadline, self.text
            await self.settle()

    async def _idle(self):
        while self.console.is_running:
            turn = asyncio.Event()
            self.console.call_later(turn.set)
            await turn.wait()
            if not self.console.background.busy:
                return
            if self.night.engine:
                self.night.tick()
            await asyncio.sleep(0.002)

    @property
    def lines(self):
        return [strip.text.rstrip() for strip in self.console.screen._compositor.render_strips()]

    @property
    def text(self):
        return "\n".join(self.lines) + "\n"

    @property
    def selected(self):
        return self.console.pages[-1].instance.node

    @property
    def audited(self):
        """The last row of the audit trail."""
        row = self.night.workspace.audit(1)[0]
        assert (row.user, row.state) == ("ops", "applied")
        return row.verb, row.subject, row.message

    @property
    def listed(self):
        return [row.node for row in self.console.pages[-1].body.rows]


@asynccontextmanager
async def desk_at(night, size=NARROW, *, read_only=False, demo=False):
    with Workspace.open(night.root, clock=night.clock, read_only=read_only) as workspace:
        real = workspace.overview

        def overview():
            seen = real()
            pinned = replace(seen.engine, pid=4242, heartbeat_age=45)
            return replace(seen, engine=pinned) if seen.engine.pid == os.getpid() else seen

        workspace.overview = overview
        console = ConsoleApp(workspace, demo=demo)
        async with console.run_test(size=size) as pilot:
            desk = Desk(night, console, pilot)
            await desk.settle()
            yield desk
        console.background.wait(30)
