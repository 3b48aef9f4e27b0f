"""Tells pydantic how a node's task is stored, without naming any task kind."""

import json
from functools import cache
from typing import Any

from dawnline.core.model.task import Task, UnavailableTask


class StoredByKind:
    """Marks a field that holds a task. The task's `kind` chooses its dataclass.

    To parse such a field, pass a function from a kind's name to its dataclass as pydantic's `context`.
    """

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        serialization = core_schema.plain_serializer_function_ser_schema(_to_fields, when_used="unless-none")
        return core_schema.with_info_plain_validator_function(_from_fields, serialization=serialization)


class NotStored:
    """Marks a dictionary that is left out of the JSON. It is empty when it is read again."""

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        serialization = core_schema.plain_serializer_function_ser_schema(lambda _: {})
        return core_schema.no_info_plain_validator_function(lambda _: {}, serialization=serialization)


def _from_fields(fields: dict[str, Any] | None, info: Any) -> Task | None:
    if fields is None:
        return None
    task_class = info.context(fields["kind"])
    if task_class is UnavailableTask:
        return UnavailableTask(fields["kind"], fields)
    task: Task = _adapter(task_class).validator.validate_python(fields)
    return task


def _to_fields(task: Task) -> Any:
    if isinstance(task, UnavailableTask):
        return task.fields
    # This goes through JSON text, because only there does pydantic write a whole float as `300.0`.
    return json.loads(_adapter(type(task)).dump_json(task))


@cache
def _adapter(task_class: Any) -> Any:
    from pydantic import TypeAdapter  # It is slow to import, and a task's process often does not need it.

    return TypeAdapter(task_class)
