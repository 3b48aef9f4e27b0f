"""Converts a Paimon connection's settings to pypaimon's options, and sets the library's time limits."""

from pathlib import Path

from pyarrow.fs import AwsStandardS3RetryStrategy
from pypaimon.api.client import HttpClient
from pypaimon.filesystem.pyarrow_file_io import PyArrowFileIO

from dawnline.core.common.home_folder import expand_home
from dawnline.core.connectors.paimon.connector import BUCKET_WAREHOUSE, PaimonSettings
from dawnline.core.connectors.shared.private_names import require_private_names
from dawnline.core.interfaces.prober import ProbeError


def catalog_options(settings: PaimonSettings, root: Path, seconds: float) -> dict[str, str]:
    """Return the options for a catalog whose requests each take at most `seconds`."""
    if settings.uri is not None:
        _limit_rest_requests(seconds)
        options = _rest_options(settings)
    elif BUCKET_WAREHOUSE.match(settings.warehouse):
        _limit_bucket_requests(seconds)
        options = _bucket_options(settings)
    else:
        folder = root / expand_home(settings.warehouse.removeprefix("file://").removeprefix("file:"))
        return {"warehouse": str(folder.absolute())}
    given = {name: text for name, text in options.items() if text}
    return given | {"warehouse": settings.warehouse}


def _rest_options(settings: PaimonSettings) -> dict[str, str | None]:
    return {
        "metastore": "rest",
        "uri": settings.uri,
        "token.provider": "dlf" if settings.access_key else "bear",  # Paimon spells "bearer" this way.
        "token": settings.token,
        "dlf.access-key-id": settings.access_key,
        "dlf.access-key-secret": settings.secret_key,
        "dlf.security-token": settings.security_token,
        "dlf.region": settings.region or settings.dlf_region,
    }


def _bucket_options(settings: PaimonSettings) -> dict[str, str | None]:
    if not (settings.access_key and settings.secret_key and settings.endpoint):
        # For an empty value, the client would look for other credentials on this machine.
        raise ProbeError("a warehouse in a bucket needs an endpoint, an access_key and a secret_key")
    prefix = "fs.oss" if settings.warehouse.startswith("oss:") else "fs.s3"
    return {
        f"{prefix}.endpoint": settings.endpoint,
        f"{prefix}.region": "us-east-1" if settings.region is None else settings.region,
        f"{prefix}.accessKeyId": settings.access_key,
        f"{prefix}.accessKeySecret": settings.secret_key,
        f"{prefix}.securityToken": settings.security_token,
        "fs.s3.path-style-access": "true",
        "fs.oss.impl": "legacy",  # This selects the S3 API, whether or not JindoSDK is installed.
    }


def _limit_rest_requests(seconds: float) -> None:
    """Patch the REST client, which has no options for its time limits and retries."""
    limits = {"_CONNECT_TIMEOUT_SECONDS": seconds, "_READ_TIMEOUT_SECONDS": seconds, "_MAX_RETRIES": 0}
    require_private_names("pypaimon", HttpClient, *limits)
    for name, value in limits.items():
        setattr(HttpClient, name, value)


def _limit_bucket_requests(seconds: float) -> None:
    """Patch the bucket client, which has no options for its time limits and retries."""
    require_private_names("pypaimon", PyArrowFileIO, "_create_s3_retry_config")
    PyArrowFileIO._create_s3_retry_config = lambda _: {
        "request_timeout": seconds,
        "connect_timeout": seconds,
        "retry_strategy": AwsStandardS3RetryStrategy(max_attempts=1),
    }
