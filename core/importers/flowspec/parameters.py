"""Converts the scheduling parameters of a DataWorks node, such as `day=$[yyyymmdd-1]`, to `params`."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from dawnline.core.common.env_references import PARAMETER_PATTERN, parameter_names_in
from dawnline.core.common.errors import UsageError
from dawnline.core.common.expressions import (
    ITEM,
    NameExpression,
    ResultReference,
    check_name,
    parse_expression,
)
from dawnline.core.importers.credentials import Credentials, is_secret, variables_in
from dawnline.core.importers.escaping import escape_for_value
from dawnline.core.importers.flowspec.export_layout import SpecNode
from dawnline.core.importers.flowspec.fields import Fields
from dawnline.core.importers.flowspec.passed_values import CURRENT_ITEM, PassedValues, split_indexes

_SYSTEM_NAMES = {f"bdp.system.{name}": name for name in ("bizdate", "cyctime")}
_BARE_FORMAT = re.compile(r"\$((?:yyyy|mm|dd)+)(?!\w)")  # $yyyymmdd, with no braces
_ARGUMENT = re.compile("[1-9][0-9]{0,2}")  # A script's arguments are named 1 to 999.
_BEFORE_ARGUMENT_NUMBER = re.compile(r"^\$?0*(?=[1-9][0-9]*$)")  # the $ in $1, or the 0 in 01
_ARGUMENT_VALUE = re.compile(r"(?:\$\[[^]]*\]|\$\{[^}]*\}|\S)+")  # has spaces only inside $[...] or ${...}
_NAME_IN_BRACES = re.compile(r"\$\{([\w.]+)\}")  # ${region} or ${workflow.region}
_LOOP_PREFIX = "dag."  # DataWorks gives a loop's steps values such as ${dag.offset}.


@dataclass(frozen=True, slots=True)
class Parameters:
    """Holds a node's converted parameters, and those that could not be converted."""

    values: dict[str, str] = field(default_factory=dict)  # the node's `params`
    names: dict[str, str] = field(default_factory=dict)  # the new name for each `${name}` in the code
    from_parents: list[str] = field(default_factory=list)  # values from outside that cannot be passed
    unreadable: list[str] = field(default_factory=list)  # `name=value` where Dawnline cannot parse the value


def read_parameters(
    node: SpecNode,
    code: str,
    known: Collection[str],
    passed: PassedValues,
    credentials: Credentials,
    warn: Callable[[str], None],
) -> Parameters:
    """Convert the node's parameters. `known` holds the names that every node of the project has."""
    workflow_variables = _workflow_variables(node)
    used_names = parameter_names_in(code)
    node_variables = _in_order(node.fields.part("script").parts("parameters", "variable"))
    node_variables |= {
        name: workflow_variables[name]
        for name in used_names
        if name in workflow_variables and name not in node_variables and name not in passed
    }
    parameters = Parameters(names={name: name for name in known} | _SYSTEM_NAMES)
    # A passed value gets one parameter for each form in which the code uses it, such as ${input[0]}.
    for name in list(node_variables):
        if name in passed and _ARGUMENT.fullmatch(name):
            node_variables[name] = Fields({"value": f"${{{name}}}"})
        elif name in passed:
            del node_variables[name]
            if re.search(rf"\${re.escape(name)}\b", code):  # $name, with no braces
                used_names.append(name)
    node_variables |= {
        name: Fields({"value": f"${{{name}}}"}) for name in used_names if _is_passed(name, passed)
    }
    for original_name, variable in node_variables.items():
        is_argument = _ARGUMENT.fullmatch(original_name)
        if is_argument:
            name = f"arg{original_name}"
        else:  # Make a valid variable name: biz.date becomes biz_date, and 2nd becomes _2nd.
            name = re.sub(r"\W|^(?=\d)", "_", original_name.replace("]", ""), flags=re.ASCII)
        while name in parameters.values or (CURRENT_ITEM in passed and name == ITEM):
            name += "_"
        fallback = workflow_variables.get(original_name, Fields())
        value = variable.verbatim("value") or fallback.verbatim("value")
        value = _NAME_IN_BRACES.sub(
            lambda found: found[0] if found[1] in passed else _workflow_value(found, workflow_variables),
            value,
        )
        visible_names = [*known, *parameters.values]
        if any(_is_passed(each, passed) for each in parameter_names_in(value)):
            expression = _with_passed_values(value, passed, visible_names)
            if expression is None:
                parameters.from_parents.append(original_name)
                expression = escape_for_value(value, visible_names)
        elif is_secret(original_name, value) and not _is_expression(value, visible_names):
            expression = credentials.reference(name.upper(), value)
            advice = f"set {variables_in(expression)[0]} where the engine runs"
            warn(f"has a secret in {original_name!r}, which was not copied: {advice}")
        elif (expression := _expression(value, visible_names)) is None:
            expression = escape_for_value(value, visible_names)
            if variable.word("type") != "constant" or expression is None:
                parameters.unreadable.append(f"{original_name}={value}")
        parameters.values[name] = expression or ""
        if not is_argument:
            parameters.names[original_name] = name
    return parameters


def _is_passed(name: str, passed: PassedValues) -> bool:
    """Return whether a parent or a loop gives this value, whether or not Dawnline can pass it."""
    return split_indexes(name)[0] in passed or (CURRENT_ITEM in passed and name.startswith(_LOOP_PREFIX))


def _with_passed_values(value: str, passed: PassedValues, known: Collection[str]) -> str | None:
    """Return the value as an expression that reads results or the item, or None if that is impossible."""
    parts = []
    position = 0
    for found in PARAMETER_PATTERN.finditer(value):
        if found[1] and _is_passed(found[1], passed):
            name, indexes = split_indexes(found[1])
            value_at = passed.get(name)
            parts.append(_expression(value[position : found.start()], known))
            parts.append(value_at(indexes) if value_at else None)
            position = found.end()
    parts.append(_expression(value[position:], known))
    return None if None in parts else "".join(filter(None, parts))


def _has_sections(node: Fields) -> bool:
    """Return whether `inputs` is divided into sections, such as `variables`. Otherwise it is one list."""
    return isinstance(node.raw.get("inputs"), dict)


def _workflow_variables(node: SpecNode) -> dict[str, Fields]:
    """Return the variables that a workflow's nodes share, as `name`, `workflow.name` and `workspace.name`."""
    holders = [node.document.spec, node.workflow.document.spec, node.workflow.fields]
    if node.workflow.as_node and _has_sections(node.workflow.fields):
        holders.append(node.workflow.fields.part("inputs"))
    variables = [each for holder in holders for each in holder.parts("variables", "variable")]
    variables += node.workflow.fields.part("script").parts("parameters", "variable")
    shared = {
        each.text("name"): each
        for each in variables
        if each.word("scope") not in ("nodeparameter", "nodecontext")
    }
    return shared | {
        f"{scope}.{name}": each for name, each in shared.items() for scope in ("workflow", "workspace")
    }


def _workflow_value(found: re.Match[str], workflow_variables: dict[str, Fields]) -> str:
    """Return the text to put in place of a `${name}` that may name a variable of the workflow.

    The variable does not become a parameter, because one more parameter would shift the script's arguments.
    """
    if found[1] in _SYSTEM_NAMES:
        return f"${{{_SYSTEM_NAMES[found[1]]}}}"
    variable = workflow_variables.get(found[1])
    if variable is None or is_secret(found[1], value := variable.verbatim("value")):
        return found[0]
    return re.sub(r"^\$(\w+)$", r"${\1}", value)  # $bizdate needs braces, because more text may follow it.


def _in_order(variables: list[Fields]) -> dict[str, Fields]:
    """Return the variables by name, with a script's arguments first.

    The arguments are named 1, 2 and so on. One variable named - may hold all of them.
    """
    named: dict[str, Fields] = {}
    for position, variable in enumerate(variables, 1):
        name = variable.text("name", "id") or str(position)
        if name == "-" or variable.word("type") == "nokvvariableexpression":
            words = _ARGUMENT_VALUE.findall(variable.text("value"))
            named |= {str(number): Fields({"value": word}) for number, word in enumerate(words, 1)}
        else:
            named[_BEFORE_ARGUMENT_NUMBER.sub("", name)] = variable
    # A missing argument gets an empty value, so that the later arguments keep their positions.
    numbers = [int(name) for name in named if _ARGUMENT.fullmatch(name)]
    return {str(number): Fields() for number in range(1, max(numbers, default=0) + 1)} | named


def _is_expression(value: str, known: Collection[str]) -> bool:
    """Return whether the value is an expression, and not a password that starts with a dollar sign."""
    if not value.startswith("$"):
        return False
    is_bare_name = value[1:] in known or bool(_BARE_FORMAT.match(value))
    return (is_bare_name or value[1:2] in ("{", "[")) and _expression(value, known) is not None


def _expression(value: str, known: Collection[str]) -> str | None:
    """Return the value as a Dawnline expression, or None if it is not valid as one.

    DataWorks has the same syntax. But an imported value must not use `${env:` or `${result:`.
    """
    text = _BARE_FORMAT.sub(r"${\1}", value)
    if "${env:" in text:
        return None
    try:
        for part in parse_expression(text):
            if isinstance(part, ResultReference):
                return None
            if isinstance(part, NameExpression):
                check_name(part, known)
    except UsageError:
        return None
    return text
