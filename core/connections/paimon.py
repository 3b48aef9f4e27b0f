"""Apache Paimon tables, in a warehouse folder or behind a REST catalog such as DLF."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from pyarrow.fs import AwsStandardS3RetryStrategy
from pypaimon import CatalogFactory
from pypaimon.api.client import HttpClient
from pypaimon.api.rest_exception import NoSuchResourceException, RESTException
from pypaimon.catalog.catalog_exception import CatalogException, TableNotExistException
from pypaimon.common.identifier import Identifier
from pypaimon.filesystem.pyarrow_file_io import PyArrowFileIO

from dawnline.core.connections.files import digest
from dawnline.core.connections.partitions import moment_of, no_table, sight_of_partitions, wanted_values
from dawnline.core.connections.probes import ProbeError, Sight, Target
from dawnline.core.connections.table_names import name_parts
from dawnline.core.project.connection_keys.warehouses import BUCKET_WAREHOUSE, key_pair
from dawnline.core.wording import count

_EPOCH = date(1970, 1, 1)


class Catalog:
    def __init__(self, settings: Mapping[str, str], root: Path, seconds: float) -> None:
        options = _options(settings, root, seconds)
        self._database, self._is_rest = settings.get("database"), "uri" in options
        with _explained():
            self._catalog = CatalogFactory.create(options)
            if not (self._is_rest or self._catalog.file_io.exists(options["warehouse"])):
                raise ProbeError(f"the warehouse {options['warehouse']} does not exist")

    def table(self, written: str) -> Any:
        name = self._identifier(written)
        with _explained():
            if self._schema(name) is None:
                self._catalog.get_database(name.get_database_name())
                raise ProbeError(f"the table {written} does not exist")
            return self._catalog.get_table(name)

    def close(self) -> None:
        if self._is_rest:
            self._catalog.rest_api.client.session.close()

    def _identifier(self, written: str) -> Identifier:
        parts = name_parts(written)
        database = parts[0] if len(parts) == 2 else self._database
        if database is None or len(parts) > 2 or "/" in "".join(parts):
            raise ProbeError(f"write the table as database.table, not {written}")
        return Identifier.create(database, parts[-1])

    def _schema(self, table: Identifier) -> Any:
        """The catalog's own `get_table` takes any 404, even a proxy's, for a missing table."""
        try:
            if self._is_rest:
                return self._catalog.rest_api.get_table(table).schema
            return self._catalog.get_table_schema(table)
        except TableNotExistException:
            return None
        except NoSuchResourceException as error:
            if str(error.resource_type).upper() != "TABLE":
                raise
            return None


class PaimonProber(Catalog):
    def look(self, target: Target) -> Sight:
        table = self._identifier(target.table or "")
        with _explained():
            if (schema := self._schema(table)) is None:
                # One that is missing is a mistake, not a delay.
                self._catalog.get_database(table.get_database_name())
                return no_table(target)
            types = {field.name: str(field.type) for field in schema.fields}
            keys = {key: types[key] for key in schema.partition_keys or ()}
            wanted = wanted_values(target, keys)
            found = [
                each
                for each in self._partitions(table)
                if all(_is_same(each.spec.get(key), value, keys[key]) for key, value in wanted.items())
            ]
        marks = [
            (
                sorted(p.spec.items()),
                p.record_count,
                p.file_count,
                p.file_size_in_bytes,
                p.last_file_creation_time,
            )
            for p in found
        ]
        records = sum(each.record_count for each in found)
        more = f", with {count(records, 'record')}"
        return sight_of_partitions(len(found), len(wanted) == len(keys), more, digest(marks))

    def test(self) -> str:
        with _explained():
            if self._database:
                self._catalog.get_database(self._database)
            databases = len(self._catalog.list_databases())
        return f"a Paimon catalog with {count(databases, 'database')}"

    def _partitions(self, table: Identifier) -> Iterator[Any]:
        token = None
        while True:
            page = self._catalog.list_partitions_paged(table, page_token=token)
            yield from page.elements
            if not (token := page.next_page_token):
                return


def open_prober(settings: Mapping[str, str], root: Path, seconds: float) -> PaimonProber:
    return PaimonProber(settings, root, seconds)


def _options(settings: Mapping[str, str], root: Path, seconds: float) -> dict[str, str]:
    warehouse = settings["warehouse"]
    if "uri" in settings:
        options = _rest_options(settings, seconds)
    elif BUCKET_WAREHOUSE.match(warehouse):
        options = _bucket_options(settings, seconds)
    else:
        folder = root / Path(warehouse.removeprefix("file://").removeprefix("file:")).expanduser()
        options, warehouse = {}, str(folder.absolute())
    given = {name: text for name, text in options.items() if text}
    return given | {"warehouse": warehouse}


def _rest_options(settings: Mapping[str, str], seconds: float) -> dict[str, str | None]:
    # The library has no options for its time limits and retries.
    HttpClient._CONNECT_TIMEOUT_SECONDS = HttpClient._READ_TIMEOUT_SECONDS = seconds
    HttpClient._MAX_RETRIES = 0
    key, secret = key_pair(settings)
    return {
        "metastore": "rest",
        "uri": settings["uri"],
        "token.provider": "dlf" if key else "bear",
        "token": settings.get("token"),
        "dlf.access-key-id": key,
        "dlf.access-key-secret": secret,
        "dlf.security-token": settings.get("security_token"),
        "dlf.region": settings.get("region") or settings.get("dlf.region"),
    }


def _bucket_options(settings: Mapping[str, str], seconds: float) -> dict[str, str | None]:
    key, secret = key_pair(settings)
    if not (key and secret and settings.get("endpoint")):  # or the client would look for a login of its own
        raise ProbeError("a warehouse in a bucket needs an endpoint, an access_key and a secret_key")
    # Nor has it options for these.
    PyArrowFileIO._create_s3_retry_config = lambda _: {
        "request_timeout": seconds,
        "connect_timeout": seconds,
        "retry_strategy": AwsStandardS3RetryStrategy(max_attempts=1),
    }
    prefix = "fs.oss" if settings["warehouse"].startswith("oss:") else "fs.s3"
    return {
        f"{prefix}.endpoint": settings["endpoint"],
        f"{prefix}.region": settings.get("region", "us-east-1"),
        f"{prefix}.accessKeyId": key,
        f"{prefix}.accessKeySecret": secret,
        f"{prefix}.securityToken": settings.get("security_token"),
        "fs.s3.path-style-access": "true",
        "fs.oss.impl": "legacy",  # the S3 API, whether or not JindoSDK is installed
    }


def _is_same(stored: str | None, wanted: str, kind: str) -> bool:
    if stored is None:
        return False
    if kind.startswith("DATE") and stored.isdigit():  # Java's writers name a date by its days since 1970
        return str(_EPOCH + timedelta(days=int(stored))) == wanted
    if kind.startswith("TIMESTAMP") and (moment := moment_of(wanted)):
        return moment_of(stored) == moment
    return stored == wanted or (kind.startswith("BOOLEAN") and stored.lower() == wanted.lower())


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (RESTException, CatalogException, RuntimeError, ValueError, OSError) as error:
        # The library's own message is often no more than "rest exception".
        cause = f": {error.__cause__}" if error.__cause__ else ""
        raise ProbeError(f"{error}{cause}".removeprefix("rest exception: ")) from error
