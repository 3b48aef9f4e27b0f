"""Checks that only a task kind's or a connector's own folder makes decisions by its name or its class."""

import ast
from pathlib import Path

import pytest

from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.interfaces.task_kind import TASK_KINDS
from dawnline.core.model.task import VIRTUAL

ROOT = Path(__file__).parents[2]
FREE_FOLDERS = ("core/interfaces/", "core/importers/")

# Each name, with the only folder that may test for it.
KIND_NAMES = {name: f"core/tasks/{name}/" for name in TASK_KINDS.built_in_names()} | {VIRTUAL: "core/model/"}
CONNECTOR_NAMES = {name: f"core/connectors/{name}/" for name in CONNECTORS.built_in_names()}
CLASS_NAMES = {
    **{TASK_KINDS[name].definition.__name__: KIND_NAMES[name] for name in TASK_KINDS.built_in_names()},
    **{type(TASK_KINDS[name]).__name__: KIND_NAMES[name] for name in TASK_KINDS.built_in_names()},
    **{type(CONNECTORS[name]).__name__: folder for name, folder in CONNECTOR_NAMES.items()},
}

# These places use the same word for something else.
OTHER_MEANINGS = {
    "sqlite": ("core/store/",),  # the state database
    "postgres": ("core/store/", "core/tasks/dbt/"),  # also the name of a dbt adapter
    "dbt": ("tui/cli/files.py",),  # the name of the program
    "sql": ("core/sql/lineage/routines.py",),  # the language of a stored function
}


def texts_in(node):
    """Return the text of a literal, or the texts in a literal collection."""
    if isinstance(node, ast.Constant):
        return [node.value] if isinstance(node.value, str) else []
    if isinstance(node, ast.Tuple | ast.List | ast.Set):
        return [text for item in node.elts for text in texts_in(item)]
    if isinstance(node, ast.Dict):
        return [text for key in node.keys for text in texts_in(key)]
    if isinstance(node, ast.Call) and ast.unparse(node.func) in ("frozenset", "set", "dict.fromkeys"):
        return texts_in(node.args[0]) if node.args else []
    return []


def names_in(node):
    return [getattr(each, "id", None) or getattr(each, "attr", None) for each in ast.walk(node)]


def decisions_in(source):
    """Yield the line, the word and the word's own folder for each decision by a name or a class."""
    tree = ast.parse(source)
    constants = {}
    for statement in tree.body:
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
            constants[ast.unparse(target)] = statement.value
    for node in ast.walk(tree):
        values, classes = [], []
        if isinstance(node, ast.Compare) and ast.unparse(node.comparators[0]) != "sys.modules":
            values = [node.left, *node.comparators]
            if any(isinstance(operator, ast.Is | ast.IsNot) for operator in node.ops):
                classes = values
        elif isinstance(node, ast.MatchValue):
            values = [node.value]
        elif isinstance(node, ast.MatchClass):
            classes = [node.cls]
        elif isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Constant):
            values = [node.value]
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("isinstance", "issubclass"):
            classes = node.args[1:]
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "in_":
            values = node.args
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "get":
            values = [node.func.value]
        for value in values:
            for text in texts_in(constants.get(getattr(value, "id", None), value)):
                if folder := KIND_NAMES.get(text) or CONNECTOR_NAMES.get(text):
                    yield node.lineno, text, folder
        for name in (name for each in classes for name in names_in(each)):
            if name in CLASS_NAMES:
                yield node.lineno, name, CLASS_NAMES[name]


@pytest.mark.slow
def test_no_other_code_branches_on_a_task_kind_or_a_connection_type():
    found = []
    for path in sorted([*ROOT.glob("core/**/*.py"), *ROOT.glob("tui/**/*.py")]):
        file = path.relative_to(ROOT).as_posix()
        for line, word, folder in decisions_in(path.read_text("utf-8")):
            if not file.startswith((folder, *FREE_FOLDERS, *OTHER_MEANINGS.get(word, ()))):
                found.append(f"{file}:{line}: {word}")
    assert not found, "Ask the TaskKind or the Connector instead:\n" + "\n".join(found)


@pytest.mark.parametrize(
    ("source", "word"),
    [
        ("if node.kind != 'check': pass", "check"),
        ("takes_slot = kind not in ('virtual', 'other')", "virtual"),
        ("SERVERS = frozenset({'mysql'})\nis_server = connection.type in SERVERS", "mysql"),
        ("QUOTES = {'postgres': '\"'}\nquote = QUOTES[connection.type]", "postgres"),
        ("KEYS = {'mysql': 'database'}\nkey = KEYS.get(connection.type)", "mysql"),
        ("NODE.c.kind.in_(['compare'])", "compare"),
        ("match connection.type:\n case 'duckdb': pass", "duckdb"),
        ("isinstance(task, int | definition.SqlTask)", "SqlTask"),
        ("match task:\n case ShellTask(): pass", "ShellTask"),
        ("type(task) is CheckTask", "CheckTask"),
    ],
)
def test_the_scan_finds_each_way_to_branch(source, word):
    assert [found for _, found, _ in decisions_in(source)] == [word]
