"""Defines the keys of a Trino connection."""

from typing import Literal, Self

from pydantic import Field, model_validator

from dawnline.core.connectors.shared.warehouses.keys import WarehouseServerSection
from dawnline.core.interfaces.connection_keys import Secret
from dawnline.core.interfaces.keys.values import FilePath, Setting


class TrinoSection(WarehouseServerSection):
    """Holds the keys of a Trino cluster."""

    secret_keys = ("password", "jwt_token")

    catalog: Setting | None = Field(None, description="The default catalog. `database` means the same.")
    http_scheme: Literal["http", "https"] | None = Field(None, description="Another way to write `tls`.")
    jwt_token: Secret | None = Field(None, description="A token to log in with. Write it as ${env:NAME}.")
    client_certificate: FilePath | None = Field(None, description="A PEM certificate to log in with.")
    client_private_key: FilePath | None = Field(None, description="The PEM key of `client_certificate`.")
    kerberos_service_name: Setting | None = Field(
        None, description="Log in with the Kerberos ticket of this machine's user, to this service."
    )
    client_tags: Setting | None = Field(None, description="Tags for resource groups, with commas between.")
    timezone: Setting | None = Field(None, description="The session's time zone. Default: this machine's.")

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        for first, second in (("catalog", "database"), ("tls", "http_scheme")):
            if getattr(self, first) is not None and getattr(self, second) is not None:
                raise ValueError(f"{first!r} and {second!r} mean the same; give only one")
        if bool(self.client_certificate) != bool(self.client_private_key):
            raise ValueError("'client_certificate' and 'client_private_key' go together")
        logins = [key for key in ("password", "jwt_token", "kerberos_service_name") if getattr(self, key)]
        if len(logins) > 1:
            raise ValueError(f"{logins[0]!r} and {logins[1]!r} are two ways to log in; give only one")
        if self.password and not self.user:
            raise ValueError("'password' needs a 'user'")
        return self
