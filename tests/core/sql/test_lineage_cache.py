"""The cache of lineage gives the answers of the parser, and never gets in the way."""

import os
import time
from dataclasses import replace

import pytest

from dawnline.core.common import cache_folder
from dawnline.core.common.cache_folder import CacheFile
from dawnline.core.config.loading import load_project
from dawnline.core.sql.dialects import find_dialect
from dawnline.core.sql.lineage import cache, script
from dawnline.core.sql.lineage.cache import LineageCache
from dawnline.core.sql.lineage.namespace import Namespace
from dawnline.core.sql.lineage.result import Lineage
from tests.projects import write_project

SETTINGS = "connections: {dw: {type: duckdb, path: dw.duckdb}}\nvariables: {source: a}"
NODES = """
a: {sql: {connection: dw, text: "create table a as select 'hunter2'"}}
b: {sql: {connection: dw, text: create table b as select 1}}
c: {sql: {connection: dw, file: c.sql}}
"""
EVERY_FIELD = """
--@extra_input=extra
create function f(a int) returns int language sql as $$ select max(x) from inner_table $$;
create table part partition of whole for values in (1);
insert into own select f(1) from own, part;
alter table old rename to new;
alter table x rename to y; alter table z rename to x; alter table y rename to z;
alter schema stage rename to mart;
set search_path = one, two;
select * from anywhere;
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "IMPORTED_AT", time.time())
    return tmp_path / "cache/dawnline"


@pytest.fixture
def parsed(monkeypatch):
    """The scripts that reached the parser."""
    texts = []
    read_lineage = script.read_lineage

    def record(text, *arguments):
        texts.append(text)
        return read_lineage(text, *arguments)

    monkeypatch.setattr(script, "read_lineage", record)
    return texts


@pytest.fixture
def root(tmp_path):
    return write_project(tmp_path / "shop", NODES, SETTINGS, {"c.sql": "insert into c from ${source}"})


def _parents(root):
    return [edge.node for edge in load_project(root).nodes["c"].after]


def test_only_an_edited_script_is_parsed_again(root, parsed):
    first = load_project(root)
    assert load_project(root) == first
    assert len(parsed) == 3
    before = (root / "c.sql").stat()
    (root / "c.sql").write_text("insert into c from b".ljust(before.st_size))
    os.utime(root / "c.sql", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert _parents(root) == ["b"]
    assert len(parsed) == 4


def test_a_changed_variable_changes_the_edges(root):
    assert _parents(root) == ["a"]
    write_project(root, NODES, SETTINGS.replace("source: a", "source: b"))
    assert _parents(root) == ["b"]


def test_every_field_comes_back_and_every_argument_counts(root, parsed):
    arguments = [EVERY_FIELD, find_dialect("postgres"), Namespace("shop"), {}]
    first = LineageCache(root)
    lineage = first.read(*arguments)
    first.save()
    assert all(getattr(lineage, name) for name in Lineage.__slots__)
    assert LineageCache(root).read(*arguments) == lineage
    assert len(parsed) == 1
    others = [
        (1, replace(arguments[1], has_nested_comments=False)),
        (2, Namespace("shop", "dw")),
        (3, {"a": "b"}),
    ]
    for position, other in others:
        LineageCache(root).read(*arguments[:position], other, *arguments[position + 1 :])
    assert len(parsed) == 4


def test_other_code_parses_again(root, parsed, tmp_path, monkeypatch):
    source = tmp_path / "source.py"
    source.write_text("old")
    assert {"_version.py", "lexer.py", "base.py"} <= {file.name for file in cache._code_files()}
    monkeypatch.setattr(cache, "_code_files", lambda: [source])
    monkeypatch.setattr(cache, "IMPORTED_AT", time.time())
    load_project(root)
    source.write_text("new")
    monkeypatch.setattr(cache, "IMPORTED_AT", 0)  # This process still runs the old code, so it saves nothing.
    load_project(root)
    load_project(root)
    assert len(parsed) == 9


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-9],
        lambda data: data.replace(b"shop.a", b"shop.b"),
        lambda _: b"\xff\n",
    ],
)
def test_a_damaged_file_is_replaced(root, folder, parsed, damage):
    load_project(root)
    (file,) = folder.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert _parents(root) == _parents(root) == ["a"]
    assert len(parsed) == 6


def test_a_folder_that_cannot_be_made_is_no_error(root, folder):
    folder.parent.write_text("a file")
    assert _parents(root) == _parents(root) == ["a"]


def test_a_folder_that_others_may_write_is_not_used(root, folder, parsed):
    load_project(root)
    folder.chmod(0o777)
    load_project(root)
    assert len(parsed) == 6


def test_nothing_is_written_in_the_project_and_no_value_is_stored(root, folder):
    before = sorted(root.rglob("*"))
    load_project(root)
    (file,) = folder.iterdir()
    assert sorted(root.rglob("*")) == before
    assert b"hunter2" not in file.read_bytes()
    assert file.stat().st_mode & 0o777 == 0o600


def test_old_entries_and_old_files_are_dropped(root, folder, monkeypatch):
    for number in range(30):
        (root / "c.sql").write_text(f"select {number}")
        load_project(root)
    (file,) = folder.iterdir()
    assert file.read_bytes().count(b"\n") == 15
    os.utime(file, (0, 0))
    monkeypatch.setattr(cache_folder, "CACHE_FILES", 2)
    for kind in ("one", "two"):
        CacheFile(kind, root, "1").write(b"content")
    assert sorted(path.name[:3] for path in folder.iterdir()) == ["one", "two"]
