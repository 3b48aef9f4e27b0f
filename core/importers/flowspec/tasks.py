"""Converts a DataWorks node's task and parameters, and adds the files that hold its code to the import."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

from dawnline.core.common.env_references import fill_parameters
from dawnline.core.common.errors import UsageError
from dawnline.core.common.expressions import parse_expression
from dawnline.core.importers.credentials import (
    Credentials,
    as_node_env,
    holds_secret,
    variables_in,
    without_secrets,
)
from dawnline.core.importers.escaping import escape_for_shell_key, with_shell_variables
from dawnline.core.importers.flowspec.branches import CHOSEN, branch_script, parameters_text
from dawnline.core.importers.flowspec.checks import read_rule
from dawnline.core.importers.flowspec.code_files import Code, CodeFiles
from dawnline.core.importers.flowspec.code_parameters import (
    for_python,
    for_shell,
    for_sql,
    quoted_here_documents,
)
from dawnline.core.importers.flowspec.code_secrets import conceal_code
from dawnline.core.importers.flowspec.control_flow import ControlFlow
from dawnline.core.importers.flowspec.control_nodes import Control, control_of
from dawnline.core.importers.flowspec.datasources import Datasources
from dawnline.core.importers.flowspec.export_layout import SpecNode
from dawnline.core.importers.flowspec.fields import Fields
from dawnline.core.importers.flowspec.merges import DIFFERENCES
from dawnline.core.importers.flowspec.node_types import VIRTUAL, NodeType, type_of, why_not_runnable
from dawnline.core.importers.flowspec.parameters import Parameters, read_parameters
from dawnline.core.importers.flowspec.passed_values import result_reference
from dawnline.core.importers.flowspec.placeholders import placeholder_keys
from dawnline.core.importers.proposal import Proposal
from dawnline.core.importers.yaml_text import inline
from dawnline.core.model.definitions import RunIf

# A longer shell script gets a file of its own.
_MAX_INLINE_LINES = 12
_MAX_INLINE_CHARACTERS = 2000
_PLACEHOLDERS_FOLDER = "placeholders"
_OWN_PYTHON = '"$DAWNLINE_PYTHON"'
_EXTENSION_BY_LANGUAGE = {"sql": ".sql", "hive": ".sql", "py": ".py", "shell": ".sh", "json": ".json"}
_OTHER_INTERPRETER = re.compile(r"#! *(?!.*\b(?:ba)?sh\b)(\S.*)")  # #!/usr/bin/perl, but not sh or bash
_EXPRESSION = re.compile(
    r"\$\{([^{}]*)\}"  # ${name} or ${yyyymmdd}
    r"|\$\[[^]]*\]"  # $[yyyymmdd-1]
    r"|\$[a-z]+"  # $bizdate
)
_DATE_EXPRESSION = re.compile("yy|mm|dd|hh|^.(?:bizdate|cyctime|gmtdate|bizmonth)$")  # ${yyyy} or $bizdate


@dataclass(frozen=True, slots=True)
class ImportedTask:
    """Holds the keys of a converted task, and the comments to write beside them."""

    keys: dict[str, Any]
    is_placeholder: bool = False
    comments: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class _SourceTask:
    """Holds the node that is being converted, with its code and its parameters."""

    node: SpecNode  # for a loop, its step
    type: NodeType
    name: str
    code: Code
    parameters: Parameters
    warn: Callable[[str], None]
    returns_value: bool = False  # whether it is an assignment


class TaskConverter:
    """Converts the task of each node. A task that Dawnline cannot run becomes a placeholder."""

    def __init__(self, proposal: Proposal, files: CodeFiles, flow: ControlFlow) -> None:
        self._proposal = proposal
        self._files = files
        self._flow = flow
        self._last_line_script = ""  # the path of last_line.py in the project, once a node needs it
        self._datasources = Datasources(proposal)
        self._credentials = Credentials()

    def convert(self, node: SpecNode, name: str, code: Code, warn: Callable[[str], None]) -> ImportedTask:
        flow = self._flow
        worker = flow.steps.get(node, node)
        node_type = type_of(worker)
        if assignment := flow.assignments.get(node):
            node_type = assignment.type
            code = assignment.code
        parameters = read_parameters(
            worker,
            parameters_text(flow.branches[node]) if node in flow.branches else code.text,
            self._proposal.variables,
            flow.passed_values(node),
            self._credentials,
            warn,
        )
        original = _SourceTask(worker, node_type, name, code, parameters, warn, bool(assignment))
        imported = self._control_task(node, original) if control_of(node) else self._task(original)
        if worker is not node and "for_each" not in imported.keys:
            parameters.values.clear()  # They may read $item, which exists only in a loop.
        imported.keys["params"] = parameters.values
        if parameters.unreadable and type_of(node) != VIRTUAL:
            imported.keys["paused"] = True
            unreadable = ", ".join(parameters.unreadable)
            warn(f"is paused until you rewrite the parameters that Dawnline cannot evaluate: {unreadable}")
        has_resources = any(worker.fields.raw.get(key) for key in ("fileResources", "functions"))
        if has_resources or "@resource_reference" in code.text:
            warn("uses DataWorks resources or functions, which are not imported")
        return imported

    def _control_task(self, node: SpecNode, original: _SourceTask) -> ImportedTask:
        converters = {Control.BRANCH: self._branch, Control.MERGE: self._merge, Control.LOOP: self._loop}
        control = control_of(node)
        cause = self._flow.obstacles.get(node)
        if cause is None:
            try:
                return converters[control](node, original) if control in converters else self._task(original)
            except UsageError as error:
                cause = str(error)
        placeholder = self._placeholder(replace(original, node=node), cause)
        if control is Control.MERGE:  # Otherwise an unchosen branch would skip it, and it would not fail.
            placeholder.keys["run_if"] = RunIf.NONE_FAILED.value
        if branches := self._flow.branches.get(node):
            comments = placeholder.comments
            comments.append(
                f"Its task must append NAME={CHOSEN} or NAME=no to $DAWNLINE_RESULT for each branch:"
            )
            comments += [without_secrets(f"  {branch.result}: {branch.condition}") for branch in branches]
        return placeholder

    def _branch(self, node: SpecNode, original: _SourceTask) -> ImportedTask:
        if original.parameters.from_parents:
            raise UsageError(_lacking_values(original.parameters))
        if not result_reference(original.name, CHOSEN):
            raise UsageError("its name has a $ or a brace, so no `when` can refer to it")
        script = branch_script(self._flow.branches[node], original.parameters.names)
        if conceal_code(script, ".py", Credentials()) != script:
            raise UsageError("it has a secret in a condition")
        return ImportedTask({"python": self._proposal.add_file("scripts", original.name, ".py", script)})

    def _merge(self, node: SpecNode, original: _SourceTask) -> ImportedTask:
        run_if = self._flow.run_if(node)
        self._proposal.add_shared_warning(original.name, DIFFERENCES[run_if])
        return ImportedTask({} if run_if is RunIf.ALL_SUCCEEDED else {"run_if": run_if.value})

    def _loop(self, node: SpecNode, original: _SourceTask) -> ImportedTask:
        items = self._flow.items(node)
        imported = self._task(original)
        imported.keys.update(for_each=items, max_parallel=1)  # DataWorks runs one item after another.
        self._proposal.add_shared_warning(
            original.name, "these loops run equal values once, and go on after an item has failed"
        )
        return imported

    def _task(self, original: _SourceTask) -> ImportedTask:
        task_kind = original.type.task_kind
        if task_kind == "virtual":
            return ImportedTask({})
        if task_kind is None:
            return self._placeholder(original, why_not_runnable(original.node))
        if not original.code.text.strip():
            return self._placeholder(original, "its code is not in the export")
        if original.parameters.from_parents:
            return self._placeholder(original, _lacking_values(original.parameters))
        converters = {"shell": self._shell, "python": self._python, "sql": self._sql, "check": self._check}
        return converters[task_kind](original)

    def _shell(self, original: _SourceTask) -> ImportedTask:
        script = for_shell(original.code.text.strip(), original.parameters.names)
        if script is None:
            return self._placeholder(original, "its code has a ${name} in a quoted here-document")
        interpreter = _OTHER_INTERPRETER.match(script)
        command = conceal_code(escape_for_shell_key(script), ".sh", self._credentials)
        # The shell expands no variable in a quoted here-document, or in the code of another interpreter.
        unexpanded_texts = [command] if interpreter else quoted_here_documents(command)
        if any(map(variables_in, unexpanded_texts)):
            return self._placeholder(original, "its code has a secret where no variable can take its place")
        secrets = variables_in(command)
        _warn_about_secrets(secrets, original)
        # A short script stays in the workflow file, because a deploy stores commands but not script files.
        is_short = script.count("\n") < _MAX_INLINE_LINES and len(script) < _MAX_INLINE_CHARACTERS
        if is_short and not interpreter and not original.returns_value:
            return ImportedTask({"shell": f"{command}\n" if "\n" in script else command})
        file = self._proposal.add_file("scripts", original.name, ".sh", with_shell_variables(command))
        program = interpreter[1].strip() if interpreter else "bash"
        return ImportedTask(
            {"shell": self._script_call(program, file, original), "env": as_node_env(secrets)}
        )

    def _script_call(self, program: str, file: str, original: _SourceTask) -> str:
        """Return the command that runs a script. For an assignment, it also returns the last printed line."""
        command = f'{program} {file} "$@"'
        if original.returns_value:
            if not self._last_line_script:
                text = Path(__file__).with_name("last_line.py").read_text("utf-8")
                self._last_line_script = self._proposal.add_file("scripts", "last_line", ".py", text)
            command = f"set -o pipefail\n{command} | {_OWN_PYTHON} {self._last_line_script}\n"
        return escape_for_shell_key(command)

    def _python(self, original: _SourceTask) -> ImportedTask:
        code = conceal_code(original.code.text, ".py", self._credentials)
        secrets = [each for each in variables_in(code) if each not in variables_in(original.code.text)]
        script = for_python(code, original.parameters.names | {f"env:{each}": each for each in secrets})
        if script is None:
            what = "a secret or a ${name}" if secrets else "a ${name}"
            return self._placeholder(original, f"its code has {what} outside a plain string; use os.environ")
        file = self._proposal.add_file("scripts", original.name, ".py", script)
        _warn_about_secrets(secrets, original)
        if original.returns_value:
            call = self._script_call(_OWN_PYTHON, file, original)
            return ImportedTask({"shell": call, "env": as_node_env(secrets)})
        return ImportedTask({"python": file, "env": as_node_env(secrets)})

    def _sql(self, original: _SourceTask) -> ImportedTask:
        connection_type = original.type.connection_type
        text, unknown = for_sql(_code_with_project_name(original), original.parameters.names, connection_type)
        if unknown:
            original.warn(
                f"has no parameter for {', '.join(f'${{{name}}}' for name in unknown)}, so that stays text"
            )
        text = conceal_code(text, ".sql", self._credentials)
        _warn_about_secrets(variables_in(text), original)
        # Use only the export's dependencies. The tables in the SQL could add other edges, or a cycle.
        keys = {"file": self._proposal.add_file("sql", original.name, ".sql", text), "parse": False}
        if original.returns_value:
            keys["result"] = True
        return self._with_connection(original, "sql", keys, connection_type)

    def _check(self, original: _SourceTask) -> ImportedTask:
        node = original.node
        command = node.command
        try:
            rule = read_rule(
                command, _code_with_project_name(original), node.settings.part("datasource"), original.warn
            )
            keys = _move_dates_to_parameters(rule.keys, original.parameters)
        except UsageError as error:
            return self._placeholder(original, str(error))
        return self._with_connection(original, "check", keys, rule.connection_type, rule.source)

    def _with_connection(
        self,
        original: _SourceTask,
        task_kind: str,
        keys: dict[str, Any],
        connection_type: str,
        source: str = "",
    ) -> ImportedTask:
        """Return the task with its `connection`, or a placeholder if the project lacks that connection."""
        node = original.node
        source = (
            fill_parameters(node.settings.part("datasource").text("name"), node.document.properties) or source
        )
        if "${" in source:  # The export does not give the value that the name needs.
            source = ""
        connection, connection_exists = self._datasources.connection(source, connection_type, node.place)
        keys = {"connection": connection, **keys}
        if connection_exists:
            return ImportedTask({task_kind: keys})
        cause = f"the project has no connection {connection!r}"
        original.warn(f"is a paused placeholder: {cause}; its real task is in a comment beside it")
        comments = [
            "Once the connection is there, put this in place of `shell` and `paused`:",
            f"{task_kind}: {inline(keys)}",
        ]
        return ImportedTask(placeholder_keys(cause), is_placeholder=True, comments=comments)

    def _placeholder(self, original: _SourceTask, cause: str) -> ImportedTask:
        """Return a placeholder task, and save the node's code in a file so that the user can convert it."""
        node = original.node
        code = original.code
        saved_files = []
        if code.text.strip():
            extension = _guess_extension(node.fields, code)
            text = conceal_code(code.text, extension, Credentials())
            saved_files.append(self._proposal.add_file(_PLACEHOLDERS_FOLDER, original.name, extension, text))
            if text != code.text:
                original.warn(f"has a secret in its code, which was not copied to {saved_files[0]}")
        if node.structure:
            tree = self._with_code(node, {node.structure: node.fields.raw[node.structure]})
            text = json.dumps(tree, indent=2, ensure_ascii=False, default=str)
            saved_files.append(self._proposal.add_file(_PLACEHOLDERS_FOLDER, original.name, ".json", text))
        if saved_files:
            cause += f"; see {' and '.join(saved_files)}"
        original.warn(f"is a paused placeholder: {cause}")
        return ImportedTask(placeholder_keys(cause), is_placeholder=True)

    def _with_code(self, node: SpecNode, tree: Any) -> Any:
        """Return the steps of a loop, each with its code filled in and its secrets removed."""
        if isinstance(tree, list):
            return [self._with_code(node, item) for item in tree]
        if not isinstance(tree, dict):
            return tree
        if tree.get("script"):
            step = Fields(tree, node.fields.declared)
            code = self._files.code_of(node.document, step, None)
            text = conceal_code(code.text, _guess_extension(step, code), Credentials())
            script = {key: value for key, value in step.part("script").raw.items() if key != "code"}
            tree = {**tree, "script": {**script, "content": text}}
        name = tree.get("name")
        if isinstance(name, str) and holds_secret(f"{name}='{tree.get('value') or ''}'"):
            tree = {**tree, "value": "(a secret, not copied)"}
        return {key: self._with_code(node, value) for key, value in tree.items()}


def _lacking_values(parameters: Parameters) -> str:
    names = ", ".join(dict.fromkeys(parameters.from_parents))
    return f"it needs {names} from a parent or a loop, and the import found no result that holds this"


def _warn_about_secrets(variables: list[str], original: _SourceTask) -> None:
    if names := ", ".join(variables):
        original.warn(f"has a secret in its code, which was not copied: set {names} where the engine runs")


def _code_with_project_name(original: _SourceTask) -> str:
    """Return the node's code with ${projectIdentifier} filled in, if the export gives its value."""
    project = original.node.document.properties.get("projectIdentifier")
    return fill_parameters(original.code.text, {"projectIdentifier": project} if project else {})


def _move_dates_to_parameters(keys: dict[str, Any], parameters: Parameters) -> dict[str, Any]:
    """Turn each date expression in a check into a parameter, because a check takes only `${name}`."""

    def as_parameter(found: re.Match[str]) -> str:
        if found[1] in parameters.names:
            return f"${{{parameters.names[found[1]]}}}"
        if not _DATE_EXPRESSION.search(found[0]) or "env:" in found[0] or "result:" in found[0]:
            raise UsageError(f"it has no parameter for {found[0]}")
        parse_expression(found[0])  # This raises UsageError if the expression is invalid.
        # Use the first of when1, when2 and so on that is free or already has this value.
        candidates = (f"when{number}" for number in count(1))
        name = next(each for each in candidates if parameters.values.get(each, found[0]) == found[0])
        parameters.values[name] = found[0]
        return f"${{{name}}}"

    def convert(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: convert(each) for key, each in value.items()}
        if isinstance(value, str):
            return _EXPRESSION.sub(as_parameter, value)
        return value

    return {key: convert(value) for key, value in keys.items()}


def _guess_extension(node: Fields, code: Code) -> str:
    script = node.part("script")
    hints = script.part("runtime").word("command") + script.word("language")
    guess = next((extension for word, extension in _EXTENSION_BY_LANGUAGE.items() if word in hints), ".txt")
    return code.extension or (".json" if code.text.lstrip().startswith("{") else guess)
