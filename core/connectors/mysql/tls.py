"""Works out whether the options of a MySQL URL verify the server's certificate."""

from collections.abc import Mapping

from dawnline.core.config.tls import FALSE_WORDS, UNVERIFIED

_SPELLINGS = {
    "sslmode": "ssl_mode",
    "disable": "disabled",
    "prefer": "preferred",
    "require": "required",
    "verify_full": "verify_identity",
}


def normal_spelling(text: str) -> str:
    """Return the usual spelling of an option's name, or of a value of `ssl_mode`.

    For example, `sslmode` becomes `ssl_mode`, and `VERIFY-FULL` becomes `verify_identity`.
    """
    word = text.lower().replace("-", "_")
    return _SPELLINGS.get(word, word)


def unverified_certificate_warning(options: Mapping[str, str]) -> str | None:
    """Return a warning if the options ask for TLS, but the certificate is not verified."""
    values = {normal_spelling(key): normal_spelling(text) for key, text in options.items()}
    mode = values.get("ssl_mode")
    switched_on = {key for key, value in values.items() if value not in FALSE_WORDS}
    if mode == "disabled" or "ssl_disabled" in switched_on:
        if values.get("ssl_ca"):
            return f"{UNVERIFIED}, because TLS is turned off: use ssl_mode=verify_identity instead"
        return None
    if mode in ("verify_ca", "verify_identity") or switched_on & {"ssl_verify_cert", "ssl_verify_identity"}:
        return None
    if values.get("ssl_ca"):
        if "ssl_verify_cert" in values:
            return f"{UNVERIFIED} with ssl_verify_cert=false: use ssl_mode=verify_identity instead"
        return None
    if mode in ("preferred", "required") or values.keys() & {"ssl_ca", "ssl_cert", "ssl_verify_cert"}:
        return f"{UNVERIFIED}: use ssl_mode=verify_identity and ssl_ca=FILE"
    return None
