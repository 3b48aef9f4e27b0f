import json
import socket
from contextlib import closing
from datetime import date
from pathlib import Path

import pytest

from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.interfaces.prober import ProbeError, ProbeResult, ProbeTarget
from tests.servers.replies import replying
from tests.servers.running import HOST, driver, free_port


def prober(settings, root=Path(), seconds=30):
    return closing(CONNECTORS["paimon"].open_prober(settings, root, seconds))


def target(table="shop.orders", **partition):
    return ProbeTarget(table=table, partition=partition, watch=True)


class Warehouse:
    def __init__(self, root):
        self._paimon, self._arrow = driver("pypaimon"), driver("pyarrow")
        self.catalog = self._paimon.CatalogFactory.create({"warehouse": str(root / "lake")})
        self.catalog.create_database("shop", False)
        kinds = {"id": "int64", "dt": "date32", "hh": "int32", "shop": "string"}
        self._columns = self._arrow.schema(kinds.items())

    def create(self, name, *keys):
        schema = self._paimon.Schema.from_pyarrow_schema(self._columns, partition_keys=list(keys))
        self.catalog.create_table(f"shop.{name}", schema, False)

    def write(self, day, hour, commit=True):
        builder = self.catalog.get_table("shop.orders").new_batch_write_builder()
        row = {"id": 1, "dt": date(2026, 2, day), "hh": hour, "shop": "a*"}
        writer = builder.new_write()
        writer.write_arrow(self._arrow.Table.from_pylist([row], self._columns))
        messages = writer.prepare_commit()
        if commit:
            builder.new_commit().commit(messages)


@pytest.fixture
def warehouse(tmp_path):
    return Warehouse(tmp_path)


def test_a_partition_counts_once_it_is_committed(warehouse, tmp_path):
    wanted = target("orders", DT="20260228", hh="03", shop="a*")
    with prober({"warehouse": "lake", "database": "shop"}, tmp_path) as opened:
        assert opened.test() == "a Paimon catalog with 1 database"
        assert opened.probe(wanted) == ProbeResult(False, "the table orders does not exist")
        warehouse.create("orders", "dt", "hh", "shop")
        assert opened.probe(wanted) == ProbeResult(False, "no such partition")
        warehouse.write(27, 3)
        warehouse.write(28, 3, commit=False)
        assert len(list(tmp_path.rglob("*.parquet"))) == 2
        assert opened.probe(wanted) == ProbeResult(False, "no such partition")
        warehouse.write(28, 3)
        first = opened.probe(wanted)
        assert (first.ready, first.detail) == (True, "the partition exists, with 1 record")
        warehouse.write(28, 4)
        assert opened.probe(wanted) == first
        assert opened.probe(target(dt="2026-02-28")).detail == "2 partitions, with 2 records"
        assert opened.probe(target(hh="4")).ready
        assert not opened.probe(target(shop="*")).ready
        warehouse.write(28, 3)
        assert opened.probe(wanted).fingerprint != first.fingerprint


def test_mistakes_are_errors(warehouse, tmp_path):
    warehouse.create("orders", "dt")
    warehouse.create("shops")
    warehouse.create("broken", "dt")
    (tmp_path / "lake/shop.db/broken/schema/schema-0").write_text("{")
    with prober({"warehouse": f"file://{tmp_path}/lake"}) as opened:
        for wrong, cause in [
            (target("shop.shops", dt="20260228"), "has no partitions"),
            (target(hh="1"), "unknown partition key 'hh'"),
            (target(dt="soon"), "holds dates"),
            (target("orders"), r"database\.table"),
            (target("elsewhere.orders"), "elsewhere does not exist"),
            (target("shop.broken"), "Failed to load schema"),
        ]:
            with pytest.raises(ProbeError, match=cause):
                opened.probe(wrong)
    with pytest.raises(ProbeError, match="unmounted does not exist"):
        prober({"warehouse": "unmounted"}, tmp_path)
    assert not (tmp_path / "unmounted").exists()


@pytest.mark.parametrize("scheme", ["s3", "oss"])
def test_a_warehouse_may_be_in_a_bucket(warehouse, tmp_path, s3, monkeypatch, scheme):
    monkeypatch.setenv("AWS_SDK_UA_APP_ID", "dawnline")  # or the library sets it for all later tests

    def upload():
        for file in (tmp_path / "lake").rglob("*"):
            if file.is_file():
                s3.client.put_object(
                    Bucket=bucket, Key=str(file.relative_to(tmp_path)), Body=file.read_bytes()
                )

    bucket = s3.settings["bucket"]
    settings = s3.settings | {"warehouse": f"{scheme}://{bucket}/lake"}
    warehouse.create("orders", "dt")
    upload()
    with prober(settings) as opened:
        assert opened.probe(target(dt="20260228")) == ProbeResult(False, "no such partition")
        assert opened.probe(target("shop.later")) == ProbeResult(False, "the table shop.later does not exist")
        warehouse.write(28, 3)
        upload()
        assert opened.probe(target(dt="20260228")).ready
    for wrong, cause in [
        ({"secret_key": "wrong"}, "ACCESS_DENIED"),
        ({"secret_key": ""}, "needs"),
        ({"endpoint": f"http://{HOST}:{free_port()}"}, "NETWORK_CONNECTION"),
        ({"warehouse": f"{scheme}://elsewhere/lake"}, "does not exist"),
    ]:
        with pytest.raises(ProbeError, match=cause):
            prober(settings | wrong)


class RestCatalog:
    """The replies of Paimon's REST API for the table shop.orders, one partition to a page."""

    def __init__(self):
        self.partitions, self.fault = [], None

    def add(self, **spec):
        sizes = {"recordCount": 5, "fileSizeInBytes": 9, "fileCount": 1, "lastFileCreationTime": 1}
        self.partitions.append({"spec": spec, **sizes})

    def __call__(self, request):
        status, document = self._reply(request)
        return self.fault if self.fault and "tables" in request.path else (status, json.dumps(document))

    def _reply(self, request):
        login = request.headers["Authorization"]
        if not (login == "Bearer hunter2" or login.startswith("DLF4-HMAC-SHA256 Credential=key-id/")):
            return 401, {"message": "unknown access key", "code": 401}
        match request.path.split("/")[2:]:
            case ["config"]:
                return 200, {"defaults": {"prefix": request.query["warehouse"]}, "overrides": {}}
            case ["lake", "databases"]:
                return 200, {"databases": ["shop"], "nextPageToken": None}
            case ["lake", "databases", "shop"]:
                return 200, {"id": "1", "name": "shop", "location": "", "options": {}}
            case ["lake", "databases", "shop", "tables", "orders"]:
                fields = [{"id": 0, "name": "dt", "type": "DATE"}, {"id": 1, "name": "hh", "type": "STRING"}]
                schema = {"fields": fields, "partitionKeys": ["dt", "hh"], "primaryKeys": [], "options": {}}
                return 200, {
                    "id": "1",
                    "name": "orders",
                    "path": "",
                    "isExternal": False,
                    "schemaId": 0,
                    "schema": schema,
                }
            case ["lake", "databases", "shop", "tables", "orders", "partitions"]:
                at = int(request.query.get("pageToken", 0)) + 1
                token = str(at) if self.partitions[at:] else None
                return 200, {"partitions": self.partitions[at - 1 : at], "nextPageToken": token}
        kind = "TABLE" if "/tables/" in request.path else "DATABASE"
        return 404, {"resourceType": kind, "resourceName": "", "message": f"no such {kind}", "code": 404}


@pytest.fixture
def rest(monkeypatch):
    driver("pypaimon")
    monkeypatch.setenv("no_proxy", HOST)
    made = RestCatalog()
    with replying(made) as address:
        made.address = {"uri": address, "warehouse": "lake", "region": "cn-hangzhou"}
        made.settings = made.address | {"access_key": "key-id", "secret_key": "hunter2"}
        yield made


def test_a_partition_arrives_in_a_rest_catalog(rest):
    wanted = target(dt="20260228")
    rest.add(dt="2026-02-27", hh="00")
    with prober(rest.settings) as opened:
        assert opened.probe(wanted) == ProbeResult(False, "no such partition")
        assert opened.probe(target("shop.later")) == ProbeResult(False, "the table shop.later does not exist")
        rest.add(dt="2026-02-28", hh="00")
        rest.add(dt=str((date(2026, 2, 28) - date(1970, 1, 1)).days), hh="01")
        first = opened.probe(wanted)
        assert (first.ready, first.detail) == (True, "2 partitions, with 10 records")
        rest.partitions[-1]["lastFileCreationTime"] += 1
        assert opened.probe(wanted).fingerprint != first.fingerprint
    with prober(rest.address | {"token": "hunter2"}) as opened:
        assert opened.test() == "a Paimon catalog with 1 database"


def test_trouble_with_a_rest_catalog_is_never_not_there(rest):
    with prober(rest.settings) as opened:
        with pytest.raises(ProbeError, match="elsewhere"):
            opened.probe(target("elsewhere.orders"))
        for rest.fault in [(404, "no such page"), (403, "no privilege"), (503, "overloaded")]:
            with pytest.raises(ProbeError, match=rest.fault[1]):
                opened.probe(target())
    with socket.create_server((HOST, 0)) as mute:
        for settings, seconds, cause in [
            ({"access_key": "wrong"}, 30, "unknown access key"),
            ({"uri": f"http://{HOST}:{free_port()}"}, 30, "refused"),
            ({"uri": f"http://{HOST}:{mute.getsockname()[1]}"}, 0.2, "timed out"),
        ]:
            with pytest.raises(ProbeError, match=cause):
                prober(rest.settings | settings, seconds=seconds)
