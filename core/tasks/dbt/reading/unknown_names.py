"""Finds the unknown macros and vars in a model. dbt itself finds them only when it runs the model.

Only an expression that always runs is checked, so a mistake here is certain.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from dawnline.core.common.names import unknown_name_message

# These are the functions that Jinja and dbt give a model. A later dbt may have more, and is not checked.
_NEWEST_KNOWN_DBT = (1, 11)
_FUNCTIONS = frozenset(
    """adapter_macro config cycler debug dict diff_of_two_dicts env_var fromjson fromyaml function joiner
    lipsum load_agate_table load_result local_md5 log metric namespace not print range ref render return set
    set_strict source store_raw_result store_result submit_python_job tojson toyaml try_or_compiler_error var
    write zip zip_strict""".split()  # noqa: SIM905
)
_TAG = re.compile(
    r"\{#.*?#\}|\{%-?\s*raw\s*-?%\}.*?endraw"
    r"|\{%[-+]?\s*(?P<statement>\w+).*?%\}"
    r"|\{\{-?\s*(?P<expression>.*?)\s*-?\}\}",
    re.DOTALL,
)
_CONDITIONAL_BLOCKS = ("if", "for", "macro", "call")
_CONDITION = re.compile(r"\b(?:if|or|and)\b")
_CALL = re.compile(r"(?:(?P<package>\w+)\.)?(?P<name>\w+)\s*\(")
_VAR = re.compile(r"""var\(\s*['"](\w+)['"]\s*\)""")


class NameChecker:
    """Checks the Jinja of the models of one project."""

    def __init__(self, manifest: Mapping[str, Any], packages: Collection[str], var_definitions: str) -> None:
        """`var_definitions` is the text of every place that may define a var."""
        version = tuple(map(int, re.findall(r"\d+", manifest["metadata"]["dbt_version"])[:2]))
        self._is_known_dbt = version <= _NEWEST_KNOWN_DBT
        self._macros = {(each["package_name"], each["name"]) for each in manifest["macros"].values()}
        self._macro_names = {name for _, name in self._macros}
        self._packages = packages
        self._vars = set(re.findall(r"""(\w+)['"]?\s*:""", var_definitions))

    def mistakes_in(self, code: str) -> Iterator[tuple[int, str]]:
        """Yield the line and the cause of each mistake."""
        depth = 0
        statements = ""
        for tag in _TAG.finditer(code) if self._is_known_dbt else ():
            if statement := tag["statement"]:
                statements += tag[0]
                if statement.removeprefix("end") in _CONDITIONAL_BLOCKS:
                    depth += -1 if statement.startswith("end") else 1
            elif tag["expression"] and not depth and (cause := self._cause(tag["expression"], statements)):
                yield code.count("\n", 0, tag.start()) + 1, cause

    def _cause(self, expression: str, statements: str) -> str | None:
        """`statements` are those before the expression. They may define any name that they have."""
        call = _CALL.match(expression)
        if call is None or _CONDITION.search(expression):
            return None
        package, name = call.groups()
        if re.search(rf"\b{package or name}\b\s*[=,(]", statements) and name != "var":
            return None
        if package:
            is_missing = package in self._packages and (package, name) not in self._macros
            return f"the package {package} has no macro {name!r}" if is_missing else None
        if name not in _FUNCTIONS and name not in self._macro_names:
            return unknown_name_message("macro", name, self._macro_names)
        if (var := _VAR.match(expression)) and var[1] not in self._vars:
            return f"the var {var[1]!r} has no value; give it under `vars`, or give it a default"
        return None
