"""Declares the keys of an entry of `environments`: its own three, and the settings that it may change."""

from copy import copy
from typing import Annotated, Any

from pydantic import Field, create_model

from dawnline.core.config.keys.settings import SettingsFile
from dawnline.core.interfaces.keys.forms import WrittenAs
from dawnline.core.interfaces.keys.section import Section
from dawnline.core.interfaces.keys.values import Word

# An entry may give only some keys of a connection or a baseline, so an editor cannot check them alone.
_PARTIAL_KEYS = ("connections", "baselines", "channels", "owners")


class _EntryFlags(Section):
    """Holds the keys of an entry that are not settings."""

    default: bool = Field(
        default=False, description="It keeps the existing state, and applies when no environment is named."
    )
    protected: bool = Field(default=False, description="A deploy refuses uncommitted edits unless forced.")
    renamed_from: Word | None = Field(default=None, description="Its earlier name, whose state it keeps.")


def _optional_settings() -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, original in SettingsFile.model_fields.items():
        if key in _PARTIAL_KEYS:
            fields[key] = (dict[str, Any], Field(default_factory=dict, description=original.description))
        elif original.is_required():
            fields[key] = (original.rebuild_annotation(), Field(None, description=original.description))
        elif key != "environments":
            fields[key] = (original.annotation, copy(original))
    return fields


EnvironmentSection = create_model("EnvironmentSection", __base__=_EntryFlags, **_optional_settings())


class WrittenSettingsFile(SettingsFile):
    """Describes dawnline.yaml for editors. The loader merges an entry first, and then uses SettingsFile."""

    environments: Annotated[dict[str, Any], WrittenAs(dict[str, EnvironmentSection])] = Field(
        default_factory=dict, description=SettingsFile.model_fields["environments"].description
    )
