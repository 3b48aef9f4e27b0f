"""Makes Google's credentials from the keys of a connection."""

import json
from pathlib import Path
from typing import Any

import google.auth
from google.auth import impersonated_credentials
from google.auth.credentials import AnonymousCredentials
from google.auth.exceptions import DefaultCredentialsError
from google.oauth2 import credentials as user_credentials
from google.oauth2 import service_account

from dawnline.core.connectors.bigquery.connector import BigQuerySettings
from dawnline.core.connectors.shared.warehouses.connector import existing_file
from dawnline.core.interfaces.session import DatabaseError

# The scope of Drive lets a query read a table that is stored in Google Sheets.
_SCOPES = [f"https://www.googleapis.com/auth/{name}" for name in ("bigquery", "cloud-platform", "drive")]


def load_credentials(settings: BigQuerySettings, root: Path) -> tuple[Any, str | None]:
    """Return the credentials, and their own project if they have one."""
    credentials, project = _own_credentials(settings, root)
    if isinstance(credentials, AnonymousCredentials):
        return credentials, project
    if account := settings.impersonate_service_account:
        credentials = impersonated_credentials.Credentials(credentials, account, _SCOPES)
    if settings.quota_project:
        credentials = credentials.with_quota_project(settings.quota_project)
    return credentials, project


def _own_credentials(settings: BigQuerySettings, root: Path) -> tuple[Any, str | None]:
    # A login that is empty, as from an empty variable, must not fall back to the default credentials.
    for key in ("key_file", "keyfile_json", "token", "refresh_token"):
        text = getattr(settings, key)
        if text is not None and not text.strip():
            raise DatabaseError(f"{key} is empty")
    if settings.key_file:
        path = Path(existing_file("key_file", settings.key_file, root))
        try:
            return _service_account(path.read_bytes(), f"key_file: {path}")
        except OSError as error:
            raise DatabaseError(f"key_file: cannot read {path}: {error.strerror}") from error
    if settings.keyfile_json:
        return _service_account(settings.keyfile_json, "keyfile_json")
    if settings.token:
        token = settings.token.strip()
        if not (token.isascii() and token.isprintable()):  # The HTTP library would quote it in its error.
            raise DatabaseError("token has a line break, or another character that no token has")
        return user_credentials.Credentials(token), None
    if settings.refresh_token:
        credentials = user_credentials.Credentials(
            None,
            refresh_token=settings.refresh_token.strip(),
            token_uri=settings.token_uri,
            client_id=settings.client_id,
            client_secret=settings.client_secret,
        )
        return credentials, None
    if (settings.endpoint or "").startswith("http://"):
        if settings.method == "oauth":
            raise DatabaseError("method: oauth needs an https:// endpoint, so that the login is encrypted")
        return AnonymousCredentials(), None
    try:
        return google.auth.default(scopes=_SCOPES)
    except DefaultCredentialsError as error:
        raise DatabaseError(f"the connection has no key_file or token. {error.args[0]}") from None


def _service_account(key: bytes | str, source: str) -> tuple[Any, str | None]:
    try:
        credentials = service_account.Credentials.from_service_account_info(json.loads(key), scopes=_SCOPES)
    except (ValueError, TypeError, AttributeError):  # The library's message may quote the private key.
        raise DatabaseError(f"{source} is not the JSON key of a service account") from None
    return credentials, credentials.project_id
