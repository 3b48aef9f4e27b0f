"""Rules that keep the source easy to read."""

import ast
from collections import defaultdict
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
TREES = {
    str(path.relative_to(CHECKOUT)): ast.parse(path.read_text("utf-8"))
    for folder in ("core", "tui")
    for path in sorted((CHECKOUT / folder).rglob("*.py"))
}
NODES = [(file, node) for file, tree in TREES.items() for node in ast.walk(tree)]


def is_sentence(docstring):
    first = (docstring or "").split("\n\n")[0]
    return first.endswith((".", '."', ".)")) and len(first.split()) >= 3


def is_boolean(node):
    if isinstance(node, ast.Call):
        return isinstance(node.func, ast.Name) and node.func.id in ("bool", "isinstance", "any", "all")
    return isinstance(node, ast.Compare) or (isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not))


def test_no_class_name_is_used_twice():
    files = defaultdict(list)
    for file, node in NODES:
        if isinstance(node, ast.ClassDef):
            files[node.name].append(file)
    assert {name: found for name, found in files.items() if len(found) > 1} == {}


def test_every_module_and_public_class_has_a_sentence_for_a_docstring():
    lacking = [file for file, tree in TREES.items() if not is_sentence(ast.get_docstring(tree))]
    for file, node in NODES:
        is_public_class = isinstance(node, ast.ClassDef) and not node.name.startswith("_")
        if is_public_class and not is_sentence(ast.get_docstring(node)):
            lacking.append(f"{file}: {node.name}")
    assert lacking == []


def test_nothing_is_multiplied_by_a_boolean():
    products = [
        (f, node) for f, node in NODES if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult)
    ]
    assert [
        f"{f}:{node.lineno}" for f, node in products if is_boolean(node.left) or is_boolean(node.right)
    ] == []
