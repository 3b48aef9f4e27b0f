"""Reads a node's `when` and `for_each`, and finds the results that its expressions refer to."""

from collections.abc import Iterator
from contextlib import suppress

from dawnline.core.common.errors import UsageError
from dawnline.core.common.expressions import ResultReference, all_parts
from dawnline.core.common.mistakes import Place
from dawnline.core.config.keys.workflow import NodeSection
from dawnline.core.config.reading.workflow_file import NodeDraft
from dawnline.core.model.definitions import WhenCondition


def condition_of(section: NodeSection) -> WhenCondition | None:
    when = section.when
    if when is None:
        return None
    return WhenCondition(when.value, tuple(when.texts or when.other_texts or ()), negated=when.texts is None)


def result_references(draft: NodeDraft) -> Iterator[tuple[ResultReference, Place]]:
    """Yield each `${result:...}` of the node, with the place where it is written."""
    section = draft.section
    written = draft.written
    texts = [(text, ("params", name)) for name, text in section.params.items()]
    texts += [(text, ("env", name)) for name, text in section.env.items()]
    texts += [(text, ("for_each",)) for text in section.for_each or ()]  # type: ignore[misc]
    if section.when:
        texts.append((section.when.value, ("when", "value")))
    for text, path in texts:
        if "result:" in text:
            with suppress(UsageError):  # The mistake is reported where the expression is checked.
                for part in all_parts(text):
                    if isinstance(part, ResultReference):
                        yield part, written.place(*path)
