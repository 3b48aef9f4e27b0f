"""Finds and parses the FlowSpec documents among the files of an export."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from dawnline.core.common.errors import Mistake, ProjectError
from dawnline.core.common.yaml_size import OversizedError, check_size
from dawnline.core.common.yaml_tree import syntax_mistake
from dawnline.core.importers.flowspec.fields import Fields, with_references
from dawnline.core.importers.source_text import source_text

_EXTENSIONS = (".json", ".yaml", ".yml")
_PROPERTIES_FILE = "dataworks.properties"
_LIST_KEYS = ("workflows", "nodes", "flow", "dependencies", "depends")
_PROPERTY_LINE = re.compile(r"(?m)^[ \t]*([\w.]+)[ \t]*=[ \t]*(.*\S)")  # name = value


@dataclass(frozen=True, slots=True, eq=False)
class SpecDocument:
    """Holds one parsed FlowSpec document."""

    path: Path
    top: Path  # The user imports this folder, or a file directly in it. Nothing outside it is read.
    header: Fields  # the top-level keys, such as `kind` and `metadata`
    spec: Fields  # the `spec` section, which holds the workflows and nodes
    properties: dict[str, str]  # the values from the files named dataworks.properties

    @property
    def stem(self) -> str:
        """Return the file's name without its endings: `orders.spec.json` gives `orders`."""
        return re.sub(r"\.(?:spec|schedule|flow)$", "", self.path.stem).strip() or "imported"


@dataclass(frozen=True, slots=True)
class UnknownFile:
    """Describes a file that is not a workflow. That is no mistake if it turns out to be a node's code."""

    path: Path
    mistake: Mistake
    is_fatal: bool  # If false, the import goes on with a warning.


@dataclass(frozen=True, slots=True)
class Export:
    """Holds the documents of an export, and its other files."""

    documents: list[SpecDocument] = field(default_factory=list)
    unknown_files: list[UnknownFile] = field(default_factory=list)


class _RepeatedListError(Exception):
    """A key that holds a list is repeated. The parsers would keep only the last, and lose nodes or edges."""

    def __init__(self, key: str, line: int) -> None:
        self.key = key
        self.line = line


def _check_no_repeated_lists(keys: Iterable[object], line: int = 0) -> None:
    for key, times in Counter(str(key) for key in keys if key in _LIST_KEYS).items():
        if times > 1:
            raise _RepeatedListError(key, line)


def _json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    _check_no_repeated_lists(key for key, _ in pairs)
    return dict(pairs)


class _TextLoader(yaml.CSafeLoader):
    """Loads YAML with every single value as text, so that 064152 and 13:00 do not become numbers."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        _check_no_repeated_lists((key.value for key, _ in node.value), node.start_mark.line + 1)
        return super().construct_mapping(node, deep)


for _tag in ("bool", "int", "float", "timestamp", "value", "binary"):
    _TextLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def read_export(paths: Sequence[Path]) -> Export:
    export = Export()
    real_paths_read = set()
    for given_path in paths:
        is_folder = given_path.is_dir()
        top = given_path if is_folder else given_path.parent
        for path in _files_in(given_path) if is_folder else [given_path]:
            real_path = os.path.realpath(path)
            if real_path not in real_paths_read:
                real_paths_read.add(real_path)
                _read(path, top, export, is_given_by_user=not is_folder)
    return export


def _files_in(top: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise ProjectError([Mistake(str(error.filename), 0, f"cannot list this folder: {error.strerror}")])

    for folder, folders, files in os.walk(top, onerror=fail):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        names = (name for name in files if name.lower().endswith(_EXTENSIONS) and not name.startswith("."))
        yield from (Path(folder, name) for name in sorted(names))


def _read(path: Path, top: Path, export: Export, *, is_given_by_user: bool) -> None:
    """Add the file's documents to the export. A file that the user gave by name must hold a workflow."""
    try:
        if path.suffix.lower() == ".zip":
            raise ProjectError(
                [Mistake(str(path), 0, "this is an archive; unpack it, and import the folder")]
            )
        trees = _parse(path, source_text(str(path), path.read_bytes))
    except ProjectError as error:
        export.unknown_files.append(UnknownFile(path, error.mistakes[0], is_fatal=True))
        return
    for tree in trees or [None]:
        if cause := _why_not_a_workflow(tree):
            mistake = Mistake(str(path), 0, f"not a FlowSpec workflow: {cause}")
            export.unknown_files.append(UnknownFile(path, mistake, is_fatal=is_given_by_user))
        else:
            spec = with_references(tree.get("spec", tree))
            export.documents.append(SpecDocument(path, top, Fields(tree), spec, _properties(path, top)))


def _parse(path: Path, text: str) -> list[Any]:
    """Return the documents in a JSON or YAML file. Raise ProjectError if it cannot be parsed."""
    extension = path.suffix.lower()
    try:
        if extension == ".json" or (extension not in _EXTENSIONS and text.lstrip()[:1] == "{"):
            decoder = json.JSONDecoder(
                parse_int=str, parse_float=str, strict=False, object_pairs_hook=_json_object
            )
            trees = [decoder.decode(text)] if text.strip() else []
        else:
            check_size(text)
            trees = [tree for tree in yaml.load_all(text, _TextLoader) if tree]
        return [each for tree in trees for each in (tree if isinstance(tree, list) else [tree])]
    except json.JSONDecodeError as error:
        line = error.lineno
        cause = f"bad JSON: {error.msg.removesuffix(' at')} (column {error.colno})"
    except yaml.MarkedYAMLError as error:
        place, cause = syntax_mistake(str(path), text, error)
        line = place.line
        # Without quotes, YAML reads {{name}} as a mapping whose key is a mapping.
        if "unhashable" in cause:
            cause += '; put a reference in quotes: "{{name}}"'
        if extension not in _EXTENSIONS and not re.search(r"(?m)^(?:kind|spec):", text):
            line = 0
            cause = "it is neither JSON nor YAML"
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        cause = f"bad YAML: {error.reason}; delete U+{error.character:04X} on this line"
    except OversizedError as error:
        line = error.line
        cause = error.cause
    except _RepeatedListError as error:
        line = error.line
        cause = f"the key {error.key!r} is there twice; join its lists"
    except RecursionError:
        line = 0
        cause = "it is nested too deeply"
    raise ProjectError([Mistake(str(path), line, f"not a FlowSpec workflow: {cause}")])


def _why_not_a_workflow(tree: Any) -> str | None:
    if not tree:
        return "it is empty"
    # Version 1.0 has no `spec` around its sections.
    spec = tree.get("spec", tree if "kind" in tree else None) if isinstance(tree, dict) else None
    if not isinstance(spec, dict):
        return "expected the keys 'kind' and 'spec'"
    kind = tree.get("kind")
    if spec.get("nodes") or spec.get("workflows") or (spec.get("name") and str(kind).endswith("Workflow")):
        return None
    cause = "it has no 'nodes' or 'workflows'"
    return f"{cause} (its kind is {kind})" if isinstance(kind, str) else cause


def _properties(path: Path, top: Path) -> dict[str, str]:
    """Return the values for placeholders such as ${projectIdentifier}. The nearest file wins."""
    values: dict[str, str] = {}
    for folder in reversed(path.relative_to(top).parents):
        if (file := top / folder / _PROPERTIES_FILE).is_file():
            text = source_text(str(file), file.read_bytes)
            values.update(_PROPERTY_LINE.findall(text))
    return values
