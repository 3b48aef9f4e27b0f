"""Reads the code that an attempt has really run, such as dbt's compiled SQL, from the end of its log."""

import os

from dawnline.core.common.limits import MEGABYTE
from dawnline.core.interfaces.task_kind import SourceText, task_kind
from dawnline.core.model.states import FINISHED
from dawnline.core.workspace.views import InstanceDetail


def logged_code(detail: InstanceDetail) -> list[SourceText]:
    """Return the code of the last attempt, once the instance has finished. Only the log's end is read."""
    kind = task_kind(detail.node.kind)
    instance = detail.instance
    if not kind.logs_code or not detail.attempts or instance.state not in FINISHED or instance.dry_run:
        return []
    attempt = detail.attempts[-1]
    if attempt.log is None:
        return []
    attempt.fetch()
    try:
        with attempt.log.open("rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - MEGABYTE))
            log_end = file.read(MEGABYTE)
    except OSError:  # Retention may have deleted the log.
        return []
    return kind.code_in_log(log_end.decode(errors="replace"))
