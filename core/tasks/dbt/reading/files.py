"""Collects the files that dbt reads. Other files, such as profiles.yml and `.env`, are never deployed."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import yaml

from dawnline.core.common.errors import Mistake, ProjectError
from dawnline.core.common.folder_copy import FolderCopy
from dawnline.core.common.limits import DEPLOYED_FOLDER_BYTES, MEGABYTE
from dawnline.core.config.files import ProjectFiles
from dawnline.core.tasks.dbt.profiles import ENV_VAR_CALL, PROFILES_FILE

PROJECT_FILE = "dbt_project.yml"
_TOP_FILES = (
    *(PROJECT_FILE, "packages.yml", "dependencies.yml", "package-lock.yml"),
    *("selectors.yml", "catalogs.yml", "vars.yml", ".dbtignore"),
)
_DEFAULT_PATHS = {
    "model-paths": "models",
    "macro-paths": "macros",
    "seed-paths": "seeds",
    "snapshot-paths": "snapshots",
    "test-paths": "tests",
    "analysis-paths": "analyses",
    "function-paths": "functions",
}
_OTHER_PATH_KEYS = ("docs-paths", "source-paths", "data-paths")
_ENDINGS = (".sql", ".py", ".js", ".yml", ".yaml", ".csv", ".md", ".jinja", ".jinja2", ".j2")
_NEVER_ENTERED = ("target", "logs", "venv", "node_modules", "dbt_packages")  # if a path is "."


@dataclass(frozen=True)
class DbtFiles:
    """Holds the files of a dbt project and of its installed packages."""

    folder: str  # the dbt project's path in the Dawnline project
    contents: dict[str, bytes]  # by their path from that folder, which may begin with ../
    packages: dict[str, str]  # the folder of each package, by its name; the project itself comes first
    copy: FolderCopy
    inner_folder: str  # where the project is in the copy

    @cached_property
    def variables(self) -> set[str]:
        """The names of the environment variables that the files read."""
        texts = (self.text(path) for path, content in self.contents.items() if b"env_var" in content)
        return {name for text in texts for name, _ in ENV_VAR_CALL.findall(text)}

    def shown(self, path: str) -> str:
        """Return the path from the Dawnline project's folder."""
        return os.path.normpath(f"{self.folder}/{path}")

    def text(self, path: str) -> str:
        return self.contents.get(path, b"").decode(errors="replace")


class FileCollector:
    """Reads one dbt project. It raises ProjectError if that is not possible."""

    def __init__(self, files: ProjectFiles, folder: str) -> None:
        self._files = files
        self._folder = folder
        self._contents: dict[str, bytes] = {}
        self._packages: dict[str, str] = {}
        self._subfolders: list[str] = []
        self._size = 0

    def collect(self) -> DbtFiles | None:
        """Return the files, or None if the folder has no dbt_project.yml."""
        try:
            settings = self._add_package(".")
            if settings is None:
                return None
            # git usually ignores the packages. package-lock.yml changes when they do.
            watched = [self._shown(path) for path in (*self._contents, *self._subfolders)]
            installed = self._path(".", "packages-install-path", settings, "dbt_packages")[0]
            for name in sorted(self._files.names_in(self._shown(installed)) or ()):
                self._add_package(f"{installed}/{name}")
        except OSError as error:
            file = os.path.relpath(error.filename or self._folder, self._files.root)
            raise ProjectError([Mistake(file, 0, f"cannot read this: {error.strerror}")]) from None
        depth = max(path.split("/").count("..") for path in self._contents)
        inner = "/".join(["project"] * depth) or "."
        copied = {os.path.normpath(f"{inner}/{path}"): content for path, content in self._contents.items()}
        return DbtFiles(self._folder, self._contents, self._packages, FolderCopy(copied, watched), inner)

    def _add_package(self, package: str) -> dict[str, Any] | None:
        """Add the files of the project or of a package, and return its dbt_project.yml."""
        for name in _TOP_FILES:
            self._add_file(os.path.normpath(f"{package}/{name}"))
        file = os.path.normpath(f"{package}/{PROJECT_FILE}")
        if file not in self._contents:
            return None
        try:
            settings = yaml.load(self._contents[file], yaml.CSafeLoader)
        except (yaml.YAMLError, ValueError) as error:
            mark = getattr(error, "problem_mark", None)
            cause = f"bad YAML: {getattr(error, 'problem', None) or 'it cannot be read'}"
            raise ProjectError([Mistake(self._shown(file), mark.line + 1 if mark else 0, cause)]) from None
        if not isinstance(settings, dict):
            raise ProjectError([Mistake(self._shown(file), 1, "expected keys, such as name and profile")])
        self._packages.setdefault(str(settings.get("name")), package)
        for key in (*_DEFAULT_PATHS, *_OTHER_PATH_KEYS):
            for folder in self._path(package, key, settings, _DEFAULT_PATHS.get(key)):
                for path in self._walk(folder):
                    self._add_file(path)
        return settings

    def _path(self, package: str, key: str, settings: dict[str, Any], default: str | None) -> list[str]:
        """Return the folders that a key of dbt_project.yml names."""
        value = settings.get(key, default) or default or []
        paths = [str(each) for each in (value if isinstance(value, list) else [value])]
        if any("{{" in path or os.path.isabs(path) for path in paths):
            cause = f"{key}: write a plain relative path, so that a deploy can copy these files"
            raise ProjectError([Mistake(self._shown(f"{package}/{PROJECT_FILE}"), 0, cause)])
        return [os.path.normpath(f"{package}/{path}") for path in paths]

    def _walk(self, folder: str) -> Iterator[str]:
        """Yield the paths that may be files for dbt. Like dbt, this enters no linked folder."""
        names = self._files.names_in(self._shown(folder))
        if names is None:
            return
        self._subfolders.append(folder)
        for name in names:
            path = os.path.normpath(f"{folder}/{name}")
            if name.startswith((".", "#", "~")) or name == PROFILES_FILE or path in _NEVER_ENTERED:
                continue
            if name.lower().endswith(_ENDINGS):
                yield path
            elif not self._files.is_link(self._shown(path)):
                yield from self._walk(path)

    def _add_file(self, path: str) -> None:
        if path in self._contents or (content := self._files.read(self._shown(path))) is None:
            return
        self._contents[path] = content
        self._size += len(content)
        if self._size > DEPLOYED_FOLDER_BYTES:
            cause = f"the dbt project is larger than the limit of {DEPLOYED_FOLDER_BYTES // MEGABYTE} MB"
            raise ProjectError([Mistake(self._shown(path), 0, f"{cause}; load large data without a seed")])

    def _shown(self, path: str) -> str:
        return os.path.normpath(f"{self._folder}/{path}")
