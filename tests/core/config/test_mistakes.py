import pytest

from dawnline.core.common.errors import ProjectError
from dawnline.core.config.loading import load_project
from tests.core.config.projects import SETTINGS, mistakes, nodes

FAULTY_KEYS = [
    ("shedule: daily", "unknown key 'shedule'; did you mean 'schedule'?"),
    ("depends_on: [orders]", "did you mean 'after'?"),
    ("after: [ordrs]", "unknown parent 'ordrs'; did you mean 'orders'?"),
    ("after: [shop.raw_order]", "did you mean 'shop.raw_orders'?"),
    ("after: {node: orders, mach: all}", "did you mean 'match'?"),
    ("after: {node: orders, match: neerest}", "did you mean 'nearest'?"),
    ("after: {node: orders, to: -1h}", "'to' needs 'from'"),
    ("after: {node: orders, from: 24h}", "into the past is negative"),
    ("after: {node: orders, from: -1h, match: all}", "not both"),
    ("previous: [slef]", "did you mean 'self'?"),
    ("outputs: [SHOP.raw_orders]", "duplicate output 'SHOP.raw_orders'; 'orders' at workflows/sales.yaml:2"),
    ("outputs: [orders]", "has the name of the node"),
    ("schedule: 61 2 * * *", "'61' is not a valid minute (0-59)"),
    ("schedule: 0 0 25 * * ?", "'25' is not a valid hour"),
    ("schedule: 0 2 * *", "it has 4 fields"),
    ("schedule: 0 0 30 2 *", "can never fire"),
    ("schedule: 0 r * * *", "not a valid hour"),
    ("schedule: dayly", "did you mean 'daily'?"),
    ("schedule: 13:00", "did you mean 'daily 13:00'?"),
    ("schedule: daily 24:00", "not a time of day"),
    ("schedule: every 7m", "divide an hour evenly"),
    ("schedule: weekly fry", "did you mean 'fri'?"),
    ("schedule: monthly 32", "not a day of the month"),
    ("pool: export", "unknown pool 'export'; did you mean 'exports'?"),
    ("calendar: tradng", "unknown calendar 'tradng'; did you mean 'trading'?"),
    ("uses: [legder]", "unknown connection 'legder'; did you mean 'ledger'?"),
    ("sql: {connection: warehose, text: select 1}", "did you mean 'warehouse'?"),
    ("sql: {text: select 1}", "'connection' is missing"),
    ("sql: {connection: ledger}", "either 'file' or 'text'"),
    ("sql: {connection: ledger, text: 'select ${regoin}'}", "did you mean 'region'?"),
    ("python: absent.py", "cannot read absent.py"),
    ("timezone: Asia/Shangai", "did you mean 'Asia/Shanghai'?"),
    ("timezone: UTC+8", "write it like Asia/Shanghai"),
    ("timezone: CST", "write it like Asia/Shanghai"),
    ("retries: many", "retries: expected a whole number"),
    ("retries: -1", "at least 0"),
    ("priority: 9", "at most 8"),
    ("paused: maybe", "true or false"),
    ("timeout: 30", "write it with a unit"),
    ("timeout: 0s", "longer than 0s"),
    ("rerun: allways", "did you mean 'always'?"),
    ("valid_from: 01/02/2026", "is not a date"),
    ("shell: [a, b]", "expected text"),
    ("shell:", "needs a value"),
    ("params: [a]", "expected keys with values"),
    ("params: {my-day: x}", "cannot name an environment variable"),
    ("params: {day: $bizdat}", "did you mean ${bizdate}?"),
    ("params: {day: '${YYYYMMDD}'}", "in lower case"),
    ("params: {day: '${yyyymmddhh24}'}", "no time of day"),
    ("params: {day: '$[yyyymmdd'}", "never closed"),
    ("params: {day: '$[hh24-1/0]'}", "divides by zero"),
    ("params: {day: '${yyyy-mm-01}'}", "a day or an offset"),
    ("env: {TOKEN: '${TOKEN}'}", "did you mean ${env:TOKEN}?"),
    ("env: {TOKEN: '${env:A B}'}", "write ${env:NAME}"),
]


def test_every_mistake_is_listed_at_once_with_its_line_and_cause(tmp_path):
    lines = [line for count, (key, _) in enumerate(FAULTY_KEYS) for line in (f"n{count}:", f"  {key}")]
    found = mistakes(tmp_path, nodes("orders: {outputs: [shop.raw_orders]}", *lines))
    for count, (mistake, (_, cause)) in enumerate(zip(found, FAULTY_KEYS, strict=True)):
        assert mistake.startswith(f"workflows/sales.yaml:{4 + 2 * count}: ")
        assert cause in mistake


@pytest.mark.parametrize(
    ("lines", "line", "cause"),
    [
        (["a: {after: c}", "b: {after: a}", "c: {after: b}"], 2, "cycle: a -> c -> b -> a"),
        (["a: {after: a}"], 2, "cycle: a -> a"),
        (["a: {after: {node: a, from: -1d}}"], 2, "cycle among instances"),
        (["a: {after: {node: b, from: 0s, to: 2d}}", "b: {previous: a}"], 2, "cycle among instances"),
        (
            ["a: {schedule: hourly, previous: b}", "b: {schedule: every 6h, after: {node: a, match: all}}"],
            2,
            "a@2026-01-14T",
        ),
        (["a:", "a:"], 3, "duplicate key 'a'; the first is on line 2"),
        (["a:", "A:"], 3, "duplicate node 'A'; 'a' is at workflows/sales.yaml:2"),
        (["a@b:"], 2, "cannot name a node"),
        (["a\u200b:"], 2, "cannot name a node"),
        (["a:", "  sql: {connection: ledger, text: x}", "  shell: x"], 4, "a node does one thing"),
        (["a: {valid_from: 2026-02-01, valid_until: 2026-01-01}"], 2, "can never run"),
        (
            ["a:", "  sql:", "    connection: ledger", "    text: |", "      select", "      ${x}"],
            7,
            "parameter 'x'",
        ),
        (["a: {ouputs: [shop.a]}", "b: {after: shop.a}"], 2, "did you mean 'outputs'?"),
    ],
)
def test_a_mistake_between_keys_or_nodes_is_reported_once(tmp_path, lines, line, cause):
    [mistake] = mistakes(tmp_path, nodes(*lines))
    assert mistake.startswith(f"workflows/sales.yaml:{line}: ")
    assert cause in mistake


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("project: shop", "", "dawnline.yaml:2: the key 'project' is missing"),
        ("pools:", "pols:", "dawnline.yaml:3: unknown key 'pols'; did you mean 'pools'?"),
        ("exports: 2", "exports: 0", "dawnline.yaml:3: pools.exports: must be at least 1"),
        ("exports: 2", "exports: 2, Exports: 1", "dawnline.yaml:3: pools: 'Exports' and 'exports' differ"),
        ("type: duckdb", "type: dukdb", "dawnline.yaml:5: unknown connection type for 'warehouse'; did you"),
        ("type: duckdb,", "", "dawnline.yaml:5: 'warehouse' needs a 'type'"),
        ("except:", "exept:", "dawnline.yaml:8: unknown key 'exept'; did you mean 'except'?"),
    ],
)
def test_a_mistake_in_the_settings_is_not_blamed_on_the_nodes(tmp_path, old, new, expected):
    workflow = nodes("a: {pool: exports, uses: warehouse, calendar: trading}")
    [mistake] = mistakes(tmp_path, workflow, SETTINGS.replace(old, new))
    assert mistake.startswith(expected)


def test_mistakes_in_several_files_are_listed_together(tmp_path):
    (tmp_path / "workflows").mkdir()
    (tmp_path / "workflows/broken.yml").write_text("nodes:\n  hidden: [\n")
    (tmp_path / "report.sql").write_text("-- ${comment}\nselect ${dya}")
    workflow = nodes("a: {after: hidden, sql: {connection: ledger, file: report.sql}}", "b: {retry: 1}")
    found = mistakes(tmp_path, workflow, SETTINGS + "timezone: Mars\n")
    assert [mistake.split(": ")[0] for mistake in found] == [
        "dawnline.yaml:9",
        "report.sql:2",
        "workflows/broken.yml:2",
        "workflows/sales.yaml:3",
    ]


def test_a_folder_without_a_project_says_how_to_get_one(tmp_path):
    with pytest.raises(ProjectError, match="dawnline init"):
        load_project(tmp_path)
    (tmp_path / "dawnline.yml").touch()
    with pytest.raises(ProjectError, match=r"rename dawnline\.yml"):
        load_project(tmp_path)


@pytest.mark.parametrize(
    "written",
    [
        "crm: postgres://shop:s3cret@db/crm",
        "crm: [s3cret]",
        "crm: {postgres://shop:s3cret@db/crm}",
        "{postgres://shop:s3cret@db/crm}",
        "crm: {type: postgres, url: 'mysql://shop:s3cret@db/crm'}",
        "crm: {type: postgres, url: 'host=db password=s3cret'}",
        "crm: {type: mysql, host: 'shop:s3cret@db'}",
        "crm: {type: mysql, host: db, port: s3cret}",
        "crm: {type: 'postgres://shop:s3cret@db/crm'}",
        "crm: {type: sqlite, path: 'postgres://shop:s3cret@db/crm'}",
        "crm: {type: duckdb, path: 'md:crm?motherduck_token=s3cret'}",
        "crm: {type: duckdb, path: '${env:s3cret!}'}",
        "crm: {type: duckdb, path: [s3cret]}",
        "crm: {type: duckdb, path: a, password: s3cret}",
        "crm: {type: duckdb, path: a, password:s3cret}",
        "crm: {type: duckdb, path: a, password：s3cret}",
        "crm: {type: duckdb, path: a, password: my,s3cret}",
        "crm: {type: duckdb, path: a, password: *s3cret}",
        "crm: {type: duckdb, path: a, password: !s3cret }",
        "crm: {type: duckdb, path: a, password: 's3cret}",
        "crm:\n    type: duckdb\n    password:s3cret",
        "crm: {type: duckdb, path: a}\ndatabase: mysql://shop:s3cret@db/state",
    ],
)
def test_a_literal_password_is_refused_without_being_quoted(tmp_path, written):
    found = mistakes(tmp_path, settings=f"project: shop\nconnections:\n  {written}\n")
    assert "s3cret" not in "".join(found)
