"""Reads the objects of a FlowSpec document. It follows `{{...}}` references, and reads values as text."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from dawnline.core.common.errors import UsageError

_REFERENCE = re.compile(r"\{\{\s*([^{}]+?)\s*\}\}")  # {{scripts.load}}
_NOT_TEXT = re.compile(r"[\0\ud800-\udfff]")  # NUL, or half of a surrogate pair

# The objects that a reference can name, by section and id. {{scripts.load}} has the key ("script", "load").
Declared = Mapping[tuple[str, str], dict[str, Any]]


@dataclass(frozen=True, slots=True)
class Fields:
    """Wraps one object. A missing key reads as empty, and a value of the wrong shape raises UsageError."""

    raw: Mapping[str, Any] = field(default_factory=dict)
    declared: Declared = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.raw)

    def verbatim(self, *keys: str) -> str:
        """Return the value of the first key that has one, with its spaces."""
        for key in keys:
            value = self.raw.get(key)
            if isinstance(value, dict | list) and value:
                raise UsageError(f"{key!r} should be a single value")
            if _NOT_TEXT.search(str(value)):
                raise UsageError(f"{key!r} holds a NUL, or half of a surrogate pair")
            if value:
                return str(value)
        return ""

    def text(self, *keys: str) -> str:
        return self.verbatim(*keys).strip()

    def word(self, *keys: str) -> str:
        """Return the value in one spelling: FailureAllowed and FAILURE_ALLOWED give `failureallowed`."""
        return re.sub(r"[\s_-]", "", self.text(*keys)).lower()

    def number(self, key: str) -> float:
        try:
            value = float(self.text(key) or 0)
        except ValueError:
            value = math.nan
        if math.isnan(value) or abs(value) >= 1e15:
            raise UsageError(f"{key!r} should be a number, not {self.text(key)!r}")
        return value

    def target(self, key: str) -> str:
        """Return the id that a value such as `{{nodes.load}}` or `load` names."""
        value = self.raw.get(key)
        if isinstance(value, dict):
            return self.part(key).text("id", "name")
        found = _REFERENCE.fullmatch(self.text(key))
        return re.sub(r"^nodes?\.", "", found[1]) if found else self.text(key)

    def part(self, key: str, section: str = "") -> "Fields":
        """Return the object under the key. A reference that names no section is looked up in `section`."""
        return self._fields(key, self.raw.get(key), section)

    def parts(self, key: str, section: str = "") -> list["Fields"]:
        """Return the objects in the list under the key. A single object counts as a list of one."""
        value = self.raw.get(key)
        items = value if isinstance(value, list) else [value]
        return [self._fields(key, item, section) for item in items if item]

    def over(self, *bases: "Fields") -> "Fields":
        """Return these fields, with `bases` as defaults. An earlier base wins over a later one."""
        layers = (*reversed(bases), self)
        raw = {key: value for layer in layers for key, value in layer.raw.items() if value not in (None, "")}
        return Fields(raw, self.declared)

    def _fields(self, key: str, value: Any, section: str) -> "Fields":
        """Wrap the value of `key`, which is an object or a reference to one."""
        if isinstance(value, dict) or not value:
            return Fields(value or {}, self.declared)
        found = _REFERENCE.fullmatch(value.strip()) if isinstance(value, str) else None
        if not found:
            raise UsageError(f"{key!r} should hold objects, or references like {{{{scripts.load}}}}")
        # The text before the dot may be a section, a part of the id, or a prefix that means nothing.
        prefix, _, rest = found[1].partition(".")
        for section_and_id in ((_singular(prefix), rest), (section or key, found[1]), (section or key, rest)):
            if section_and_id in self.declared:
                return Fields(self.declared[section_and_id], self.declared)
        raise UsageError(f"{key!r} refers to {found[0]}, which the file does not declare")


def with_references(spec: Mapping[str, Any]) -> Fields:
    """Wrap a document's `spec`, so that references to the objects that it declares can be followed."""
    return Fields(spec, dict(_declarations(spec)))


def is_reference(text: str) -> bool:
    return bool(_REFERENCE.fullmatch(text))


def _declarations(sections: Mapping[str, Any], within: str = "") -> Iterator[tuple[tuple[str, str], Any]]:
    """Yield `((section, id), object)` for each object that a reference can name."""
    for name, items in sections.items():
        if name == "artifacts" and isinstance(items, dict):
            yield from _declarations(items, "artifact")
        for item in items if isinstance(items, list) else ():
            if isinstance(item, dict) and isinstance(key := item.get("id") or item.get("name"), str):
                yield (within or _singular(name), key), item


def _singular(section: str) -> str:
    return section.removesuffix("s")
