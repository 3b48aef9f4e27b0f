"""Defines the keys of a MaxCompute connection."""

from typing import Self

from pydantic import Field, model_validator

from dawnline.core.connectors.shared import key_descriptions as described
from dawnline.core.connectors.shared.warehouse_keys import AccessKeySection, Address
from dawnline.core.interfaces.keys.values import Setting


class MaxComputeSection(AccessKeySection):
    """Holds the keys of a MaxCompute project."""

    endpoint: Address = Field(description=described.ENDPOINT)
    project: Setting = Field(description="The MaxCompute project.")
    default_schema: Setting | None = Field(None, alias="schema", description="The default schema.")
    quota: Setting | None = Field(None, description="The quota that queries use.")

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        if not self._has_access_key():
            raise ValueError("the connection needs an 'access_key' and a 'secret_key'")
        return self
