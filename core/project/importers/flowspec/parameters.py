"""A node's scheduling parameters, as `params`."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from dawnline.core.errors import UsageError
from dawnline.core.project.expressions import Name, check_name, parse_expression
from dawnline.core.project.importers.credentials import Credentials, is_secret, variables_in
from dawnline.core.project.importers.escaping import as_value
from dawnline.core.project.importers.flowspec.fields import Fields
from dawnline.core.project.importers.flowspec.outline import SpecNode
from dawnline.core.project.references import names_of

_SYSTEM_NAMES = {f"bdp.system.{name}": name for name in ("bizdate", "cyctime")}
_BARE_FORMAT = re.compile(r"\$((?:yyyy|mm|dd)+)(?!\w)")
_ARGUMENT = re.compile("[1-9][0-9]{0,2}")
_FROM_PARENT = ("nodeoutput", "passthrough")


@dataclass(frozen=True, slots=True)
class Parameters:
    values: dict[str, str] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)  # ours, for each `${name}` that the code may hold
    from_parents: list[str] = field(default_factory=list)  # those it needs that only DataWorks can pass
    unreadable: list[str] = field(default_factory=list)


def read_parameters(
    node: SpecNode, code: str, known: Collection[str], credentials: Credentials, warn: Callable[[str], None]
) -> Parameters:
    """`known` are the names that every node of the project has."""
    shared, used = _workflow_variables(node), names_of(code)
    own = _in_order(node.fields.part("script").parts("parameters", "variable"))
    own |= {name: shared[name] for name in used if name in shared and name not in own}
    found = Parameters(names={name: name for name in known} | _SYSTEM_NAMES)
    inputs = node.fields.part("inputs").parts("variables", "variable") if _has_sections(node.fields) else []
    passed = {each.text("inputName", "name") for each in inputs} - own.keys()
    found.from_parents.extend(name for name in dict.fromkeys(used) if name in passed)
    for written, variable in own.items():
        name = (
            f"arg{written}"
            if _ARGUMENT.fullmatch(written)
            else re.sub(r"\W|^(?=\d)", "_", written, flags=re.ASCII)
        )
        while name in found.values:
            name += "_"
        value = variable.verbatim("value") or shared.get(written, Fields()).verbatim("value")
        value = re.sub(r"\$\{([\w.]+)\}", lambda mark: _shared_value(mark, shared), value)
        visible = [*known, *found.values]
        if variable.word("type") in _FROM_PARENT or passed.intersection(names_of(value)):
            found.from_parents.append(written)
            expression = as_value(value, visible)
        elif is_secret(written, value) and not (value.startswith("$") and _is_filled_in(value, visible)):
            expression = credentials.reference(name.upper(), value)
            wanted = variables_in(expression)[0]
            warn(f"has a secret in {written!r}, which was not copied: set {wanted} where the engine runs")
        elif (expression := _expression(value, visible)) is None:
            expression = as_value(value, visible)
            if variable.word("type") != "constant" or expression is None:
                found.unreadable.append(f"{written}={value}")
        found.values[name] = expression or ""
        if not _ARGUMENT.fullmatch(written):
            found.names[written] = name
    return found


def _has_sections(node: Fields) -> bool:
    return isinstance(node.raw.get("inputs"), dict)


def _workflow_variables(node: SpecNode) -> dict[str, Fields]:
    holders = [node.document.spec, node.workflow.document.spec, node.workflow.fields]
    holders += (
        [node.workflow.fields.part("inputs")] * _has_sections(node.workflow.fields)
        if node.workflow.whole
        else []
    )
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


def _shared_value(mark: re.Match[str], shared: dict[str, Fields]) -> str:
    """Written out, since a parameter of its own would shift the arguments."""
    if mark[1] in _SYSTEM_NAMES:
        return f"${{{_SYSTEM_NAMES[mark[1]]}}}"
    variable = shared.get(mark[1])
    if variable is None or is_secret(mark[1], value := variable.verbatim("value")):
        return mark[0]
    return re.sub(r"^\$(\w+)$", r"${\1}", value)


def _in_order(variables: list[Fields]) -> dict[str, Fields]:
    """Those named 1, 2... are a script's arguments, so they come first. One named - holds them all."""
    named: dict[str, Fields] = {}
    for position, variable in enumerate(variables, 1):
        name = variable.text("name", "id") or str(position)
        if name == "-" or variable.word("type") == "nokvvariableexpression":
            words = re.findall(r"(?:\$\[[^]]*\]|\$\{[^}]*\}|\S)+", variable.text("value"))
            named |= {str(number): Fields({"value": word}) for number, word in enumerate(words, 1)}
        else:
            named[re.sub(r"^\$?0*(?=[1-9][0-9]*$)", "", name)] = variable
    numbers = [int(name) for name in named if _ARGUMENT.fullmatch(name)]
    return {str(number): Fields() for number in range(1, max(numbers, default=0) + 1)} | named


def _is_filled_in(value: str, known: Collection[str]) -> bool:
    """A password may begin with a dollar sign too."""
    is_bare_name = value[1:] in known or bool(_BARE_FORMAT.match(value))
    return (is_bare_name or value[1:2] in ("{", "[")) and _expression(value, known) is not None


def _expression(value: str, known: Collection[str]) -> str | None:
    """DataWorks' expressions are ours, but an export has no business reading the environment."""
    text = _BARE_FORMAT.sub(r"${\1}", value)
    if "${env:" in text:
        return None
    try:
        for part in parse_expression(text):
            if isinstance(part, Name):
                check_name(part, known)
    except UsageError:
        return None
    return text
