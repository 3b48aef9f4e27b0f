"""Runs checks on a bucket that has the S3 API."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, EndpointConnectionError

from dawnline.core.common.home_folder import expand_home
from dawnline.core.connectors.shared.buckets import BucketSettings
from dawnline.core.connectors.shared.file_probes import FoundFile, digest, result_for_path
from dawnline.core.interfaces.prober import ProbeError, ProbeResult, ProbeTarget

_PAGE_SIZE = 1000


class BucketProber:
    """Probes the objects and prefixes of one bucket.

    It lists objects instead of asking for one, because a HEAD request gives the same answer for a missing
    object and for a missing bucket.
    """

    def __init__(self, client: Any, bucket: str) -> None:
        self._client = client
        self._bucket = bucket

    def probe(self, target: ProbeTarget) -> ProbeResult:
        if "://" in (target.path or ""):
            raise ProbeError("a path in an object store has no scheme or bucket: write it like landing/a.csv")
        key = (target.path or "").lstrip("/")
        with self._as_probe_error():
            if not key:  # The path is the top of the bucket.
                found: FoundFile | None = self._found_folder(key, target.watch)
            elif not key.endswith("/"):  # The check waits for a file.
                found = self._find_file(key)
                if found is None and self._first_key(f"{key}/"):
                    found = FoundFile(is_folder=True)
            elif (first := self._first_key(key)) is None:  # There is no such folder, but maybe a file.
                found = self._find_file(key.removesuffix("/"))
            elif target.folder_object and first != key:  # No object has the folder's own key.
                return ProbeResult(False, "objects under the prefix, but no folder object")
            else:
                found = self._found_folder(key, target.watch)
        if found is None and key.startswith(f"{self._bucket}/"):
            return ProbeResult(
                False, "not there; a path starts inside the bucket, so leave out the bucket's name"
            )
        return result_for_path(target, found)

    def test(self) -> str:
        with self._as_probe_error():
            self._first_key("")
        return f"the bucket {self._bucket} at {self._client.meta.endpoint_url}"

    def close(self) -> None:
        self._client.close()

    def _find_file(self, key: str) -> FoundFile | None:
        try:
            entry = next(self._objects(key, 1), None)
        except ClientError as refusal:
            if refusal.response["Error"].get("Code") == "AccessDenied":
                with suppress(ClientError):  # A login may be allowed to read an object, but not to list.
                    head = self._client.head_object(Bucket=self._bucket, Key=key)
                    return FoundFile(False, head["ContentLength"], digest([_version_of(head)]))
            raise
        if entry is None or entry["Key"] != key:
            return None
        return FoundFile(False, entry["Size"], digest([_version_of(entry)]))

    def _found_folder(self, prefix: str, watch: bool) -> FoundFile:
        if watch:
            versions = ((each["Key"], _version_of(each)) for each in self._objects(prefix))
            return FoundFile(is_folder=True, fingerprint=digest(versions))
        if not prefix:
            self._first_key("")  # This raises if the bucket is missing. Otherwise its top folder exists.
        return FoundFile(is_folder=True)

    def _first_key(self, prefix: str) -> str | None:
        """Return the first key with this prefix. A key that equals the prefix always comes first."""
        return next((entry["Key"] for entry in self._objects(prefix, 1)), None)

    def _objects(self, prefix: str, page_size: int = _PAGE_SIZE) -> Iterator[dict[str, Any]]:
        """Yield every object with this prefix. A page may be empty even if it is not the last."""
        pages = self._client.get_paginator("list_objects_v2")
        for page in pages.paginate(Bucket=self._bucket, Prefix=prefix, MaxKeys=page_size):
            if "Name" not in page:
                raise ProbeError(f"{self._client.meta.endpoint_url} did not answer with a bucket's listing")
            yield from page.get("Contents", ())
            if page.get("IsTruncated") and not page.get("NextContinuationToken"):
                cause = "the server gave no token for the next page, so it may not support ListObjectsV2"
                raise ProbeError(f"bucket {self._bucket}: only a part of /{prefix} was listed: {cause}")

    @contextmanager
    def _as_probe_error(self) -> Iterator[None]:
        try:
            yield
        except ClientError as error:
            code = error.response["Error"].get("Code", "")
            message = error.response["Error"].get("Message", "")
            raise ProbeError(f"bucket {self._bucket}: {message.rstrip('.')} ({code})") from error
        except EndpointConnectionError as error:
            cause = str(error.kwargs.get("error", "")).rpartition("] ")[2]  # the text after "[Errno 111] "
            raise ProbeError(f"cannot connect to {self._client.meta.endpoint_url}: {cause}") from error
        except BotoCoreError as error:
            raise ProbeError(str(error)) from error


def _version_of(entry: Mapping[str, Any]) -> tuple[object, ...]:
    """Return values that change whenever the object changes."""
    return entry.get("ETag"), entry.get("Size"), entry["LastModified"].isoformat()


def endpoint_url(endpoint: str) -> str:
    return endpoint if "://" in endpoint else f"https://{endpoint}"


def open_prober(settings: BucketSettings, root: Path, seconds: float) -> BucketProber:
    if "" in (settings.access_key, settings.secret_key, settings.endpoint):
        # For an empty value, the client would use the AWS defaults of this machine.
        raise ProbeError("the endpoint, the access key or the secret key is empty")
    endpoint = endpoint_url(settings.endpoint) if settings.endpoint else None
    default_style = "path" if endpoint else "auto"
    config = Config(
        connect_timeout=seconds,
        read_timeout=seconds,
        retries={"total_max_attempts": 1},
        s3={"addressing_style": settings.addressing_style or default_style},
    )
    try:
        client = boto3.Session().client(
            "s3",
            endpoint_url=endpoint,
            region_name=settings.region,
            aws_access_key_id=settings.access_key,
            aws_secret_access_key=settings.secret_key,
            aws_session_token=settings.session_token,
            verify=None if settings.ca_file is None else str(root / expand_home(settings.ca_file)),
            config=config,
        )
    except (BotoCoreError, ValueError) as error:
        raise ProbeError(str(error)) from error
    return BucketProber(client, settings.bucket)
