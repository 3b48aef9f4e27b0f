"""Reads a node's `when`, `for_each` and `run_if`, and reports the mistakes in them."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from dawnline.core.common.env_references import ENV_REFERENCE
from dawnline.core.common.errors import UsageError
from dawnline.core.common.expressions import ITEM, NameExpression, Part, all_parts, parse_expression
from dawnline.core.common.limits import LOOP_ITEMS
from dawnline.core.common.mistakes import Mistakes
from dawnline.core.common.typo_hints import LIST_HINT, LIST_PUNCTUATION
from dawnline.core.common.yaml_tree import YamlBlank, YamlList
from dawnline.core.config.keys.workflow import NodeSection
from dawnline.core.config.reading.settings_file import ProjectContext, check_expression
from dawnline.core.config.reading.workflow_file import NodeDraft
from dawnline.core.model.definitions import Node, RunIf, WhenCondition


def condition_of(section: NodeSection) -> WhenCondition | None:
    when = section.when
    if when is None:
        return None
    return WhenCondition(when.value, tuple(when.texts or when.other_texts or ()), negated=when.texts is None)


def check_expressions(draft: NodeDraft, context: ProjectContext, report: Mistakes) -> None:
    """Check the expressions in `params`, `env`, `when` and `for_each`."""
    section = draft.section
    value_lengths = dict(context.value_lengths)
    if section.for_each is not None:
        value_lengths[ITEM] = 0
    for name, text in section.params.items():
        value_lengths[name] = check_expression(draft.written, ("params", name), text, value_lengths, report)
    for name, text in section.env.items():
        check_expression(draft.written, ("env", name), text, value_lengths, report)
    for key in ("when", "for_each"):
        # For other keys a blank means the default. Here it would silently run the task, or run it only once.
        if key in draft.own_keys and isinstance(draft.written.get(key), YamlBlank):
            report.add(draft.written.place(key), f"{key}: needs a value")
    if section.when or section.for_each is not None:
        _FlowKeyChecker(draft, context.settings.variables, value_lengths, report).check()


def warn_about_run_if(draft: NodeDraft, node: Node, report: Mistakes) -> None:
    """Warn about a rule for parents in a node that has none. The node must have its edges."""
    if node.after or node.run_if is RunIf.ALL_SUCCEEDED or report.mistakes:
        return
    # A rule in `defaults` is meant for the nodes that have parents.
    if "run_if" in draft.own_keys or node.run_if is RunIf.ANY_FAILED:
        text = f"run_if: {node.run_if} is about parents, but {node.name!r} has none; name them in `after`"
        report.warn(draft.written.place("run_if"), text)


def valid_parts(text: str) -> list[Part]:
    """Return the parts of an expression. A malformed one has none, as `check_expression` reports it."""
    with suppress(UsageError):
        return list(all_parts(text))
    return []


class _FlowKeyChecker:
    """Checks the `when` and the `for_each` of one node."""

    def __init__(
        self,
        draft: NodeDraft,
        variables: Mapping[str, str],
        value_lengths: Mapping[str, int],
        report: Mistakes,
    ) -> None:
        self._draft = draft
        self._section = draft.section
        self._written = draft.written
        self._definitions = {**variables, **draft.section.params}
        self._value_lengths = value_lengths
        self._report = report

    def check(self) -> None:
        if when := condition_of(self._section):
            self._check_when(when)
        if self._section.for_each is not None:
            self._check_loop()
            self._check_list(self._section.for_each)

    def _check_when(self, when: WhenCondition) -> None:
        self._check_value(("when", "value"), when.value)
        if "$" not in when.value:
            self._report.warn(
                self._written.place("when", "value"),
                "when.value is plain text, so the outcome is always the same;"
                " write a parameter as ${name}, and a result as ${result:NODE:NAME}",
            )
        key = "is_not" if when.negated else "is"
        place = self._written.place("when", key)
        if any("${" in text or "$[" in text for text in when.texts):
            self._report.warn(place, f"when.{key} is compared as plain text; only `value` is an expression")
        elif _is_list_without_brackets(self._written["when"][key]) and not self._is_quoted("when", key):
            self._report.warn(place, f"when.{key} is one text with a comma in it{LIST_HINT}")

    def _is_quoted(self, section: str, key: str) -> bool:
        return bool(self._written[section].sources[key].style)

    def _check_loop(self) -> None:
        if not self._draft.task_keys:
            cause = f"for_each needs a task to repeat, but {self._draft.name!r} is a virtual node"
            self._report.add(self._written.place("for_each"), cause)
        for key, names in (("params", self._section.params), ("env", self._section.env)):
            if ITEM in names:
                cause = f"{key}.{ITEM}: in a node with for_each, $item is the loop's value; use another name"
                self._report.add(self._written.place(key, ITEM), cause)

    def _check_list(self, texts: list[str]) -> None:
        place = self._written.place("for_each")
        if len(texts) > LOOP_ITEMS:
            self._report.add(place, f"for_each has {len(texts):,} values, but the limit is {LOOP_ITEMS:,}")
            return
        if _is_list_without_brackets(self._written["for_each"]):
            self._report.add(place, f"for_each is one text with a comma in it{LIST_HINT}")
        elif not isinstance(self._written["for_each"], YamlList) and not texts[0].strip():
            self._report.add(place, "for_each: needs a value")
        for position, text in enumerate(texts):
            self._check_value(("for_each", position), text)
            own_texts = (part for part in self._parts_reached(text) if isinstance(part, str))
            if secret := next(filter(None, map(ENV_REFERENCE.search, own_texts)), None):
                cause = f"for_each cannot use {secret[0]}, because items are stored and shown"
                self._report.add(self._written.place("for_each", position), cause)

    def _check_value(self, path: tuple[str, str | int], text: str) -> None:
        """Check an expression that is evaluated once for the whole node, when no item exists yet."""
        if "$" not in text:
            return
        is_loop = self._section.for_each is not None
        names = {part.name for part in self._parts_reached(text) if isinstance(part, NameExpression)}
        if ITEM in names and is_loop:
            cause = f"{path[0]} cannot use $item, even through a param: it is read before there are items"
        elif ITEM in names and ITEM not in self._definitions:
            cause = f"{path[0]} cannot use $item: only the task of a node with for_each has one"
        else:
            check_expression(self._written, path, text, self._value_lengths, self._report)
            return
        self._report.add(self._written.place(*path), cause)

    def _parts_reached(self, text: str) -> Iterator[Part]:
        """Yield the parts of an expression, and those of each param and variable that it uses."""
        visited = set()
        pending = [text]
        while pending:
            for part in valid_parts(pending.pop()):
                yield part
                if isinstance(part, NameExpression) and part.name not in visited:
                    visited.add(part.name)
                    pending.append(self._definitions.get(part.name, ""))


def _is_list_without_brackets(written: object) -> bool:
    """Return whether the value is text such as `eu, us`. A comma inside an expression does not count."""
    if not isinstance(written, str):
        return False
    with suppress(UsageError):
        return any(
            isinstance(part, str) and LIST_PUNCTUATION.search(part) for part in parse_expression(written)
        )
    return False
