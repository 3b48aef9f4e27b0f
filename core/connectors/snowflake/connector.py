"""Registers the connection type `snowflake`."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from dawnline.core.connectors.shared.warehouses.connector import WarehouseConnector

_KEY_PAIR = ("private_key_file", "private_key")
# For each authenticator that needs no browser and no prompt, these keys can hold the credential.
_CREDENTIAL_KEYS = {
    "snowflake": ("password", *_KEY_PAIR),
    "snowflake_jwt": _KEY_PAIR,
    "oauth": ("token",),
    "programmatic_access_token": ("token",),
}
_ALL_CREDENTIAL_KEYS = ("password", *_KEY_PAIR, "token")


@dataclass(frozen=True, repr=False, kw_only=True)
class SnowflakeSettings:
    """Holds the resolved keys of a Snowflake connection."""

    account: str
    user: str | None = None
    password: str | None = None
    private_key_file: str | None = None
    private_key: str | None = None
    private_key_passphrase: str | None = None
    private_key_file_pwd: str | None = None
    token: str | None = None
    authenticator: str = "snowflake"
    role: str | None = None
    warehouse: str | None = None
    database: str | None = None
    schema: str | None = None
    host: str | None = None
    port: int | None = None
    protocol: str = "https"


def login_mistake(authenticator: str, given_keys: Collection[str]) -> str | None:
    """Return the reason why these keys do not make a login, or None if they do."""
    method = authenticator.lower()
    allowed = ("password",) if method.startswith("https://") else _CREDENTIAL_KEYS.get(method)
    if allowed is None:
        choices = ", ".join(_CREDENTIAL_KEYS)
        return f"a task cannot use a browser or a prompt, so 'authenticator' must be {choices} or an Okta URL"
    given = [key for key in _ALL_CREDENTIAL_KEYS if key in given_keys]
    if len(given) > 1:
        return f"give either {given[0]!r} or {given[1]!r}, not both"
    if given == ["token"] and "token" not in allowed:
        return "a 'token' needs authenticator: oauth, or authenticator: programmatic_access_token"
    if not given or given[0] not in allowed:
        return f"the connection needs a {' or a '.join(map(repr, allowed))}"
    if given != ["token"] and "user" not in given_keys:
        return "the connection needs a 'user'"
    return None


class SnowflakeConnector(WarehouseConnector[SnowflakeSettings]):
    """Connects to Snowflake. It is not fork safe, because importing its driver starts threads."""

    name = "snowflake"
    settings_class = SnowflakeSettings
    keys_path = f"{__package__}.keys:SnowflakeSection"
    prober_path = f"{__package__}.prober:open_prober"
    session_path = f"{__package__}.session:connect"
    dialect_path = f"{__package__}.dialect:DIALECT"
    compare_side_path = f"{__package__}.compare_side:SnowflakeSide"

    def database_name(self, stored: Mapping[str, str]) -> str | None:
        return stored.get("database", "").strip('"') or None

    def default_schema(self, stored: Mapping[str, str]) -> str | None:
        return stored.get("schema", "public").strip('"')

    def target(self, settings: Mapping[str, str], root: Path) -> object:
        """The role and the virtual warehouse do not change which tables a name means."""
        return tuple(
            settings.get(key, "").lower() for key in ("account", "host", "port", "database", "schema")
        )


CONNECTOR = SnowflakeConnector()
