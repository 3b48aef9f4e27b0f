import subprocess
import sys

import pytest

from dawnline.core.config.inline_secrets import Secrets
from dawnline.core.model.definitions import AlertRules, Baseline
from tests.core.config.projects import load, mistakes, nodes

WORKFLOW = nodes("Report: {outputs: [shop.Daily]}", "clean:")


def settings(*lines):
    """The first of the lines is line 2."""
    return "project: shop\n" + "".join(f"{line}\n" for line in lines)


def baseline(keys):
    return settings("channels: {OnCall: 'json://localhost/hunter2'}", "baselines:", f"  morning: {{{keys}}}")


def test_a_baseline_needs_only_nodes_and_a_time(tmp_path):
    project = load(tmp_path, WORKFLOW, baseline("nodes: report, committed: 6:00"))
    assert project.settings.baselines == {"morning": Baseline("morning", ("Report",), 21600)}
    assert project.settings.alerts == AlertRules()


def test_names_outputs_and_channels_take_their_declared_spelling(tmp_path):
    keys = (
        "nodes: [SHOP.daily, CLEAN, report], committed: '47:59:30', margin: 1h, priority: 7,"
        " notify: [oncall], enabled: no, slow: {by: 120%, at_least: 90s}"
    )
    project = load(tmp_path, WORKFLOW + "  loud: {notify: ONCALL}\n", baseline(keys))
    assert project.settings.baselines["morning"] == Baseline(
        "morning", ("Report", "clean"), 172770, {}, 3600, 7, ("OnCall",), False, 1.2, 90
    )
    assert project.nodes["loud"].notify == ("OnCall",)


@pytest.mark.parametrize(
    ("committed", "hourly"),
    [
        ("':40'", {hour: hour * 3600 + 2400 for hour in range(24)}),
        ("{2: 02:40, 3: ':50', '08': '10:00', 23: '24:30'}", {2: 9600, 3: 13800, 8: 36000, 23: 88200}),
    ],
)
def test_hourly_times(tmp_path, committed, hourly):
    read = load(tmp_path, WORKFLOW, baseline(f"nodes: clean, committed: {committed}")).settings.baselines
    assert (read["morning"].committed, read["morning"].hourly) == (None, hourly)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("nodes: [reprot], committed: 6:00", "unknown node 'reprot'; did you mean 'Report'?"),
        ("nodes: [], committed: 6:00", "needs 'nodes'"),
        ("nodes: clean", "needs 'committed'"),
        ("nodes: clean, committed: 48:00", "the latest is 47:59"),
        ("nodes: clean, committed: 06:60", "go up to 59"),
        ("nodes: clean, committed: 6am", "'6am' is not a time"),
        ("nodes: clean, committed: [6:00, 7:00]", "expected one time"),
        ("nodes: clean, committed: {8: 07:59}", "before its own hour"),
        ("nodes: clean, committed: {24: ':10'}", "not an hour from 0 to 23"),
        ("nodes: clean, committed: {8: ':10', 08: ':20'}", "hour 8 is given twice"),
        ("nodes: clean, committed: 6:00, margin: 30", "margin: '30' is not a duration"),
        ("nodes: clean, committed: 6:00, priority: 9", "priority: must be at most 8"),
        ("nodes: clean, committed: 6:00, notify: oncal", "unknown channel 'oncal'; did you mean 'OnCall'?"),
        ("nodes: clean, committed: 6:00, slow: {by: 0.5}", "not a percentage"),
        ("nodes: clean, committed: 6:00, slow: {atleast: 5m}", "did you mean 'at_least'?"),
    ],
)
def test_a_mistake_in_a_baseline_has_its_line_and_cause(tmp_path, keys, cause):
    [found] = mistakes(tmp_path, WORKFLOW, baseline(keys))
    assert found.startswith("dawnline.yaml:4: ")
    assert cause in found


def test_one_mistake_hides_no_other(tmp_path):
    text = settings(
        "alerts: {repeat_every: 0s}",
        "baselines:",
        "  morning:",
        "    nodes:",
        "      - clean",
        "      - nothing",
        "    margin: soon",
        "    committed:",
        "      1: '00:30'",
        "      2: '02:70'",
        "  evening: 18:00",
    )
    found = mistakes(tmp_path, nodes("clean: {notify: pager}"), text)
    assert [each.split(": ")[0] for each in found] == [
        *(f"dawnline.yaml:{line}" for line in (2, 7, 8, 10, 11, 12)),
        "workflows/sales.yaml:2",
    ]


def test_channels_keep_their_urls_in_the_file_and_inherit_quiet_hours(tmp_path):
    text = settings(
        "alerts: {repeat_every: 10m, repeats: 0, quiet_hours: 23:00-7:00}",
        "channels:",
        "  chat: json://localhost/hunter2",
        "  mail: {url: 'mailto://a:hunter2@${env:HOST}', quiet_hours: 20:00 - 24:00}",
        "  pager: {url: '${env:PAGER}', quiet_hours: none}",
    )
    read = load(tmp_path, WORKFLOW, text).settings
    assert read.alerts == AlertRules(600, 0)
    assert [each.quiet_hours for each in read.channels.values()] == [(82800, 25200), (72000, 0), None]
    assert "hunter2" not in repr(read)
    secrets = Secrets(tmp_path, {"HOST": "localhost", "PAGER": "json://localhost"})
    assert [secrets.reveal(each.url) for each in read.channels.values()] == [
        "json://localhost/hunter2",
        "mailto://a:hunter2@localhost",
        "json://localhost",
    ]


@pytest.mark.parametrize(
    "line",
    [
        "channels: {chat: localhost/hunter2}",
        "channels: {chat: }",
        "channels: {chat: ['json://localhost/hunter2']}",
        "channels: ['json://localhost/hunter2']",
        "channels: {'json://localhost/hunter2': chat}",
        "channels: {chat: {'json://localhost/hunter2': x}}",
        "channels: {chat: {url: 'json://localhost/hunter2', quiet_hours: night}}",
        "channels: {chat: {url: 'json://localhost/hunter2', quiet_hours: 7:00-07:00}}",
        "channels: {chat: {quiet_hours: 1:00-2:00}}",
        "baselines: {b: {nodes: clean, committed: 6:00, notify: 'json://localhost/hunter2'}}",
    ],
)
def test_a_mistake_never_quotes_a_url(tmp_path, line):
    [found] = mistakes(tmp_path, WORKFLOW, settings(line))
    assert found.startswith("dawnline.yaml:2: ")
    assert "hunter2" not in found


@pytest.mark.slow
def test_validating_does_not_import_apprise(tmp_path):
    load(tmp_path, WORKFLOW, baseline("nodes: clean, committed: 6:00, notify: oncall"))
    command = [sys.executable, "-X", "importtime", "-m", "dawnline.tui.cli", "-C", tmp_path, "validate"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "dawnline.core.config.reading.channels" in imported
    assert "apprise" not in imported
