"""Reads the `dbt` key of a workflow file, and has dbt parse the project that it names."""

import json
import os
import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from dawnline.core.common.env_references import with_known_variables
from dawnline.core.common.errors import Mistake, ProjectError, UsageError
from dawnline.core.common.expressions import ResultReference, all_parts
from dawnline.core.common.mistakes import Place
from dawnline.core.common.secret_parts import SECRET_NAME
from dawnline.core.config.files import ProjectFiles
from dawnline.core.config.reading.node_generator import NodeGenerator
from dawnline.core.config.reading.workflow_file import NodeDraft
from dawnline.core.model.definitions import Node, Schedule
from dawnline.core.scheduling.parameters import environment_values, evaluate, parameter_values
from dawnline.core.tasks.dbt.call import DbtCall
from dawnline.core.tasks.dbt.definition import DbtProject
from dawnline.core.tasks.dbt.keys import DbtSection
from dawnline.core.tasks.dbt.profiles import ENV_VAR_CALL, PROFILES_FILE, BrokenProfileError, read_profiles
from dawnline.core.tasks.dbt.program import MissingDbtError, call_of, map_texts, python_of
from dawnline.core.tasks.dbt.reading.drafts import DraftMaker
from dawnline.core.tasks.dbt.reading.errors import describe_failure
from dawnline.core.tasks.dbt.reading.files import PROJECT_FILE, DbtFiles, FileCollector
from dawnline.core.tasks.dbt.reading.manifest import Manifest
from dawnline.core.tasks.dbt.reading.parsing import DbtFailedError, ManifestCache, parse

# dbt parses with the dates of this time, 2026-01-15 12:00 UTC, so that the graph is the same on every day.
_SAMPLE_TIME = 1_768_478_400


class DbtGenerator(NodeGenerator[DbtSection]):
    """Makes the nodes of one dbt project."""

    def generate(self) -> list[NodeDraft] | None:
        try:
            files = self._collect_files()
            project = self._project(files)
            manifest = self._parse(project, files) if self.context.may_start_programs else self._cache.read()
        except ProjectError as error:
            self.report.mistakes += error.mistakes
            return None
        if manifest is None:
            return None
        self.parts.folders[files.folder] = files.copy
        project = replace(project, adapter=manifest.adapter)
        drafts = DraftMaker(self, project, manifest, files).drafts()
        if not drafts:
            cause = (
                "dbt: nothing is selected, so this workflow has no dbt nodes; check `select` and `exclude`"
            )
            self.report.add(self.place("select"), cause)
        return drafts or None

    def place(self, *path: str) -> Place:
        return self.workflow.written.place("dbt", *path)

    @property
    def _root(self) -> Path:
        return self.context.copy_of or self.context.root

    @cached_property
    def _cache(self) -> ManifestCache:
        which = [self.workflow.written.file, self.context.settings.environment, bool(self.context.copy_of)]
        return ManifestCache(self._root, json.dumps(which))

    @cached_property
    def _sample_node(self) -> Node:
        """A node that has the workflow's defaults."""
        section = self.workflow.default_section
        zone = section.timezone or self.context.settings.timezone
        return Node("", "", Schedule("", None), timezone=zone, params=section.params, env=section.env)

    @cached_property
    def _sample_values(self) -> dict[str, str]:
        return parameter_values(self._sample_node, self.context.settings.variables, _SAMPLE_TIME)

    def _evaluate(self, text: str, key: str = "vars") -> str:
        try:
            for part in all_parts(text):
                if isinstance(part, ResultReference):
                    raise UsageError(f"put {part} in `params` under `defaults`, and use that parameter here")
            return evaluate(text, self._sample_values, _SAMPLE_TIME, self._sample_node.timezone)
        except UsageError as error:
            raise _mistake(self.place(key), f"dbt.{key}: {error}") from None

    def _setting(self, key: str) -> Any:
        """Return the value of a key, with the project's variables filled in."""
        return map_texts(getattr(self.keys, key), lambda text: self._evaluate(text, key))

    def _collect_files(self) -> DbtFiles:
        folder = os.path.normpath(os.path.expanduser(self._setting("project")))
        files = FileCollector(self.context.files or ProjectFiles(self._root), folder).collect()
        if files is None:
            cause = f"dbt.project: there is no {PROJECT_FILE} in {folder}; give the path from dawnline.yaml"
            raise _mistake(self.place("project"), cause)
        return files

    def _project(self, files: DbtFiles) -> DbtProject:
        return DbtProject(
            folder=files.folder,
            adapter="",
            executable=self._setting("executable"),
            profiles_dir=self._setting("profiles_dir"),
            target=self._setting("target"),
            vars=json.dumps(_as_json_data(self._typed_vars())),
            secret_variables=tuple(sorted(filter(SECRET_NAME.search, files.variables))),
            inner_folder=files.inner_folder,
        )

    def _typed_vars(self) -> Any:
        """Read the vars again as dbt would. Dawnline reads each value as text, and to dbt "false" is true."""
        if not self.keys.vars:
            return {}
        content = (self.context.root / self.workflow.written.file).read_bytes()
        try:
            return next(filter(None, yaml.load_all(content, yaml.CSafeLoader)))["dbt"]["vars"]
        except (yaml.YAMLError, ValueError) as error:
            cause = getattr(error, "problem", None) or error
            raise _mistake(self.place("vars"), f"dbt.vars: dbt cannot read this file: {cause}") from None

    def _parse(self, project: DbtProject, files: DbtFiles) -> Manifest:
        try:
            env = environment_values(self._sample_node, self._sample_values, _SAMPLE_TIME)
            # A secret that only the engine has must not stop a deploy, unless dbt needs it to parse.
            own = {name: with_known_variables(text, os.environ, "") for name, text in env.items()}
            values = {
                name: with_known_variables(text, os.environ, "") for name, text in self._sample_values.items()
            }
            environment = {**os.environ, **values, **own}
            references = [*env.values(), *self._sample_values.values()]
            call = call_of(project, self._root, environment, self._evaluate, references)
        except ProjectError:
            raise
        except UsageError as error:
            place = self.place("executable") if isinstance(error, MissingDbtError) else self.place()
            raise _mistake(place, str(error)) from None
        self._check_env_references(json.loads(call.vars), files)
        if python_of(call.executable) is None:
            self.report.warn(
                self.place("executable"),
                f"{project.executable} is not dbt's own Python script, so each node will start dbt again,"
                " which is slow; if it is a wrapper or a shim, name the real one in `executable`",
            )
        return self._ask_dbt(call, files, environment)

    def _check_env_references(self, values: dict[str, Any], files: DbtFiles) -> None:
        """A `${env:NAME}` reaches dbt as Jinja, which dbt runs only for a plain var that SQL reads."""
        properties = [path for path in files.contents if path.endswith((".yml", ".yaml"))]
        for name, value in values.items():
            if not ENV_VAR_CALL.search(json.dumps(value)):
                continue
            use = re.compile(rf"""var\(\s*['"]{re.escape(name)}['"]""")
            reader = next((path for path in properties if use.search(files.text(path))), None)
            if reader or not isinstance(value, str):
                where = f"that {files.shown(reader)} reads" if reader else "that is a list or has keys"
                cause = f"dbt cannot fill in ${{env:NAME}} in a var {where}; call env_var() in dbt instead"
                raise _mistake(self.place("vars", name), f"dbt.vars.{name}: {cause}")

    def _ask_dbt(self, call: DbtCall, files: DbtFiles, environment: dict[str, str]) -> Manifest:
        selection = []
        for key in ("select", "exclude"):
            if words := self._setting(key):
                selection += [f"--{key}", with_known_variables(" ".join(words), environment)]
        profiles_file = os.path.normpath(f"{call.profiles_dir}/{PROFILES_FILE}").removeprefix(
            f"{self._root}/"
        )
        try:
            return parse(call, files, selection, environment, self._cache)
        except BrokenProfileError as error:
            raise _mistake(Place(profiles_file, error.line), error.cause) from None
        except DbtFailedError as error:
            profiles = profiles_file, read_profiles(Path(call.profiles_dir))
            place, cause = describe_failure(error.output, files, profiles, call.mask(environment))
            raise _mistake(place or self.place(), cause) from None


def _as_json_data(value: Any) -> Any:
    """Return YAML data with its dates and its keys as text."""
    if isinstance(value, dict):
        return {str(key): _as_json_data(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_json_data(item) for item in value]
    return value if isinstance(value, str | int | float | None) else str(value)


def _mistake(place: Place, cause: str) -> ProjectError:
    return ProjectError([Mistake(*place, cause)])
