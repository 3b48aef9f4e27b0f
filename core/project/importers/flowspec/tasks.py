"""A node's task and parameters, with the files that hold its code."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from dawnline.core.errors import UsageError
from dawnline.core.project.expressions import parse_expression
from dawnline.core.project.importers.credentials import Credentials, holds_secret, passed_on, variables_in
from dawnline.core.project.importers.escaping import as_command, as_script
from dawnline.core.project.importers.flowspec.checks import read_rule
from dawnline.core.project.importers.flowspec.code_files import Code, CodeFiles
from dawnline.core.project.importers.flowspec.code_marks import (
    for_python,
    for_shell,
    for_sql,
    quoted_documents,
)
from dawnline.core.project.importers.flowspec.code_secrets import conceal_code
from dawnline.core.project.importers.flowspec.datasources import Datasources
from dawnline.core.project.importers.flowspec.fields import Fields
from dawnline.core.project.importers.flowspec.node_types import VIRTUAL, type_of, why_not_runnable
from dawnline.core.project.importers.flowspec.outline import SpecNode
from dawnline.core.project.importers.flowspec.parameters import Parameters, read_parameters
from dawnline.core.project.importers.flowspec.placeholders import placeholder_keys
from dawnline.core.project.importers.proposal import Proposal
from dawnline.core.project.importers.yaml_text import inline
from dawnline.core.project.references import fill

_LONGEST_INLINE = 12  # lines of shell
_KEPT = "placeholders"
_EXTENSIONS = {"sql": ".sql", "hive": ".sql", "py": ".py", "shell": ".sh", "json": ".json"}


@dataclass(frozen=True, slots=True)
class Work:
    keys: dict[str, Any]
    is_placeholder: bool = False
    comments: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class _Subject:
    node: SpecNode
    name: str
    code: Code
    parameters: Parameters
    warn: Callable[[str], None]


class Tasks:
    def __init__(self, proposal: Proposal, files: CodeFiles) -> None:
        self._proposal, self._files = proposal, files
        self._datasources, self._credentials = Datasources(proposal), Credentials()

    def work_of(self, node: SpecNode, name: str, code: Code, warn: Callable[[str], None]) -> Work:
        parameters = read_parameters(node, code.text, self._proposal.variables, self._credentials, warn)
        work = self._task(_Subject(node, name, code, parameters, warn))
        work.keys["params"] = parameters.values
        if parameters.unreadable and type_of(node) != VIRTUAL:
            work.keys["paused"] = True
            warn(f"is paused until you rewrite what cannot be worked out: {', '.join(parameters.unreadable)}")
        if (
            any(node.fields.raw.get(key) for key in ("fileResources", "functions"))
            or "@resource_reference" in code.text
        ):
            warn("uses DataWorks resources or functions, which are not imported")
        return work

    def _task(self, subject: _Subject) -> Work:
        task = type_of(subject.node).task
        if task == "virtual":
            return Work({})
        if task is None:
            return self._placeholder(subject, why_not_runnable(subject.node))
        if not subject.code.text.strip():
            return self._placeholder(subject, "its code is not in the export")
        if names := ", ".join(subject.parameters.from_parents):
            return self._placeholder(subject, f"it needs {names} from a parent, and nodes pass no values")
        return {"shell": self._shell, "python": self._python, "sql": self._sql, "check": self._check}[task](
            subject
        )

    def _shell(self, subject: _Subject) -> Work:
        script = for_shell(subject.code.text.strip(), subject.parameters.names)
        if script is None:
            return self._placeholder(subject, "its code has a ${name} in a quoted here-document")
        interpreter = re.match(r"#! *(?!.*\b(?:ba)?sh\b)(\S.*)", script)
        command = conceal_code(as_command(script), ".sh", self._credentials)
        if any(map(variables_in, [command] if interpreter else quoted_documents(command))):
            return self._placeholder(subject, "its code has a secret where no variable can take its place")
        secrets = _ask_for(variables_in(command), subject)
        # A deploy stores a command, but not the files that it runs.
        is_short = script.count("\n") < _LONGEST_INLINE and len(script) < 2000
        if is_short and not interpreter:
            return Work({"shell": command + "\n" * ("\n" in script)})
        file = self._proposal.add_file("scripts", subject.name, ".sh", as_script(command))
        program = interpreter[1].strip() if interpreter else "bash"
        return Work({"shell": as_command(f'{program} {file} "$@"'), "env": passed_on(secrets)})

    def _python(self, subject: _Subject) -> Work:
        code = conceal_code(subject.code.text, ".py", self._credentials)
        secrets = [each for each in variables_in(code) if each not in variables_in(subject.code.text)]
        script = for_python(code, subject.parameters.names | {f"env:{each}": each for each in secrets})
        if script is None:
            what = "a secret or a ${name}" if secrets else "a ${name}"
            return self._placeholder(subject, f"its code has {what} outside a plain string; use os.environ")
        file = self._proposal.add_file("scripts", subject.name, ".py", script)
        return Work({"python": file, "env": passed_on(_ask_for(secrets, subject))})

    def _sql(self, subject: _Subject) -> Work:
        kind = type_of(subject.node).connection
        text, unknown = for_sql(_with_project(subject), subject.parameters.names, kind)
        if unknown:
            subject.warn(
                f"has no parameter for {', '.join(f'${{{name}}}' for name in unknown)}, so that stays text"
            )
        text = conceal_code(text, ".sql", self._credentials)
        _ask_for(variables_in(text), subject)
        # The export's own dependencies are the graph; the tables in the SQL could add others, or a cycle.
        keys = {"file": self._proposal.add_file("sql", subject.name, ".sql", text), "parse": False}
        return self._connected(subject, "sql", keys, kind)

    def _check(self, subject: _Subject) -> Work:
        node = subject.node
        command = node.fields.part("script").part("runtime").word("command")
        try:
            rule = read_rule(command, _with_project(subject), node.settings.part("datasource"), subject.warn)
            keys = _with_names(rule.keys, subject.parameters)
        except UsageError as error:
            return self._placeholder(subject, str(error))
        return self._connected(subject, "check", keys, rule.kind, rule.source)

    def _connected(
        self, subject: _Subject, task: str, keys: dict[str, Any], kind: str, source: str = ""
    ) -> Work:
        node = subject.node
        source = fill(node.settings.part("datasource").text("name"), node.document.properties) or source
        connection, is_there = self._datasources.connection(
            "" if "${" in source else source, kind, node.place
        )
        keys = {"connection": connection, **keys}
        if is_there:
            return Work({task: keys})
        cause = f"the project has no connection {connection!r}"
        subject.warn(f"is a paused placeholder: {cause}; its real task is in a comment beside it")
        comments = [
            "Once the connection is there, put this in place of `shell` and `paused`:",
            f"{task}: {inline(keys)}",
        ]
        return Work(placeholder_keys(cause), is_placeholder=True, comments=comments)

    def _placeholder(self, subject: _Subject, cause: str) -> Work:
        node, code, kept = subject.node, subject.code, []
        if code.text.strip():
            extension = _extension(node.fields, code)
            text = conceal_code(code.text, extension, Credentials())
            kept.append(self._proposal.add_file(_KEPT, subject.name, extension, text))
            if text != code.text:
                subject.warn(f"has a secret in its code, which was not copied to {kept[0]}")
        if node.structure:
            tree = self._with_code(node, {node.structure: node.fields.raw[node.structure]})
            text = json.dumps(tree, indent=2, ensure_ascii=False, default=str)
            kept.append(self._proposal.add_file(_KEPT, subject.name, ".json", text))
        cause += f"; see {' and '.join(kept)}" * bool(kept)
        subject.warn(f"is a paused placeholder: {cause}")
        return Work(placeholder_keys(cause), is_placeholder=True)

    def _with_code(self, node: SpecNode, tree: Any) -> Any:
        """The steps of a loop, each with its code, wherever that was."""
        if isinstance(tree, list):
            return [self._with_code(node, item) for item in tree]
        if not isinstance(tree, dict):
            return tree
        if tree.get("script"):
            step = Fields(tree, node.fields.declared)
            code = self._files.code_of(node.document, step, None)
            text = conceal_code(code.text, _extension(step, code), Credentials())
            script = {key: value for key, value in step.part("script").raw.items() if key != "code"}
            tree = {**tree, "script": {**script, "content": text}}
        if isinstance(name := tree.get("name"), str) and holds_secret(f"{name}='{tree.get('value') or ''}'"):
            tree = {**tree, "value": "(a secret, not copied)"}
        return {key: self._with_code(node, value) for key, value in tree.items()}


def _ask_for(variables: list[str], subject: _Subject) -> list[str]:
    if names := ", ".join(variables):
        subject.warn(f"has a secret in its code, which was not copied: set {names} where the engine runs")
    return variables


def _with_project(subject: _Subject) -> str:
    project = subject.node.document.properties.get("projectIdentifier")
    return fill(subject.code.text, {"projectIdentifier": project} if project else {})


def _with_names(keys: dict[str, Any], parameters: Parameters) -> dict[str, Any]:
    """A check takes only `${name}`, so each date expression in it becomes a parameter."""

    def named(mark: re.Match[str]) -> str:
        if mark[1] in parameters.names:
            return f"${{{parameters.names[mark[1]]}}}"
        if not re.search("yy|mm|dd|hh|^.(?:bizdate|cyctime|gmtdate|bizmonth)$", mark[0]) or "env:" in mark[0]:
            raise UsageError(f"it has no parameter for {mark[0]}")
        parse_expression(mark[0])
        name = next(
            f"when{n}" for n in range(1, 999) if parameters.values.setdefault(f"when{n}", mark[0]) == mark[0]
        )
        return f"${{{name}}}"

    def convert(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: convert(each) for key, each in value.items()}
        return (
            re.sub(r"\$\{([^{}]*)\}|\$\[[^]]*\]|\$[a-z]+", named, value) if isinstance(value, str) else value
        )

    return {key: convert(value) for key, value in keys.items()}


def _extension(node: Fields, code: Code) -> str:
    script = node.part("script")
    hints = script.part("runtime").word("command") + script.word("language")
    guess = next((extension for word, extension in _EXTENSIONS.items() if word in hints), ".txt")
    return code.extension or (".json" if code.text.lstrip().startswith("{") else guess)
