"""Runs checks on Alibaba Cloud OSS-HDFS, through JindoSDK."""

import getpass
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pyjindo import fs

from dawnline.core.connectors.shared.buckets import BucketSettings
from dawnline.core.connectors.shared.file_probes import FoundFile, digest, result_for_path
from dawnline.core.interfaces.prober import ProbeError, ProbeResult, ProbeTarget

# The SDK prefers these environment variables to the options that we give it.
_OVERRIDING_VARIABLES = ("OSS_ENDPOINT", "OSS_ACCESS_ID", "OSS_ACCESS_KEY")


class OssHdfsProber:
    """Probes the files and folders of one OSS-HDFS bucket."""

    def __init__(self, bucket: str, user: str, options: Mapping[str, str]) -> None:
        self._bucket = bucket
        self._root_url = f"oss://{bucket}/"
        self._logs = TemporaryDirectory(prefix="dawnline-jindo-")  # The SDK always writes a log file.
        config = fs.Config()
        for key, value in {**options, "logger.dir": self._logs.name}.items():
            config.set(key, value)
        with self._as_probe_error():
            self._files = fs.connect(self._root_url, user, config)

    def probe(self, target: ProbeTarget) -> ProbeResult:
        path = self._root_url + "/".join(filter(None, (target.path or "").split("/")))
        with self._as_probe_error():
            try:
                info = self._files.get_file_info(path)
            except FileNotFoundError:
                self._files.get_file_info(self._root_url)  # This raises if the bucket itself is missing.
                return result_for_path(target, None)
            entries = [info]
            if info.is_dir and target.watch:
                entries += self._files.listdir(path, True)  # True includes the subfolders.
        fingerprint = digest((each.path, each.size, each.mtime) for each in entries) if target.watch else None
        return result_for_path(target, FoundFile(info.is_dir, info.size, fingerprint))

    def test(self) -> str:
        with self._as_probe_error():
            self._files.listdir(self._root_url)
        return f"the bucket {self._bucket}"

    def close(self) -> None:
        self._logs.cleanup()

    @contextmanager
    def _as_probe_error(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            cause = error.args[0]
            text = cause.decode(errors="replace") if isinstance(cause, bytes) else str(error)
            raise ProbeError(
                f"bucket {self._bucket}: {text.strip().removesuffix('[RequestId]:').strip()}"
            ) from error


def open_prober(settings: BucketSettings, root: Path, seconds: float) -> OssHdfsProber:
    scheme, _, endpoint = (settings.endpoint or "").lower().rstrip("/").rpartition("://")
    if not (endpoint and settings.access_key and settings.secret_key):
        # For an empty value, the SDK would ask the cloud's metadata service.
        raise ProbeError("the endpoint, the access key or the secret key is empty")
    if endpoint.endswith(".aliyuncs.com") and "dls." not in endpoint:
        # With a plain OSS endpoint, the SDK would look at the bucket's objects and not at its HDFS files.
        raise ProbeError("the endpoint is not one of OSS-HDFS, like cn-hangzhou.oss-dls.aliyuncs.com")
    for name in _OVERRIDING_VARIABLES:
        os.environ.pop(name, None)
    timeout_ms = str(round(seconds * 1000))
    is_ip_or_localhost = re.match(r"[\d.]+(:|$)|localhost\b", endpoint)
    options = {
        "endpoint": endpoint,
        "region": settings.region,
        "accessKeyId": settings.access_key,
        "accessKeySecret": settings.secret_key,
        "securityToken": settings.session_token,
        "https.enable": "true" if scheme == "https" else "false",
        # This puts the bucket in the path, because an IP address cannot have the bucket as a subdomain.
        "second.level.domain.enable": "true" if is_ip_or_localhost else "false",
        "retry.count": "0",
        "timeout.millisecond": timeout_ms,
        "connection.timeout.millisecond": timeout_ms,
    }
    given = {f"fs.oss.{key}": value for key, value in options.items() if value}
    return OssHdfsProber(settings.bucket, settings.user or getpass.getuser(), given)
