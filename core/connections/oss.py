"""Alibaba Cloud OSS, through its S3-compatible API."""

import re
from collections.abc import Mapping
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from dawnline.core.connections import s3

_REGION = re.compile(r"(?:^|\.)oss-([a-z0-9-]+?)(?:-internal)?\.")


def open_prober(settings: Mapping[str, str], root: Path, seconds: float) -> s3.BucketProber:
    host = urlsplit(s3.endpoint_url(settings["endpoint"])).hostname or ""
    implied = {"region": found[1]} if (found := _REGION.search(host)) else {}
    style = "virtual" if _has_subdomains(host) else "path"
    return s3.open_prober({**implied, **settings, "addressing_style": style}, root, seconds)


def _has_subdomains(host: str) -> bool:
    """OSS takes the bucket only as a part of the host's name, which an address cannot carry."""
    try:
        ip_address(host)
    except ValueError:
        return host != "localhost"
    return False
