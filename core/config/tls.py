"""Works out whether the options of a PostgreSQL or broker URL verify the server's certificate.

In several modes, the drivers ignore the certificate authority (CA) that the user gave. Dawnline uses it,
unless another option explicitly turns verification off. Each function takes a URL's decoded options.
"""

from collections.abc import Mapping

UNVERIFIED = "the server's certificate is not verified"
_POSTGRES_UNVERIFIED_MODES = ("allow", "prefer", "require")
FALSE_WORDS = ("false", "0", "no")  # the values that turn off an option in a URL


def with_postgres_ca_used(options: Mapping[str, str], environ: Mapping[str, str]) -> dict[str, str]:
    """Return the options with a stricter `sslmode` if there is a CA.

    With `prefer`, libpq connects without TLS if the certificate is wrong. With `require`,
    it verifies nothing if the CA's file is missing.
    """
    ca = options.get("sslrootcert")
    # A service file may hold a stronger mode, which an option would override.
    uses_service_file = "service" in options or "PGSERVICE" in environ
    if not ca or (uses_service_file and "sslmode" not in options):
        return dict(options)
    if options.get("sslmode", environ.get("PGSSLMODE", "prefer")) in _POSTGRES_UNVERIFIED_MODES:
        return {**options, "sslmode": "verify-full" if ca == "system" else "verify-ca"}
    return dict(options)


def postgres_warning(options: Mapping[str, str], environ: Mapping[str, str]) -> str | None:
    mode = with_postgres_ca_used(options, environ).get("sslmode")
    if mode == "disable" and options.get("sslrootcert"):
        return f"{UNVERIFIED}, because sslmode=disable turns TLS off: use sslmode=verify-full"
    if mode == "require" and environ.get("PGSSLROOTCERT"):
        return None
    if mode in _POSTGRES_UNVERIFIED_MODES:
        return f"{UNVERIFIED} with sslmode={mode}: use sslmode=verify-full and sslrootcert=FILE"
    return None


def broker_verification(scheme: str, options: Mapping[str, str]) -> tuple[str, bool]:
    """Return the value of `ssl_cert_reqs`, and whether the name in the certificate is checked.

    Any `ssl_` option turns both checks on. A URL without one keeps Celery's defaults.
    """
    if not any(key.startswith("ssl_") for key in options):
        return ("required" if scheme == "amqps" else "none"), False
    requirement = options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    checks_name = options.get("ssl_check_hostname", "true").lower() not in FALSE_WORDS
    return requirement, checks_name and requirement != "none"


def broker_uses_tls(scheme: str, options: Mapping[str, str]) -> bool:
    return scheme in ("rediss", "amqps") or any(key.startswith("ssl_") for key in options)


def broker_warning(scheme: str, options: Mapping[str, str]) -> str | None:
    if not broker_uses_tls(scheme, options):
        return None
    requirement, checks_name = broker_verification(scheme, options)
    if requirement == "none":
        return f"{UNVERIFIED}: use ssl_cert_reqs=required, and ssl_ca_certs=FILE for a private CA"
    if not checks_name and not options.get("ssl_ca_certs"):
        return f"{UNVERIFIED} against its host name: use ssl_check_hostname=true"
    return None
