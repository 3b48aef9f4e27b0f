"""What the options of a database or broker URL mean for the server's certificate.

The drivers ignore a CA in several modes. Here a CA that is given is used, unless another option
turns verification off in so many words. Each function takes a URL's decoded options.
"""

from collections.abc import Mapping

_UNVERIFIED = "the server's certificate is not verified"
_POSTGRES_UNVERIFIED_MODES = ("allow", "prefer", "require")
_FALSE = ("false", "0", "no")
_MYSQL_SPELLINGS = {
    "sslmode": "ssl_mode",
    "disable": "disabled",
    "prefer": "preferred",
    "require": "required",
    "verify_full": "verify_identity",
}


def with_postgres_ca_used(options: Mapping[str, str], environ: Mapping[str, str]) -> dict[str, str]:
    """Raise the mode if there is a CA.

    With `prefer`, libpq answers a wrong certificate by connecting without TLS. With `require`,
    it verifies nothing if the CA's file is missing.
    """
    ca = options.get("sslrootcert")
    # A service file may hold a stronger mode, which an option would override.
    if not ca or ("sslmode" not in options and ("service" in options or "PGSERVICE" in environ)):
        return dict(options)
    if options.get("sslmode", environ.get("PGSSLMODE", "prefer")) in _POSTGRES_UNVERIFIED_MODES:
        return {**options, "sslmode": "verify-full" if ca == "system" else "verify-ca"}
    return dict(options)


def postgres_warning(options: Mapping[str, str], environ: Mapping[str, str]) -> str | None:
    mode = with_postgres_ca_used(options, environ).get("sslmode")
    if mode == "disable" and options.get("sslrootcert"):
        return f"{_UNVERIFIED}, because sslmode=disable turns TLS off: use sslmode=verify-full"
    if mode == "require" and environ.get("PGSSLROOTCERT"):
        return None
    if mode in _POSTGRES_UNVERIFIED_MODES:
        return f"{_UNVERIFIED} with sslmode={mode}: use sslmode=verify-full and sslrootcert=FILE"
    return None


def mysql_word(text: str) -> str:
    """Return the usual spelling of an option's name, or of a value of `ssl_mode`."""
    word = text.lower().replace("-", "_")
    return _MYSQL_SPELLINGS.get(word, word)


def mysql_warning(options: Mapping[str, str]) -> str | None:
    words = {mysql_word(key): mysql_word(text) for key, text in options.items()}
    mode = words.get("ssl_mode")
    switched_on = {key for key, word in words.items() if word not in _FALSE}
    if mode == "disabled" or "ssl_disabled" in switched_on:
        if words.get("ssl_ca"):
            return f"{_UNVERIFIED}, because TLS is turned off: use ssl_mode=verify_identity instead"
        return None
    if mode in ("verify_ca", "verify_identity") or switched_on & {"ssl_verify_cert", "ssl_verify_identity"}:
        return None
    if words.get("ssl_ca"):
        if "ssl_verify_cert" in words:
            return f"{_UNVERIFIED} with ssl_verify_cert=false: use ssl_mode=verify_identity instead"
        return None
    if mode in ("preferred", "required") or words.keys() & {"ssl_ca", "ssl_cert", "ssl_verify_cert"}:
        return f"{_UNVERIFIED}: use ssl_mode=verify_identity and ssl_ca=FILE"
    return None


def broker_verification(scheme: str, options: Mapping[str, str]) -> tuple[str, bool]:
    """Return the value of `ssl_cert_reqs`, and whether the name in the certificate is checked.

    Any `ssl_` option turns both checks on. A URL without one keeps Celery's defaults.
    """
    if not any(key.startswith("ssl_") for key in options):
        return ("required" if scheme == "amqps" else "none"), False
    requirement = options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    checks_name = options.get("ssl_check_hostname", "true").lower() not in _FALSE
    return requirement, checks_name and requirement != "none"


def broker_uses_tls(scheme: str, options: Mapping[str, str]) -> bool:
    return scheme in ("rediss", "amqps") or any(key.startswith("ssl_") for key in options)


def broker_warning(scheme: str, options: Mapping[str, str]) -> str | None:
    if not broker_uses_tls(scheme, options):
        return None
    requirement, checks_name = broker_verification(scheme, options)
    if requirement == "none":
        return f"{_UNVERIFIED}: use ssl_cert_reqs=required, and ssl_ca_certs=FILE for a private CA"
    if not checks_name and not options.get("ssl_ca_certs"):
        return f"{_UNVERIFIED} against its host name: use ssl_check_hostname=true"
    return None
