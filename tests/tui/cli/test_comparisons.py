import csv
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import duckdb
import pytest

from tests.commands import DAWNLINE, PAST, Shell
from tests.projects import DAY
from tests.terminal import Terminal
from tests.tui.copies import NODES, SOURCE, copying, write_sides

ENDLESS = """
    endless:
      compare:
        source: {connection: db}
        target: {connection: db}
        metrics:
          - {name: n, source_sql: "select max(hash(range)) from range(10000000000000)", target_sql: select 1}
    """


@pytest.fixture
def dawnline(shell):
    made = shell(NODES)
    write_sides(made.root)
    return made


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.slow
@pytest.mark.parametrize(("node", "code"), [("same", 0), ("check_copy", 1), ("no_file", 3), ("copy", 2)])
def test_compare_tells_its_outcome_by_its_exit_code_and_touches_no_state(dawnline, node, code):
    reply = dawnline("compare", node, "--day", PAST, "--json")
    assert (reply.code, bool(reply.json["error"]), bool(reply.err)) == (code, code > 1, code > 1)
    assert code == 2 or (reply.json["id"], reply.json["passed"]) == (f"{node}@{PAST}T01:00", code == 0)
    assert not (dawnline.root / ".dawnline").exists()


@pytest.mark.slow
def test_compare_prints_values_so_that_no_two_look_alike_and_imports_little(dawnline):
    arguments = [
        sys.executable,
        "-X",
        "importtime",
        *DAWNLINE[1:],
        "-C",
        dawnline.root,
        "compare",
        "check_copy",
    ]
    reply = subprocess.run(arguments, capture_output=True, text=True)
    for cells in ("amount: 10.50 ≠ 10.40", "NULL ≠ 'NULL'", "'' ≠ NULL", "b ≠ 'b '", "and 1 more"):
        assert cells in reply.stdout
    imported = {line.rpartition("|")[2].strip() for line in reply.stderr.splitlines()}
    assert not imported & {"sqlalchemy", "sqlmodel", "networkx", "textual", "rich"}


@pytest.mark.slow
def test_the_export_has_every_row_and_no_formula_and_only_a_header_if_none_differs(dawnline):
    file = dawnline.root / "out.csv"
    assert dawnline("compare", "check_copy", "--csv", file).code == 1
    heading, *rows = read_csv(file)
    assert [row[2] for row in rows] == list("123468")
    assert (rows[2][heading.index("city (source)")], rows[4][3]) == ("'=1+1", "-4.00")
    write_sides(dawnline.root, target=SOURCE)
    assert dawnline("compare", "check_copy", "--csv", file).code == 0
    assert read_csv(file) == [heading]
    assert dawnline("compare", "same", "--csv", file).code == 2


@pytest.mark.slow
def test_an_export_that_fails_says_why_and_the_findings_are_still_told(dawnline):
    reply = dawnline("compare", "check_copy", "--csv", dawnline.root / "no/out.csv")
    assert (reply.code, "4 changed" in reply.out) == (3, True)
    assert "no/out.csv: No such file or directory" in reply.err


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_compare_shows_progress_on_a_terminal_and_a_signal_leaves_nothing(shell, tmp_path, number):
    dawnline, scratch = (
        shell(ENDLESS, "connections: {db: {type: duckdb, path: a.duckdb}}"),
        tmp_path / "scratch",
    )
    duckdb.connect(dawnline.root / "a.duckdb").close()
    scratch.mkdir()
    with closing(Terminal([*DAWNLINE, "-C", str(dawnline.root), "compare", "endless"], scratch)) as terminal:
        terminal.expect("computing the metrics")
        terminal.process.send_signal(number)
        assert terminal.exit_code() == 128 + number
        assert (b"Stopped" in terminal.output, b"Traceback" in terminal.output) == (True, False)
    assert not list(scratch.iterdir())


@pytest.mark.slow
def test_report_gives_what_an_attempt_found_or_says_why_there_is_nothing(night):
    copies = copying(night)
    dawnline = Shell(copies.root)

    def report(node, *options):
        reply = dawnline("report", f"{node}@{DAY}", *options)
        return reply.code, reply.err

    def refused(node, cause, *options, code=3):
        found, said = report(node, *options)
        assert (found, cause in said) == (code, True), said

    found = dawnline.json("report", f"check_copy@{DAY}", "--csv", copies.root / "out.csv", code=1)
    assert (found["attempt"], found["rows"]["changed"], len(read_csv(copies.root / "out.csv"))) == (1, 4, 7)
    assert report("same") == (0, "")
    refused("no_file", "gone.csv")
    refused("copy", "is not a comparison", code=2)
    refused("same", "no attempt 2", "--attempt", 2, code=2)
    refused("later", "has not run yet")
    refused("slow", "is still running")
    copies.operate("kill", "slow")
    refused("slow", "was killed")
    copies.operate("rerun", "copy", downstream=True)
    refused("check_copy", "--attempt 1 shows it")
    next(copies.root.glob(".dawnline/logs/*/*.parquet")).unlink()
    refused("check_copy", "has been deleted", "--attempt", 1, code=1)
    refused("check_copy", "has been deleted", "--attempt", 1, "--csv", copies.root / "out.csv")
    for file in copies.root.glob(".dawnline/logs/*/*.json"):
        file.write_text("{")
    refused("same", "damaged report")


@pytest.mark.slow
def test_show_why_and_ls_say_what_differs(night):
    dawnline = Shell(copying(night).root)
    line = "4 rows changed, 1 only in the source, 1 only in the target; differs in 备注, amount, city"
    for words in (("show", f"check_copy@{DAY}"), ("why", f"publish@{DAY}"), ("ls", "--day", DAY)):
        said = dawnline(*words).out
        assert (line in said, "exit code" in said) == (True, False), said
    assert "sum of amount · within 0.01" in dawnline("show", f"check_copy@{DAY}").out


@pytest.mark.slow
def test_the_finding_is_stored_as_the_reason_and_outlives_the_report(dawnline):
    (dawnline.root / "copy.sh").touch(0o755)
    dawnline("run", "--day", PAST)
    for file in dawnline.root.glob(".dawnline/logs/*/*.json"):
        file.unlink()
    reasons = {each["node"]: each["reason"] for each in dawnline.json("ls", "--day", PAST)}
    assert reasons["check_copy"].startswith("4 rows changed")
    assert reasons["no_file"].startswith("could not compare: ")
    assert "has been deleted" in dawnline("report", f"check_copy@{PAST}").err


@pytest.mark.slow
def test_an_attempt_of_the_released_version_has_no_reason_and_still_shows_its_report(night):
    dawnline = Shell(copying(night).root)
    (database,) = dawnline.root.glob(".dawnline/*.db")
    with closing(sqlite3.connect(database, isolation_level=None)) as state:
        state.execute("update attempt set reason = null, result = null")
        state.execute("update instance set reason = null")
    assert dawnline.json("report", f"check_copy@{DAY}", code=1)["rows"]["changed"] == 4
