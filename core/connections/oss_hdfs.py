"""Alibaba Cloud OSS-HDFS, through JindoSDK."""

import getpass
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pyjindo import fs

from dawnline.core.connections.files import Found, digest, sight_of_path
from dawnline.core.connections.probes import ProbeError, Sight, Target
from dawnline.core.project.connection_keys.buckets import ACCESS_KEY, SECRET_KEY, TOKEN

_OVERRIDES = ("OSS_ENDPOINT", "OSS_ACCESS_ID", "OSS_ACCESS_KEY")  # the SDK prefers these to what it is given


class OssHdfsProber:
    def __init__(self, bucket: str, user: str, options: Mapping[str, str]) -> None:
        self._bucket = bucket
        self._root = f"oss://{bucket}/"
        self._logs = TemporaryDirectory(prefix="dawnline-jindo-")  # it insists on a log file for each process
        config = fs.Config()
        for key, value in {**options, "logger.dir": self._logs.name}.items():
            config.set(key, value)
        with self._explained():
            self._files = fs.connect(self._root, user, config)

    def look(self, target: Target) -> Sight:
        path = self._root + "/".join(filter(None, (target.path or "").split("/")))
        with self._explained():
            try:
                info = self._files.get_file_info(path)
            except FileNotFoundError:
                self._files.get_file_info(self._root)  # the bucket itself may be what is missing
                return sight_of_path(target, None)
            entries = [info, *self._files.listdir(path, True)] if info.is_dir and target.watch else [info]
        marks = ((each.path, each.size, each.mtime) for each in entries)
        return sight_of_path(target, Found(info.is_dir, info.size, digest(marks) if target.watch else None))

    def test(self) -> str:
        with self._explained():
            self._files.listdir(self._root)
        return f"the bucket {self._bucket}"

    def close(self) -> None:
        self._logs.cleanup()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            cause = error.args[0]
            text = cause.decode(errors="replace") if isinstance(cause, bytes) else str(error)
            raise ProbeError(
                f"bucket {self._bucket}: {text.strip().removesuffix('[RequestId]:').strip()}"
            ) from error


def open_prober(settings: Mapping[str, str], root: Path, seconds: float) -> OssHdfsProber:
    access_key, secret_key, token = (
        next((settings[key] for key in spellings if key in settings), "")
        for spellings in (ACCESS_KEY, SECRET_KEY, TOKEN)
    )
    scheme, _, endpoint = settings["endpoint"].lower().rstrip("/").rpartition("://")
    if not (endpoint and access_key and secret_key):  # else it would ask the machine's metadata service
        raise ProbeError("the endpoint, the access key or the secret key is empty")
    if endpoint.endswith(".aliyuncs.com") and "dls." not in endpoint:  # it would look among plain objects
        raise ProbeError("the endpoint is not one of OSS-HDFS, like cn-hangzhou.oss-dls.aliyuncs.com")
    for name in _OVERRIDES:
        os.environ.pop(name, None)
    limit = str(round(seconds * 1000))
    options = {
        "endpoint": endpoint,
        "region": settings.get("region"),
        "accessKeyId": access_key,
        "accessKeySecret": secret_key,
        "securityToken": token,
        "https.enable": "true" if scheme == "https" else "false",
        # A bucket's name cannot be put in front of an address.
        "second.level.domain.enable": "true" if re.match(r"[\d.]+(:|$)|localhost\b", endpoint) else "false",
        "retry.count": "0",
        "timeout.millisecond": limit,
        "connection.timeout.millisecond": limit,
    }
    given = {f"fs.oss.{key}": value for key, value in options.items() if value}
    return OssHdfsProber(settings["bucket"], settings.get("user") or getpass.getuser(), given)
