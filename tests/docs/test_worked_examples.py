"""Examples whose results the manual states."""

import csv
import json
from collections import Counter

import pytest

from tests.docs.manual import DOCS, blocks_of, code_in, prose_of, rows_under

PARAMETERS = DOCS / "parameters.md"


@pytest.mark.parametrize(("written", "results"), rows_under(PARAMETERS, "Expression"))
def test_expressions_give_what_their_table_says(shell, written, results):
    day, time = prose_of(PARAMETERS).partition("| Expression | At ")[2].split()[:2]
    params = {f"p{number}": expression for number, expression in enumerate(code_in(written))}
    dawnline = shell(f"a: {json.dumps({'schedule': f'daily {time}', 'shell': 'true', 'params': params})}")
    (instance,) = dawnline.json("plan", "--day", day)
    assert [instance["params"][name] for name in params] == results.replace("`", "").split(", ")


@pytest.mark.slow
def test_each_row_of_the_history_example_becomes_an_attempt(shell):
    (example,) = blocks_of("csv", pages=[DOCS / "importing.md"])
    rows = list(csv.DictReader(example.text.splitlines()))
    attempts = Counter(row["node"] for row in rows)
    dawnline = shell("\n".join(f"{node}: {{schedule: daily 02:00, shell: 'true'}}" for node in attempts))
    (dawnline.root / "history.csv").write_text(example.text)
    dawnline.json("deploy", "--yes")

    added = [dawnline.json("import", "history", dawnline.root / "history.csv") for _ in range(2)]

    assert [(each["instances"], each["attempts"]) for each in added] == [(len(attempts), len(rows)), (0, 0)]
    listed = dawnline.json("ls", "--day", rows[0]["scheduled"][:10])
    assert {each["node"]: (each["state"], each["attempts"], each["imported"]) for each in listed} == {
        node: ("succeeded", count, True) for node, count in attempts.items()
    }


def test_the_children_in_the_scheduling_example_wait_for_what_its_table_says(shell):
    page = DOCS / "scheduling.md"
    (example,) = blocks_of("yaml", pages=[page])
    dawnline = shell("a: {}")
    (dawnline.root / "workflows/main.yaml").write_text(example.text)
    planned = {each["node"]: each["parents"] for each in dawnline.json("plan", "--day", "2026-03-02")}
    stated = {code_in(row[0])[0]: code_in(row[1]) for row in rows_under(page, "Child on 2026-03-02")}
    assert {name: parents for name, parents in planned.items() if name != "load"} == stated
