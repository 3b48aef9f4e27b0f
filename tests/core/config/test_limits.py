"""Past a limit the refusal names the place, and comes before anything large is built."""

import os
from datetime import date
from pathlib import Path

import pytest

from dawnline.core.common import limits
from dawnline.core.common.errors import ProjectError
from dawnline.core.common.mistakes import Mistakes, read_text
from dawnline.core.config.loading import load_project
from dawnline.core.config.reading.day_size import edges_a_day
from dawnline.core.scheduling.planner import Planner
from tests.core.config.projects import SETTINGS, load, mistakes, nodes


def oversized(path, most_bytes):
    with path.open("wb") as file:
        file.truncate(most_bytes + 1)
    return path


def test_a_project_file_that_is_too_large_is_refused(tmp_path):
    load(tmp_path)
    oversized(tmp_path / "workflows/dump.yaml", limits.YAML_BYTES)
    with pytest.raises(
        ProjectError, match=r"^workflows/dump.yaml: this file is larger than the limit of 32 MB"
    ):
        load_project(tmp_path)


@pytest.mark.parametrize("task", ["python: big", "sql: {connection: warehouse, file: big}"])
def test_a_script_that_is_too_large_is_refused_where_it_is_named(tmp_path, task):
    oversized(tmp_path / "big", limits.SCRIPT_BYTES)
    [mistake] = mistakes(tmp_path, nodes(f"a: {{{task}}}"))
    assert mistake.startswith("workflows/sales.yaml:2: big is larger than")


def test_a_pipe_is_read_only_up_to_the_limit():
    reading, writing = os.pipe()
    with open(reading, "rb"), open(writing, "wb", buffering=0) as pipe:
        pipe.write(b"x" * 11)
        assert read_text(Path(), f"/dev/fd/{reading}", Mistakes(), most_bytes=10) is None


def chain(first, step, length):
    """Each anchor is made of the one before, which `step` calls `*x`."""
    steps = (f"a{n}: &a{n} {step.replace('*x', f'*a{n - 1}')}\n" for n in range(1, length))
    return f"a0: &a0 {first}\n{''.join(steps)}"


OVERSIZED = {
    "brackets": ("a: " + "[\n" * 200_000, 100, "nested more than 100 deep"),
    "dashes": ("- " * 200_000, 1, "nested more than 100 deep"),
    "nested aliases": (chain("[]", "[*x]", 2000), 100, "nested more than 100 deep"),
    "laughs": (chain("[a, a]", f"[{'*x, ' * 9}]", 30), 8, "aliases written out"),
    "merges": (chain("{a: 1}", "{<<: [*x, *x]}", 60), 20, "aliases written out"),
    "long text": (chain("x" * 100_000, f"[{'*x, ' * 9}]", 6), 5, "characters"),
    "recursion": ("nodes: &all\n  a: *all", 2, "&all contains itself"),
    "defaults": (
        f"defaults: {{uses: [{'a, ' * 3000}]}}\n" + nodes(*(f"n{n}:" for n in range(2000))),
        1,
        "defaults written out",
    ),
}


@pytest.mark.parametrize("name", OVERSIZED)
def test_a_small_file_that_stands_for_a_huge_one_is_refused(tmp_path, name):
    text, line, cause = OVERSIZED[name]
    [mistake] = mistakes(tmp_path, text)
    assert (mistake.split(": ")[0], cause in mistake) == (f"workflows/sales.yaml:{line}", True)


def test_a_file_with_too_many_values_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "YAML_VALUES", 100)
    [mistake] = mistakes(tmp_path, nodes(*(f"n{n}:" for n in range(100))))
    assert "more than 100 keys and values" in mistake


@pytest.mark.slow
def test_the_supported_scale_fits_in_one_file_that_shares_an_anchor(tmp_path):
    env = ", ".join(f"V{n}: x" for n in range(10))
    first = f"n0: &base {{shell: x, schedule: every 2h, env: {{{env}}}}}"
    rest = (f"n{n}: {{<<: *base, after: {{node: n{n // 2}, match: all}}}}" for n in range(1, 10_000))
    assert len(load(tmp_path, nodes(first, *rest)).nodes) == 10_000


def test_a_long_line_of_merges_is_not_nesting(tmp_path):
    rest = (f"n{n}: &n{n} {{<<: *n{n - 1}}}" for n in range(1, 300))
    assert load(tmp_path, nodes("n0: &n0 {retries: 2}", *rest)).nodes["n299"].retries == 2


def test_variables_that_double_each_other_are_refused(tmp_path):
    doubling = "".join(f"  a{n}: $a{n - 1}$a{n - 1}\n" for n in range(1, 60))
    [mistake] = mistakes(tmp_path, settings=f"project: shop\nvariables:\n  a0: x\n{doubling}")
    assert mistake.startswith("dawnline.yaml:21: variables.a18: its value would be longer than")


def test_too_many_instances_name_the_densest_schedule(tmp_path):
    lines = ["quiet:", "dense: {schedule: every 1s}", *(f"n{n}: {{schedule: every 1m}}" for n in range(700))]
    cause = "the project has more than 1,000,000 instances a day; 'dense' alone has 86,400"
    assert mistakes(tmp_path, nodes(*lines)) == [f"workflows/sales.yaml:3: {cause}"]


@pytest.mark.parametrize("edge", ["match: all", "from: -3000d"])
def test_too_many_edges_name_the_widest(tmp_path, edge):
    children = (f"n{n}: {{schedule: every 1m, after: {{node: a, {edge}}}}}" for n in range(3))
    [mistake] = mistakes(tmp_path, nodes("a: {schedule: every 1m}", *children))
    assert mistake.startswith("workflows/sales.yaml:3: the project has more than 5,000,000 edges")


@pytest.mark.parametrize("own", ["daily 05:00", "hourly", "'*/10 9-10 * * *'"])
@pytest.mark.parametrize("parent", ["daily", "every 30m", "every 30m, previous: self", "'* 3 * * *'"])
@pytest.mark.parametrize("edge", ["", "match: all", "match: nearest", "from: -50h, to: 1h"])
def test_the_count_of_edges_is_close_to_the_plans(tmp_path, own, parent, edge):
    project = load(
        tmp_path, nodes(f"a: {{schedule: {parent}}}", f"b: {{schedule: {own}, after: {{node: a, {edge}}}}}")
    )
    planned = sum(len(each.parents) for each in Planner(project).plan(date(2026, 3, 1), ["b"]))
    [counted] = (count for child, _, count in edges_a_day(project.nodes) if child == "b")
    assert abs(counted - planned) <= 60  # one day of the parent, at most
    assert counted == planned or not edge


def test_a_loop_that_is_too_long_to_follow_is_refused(tmp_path):
    lines = [
        "a: {schedule: every 1m, after: {node: b, from: 300d, to: 300d}}",
        "b: {schedule: every 1m, after: {node: a, from: -400d, to: -400d}}",
    ]
    [mistake] = mistakes(tmp_path, nodes(*lines), f"{SETTINGS}timezone: Europe/Berlin")
    assert (mistake.startswith("workflows/sales.yaml:2: "), "shorten the range" in mistake) == (True, True)


@pytest.mark.slow
def test_the_check_ends_when_an_anchor_repeats_its_mistakes_without_end(tmp_path):
    first = f"n0: &base {{{', '.join(f'k{n}: x' for n in range(200))}}}"
    found = mistakes(tmp_path, nodes(first, *(f"n{n}: *base" for n in range(1, 2000))))
    assert any("the check ends here" in mistake for mistake in found)


def test_the_manual_states_every_limit():
    docs = Path(__file__).parents[3] / "docs"
    table = (docs / "project-files.md").read_text().partition("## Limits")[2]
    webhook = (docs / "triggers.md").read_text().partition("## The webhook")[2]
    for name, most in vars(limits).items():
        if name.startswith("WEBHOOK_"):
            assert (f" {most // 1024} KiB" if name.endswith("_BYTES") else f" {most} ") in webhook
        elif name.isupper() and name != "MEGABYTE":
            assert (f"{most // limits.MEGABYTE} MB" if most % limits.MEGABYTE == 0 else f"{most:,}") in table
