"""Defines and validates the keys that MaxCompute and Paimon connections have in the project file."""

import re
from typing import Annotated

from pydantic import Field

from dawnline.core.common.env_references import ENV_REFERENCE, check_references
from dawnline.core.common.errors import UsageError
from dawnline.core.connectors.shared import key_descriptions as described
from dawnline.core.connectors.shared.access_keys import SECRET_NAMES, key_pair
from dawnline.core.interfaces.connection_keys import ConnectionSection, Secret
from dawnline.core.interfaces.keys.values import Setting, Word, parsed_by


def _check_address(text: str) -> str:
    if not (ENV_REFERENCE.match(text) or re.fullmatch(r"https?://[^@?\s]+", text)):
        raise UsageError("expected an address that starts with https:// or http://, with no login in it")
    return check_references(text)


Address = Annotated[Word, parsed_by(_check_address)]


class AccessKeySection(ConnectionSection):
    """Holds an access key, with a field for each spelling of its id and of its secret."""

    secret_keys = (*SECRET_NAMES, "security_token", "token")

    access_key: Secret | None = Field(None, description=described.KEY_ID)
    secret_key: Secret | None = Field(None, description=described.KEY_SECRET)
    access_id: Setting | None = Field(None, description=described.KEY_ID)
    access_key_id: Setting | None = Field(None, description=described.KEY_ID)
    access_key_secret: Secret | None = Field(None, description=described.KEY_SECRET)
    secret_access_key: Secret | None = Field(None, description=described.KEY_SECRET)
    security_token: Secret | None = Field(None, description=described.TOKEN)
    region: Setting | None = Field(None, description=described.REGION)

    def _has_access_key(self) -> bool:
        return all(key_pair(self.model_dump(exclude_none=True, by_alias=True)))
