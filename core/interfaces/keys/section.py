"""Defines the base class of every group of keys in a project file."""

from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, model_validator

from dawnline.core.common.yaml_tree import YamlBlank


class Section(BaseModel):
    """Declares a group of keys. An unknown key is a mistake, and a blank value means the default."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    # A blank value of these keys does not mean the default, because that would silently change what runs.
    never_blank: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @model_validator(mode="before")
    @classmethod
    def _read_blanks(cls, written: Any) -> Any:
        """Remove each optional key that is blank, so its default applies. Other blanks become empty text."""
        if isinstance(written, YamlBlank):
            return {}
        if not isinstance(written, dict) or YamlBlank not in map(type, written.values()):
            return written
        optional = set(cls.keys()).difference(cls.never_blank)
        return {
            key: "" if isinstance(value, YamlBlank) else value
            for key, value in written.items()
            if not (isinstance(value, YamlBlank) and key in optional)
        }
