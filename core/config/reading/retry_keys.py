"""Warns about the keys for retries that have no effect on a node."""

from collections.abc import Iterator

from dawnline.core.common.mistakes import Mistakes
from dawnline.core.config.reading.workflow_file import NodeDraft
from dawnline.core.model.definitions import RetryReason


def warn_about_retry_keys(draft: NodeDraft, report: Mistakes) -> None:
    for key, cause in _keys_without_effect(draft):
        report.warn(draft.written.place(key), cause)


def _keys_without_effect(draft: NodeDraft) -> Iterator[tuple[str, str]]:
    """Yield each such key with its warning. Most warnings are not given for a key from `defaults`."""
    section = draft.section
    if not section.retries:
        for key in ("retry_on", "retry_backoff", "max_retry_delay"):
            if key in draft.own_keys:
                yield key, f"{key} has no effect, because {draft.name!r} has no `retries`"
        return
    retries_timeouts = RetryReason.TIMEOUT in section.retry_on
    if retries_timeouts and section.timeout is None and "retry_on" in draft.own_keys:
        yield "retry_on", f"`timeout` in retry_on has no effect, because {draft.name!r} has no `timeout`"
    if section.retry_backoff > 1 and not section.retry_delay:
        yield "retry_backoff", "retry_backoff has no effect without a `retry_delay` to multiply"
    if section.max_retry_delay is None:
        return
    if section.max_retry_delay < section.retry_delay:
        yield "max_retry_delay", "max_retry_delay is shorter than retry_delay, so every retry waits that long"
    elif section.retry_backoff == 1 and "max_retry_delay" in draft.own_keys:
        yield "max_retry_delay", "max_retry_delay has no effect without a `retry_backoff` above 1"
