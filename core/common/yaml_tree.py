"""Reads YAML into text, lists and mappings that remember their line numbers.

Every single value stays text, because YAML 1.1 would turn `13:00` into 780 and `no` into false.
"""

import re
from collections.abc import Container
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from dawnline.core.common.mistakes import Mistakes, Place, read_text
from dawnline.core.common.typo_hints import INVISIBLE, colon_hint, syntax_hint
from dawnline.core.common.yaml_size import OversizedError, check_size

_NULL_SPELLINGS = frozenset({"", "~", "null", "Null", "NULL"})
_LINE_BREAK = re.compile("[\n\x85\u2028\u2029]")  # as the parser counts lines
_IN_CURLY_QUOTES = re.compile("[“”][^“”]*[“”]|[‘’][^‘’]*[‘’]")  # “text” or ‘text’


class YamlBlank(str):
    """Represents YAML's null. An optional key treats it as missing, and a parameter treats it as text."""


class YamlList(list[Any]):
    """Holds a list, and the line of each item."""

    __slots__ = ("lines",)
    lines: list[int]

    def without(self, positions: Container[object]) -> "YamlList":
        kept = YamlList(item for position, item in enumerate(self) if position not in positions)
        kept.lines = [line for position, line in enumerate(self.lines) if position not in positions]
        return kept


class KeySource(NamedTuple):
    """Records where and how a key and its value are written."""

    line: int
    block_line: int | None = None  # where its `|` block starts
    style: str | None = None  # the character that opens the value: |, >, ' or "
    joined_lines: tuple[tuple[str, str], ...] = ()  # each pair of lines that YAML joined with a space
    file: str | None = None  # set if it is another file than that of the mapping


class YamlMapping(dict[str, Any]):
    """Holds a mapping, and where each key is written."""

    __slots__ = ("file", "line", "sources")

    def __init__(self, file: str, line: int) -> None:
        self.file = file
        self.line = line
        self.sources: dict[str, KeySource] = {}

    def place(self, *path: str | int) -> Place:
        """Return the place of a nested key or item, such as `place("nodes", "load", "after", 0)`.

        If the file has only a part of the path, return the place of the deepest step that it has.
        """
        file = self.file
        line = self.line
        value: object = self
        for step in path:
            if isinstance(value, YamlMapping) and isinstance(step, str) and step in value:
                file = value.sources[step].file or value.file
                line = value.sources[step].line
                value = value[step]
            elif isinstance(value, YamlList) and isinstance(step, int) and step < len(value):
                line = value.lines[step]
                value = value[step]
        return Place(file, line)

    def place_in_text(self, key: str, line: int) -> Place:
        """Return the place of a line in the key's text. Only a `|` block has exact lines."""
        source = self.sources[key]
        return Place(self.file, source.line if source.block_line is None else source.block_line + line - 1)

    def merged_over(self, *bases: "YamlMapping") -> "YamlMapping":
        """Return a copy merged with `bases`. Its own keys win, and a later base wins over an earlier one."""
        merged = YamlMapping(self.file, self.line)
        for layer in (*bases, self):
            merged.update(layer)
            merged.sources.update(layer.sources)
        return merged

    def editable_copy(self) -> "YamlMapping":
        return self.merged_over()

    def without(self, keys: Container[object]) -> "YamlMapping":
        kept = YamlMapping(self.file, self.line)
        kept.update((key, value) for key, value in self.items() if key not in keys)
        kept.sources = self.sources
        return kept


def read_yaml(root: Path, file: str, report: Mistakes) -> YamlMapping | None:
    """Return the mapping that the file holds. If there is none, report why and return None."""
    text = read_text(root, file, report)
    if text is None:
        return None
    try:
        check_size(text)
        documents = [node for node in yaml.compose_all(text, yaml.CBaseLoader) if node.value != ""]
        tree = _TreeBuilder(file, text, report).build(documents[0]) if documents else YamlMapping(file, 1)
    except yaml.MarkedYAMLError as error:
        report.add(*syntax_mistake(file, text, error))
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        report.add(
            Place(file, line), f"bad YAML: {error.reason}; delete U+{error.character:04X} on this line"
        )
    except OversizedError as error:
        report.add(Place(file, error.line), error.cause)
    else:
        if len(documents) > 1:
            report.add(
                Place(file, _line(documents[1])),
                "a second YAML document starts here; move it to its own file",
            )
        elif isinstance(tree, YamlMapping):
            return tree
        else:
            cause = f"expected keys with values, such as 'name: value'{colon_hint(tree)}"
            report.add(Place(file, _line(documents[0])), cause)
    report.skip(text)
    return None


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def _is_joined(line: str, next_line: str, value: yaml.ScalarNode) -> bool:
    """Return whether YAML joined two lines of a value with a space, which the user may not expect."""
    if value.style == '"':  # A line that ends in \ or \n shows that the user chose how it ends.
        return not line.endswith(("\\", "\\n"))
    return value.style != ">" or f"{line} {next_line}" in value.value


def syntax_mistake(file: str, text: str, error: yaml.MarkedYAMLError) -> tuple[Place, str]:
    """Return the place and the cause of a syntax error, with a hint if there is one."""
    lines = text.rstrip("\n").split("\n")
    line = min(error.problem_mark.line + 1 if error.problem_mark else 1, len(lines))
    cause = f"bad YAML: {error.problem}"
    if error.context_mark and error.context_mark.line + 1 < line:
        cause += f" {error.context} that starts on line {error.context_mark.line + 1}"
    before = lines[line - 2] if line > 1 else ""
    hint = syntax_hint(before, lines[line - 1])
    if not hint and error.context in ("while parsing a block mapping", "while parsing a block collection"):
        hint = "; check this line's indentation and quotes"
    return Place(file, line), cause + hint


class _TreeBuilder:
    """Builds the tree from the parser's nodes, and reports text that YAML would silently misread."""

    def __init__(self, file: str, text: str, report: Mistakes) -> None:
        self._file = file
        self._lines = _LINE_BREAK.split(text)
        self._report = report
        self._may_have_tags = "!" in text
        self._built: dict[yaml.Node, YamlList | YamlMapping] = {}  # an alias is built once

    def build(self, node: yaml.Node) -> str | YamlList | YamlMapping:
        if self._may_have_tags and self._is_tagged(node):
            self._add_mistake(node, "YAML reads a leading ! as a tag; put the text in quotes")
        if isinstance(node, yaml.ScalarNode):
            text: str = node.value
            if "\0" in text:
                self._add_mistake(node, "text cannot hold a NUL byte")
                return text.replace("\0", "")
            return YamlBlank(text) if text in _NULL_SPELLINGS and not node.style else text
        if node not in self._built:
            build = self._build_mapping if isinstance(node, yaml.MappingNode) else self._build_list
            self._built[node] = build(node)
        return self._built[node]

    def _is_tagged(self, node: yaml.Node) -> bool:
        """Find a leading `!`. The parser drops it from `shell: ! grep ...`, which inverts the result."""
        start = self._text_after(node.start_mark.line, node.start_mark.column)
        return start.startswith("!") and not start.startswith("!!")

    def _lacks_colon(self, key: yaml.Node) -> bool:
        """Find a key with no colon after it, such as `b` in `{columns: a,b}` or all of `{password:x}`."""
        return not self._text_after(key.end_mark.line, key.end_mark.column).lstrip().startswith(":")

    def _text_after(self, line: int, column: int) -> str:
        return self._lines[line][column : column + 80] if line < len(self._lines) else ""

    def _build_list(self, node: yaml.Node) -> YamlList:
        items = YamlList(self.build(item) for item in node.value)
        items.lines = [_line(item) for item in node.value]
        for item in node.value:
            self._check_pasted_characters(item)
        return items

    def _build_mapping(self, node: yaml.Node) -> YamlMapping:
        keys = YamlMapping(self._file, _line(node))
        bases: list[YamlMapping] = []
        for key_node, value_node in node.value:
            key = self.build(key_node)
            value = self.build(value_node)
            if not isinstance(key, str):
                self._add_mistake(key_node, "a key must be text; put text that starts with { or [ in quotes")
            elif value == "" and self._lacks_colon(key_node):
                cause = "a key has no value; put a space after each colon, and quote text with a comma"
                self._add_mistake(key_node, cause)
                self._report.skip(key)
            elif key[:1].isspace() and not key_node.style:
                self._add_mistake(
                    key_node, f"indent with plain spaces, not the special space U+{ord(key[0]):04X}"
                )
            elif key == "<<" and not key_node.style:
                merged: list[Any] = value if isinstance(value, YamlList) else [value]
                if all(isinstance(base, YamlMapping) for base in merged):
                    bases += merged
                else:
                    self._add_mistake(key_node, "<< takes a mapping or a list of mappings")
            elif key in keys:
                self._add_mistake(
                    key_node, f"duplicate key {key!r}; the first is on line {keys.sources[key].line}"
                )
                self._report.skip(str(value) if isinstance(value, YamlMapping) else "")
            else:
                # A description is only shown, so any character is harmless in it.
                if key != "description":
                    self._check_pasted_characters(value_node)
                keys[str(key)] = value
                keys.sources[key] = self._source(key_node, value_node)
        return keys.merged_over(*reversed(bases)) if bases else keys

    def _source(self, key: yaml.Node, value: yaml.Node) -> KeySource:
        """Record where the key is, how its value is quoted, and which lines of the value YAML joined."""
        first = value.start_mark
        last = value.end_mark
        if not isinstance(value, yaml.ScalarNode):
            return KeySource(_line(key))
        if value.style == "|":
            return KeySource(_line(key), _line(value) + 1, value.style)
        if first.line == last.line:
            return KeySource(_line(key), style=value.style)
        lines = [*self._lines[first.line : last.line], self._text_before(last.line, last.column)]
        # Keep only the value's own text, without the key, the `>` and the quotes.
        lines[0] = "" if value.style == ">" else lines[0][first.column :]
        if value.style in ("'", '"'):
            lines[0] = lines[0].removeprefix(value.style)
            lines[-1] = lines[-1].removesuffix(value.style)
        joined = tuple(
            (line, next_line)
            for line, next_line in pairwise(map(str.strip, lines))
            if line and next_line and _is_joined(line, next_line, value)
        )
        return KeySource(_line(key), style=value.style, joined_lines=joined)

    def _text_before(self, line: int, column: int) -> str:
        return self._lines[line][:column] if line < len(self._lines) else ""

    def _check_pasted_characters(self, node: yaml.Node) -> None:
        """Refuse pasted characters that would silently change a name or a path, unless they are quoted."""
        if not isinstance(node, yaml.ScalarNode) or node.style or node.value.isascii():
            return
        if _IN_CURLY_QUOTES.fullmatch(node.value):
            self._add_mistake(node, "curly quotes would be part of the text; use straight ones")
        elif hidden := INVISIBLE.search(node.value):
            self._add_mistake(node, f"delete the invisible character U+{ord(hidden[0]):04X} in this value")

    def _add_mistake(self, node: yaml.Node, cause: str) -> None:
        self._report.add(Place(self._file, _line(node)), cause)
