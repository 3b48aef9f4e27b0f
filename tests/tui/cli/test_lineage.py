import subprocess

import pytest

from tests.commands import DAWNLINE


def test_one_unreadable_file_hides_no_other(shell):
    dawnline = shell()
    (dawnline.root / "a.sql").write_bytes(
        b"\xef\xbb\xbf--@extra_input=c;\r\nINSERT INTO T\r\nSELECT * FROM s.B, a;\r\n"
    )
    (dawnline.root / "bad.sql").write_bytes(b"select 1;\r\nselect * from;\r\n")
    reply = dawnline("lineage", "bad.sql", "a.sql", "gone.sql", "--json")
    bad, good, gone = reply.json
    assert reply.code == 2
    assert good == {"file": "a.sql", "inputs": ["a", "c", "s.b"], "outputs": ["t"], "error": None}
    assert (bad["inputs"], bad["error"]) == ([], "bad.sql:2: syntax error near 'from'")
    assert "No such file" in gone["error"]
    assert reply.err.splitlines() == [bad["error"], gone["error"]]


def test_a_project_qualifies_the_names(shell):
    dawnline = shell()
    (dawnline.root / "a.sql").write_text("select * from a, dev.b")
    reply = dawnline("lineage", "a.sql", "--project", "Shop", "--dialect", "odps")
    assert (reply.code, reply.out) == (0, "a.sql\n  inputs   dev.b, shop.a\n  outputs  none\n")


def test_an_unknown_dialect_is_bad_usage(shell):
    reply = shell()("lineage", "a.sql", "--dialect", "cobol")
    assert (reply.code, "unknown dialect 'cobol'" in reply.err) == (2, True)


@pytest.mark.slow
def test_the_parser_keeps_its_warnings_to_itself(tmp_path):
    (tmp_path / "a.sql").write_text("select json_extract(x, '$$[') from a")
    command = [*DAWNLINE, "lineage", tmp_path / "a.sql", "--dialect", "mysql"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_nodes_lists_tables_and_their_consumers(shell):
    dawnline = shell()
    (dawnline.root / "workflows").mkdir()
    (dawnline.root / "dawnline.yaml").write_text("project: shop\nconnections: {db: {type: sqlite, path: db}}")
    (dawnline.root / "workflows/a.yaml").write_text(
        "nodes:\n  load: {outputs: [shop.a]}\n  read: {sql: {connection: db, text: 'select * from a, b'}}"
    )
    load, read = dawnline("nodes", "--json").json
    assert load["consumers"] == {"shop.a": ["read"]}
    assert (read["parents"], read["inputs"], read["external"]) == (["load"], ["shop.a"], ["shop.b"])
    assert "shop.a (for read)" in dawnline("nodes").out
