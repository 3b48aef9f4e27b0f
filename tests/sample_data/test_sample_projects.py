import os
import shutil
import signal
from contextlib import closing
from datetime import datetime
from graphlib import TopologicalSorter
from pathlib import Path
from zoneinfo import ZoneInfo

import psutil
import pytest
import yaml

from dawnline.core.config.loading import load_project
from dawnline.core.model.job import Job
from dawnline.core.scheduling.parameters import parameter_values
from dawnline.core.workspace.samples import copy_shop
from tests.commands import Shell
from tests.core.tasks.attempts import read_until, run, started

SAMPLE = Path(__file__).parents[2] / "sample_data"


class Night:
    """A copy of a project, whose nodes are run one at a time for 2024-03-01."""

    def __init__(self, source, folder):
        self.root = Path(shutil.copytree(source, folder / "project"))
        self.project = load_project(self.root)
        self.parents = {name: [edge.node for edge in node.after] for name, node in self.project.nodes.items()}

    def job(self, name, attempt=1):
        node, settings = self.project.nodes[name], self.project.settings
        scheduled = int(datetime(2024, 3, 1, 3, 15, tzinfo=ZoneInfo(node.timezone)).timestamp())
        values = parameter_values(node, settings.variables, scheduled)
        return Job(
            self.root, settings, node, name, scheduled, attempt, values, log=str(self.root / f"{name}.log")
        )

    def run_all(self, attempt=1):
        logs = {}
        for name in TopologicalSorter(self.parents).static_order():
            node = self.project.nodes[name]
            if node.takes_slot and node.workflow != "tea_rooms":  # Its results and its loop need an engine.
                code, logs[name] = run(self.job(name, attempt))
                assert code == 0, f"{name}:\n{logs[name]}"
        return logs

    def ancestors(self, name):
        return {found for parent in self.parents[name] for found in (parent, *self.ancestors(parent))}


@pytest.fixture
def shop(tmp_path):
    return Night(SAMPLE, tmp_path)


@pytest.fixture
def troubled(shop, monkeypatch):
    monkeypatch.setenv("SHOP_NIGHT", yaml.safe_load((SAMPLE / "demo.yaml").read_text())["env"]["SHOP_NIGHT"])
    return shop


@pytest.mark.slow
def test_the_shop_publishes_its_report_and_a_rerun_in_a_troubled_night_gives_the_same(shop, monkeypatch):
    shop.run_all()
    page = shop.root / "data/reports/20240229.txt"
    report = page.read_text()
    figures = dict(line.split() for line in report.splitlines())
    orders = (shop.root / "data/staging/20240229/orders.csv").read_text().splitlines()[1:]
    assert figures["dt"] == "2024-02-29"
    assert int(figures["orders"]) == len(orders) > 1000
    assert 0 < float(figures["unpaid"]) < float(figures["revenue"])

    page.unlink()
    monkeypatch.setenv("SHOP_NIGHT", "troubled")
    shop.run_all(attempt=2)
    assert page.read_text() == report


def test_in_a_troubled_night_a_node_before_the_report_fails_and_asks_for_a_rerun(troubled):
    code, log = run(troubled.job("fetch_payments"))
    assert code == 1
    assert "a rerun of this instance will do" in log
    assert "fetch_payments" in troubled.ancestors("daily_report")
    assert troubled.project.nodes["fetch_payments"].retries == 0


def test_in_a_troubled_night_a_node_hangs_with_children_and_holds_no_database(troubled):
    node = troubled.project.nodes["fetch_clicks"]
    assert (node.locks, node.timeout) == ((), None)
    with started(troubled.job("fetch_clicks")) as process:
        try:
            read_until(process, "kill this instance")
            while len(psutil.Process(process.pid).children(recursive=True)) < 2:
                assert process.poll() is None
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def test_a_script_that_paces_itself_takes_what_its_node_expects(shop):
    paced = [node for node in shop.project.nodes.values() if "SHOP_MINUTES" in node.env]
    assert paced
    assert [node.name for node in paced if 60 * int(node.env["SHOP_MINUTES"]) != node.expected] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("day", "skipped", "has_only_teas"),
    [("2024-03-01", "short_menu", False), ("2024-03-02", "full_menu", True)],
)
def test_each_tea_room_gets_the_menu_of_the_chosen_branch(tmp_path, day, skipped, has_only_teas):
    root = tmp_path / "shop"
    copy_shop(root)
    for path in root.glob("workflows/*.yaml"):
        if path.stem != "tea_rooms":
            path.unlink()
    (root / "dawnline.yaml").write_text("project: shop\n")
    (root / "workflows/products.yaml").write_text("nodes: {export_products: {schedule: daily 00:30}}\n")
    with closing(Shell(root)) as dawnline:
        done = dawnline.json("run", "--day", day)
    assert [each["node"] for each in done if each["dry_run"]] == [skipped]
    menus = sorted(root.glob("data/tea_rooms/*/menu.csv"))
    assert [path.parent.name for path in menus] == ["Beijing", "Chengdu", "Hangzhou"]
    assert all(",tea," in line for line in menus[0].read_text().splitlines()) == has_only_teas
    assert not list(root.glob("data/outbox/*"))


@pytest.mark.slow
def test_the_starter_sums_its_sales(tmp_path):
    assert "2024-02-29  tea   20.00" in Night(SAMPLE / "starter", tmp_path).run_all()["summarize"]
