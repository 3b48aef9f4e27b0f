"""Turns the `ssl_` options of a broker's URL into the settings of its driver."""

import os
import ssl
from typing import Any
from urllib.parse import urlencode, urlsplit

from dawnline.core.common.errors import UsageError
from dawnline.core.common.names import unknown_name_message
from dawnline.core.common.urls import split_options
from dawnline.core.config.tls import broker_uses_tls, broker_verification

_REQUIREMENTS = {"none": ssl.CERT_NONE, "optional": ssl.CERT_OPTIONAL, "required": ssl.CERT_REQUIRED}
_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_AMQP_OPTIONS = (*_FILES, "ssl_cert_reqs", "ssl_check_hostname")


def split_tls_settings(url: str) -> tuple[str, dict[str, Any] | None]:
    """Return the URL without its TLS options, and the value for Celery's `broker_use_ssl`."""
    scheme = url.partition("://")[0]
    address, options = split_options(url)
    if not broker_uses_tls(scheme, options):
        return url, None
    requirement, checks_hostname = broker_verification(scheme, options)
    if requirement not in _REQUIREMENTS:
        raise UsageError("executor.broker: ssl_cert_reqs must be required, optional or none")
    for key in _FILES:
        if key in options and not os.path.exists(options[key]):
            raise UsageError(f"executor.broker: {key}: there is no file {options[key]}")
    if other_options := {key: text for key, text in options.items() if not key.startswith("ssl")}:
        address += f"?{urlencode(other_options)}"
    tls_options = {key: text for key, text in options.items() if key.startswith("ssl_")}
    if scheme.startswith("redis"):
        return address, tls_options | {
            "ssl_cert_reqs": _REQUIREMENTS[requirement],
            "ssl_check_hostname": checks_hostname,
        }
    settings = _amqp_files(tls_options) | {"cert_reqs": _REQUIREMENTS[requirement]}
    if checks_hostname:
        settings["server_hostname"] = urlsplit(address).hostname  # Without this, the driver checks no name.
    return address, settings


def _amqp_files(tls_options: dict[str, str]) -> dict[str, Any]:
    """Return the paths of the TLS files under the AMQP driver's names. Refuse an unknown option."""
    for key in tls_options:
        if key not in _AMQP_OPTIONS:
            raise UsageError(f"executor.broker: {unknown_name_message('option', key, _AMQP_OPTIONS)}")
    return {key.removeprefix("ssl_"): tls_options[key] for key in _FILES if key in tls_options}
