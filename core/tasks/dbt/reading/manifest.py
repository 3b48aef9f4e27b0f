"""Keeps the small part of dbt's manifest.json that is needed to make nodes."""

import json
import os
import re
import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from dawnline.core.tasks.dbt.reading.files import PROJECT_FILE, DbtFiles
from dawnline.core.tasks.dbt.reading.unknown_names import NameChecker

BUILT_TYPES = ("model", "seed", "snapshot", "function")
TEST_TYPES = ("test", "unit_test")
_SECTIONS = (
    *("nodes", "sources", "functions", "unit_tests", "exposures"),
    *("metrics", "semantic_models", "saved_queries"),  # An exposure may depend on a model through these.
)
_NOT_IN_SELECTORS = re.compile(r"[\s,+@:\[\]*]")  # Each is replaced with the wildcard `?`.


@dataclass(slots=True)
class Resource:
    """Describes one thing in a dbt project. Its paths start at the dbt project's folder."""

    id: str
    type: str
    name: str
    package: str
    file: str
    parents: list[str]
    is_selected: bool
    selector: str
    properties_file: str | None = None
    materialized: str | None = None
    database: str | None = None
    schema: str | None = None
    table: str | None = None
    text: str = ""
    description: str = ""
    meta: Any = None  # the value of `dawnline` in its meta
    is_microbatch: bool = False
    mistakes: list[tuple[int, str]] = field(default_factory=list)  # each with its line
    tags: list[str] = field(default_factory=list)
    checksums: dict[str, str] = field(default_factory=dict)

    @property
    def is_ephemeral(self) -> bool:
        return self.materialized == "ephemeral"

    @property
    def is_built(self) -> bool:
        """Whether `dbt build` creates it in the database."""
        return self.is_selected and self.type in BUILT_TYPES and not self.is_ephemeral


@dataclass(slots=True)
class Manifest:
    """Describes a parsed dbt project."""

    adapter: str
    resources: list[Resource]
    variables: list[str]  # the names of the environment variables that the project and the profiles read


def checksum(value: object) -> str:
    content = value if isinstance(value, bytes) else json.dumps(value, sort_keys=True, default=str).encode()
    return f"{zlib.crc32(content):08x}"


class ManifestReader:
    """Reads the content of manifest.json."""

    def __init__(
        self, document: Mapping[str, Any], selected: Collection[str], files: DbtFiles, given_vars: str
    ) -> None:
        self._document = document
        self._selected = selected
        self._files = files
        self._own_package = next(iter(files.packages))
        settings = [files.text(path) for path in files.contents if path.endswith((PROJECT_FILE, "vars.yml"))]
        self._names = NameChecker(document, files.packages, "\n".join([given_vars, *settings]))
        self._macro_checksums: dict[str, dict[str, str]] = {}

    def resources(self) -> list[Resource]:
        entries = (entry for name in _SECTIONS for entry in (self._document.get(name) or {}).values())
        return [self._resource(entry) for entry in entries if entry["resource_type"] != "analysis"]

    def _resource(self, entry: dict[str, Any]) -> Resource:
        kind = entry["resource_type"]
        config = entry.get("config") or {}
        package = entry["package_name"]
        file = self._path(package, entry["original_file_path"])
        code = entry.get("raw_code") or ""
        is_empty = kind in ("model", "test") and not code.strip()  # dbt leaves such a file out.
        resource = Resource(
            id=entry["unique_id"],
            type=kind,
            name=_name(entry),
            package=package,
            file=file,
            parents=list(dict.fromkeys((entry.get("depends_on") or {}).get("nodes") or ())),
            is_selected=entry["unique_id"] in self._selected and not is_empty,
            selector=_selector(entry),
            materialized=config.get("materialized"),
            database=entry.get("database"),
            schema=entry.get("schema"),
            table=entry.get("identifier") or entry.get("alias"),
            tags=entry.get("tags") or [],
            checksums=self._checksums(entry, file),
        )
        if kind not in TEST_TYPES:
            resource.text = code
            resource.description = (entry.get("description") or "").strip().partition("\n\n")[0]
            resource.meta = {**(entry.get("meta") or {}), **(config.get("meta") or {})}.get("dawnline")
        if kind == "model":
            strategy = config.get("incremental_strategy")
            resource.is_microbatch = resource.materialized == "incremental" and strategy == "microbatch"
            if resource.is_selected and file.endswith(".sql"):
                resource.mistakes = list(self._names.mistakes_in(self._files.text(file)))
        if patch := entry.get("patch_path"):
            patch_package, _, path = patch.partition("://")
            resource.properties_file = self._path(patch_package, path)
        return resource

    def _path(self, package: str, path: str) -> str:
        return os.path.normpath(f"{self._files.packages.get(package, '.')}/{path or PROJECT_FILE}")

    def _checksums(self, entry: dict[str, Any], file: str) -> dict[str, str]:
        """Return a checksum for each thing besides its code that decides what a resource does."""
        config = {key: value for key, value in entry.get("unrendered_config", {}).items() if key != "meta"}
        checksums = {"config": checksum(config)}
        if entry["resource_type"] == "seed":
            checksums["rows"] = checksum(self._files.contents.get(file, b""))
        elif entry["resource_type"] in TEST_TYPES:
            checksums["test"] = checksum([entry.get(key) for key in ("raw_code", "given", "expect")])
        for macro in (entry.get("depends_on") or {}).get("macros") or ():
            checksums |= self._checksums_of_macro(macro)
        return checksums

    def _checksums_of_macro(self, macro_id: str) -> dict[str, str]:
        """Return the checksums of a macro and of those that it calls, if they are the project's own."""
        if macro_id not in self._macro_checksums:
            found = self._macro_checksums[macro_id] = {}  # It is stored first, as a macro may call itself.
            macro = self._document["macros"].get(macro_id)
            if macro and macro["package_name"] == self._own_package:
                found[f"macro {macro['name']}"] = checksum(macro["macro_sql"])
                for called in macro["depends_on"]["macros"]:
                    found.update(self._checksums_of_macro(called))
        return self._macro_checksums[macro_id]


def _name(entry: dict[str, Any]) -> str:
    name: str = entry["name"]
    if entry["resource_type"] == "source":
        return f"{entry['source_name']}.{name}"
    has_version = entry["resource_type"] == "model" and entry.get("version") is not None
    return f"{name}_v{entry['version']}" if has_version else name


def _selector(entry: dict[str, Any]) -> str:
    """Return the words with which `--select` picks only this resource."""
    full_name = _NOT_IN_SELECTORS.sub("?", ".".join(entry.get("fqn") or ()))
    selector = f"fqn:{full_name},resource_type:{entry['resource_type']}"
    if entry["resource_type"] in BUILT_TYPES:  # The name alone would also pick a folder of that name.
        selector += f",file:{_NOT_IN_SELECTORS.sub('?', os.path.basename(entry['original_file_path']))}"
    return selector
