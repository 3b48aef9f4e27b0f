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


def mysql_word(text: str) -> str:
    """Return the usual spelling of an option's name, or of a value of `ssl_mode`."""
    word = text.lower().replace("-", "_")
    return _SPELLINGS.get(word, word)


def mysql_warning(options: Mapping[str, str]) -> str | None:
    """Return a warning if the options ask for TLS, but the certificate is not verified."""
    words = {mysql_word(key): mysql_word(text) for key, text in options.items()}
    mode = words.get("ssl_mode")
    switched_on = {key for key, word in words.items() if word not in FALSE_WORDS}
    if mode == "disabled" or "ssl_disabled" in switched_on:
        if words.get("ssl_ca"):
            return f"{UNVERIFIED}, because TLS is turned off: use ssl_mode=verify_identity instead"
        return None
    if mode in ("verify_ca", "verify_identity") or switched_on & {"ssl_verify_cert", "ssl_verify_identity"}:
        return None
    if words.get("ssl_ca"):
        if "ssl_verify_cert" in words:
            return f"{UNVERIFIED} with ssl_verify_cert=false: use ssl_mode=verify_identity instead"
        return None
    if mode in ("preferred", "required") or words.keys() & {"ssl_ca", "ssl_cert", "ssl_verify_cert"}:
        return f"{UNVERIFIED}: use ssl_mode=verify_identity and ssl_ca=FILE"
    return None
