"""What every part of a project file has in common."""

from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, model_validator

from dawnline.core.project.yaml_tree import Blank


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    # An empty value elsewhere means the default; here it would quietly change what runs.
    never_blank: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @model_validator(mode="before")
    @classmethod
    def _read_blanks(cls, written: Any) -> Any:
        if isinstance(written, Blank):
            return {}
        if not isinstance(written, dict) or Blank not in map(type, written.values()):
            return written
        optional = set(cls.keys()).difference(cls.never_blank)
        return {
            key: "" if isinstance(value, Blank) else value
            for key, value in written.items()
            if not (isinstance(value, Blank) and key in optional)
        }
