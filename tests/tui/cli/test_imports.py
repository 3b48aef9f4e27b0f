import pytest

from dawnline.core.common.limits import HISTORY_BYTES
from tests.commands import PAST

NODES = """
load: {shell: x, schedule: daily 02:00, timezone: Asia/Shanghai}
poll: {shell: x, schedule: hourly}
"""
HEADER = "node,scheduled,started,finished,state\n"
ROW = "load,2025-03-10 02:00,2025-03-10 02:01,2025-03-10 14:11,succeeded\n"


@pytest.fixture
def dawnline(shell):
    return shell(NODES)


def saved(dawnline, text):
    (path := dawnline.root / "runs.csv").write_bytes(text.encode())
    return path


@pytest.mark.slow
def test_rows_become_attempts_in_order_of_start_and_a_second_import_changes_nothing(dawnline):
    path = saved(dawnline, HEADER + ROW + "load,2025-03-10,2025-03-10 02:00,2025-03-10 02:00:30,FAILURE\n")
    done = dawnline.json("import", "history", path)
    assert done == {"instances": 1, "attempts": 2, "nodes": ["load"], "warnings": []}
    shown = dawnline.json("show", f"load@{PAST}")
    assert (shown["imported"], [each["state"] for each in shown["history"]]) == (
        True,
        ["failed", "succeeded"],
    )
    assert "imported" in dawnline("ls", "--day", PAST).out
    assert dawnline.json("import", "history", path)["attempts"] == 0
    assert dawnline.json("show", f"load@{PAST}") == shown
    assert "history from runs.csv" in dawnline("audit").out


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        HEADER + ROW,
        "\ufeff" + (HEADER + "\n" + ROW + ",,,,\n").replace("\n", "\r\n"),
        "Runs of March\n\n" + (HEADER + ROW).replace(",", ";"),
        (HEADER + ROW).replace(",", "\t"),
        'State, Host, NODE, Finished, Started, Scheduled\nSUCCESS, "a, b", Load, 2025/3/10 2:11 PM,'
        " 2025/3/10 2:01 AM, 20250310",
        HEADER + "load,2025-03-09T18:00Z,2025-03-09 18:01:00.000 UTC,2025-03-10 07:11:00 +0100,success",
        "\ufeff" + HEADER + ROW + "\ufeff" + HEADER + ROW,
        HEADER + "load,20250310020000,2025年3月10日 2：01,2025-03-10 2:11 p.m. UTC+8,success",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(dawnline, text):
    dawnline.json("import", "history", saved(dawnline, text))
    [found] = dawnline.json("ls", "--day", PAST)
    assert (found["id"], found["state"]) == ("load@2025-03-10T02:00", "succeeded")
    assert (found["started"], found["finished"]) == ("2025-03-10T02:01:00+08:00", "2025-03-10T14:11:00+08:00")


@pytest.mark.slow
def test_one_date_that_reads_only_one_way_settles_the_order_of_day_and_month(dawnline):
    rows = (ROW.replace("2025-03-10", day) for day in ("10/03/2025", "13/03/2025"))
    dawnline.json("import", "history", saved(dawnline, HEADER + "".join(rows)))
    assert dawnline.states() == {"load": "succeeded"}


@pytest.mark.slow
def test_every_bad_row_is_listed_and_nothing_is_imported(dawnline):
    bad = {
        ROW.replace("load", "laod"): "did you mean 'load'",
        ROW.replace("02:01", "25:01"): "started '2025-03-10 25:01' is not a time",
        ROW.replace("14:11", "14:11 AM"): "finished '2025-03-10 14:11 AM' is not a time",
        ROW.replace("2025-03-10 14", "2925-03-10 14"): "it finished in the future",
        ROW.replace("2025-03-10 02:00", "2925-03-10"): "a day that has not come yet",
        "(4 rows)\n": "delete the line if it is a note",
        ROW.replace("14:11", "01:00"): "before it started",
        ROW.replace("succeeded", "running"): "unknown state 'running'",
        ROW.replace(",succeeded", ""): "state is empty",
        ROW.replace("2025-03-10 02:00", "10/03/2025 02:00"): "the day or the month first",
        ROW.replace("load,2025-03-10 02:00", "poll,2025-03-10"): "scheduled needs a time",
    }
    path = saved(dawnline, HEADER + ROW + "".join(bad))
    reply = dawnline("import", "history", path)
    assert reply.code == 2
    for line, (said, cause) in enumerate(zip(reply.err.splitlines(), bad.values(), strict=True), 3):
        assert (said.startswith(f"{path}:{line}: "), cause in said) == (True, True)
    assert dawnline.states() == {}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER.replace("state", "status") + ROW, ":1: the column 'state' is missing; is it 'status'?"),
        (ROW, ":1: there is no header"),
        (HEADER + ROW.replace("\n", ',"oops\n') + ROW + ROW, ":2: a quote that opens here"),
    ],
)
def test_a_file_of_the_wrong_shape_is_a_clear_error(dawnline, text, cause):
    reply = dawnline("import", "history", saved(dawnline, text))
    assert (reply.code, cause in reply.err) == (2, True)


def test_a_file_that_is_too_large_is_refused_unread(dawnline):
    with (path := dawnline.root / "runs.csv").open("wb") as file:
        file.truncate(HISTORY_BYTES + 1)
    reply = dawnline("import", "history", path)
    assert (reply.code, "larger than the limit of 256 MB" in reply.err) == (2, True)
