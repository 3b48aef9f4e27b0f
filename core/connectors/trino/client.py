"""Sets up the driver's HTTP client from a connection's settings."""

import getpass
import string
import warnings
from pathlib import Path
from typing import Any
from urllib.parse import quote

import requests
from trino import auth
from trino.client import ClientSession, TrinoRequest

from dawnline.core.connectors.shared.database_servers import CONNECT_SECONDS
from dawnline.core.connectors.shared.warehouses.connector import existing_file
from dawnline.core.connectors.shared.warehouses.session import query_tag
from dawnline.core.connectors.trino.connector import TrinoSettings
from dawnline.core.interfaces.session import DatabaseError

NO_TRANSACTION = "NONE"  # This id tells the server that the client can handle START TRANSACTION.


class _TrinoHttpSession(requests.Session):
    def merge_environment_settings(self, *arguments: Any, **options: Any) -> Any:
        """Let `ca_file` and `verify` win over a variable such as REQUESTS_CA_BUNDLE."""
        merged = super().merge_environment_settings(*arguments, **options)
        if self.verify is not True:
            merged["verify"] = self.verify
        return merged


def new_client_session(settings: TrinoSettings) -> ClientSession:
    """Return the state that the client sends with each statement, such as the current schema."""
    tag = quote(query_tag(), safe=string.punctuation)  # A header holds only ASCII.
    tags = [each.strip() for each in (settings.client_tags or "").split(",") if each.strip()]
    # With a token, a certificate or a ticket, the server knows who the user is.
    user: Any = settings.user or (None if settings.has_login else getpass.getuser())
    try:
        return ClientSession(
            user=user,
            catalog=settings.catalog or settings.database,
            schema=settings.schema,
            source=tag if tag == "dawnline" else f"dawnline {tag}",
            transaction_id=NO_TRANSACTION,
            client_tags=tags,
            timezone=settings.timezone,
        )
    except (KeyError, ValueError):
        raise DatabaseError("timezone: the zone is not known; write it like Europe/Berlin") from None


def open_http(settings: TrinoSettings, root: Path) -> requests.Session:
    if settings.has_login and not settings.uses_tls:
        raise DatabaseError("Trino takes a login only over TLS, so the login was not sent: set tls: true")
    http = _TrinoHttpSession()
    http.verify = settings.ca_path(root) or settings.verify
    if not settings.verify:  # `validate` has warned, so each request need not.
        warnings.filterwarnings("ignore", message="Unverified HTTPS request")
    if settings.client_certificate and settings.client_private_key:
        http.cert = (
            existing_file("client_certificate", settings.client_certificate, root),
            existing_file("client_private_key", settings.client_private_key, root),
        )
    if settings.password:
        auth.BasicAuthentication(settings.user or "", settings.password).set_http_session(http)
    elif settings.jwt_token:
        auth.JWTAuthentication(settings.jwt_token.strip()).set_http_session(http)
    elif settings.kerberos_service_name:
        try:
            auth.KerberosAuthentication(service_name=settings.kerberos_service_name).set_http_session(http)
        except RuntimeError:
            raise DatabaseError("Kerberos needs one more package: pip install 'trino[kerberos]'") from None
    return http


def new_request(
    settings: TrinoSettings, state: ClientSession, http: requests.Session, seconds: float
) -> TrinoRequest:
    """Return the driver's object that sends statements. It makes one try, of at most `seconds`."""
    return TrinoRequest(
        host=f"[{settings.host.strip('[]')}]" if ":" in settings.host else settings.host,
        port=settings.port or (443 if settings.uses_tls else 8080),
        client_session=state,
        http_session=http,
        http_scheme="https" if settings.uses_tls else "http",
        max_attempts=1,
        request_timeout=(min(seconds, CONNECT_SECONDS), seconds),
    )
