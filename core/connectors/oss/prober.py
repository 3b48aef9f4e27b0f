"""Runs checks on Alibaba Cloud OSS, through its S3-compatible API."""

import re
from dataclasses import replace
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from dawnline.core.connectors.s3 import prober as s3
from dawnline.core.connectors.shared.buckets import BucketSettings

# This finds cn-hangzhou in a host like oss-cn-hangzhou-internal.aliyuncs.com.
_REGION = re.compile(r"(?:^|\.)oss-([a-z0-9-]+?)(?:-internal)?\.")


def open_prober(settings: BucketSettings, root: Path, seconds: float) -> s3.BucketProber:
    # A missing endpoint counts as an empty one, which is refused. Otherwise the keys would go to AWS.
    endpoint = settings.endpoint or ""
    host = urlsplit(s3.endpoint_url(endpoint)).hostname or ""
    region = settings.region
    if region is None and (found := _REGION.search(host)):
        region = found[1]
    # OSS expects the bucket as a subdomain of the host. With an IP address, the bucket goes in the path.
    style = "virtual" if _allows_subdomains(host) else "path"
    as_s3 = replace(settings, endpoint=endpoint, region=region, addressing_style=style)
    return s3.open_prober(as_s3, root, seconds)


def _allows_subdomains(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return host != "localhost"
    return False
