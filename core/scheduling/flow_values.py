"""Computes what an instance needs at the moment when it starts: its values, its condition and its list."""

from collections.abc import Callable, Mapping

from dawnline.core.common.env_references import for_display, resolve_env_references
from dawnline.core.common.errors import DawnlineError, UsageError
from dawnline.core.common.expressions import ResultReference, parse_expression
from dawnline.core.common.limits import LOOP_ITEMS
from dawnline.core.common.outside_data import mark_data
from dawnline.core.model.definitions import Node
from dawnline.core.model.instance import Instance
from dawnline.core.scheduling.parameters import evaluate, fixed_values, instance_values, results_needed

_SHOWN_CHARACTERS = 80
WHEN_SKIP_WORDS = ", but it runs only when that "  # These stand in the reason of every skip by `when`.

# It returns the values of a reference, or None if its default applies. It may raise CannotStartError.
ResultSource = Callable[[ResultReference], list[str] | None]
# The results that have been read, by `value_name`. One is None if it was missing, so its default applies.
ResultsRead = dict[str, str | None]


class CannotStartError(DawnlineError):
    """Reports that an instance lacks a value that it needs. The instance fails with this text."""


class FlowValues:
    """Evaluates the expressions of one instance. Each method may raise CannotStartError."""

    def __init__(
        self,
        node: Node,
        variables: Mapping[str, str],
        instance: Instance,
        read_result: ResultSource,
        results_read: ResultsRead | None = None,
    ) -> None:
        """A result in `results_read` is not read again. Each other result is added to it when it is read."""
        self.results_read = {} if results_read is None else results_read
        self._node = node
        self._variables = variables
        self._instance = instance
        self._read_result = read_result
        self.fixed = fixed_values(node, variables, instance)

    def for_attempt(self) -> dict[str, str]:
        """Return the values of the attempt, with the results that its params and its `env` read."""
        node = self._node
        if self._instance.item is not None and node.for_each is None:
            # The task is now written to run only once, so it must not run for each item that is left.
            raise CannotStartError("a deploy removed for_each from its node; rerun the whole node")
        if not node.reads_results and self._instance.item is None:
            return self.fixed
        changing = [text for name, text in node.params.items() if name not in self.fixed]
        return self._values_for(*changing, *node.env.values())

    def when_skip(self, environment: Mapping[str, str]) -> str | None:
        """Return why `when` skips the instance, or None if it runs."""
        when = self._node.when
        if when is None:
            return None
        value = self._evaluate(when.value)
        try:
            text = resolve_env_references(value, environment)
        except UsageError as error:
            raise CannotStartError(f"when: {error}") from None
        if (text in when.texts) != when.negated:
            return None
        shown = for_display(value)  # This holds no secret, unlike `text`.
        if len(shown) > _SHOWN_CHARACTERS:
            shown = f"{shown[:_SHOWN_CHARACTERS]}..."
        found = f"{when.value} is {shown!r}" if shown != when.value else f"the value is {when.value}"
        return f"{found}{WHEN_SKIP_WORDS}{when.requirement}"

    def loop_values(self) -> list[str]:
        """Return the values of `for_each`, each only once. Empty text is not a value."""
        values: list[str] = []
        for text in self._node.for_each or ():
            found = None
            match parse_expression(text):
                case (ResultReference() as reference,):
                    found = self._read_result(reference)
            values += [for_display(self._evaluate(text))] if found is None else found
        unique = [value for value in dict.fromkeys(values) if value]
        if len(unique) > LOOP_ITEMS:
            raise CannotStartError(f"for_each has {len(unique):,} values, but the limit is {LOOP_ITEMS:,}")
        if any("\0" in value for value in unique):
            raise CannotStartError("a value of for_each holds a NUL character")
        return unique

    def _evaluate(self, text: str) -> str:
        return evaluate(text, self._values_for(text), self._instance.scheduled, self._node.timezone)

    def _values_for(self, *texts: str) -> dict[str, str]:
        """Return the instance's values. Only the results that these expressions need are read."""
        results = {}
        for reference in results_needed(self._node, texts, self.fixed):
            name = reference.value_name
            if name not in self.results_read:
                self.results_read[name] = self._single_value(reference)
            if (value := self.results_read[name]) is not None:
                results[name] = value
            elif reference.default is None:
                self._single_value(reference)  # This raises an error that says why it is missing.
                raise CannotStartError(f"{reference} was missing when the loop began")
        return instance_values(self._node, self._variables, self._instance, results)

    def _single_value(self, reference: ResultReference) -> str | None:
        values = self._read_result(reference)
        if values is not None and len(values) > 1:
            raise CannotStartError(
                f"{reference} is a list of {len(values):,} values, but one value is needed here;"
                " only for_each takes a list"
            )
        if not values and reference.default is None:
            raise CannotStartError(f"{reference} has no value: the list is empty")
        return mark_data(values[0]) if values else None
