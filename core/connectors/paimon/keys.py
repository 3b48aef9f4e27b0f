"""Defines the keys of a Paimon connection."""

import re
from typing import Self

from pydantic import Field, model_validator

from dawnline.core.connectors.paimon.connector import BUCKET_WAREHOUSE
from dawnline.core.connectors.shared import key_descriptions as described
from dawnline.core.connectors.shared.warehouse_keys import AccessKeySection, Address
from dawnline.core.interfaces.connection_keys import Secret
from dawnline.core.interfaces.keys.values import Setting, Word


class PaimonSection(AccessKeySection):
    """Holds the keys of a Paimon catalog."""

    warehouse: Setting = Field(
        description="A folder, an s3:// or oss:// path, or the name of a REST catalog."
    )
    database: Setting | None = Field(None, description=described.DATABASE)
    endpoint: Address | None = Field(None, description="The address of the warehouse's bucket.")
    uri: Address | None = Field(None, description="The address of a REST catalog.")
    token: Secret | None = Field(None, description="A bearer token for the REST catalog, in place of keys.")
    # These are Paimon's own spellings, so that its options can be pasted in. The values of `metastore` and
    # `token.provider` are not passed on, because they follow from the other keys.
    metastore: Word | None = Field(None, description="rest or filesystem. It follows from `uri`.")
    token_provider: Word | None = Field(
        None, alias="token.provider", description="Paimon's own key. Its value follows from the other keys."
    )
    dlf_key: Setting | None = Field(None, alias="dlf.access-key-id", description=described.KEY_ID)
    dlf_secret: Secret | None = Field(None, alias="dlf.access-key-secret", description=described.KEY_SECRET)
    dlf_region: Setting | None = Field(None, alias="dlf.region", description="The region of DLF.")

    @model_validator(mode="after")
    def _check_catalog(self) -> Self:
        if self.metastore and self.metastore.lower() != ("rest" if self.uri else "filesystem"):
            raise ValueError("'metastore' is rest, with a 'uri', or filesystem, without one")
        if self.uri and not (self.token or self._has_access_key()):
            raise ValueError("a REST catalog needs an 'access_key' and a 'secret_key', or a 'token'")
        if not self.uri and BUCKET_WAREHOUSE.match(self.warehouse):
            if not (self.endpoint and self._has_access_key()):
                raise ValueError(
                    "a warehouse in a bucket needs an 'endpoint', an 'access_key' and a 'secret_key'"
                )
        elif not self.uri and re.match(r"(?!file:)\w+://", self.warehouse):
            raise ValueError("'warehouse' is a folder on this machine, or starts with s3:// or oss://")
        return self
