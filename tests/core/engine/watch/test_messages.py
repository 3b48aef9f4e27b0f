"""The title of an alert, and the secrets that must stay out of it."""

import pytest

from tests.commands import PAST

CHANNELS = "channels: {c: 'json://127.0.0.1:9'}"
SECRET = "Xk29fjqLm4Zp81Qr"


@pytest.fixture
def alert_for(night, monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)

    def make(log, name="a", settings=CHANNELS):
        project = night(
            f"{name}: {{shell: x, schedule: daily 01:00, notify: [c], env: {{T: '${{env:TOKEN}}'}}}}",
            settings,
        )
        project.go_to("01:00")
        project.write_log(name, log.encode())
        project.finish(name, code=1)
        return project.review()[0]

    return make


@pytest.mark.parametrize(
    ("log", "ending"),
    [
        ("\n", "failed with exit code 1"),
        ("loading\nout of coffee\n\n", "failed: out of coffee"),
        ("2026-03-10 01:00:02,113 ERROR no route\ncleaning up\nerrors=0\n", "failed: ERROR no route"),
        (
            "ERROR once\nTraceback (most recent call last):\n  File x\nshop.Empty: 7\nbye",
            "failed: shop.Empty: 7",
        ),
        ("java.io.IOException: full\n\tat Error.raise(Error.java)\n", "failed: java.io.IOException: full"),
        ("error: a.sql:3: no such column\n  line 3: select error\n", "failed: a.sql:3: no such column"),
    ],
)
def test_the_title_has_the_last_error_line(alert_for, log, ending):
    assert alert_for(log).title == f"[shop] a@2026-03-10T01:00 {ending}"


@pytest.mark.parametrize("name", ["a", "long_name_" * 10])
def test_the_title_is_short(alert_for, name):
    title = alert_for("error " + "very " * 60 + "bad", name).title
    assert (len(title) <= 120, name[:50] in title) == (True, True)


@pytest.mark.parametrize(
    "log",
    [
        *(
            f"bad key {SECRET[:8]}{between}{SECRET[8:]}"
            for between in ("\x1b[1m", "\r", "\x00", "\n", "\x1b7")
        ),
        "x " * 95 + SECRET,
        SECRET + "\n" + "." * (16384 - 9),
        SECRET + "\x1b[0m" * 4093 + " end",
    ],
    ids=["colour", "return", "null", "wrapped", "cursor", "line width", "tail's start", "tail of one line"],
)
def test_no_part_of_a_secret_is_in_an_alert(alert_for, log):
    alert = alert_for(log)
    assert [part for part in (SECRET[:4], SECRET[-4:]) if part in repr(alert)] == []


def test_the_projects_other_secrets_are_masked_too(alert_for, monkeypatch):
    monkeypatch.setenv("PG_URL", "postgres://shop:swordfish@db:5432/orders")
    settings = CHANNELS + "\nconnections: {pg: {type: postgres, url: '${env:PG_URL}'}}"
    assert alert_for("swordfish is wrong on 5432", settings=settings).title.endswith(
        "failed: ${env:PG_URL} is wrong on 5432"
    )


@pytest.mark.slow
def test_the_title_of_a_comparison_has_its_finding(shell, webhook):
    nodes = "a: {notify: [c], compare: {source: {file: a.csv}, target: {file: b.csv}, rows: {key: [id]}}}"
    files = {"a.csv": "id,price\n1,5\n2,6\n", "b.csv": "id,price\n1,5\n2,7\n"}
    dawnline = shell(nodes, f"channels: {{c: '{webhook.url}'}}", files)
    assert dawnline("run", "--day", PAST).code == 1
    assert dawnline.json("alerts")[0]["title"].endswith("failed: 1 row changed; differs in price")
