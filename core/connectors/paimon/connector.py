"""Registers the connection type `paimon`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from dawnline.core.connectors.shared.access_keys import key_pair
from dawnline.core.interfaces.connector import Connector

BUCKET_WAREHOUSE = re.compile(r"(s3a?|oss)://")


@dataclass(frozen=True, repr=False)
class PaimonSettings:
    """Holds the address and the login of a Paimon catalog. `access_key` and `secret_key` may be empty."""

    warehouse: str
    access_key: str
    secret_key: str
    security_token: str | None = None
    database: str | None = None
    endpoint: str | None = None  # of the warehouse's bucket
    region: str | None = None
    uri: str | None = None  # of a REST catalog
    token: str | None = None
    dlf_region: str | None = None


class PaimonConnector(Connector[PaimonSettings]):
    """Connects to Apache Paimon tables, in a warehouse folder or behind a REST catalog such as DLF."""

    name = "paimon"
    settings_class = PaimonSettings
    keys_path = f"{__package__}.keys:PaimonSection"
    prober_path = f"{__package__}.prober:open_prober"
    compare_side_path = f"{__package__}.compare_side:SIDE"
    checks = ("table",)

    def parse_settings(self, resolved: Mapping[str, str]) -> PaimonSettings:
        access_key, secret_key = key_pair(resolved)
        settings = {**resolved, "access_key": access_key, "secret_key": secret_key}
        if "dlf.region" in resolved:
            settings["dlf_region"] = resolved["dlf.region"]
        return super().parse_settings(settings)


CONNECTOR = PaimonConnector()
