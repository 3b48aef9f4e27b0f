"""A bucket that speaks the S3 API."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, EndpointConnectionError

from dawnline.core.connections.files import Found, digest, sight_of_path
from dawnline.core.connections.probes import ProbeError, Sight, Target
from dawnline.core.project.connection_keys.buckets import ACCESS_KEY, SECRET_KEY, TOKEN

_PAGE = 1000


class BucketProber:
    """It lists rather than asks for the object: that answer is the same when the bucket is missing."""

    def __init__(self, client: Any, bucket: str) -> None:
        self._client, self._bucket = client, bucket

    def look(self, target: Target) -> Sight:
        if "://" in (target.path or ""):
            raise ProbeError("a path in an object store has no scheme or bucket: write it like landing/a.csv")
        key = (target.path or "").lstrip("/")
        with self._explained():
            if key and not key.endswith("/"):
                found = self._file(key) or (Found(True) if self._first(f"{key}/") else None)
            elif key and (first := self._first(key)) is None:
                found = self._file(key[:-1])
            elif key and target.folder_object and first != key:
                return Sight(False, "objects under the prefix, but no folder object")
            else:
                found = self._folder(key, target.watch)
        if found is None and key.startswith(f"{self._bucket}/"):
            return Sight(False, "not there; a path starts inside the bucket, so leave out the bucket's name")
        return sight_of_path(target, found)

    def test(self) -> str:
        with self._explained():
            self._first("")
        return f"the bucket {self._bucket} at {self._client.meta.endpoint_url}"

    def close(self) -> None:
        self._client.close()

    def _file(self, key: str) -> Found | None:
        try:
            entry = next(self._objects(key, 1), None)
        except ClientError as refusal:
            if refusal.response["Error"].get("Code") == "AccessDenied":
                with suppress(ClientError):  # a login may be let read an object, but not list
                    head = self._client.head_object(Bucket=self._bucket, Key=key)
                    return Found(False, head["ContentLength"], digest([_mark(head)]))
            raise
        return Found(False, entry["Size"], digest([_mark(entry)])) if entry and entry["Key"] == key else None

    def _folder(self, prefix: str, watch: bool) -> Found:
        if watch:
            return Found(True, None, digest((each["Key"], _mark(each)) for each in self._objects(prefix)))
        if not prefix:
            self._first("")  # the top folder is there if the bucket is
        return Found(True)

    def _first(self, prefix: str) -> str | None:
        """Keys come in order, so an object named exactly `prefix` is the first."""
        return next((entry["Key"] for entry in self._objects(prefix, 1)), None)

    def _objects(self, prefix: str, page_size: int = _PAGE) -> Iterator[dict[str, Any]]:
        """A page may be empty and yet not the last."""
        pages = self._client.get_paginator("list_objects_v2")
        for page in pages.paginate(Bucket=self._bucket, Prefix=prefix, MaxKeys=page_size):
            if "Name" not in page:
                raise ProbeError(f"{self._client.meta.endpoint_url} did not answer with a bucket's listing")
            yield from page.get("Contents", ())
            if page.get("IsTruncated") and not page.get("NextContinuationToken"):
                cause = "the server gave no token for the next page, so it may not support ListObjectsV2"
                raise ProbeError(f"bucket {self._bucket}: only a part of /{prefix} was listed: {cause}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except ClientError as error:
            code, message = (error.response["Error"].get(part, "") for part in ("Code", "Message"))
            raise ProbeError(f"bucket {self._bucket}: {message.rstrip('.')} ({code})") from error
        except EndpointConnectionError as error:
            cause = str(error.kwargs.get("error", "")).rpartition("] ")[2]
            raise ProbeError(f"cannot connect to {self._client.meta.endpoint_url}: {cause}") from error
        except BotoCoreError as error:
            raise ProbeError(str(error)) from error


def _mark(entry: Mapping[str, Any]) -> tuple[object, ...]:
    return entry.get("ETag"), entry.get("Size"), entry["LastModified"].isoformat()


def endpoint_url(endpoint: str) -> str:
    return endpoint if "://" in endpoint else f"https://{endpoint}"


def open_prober(settings: Mapping[str, str], root: Path, seconds: float) -> BucketProber:
    def credential(spellings: tuple[str, ...]) -> str | None:
        return next((settings[key] for key in spellings if key in settings), None)

    if "" in (credential(ACCESS_KEY), credential(SECRET_KEY), settings.get("endpoint")):
        raise ProbeError("the endpoint, the access key or the secret key is empty")  # else: AWS's defaults
    endpoint = endpoint_url(settings["endpoint"]) if "endpoint" in settings else None
    config = Config(
        connect_timeout=seconds,
        read_timeout=seconds,
        retries={"total_max_attempts": 1},
        s3={"addressing_style": settings.get("addressing_style", "path" if endpoint else "auto")},
    )
    try:
        client = boto3.Session().client(
            "s3",
            endpoint_url=endpoint,
            region_name=settings.get("region"),
            aws_access_key_id=credential(ACCESS_KEY),
            aws_secret_access_key=credential(SECRET_KEY),
            aws_session_token=credential(TOKEN),
            verify=str(root / Path(settings["ca_file"]).expanduser()) if "ca_file" in settings else None,
            config=config,
        )
    except (BotoCoreError, ValueError) as error:
        raise ProbeError(str(error)) from error
    return BucketProber(client, settings["bucket"])
