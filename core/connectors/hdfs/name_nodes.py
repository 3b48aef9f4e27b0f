"""Creates the HDFS clients with which a check reaches a cluster's NameNodes.

A client tries its NameNodes in order, and waits without a limit for one that does not answer. So there is
one client for each NameNode, which tries that NameNode first and then the others. The prober keeps the
client that answers first.
"""

import os
import re
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from hdfs_native import Client

from dawnline.core.common.home_folder import expand_home
from dawnline.core.connectors.hdfs.connector import HdfsSettings
from dawnline.core.interfaces.prober import ProbeError

_SERVICE = "dawnline"  # The client accepts a list of NameNodes only as a name service, so we invent one.


def address_of(settings: HdfsSettings) -> str:
    """Return an address like `nn1:8020` or `nn1:8020,nn2:8020`, or the name of a name service."""
    if settings.url is not None:
        address = re.sub("(?i)hdfs://", "", settings.url).replace(" ", "").replace("/,", ",").rstrip("/")
    else:
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        address = f"{host}:{settings.port}"
    if re.search("[/@]", address):
        raise ProbeError("expected a 'url' like hdfs://namenode:8020")
    return address


def open_clients(address: str, settings: HdfsSettings, root: Path) -> list[Client]:
    def full_path(path: str | None) -> str | None:
        return None if path is None else str(root / expand_home(path))

    if settings.user is not None:
        os.environ["HADOOP_USER_NAME"] = settings.user  # The client has no option for the user.
    config_dir = full_path(settings.config_dir)
    url = f"hdfs://{_SERVICE if ',' in address else address}"
    try:
        return [
            Client(
                url,
                config,
                config_dir,
                kerberos_principal=settings.principal,
                kerberos_keytab=full_path(settings.keytab),
            )
            for config in _client_configs(address, config_dir)
        ]
    except (RuntimeError, ValueError, OSError) as error:
        raise ProbeError(
            f"cannot use hdfs://{address}, which needs a port or a name service: {error}"
        ) from error


def _client_configs(address: str, config_dir: str | None) -> list[dict[str, str]]:
    """Return the Hadoop settings of each client. Each client starts at a different NameNode."""
    if re.fullmatch(r"[^,]+:\d+", address):  # There is only one NameNode.
        return [{"dfs.client.failover.max.attempts": "0"}]
    config = {
        # This is enough to get past standby NameNodes, with no wait between them.
        "dfs.client.failover.max.attempts": "5",
        "dfs.client.failover.sleep.base.millis": "1",
        "dfs.client.failover.sleep.max.millis": "1",
    }
    if "," in address:
        service = _SERVICE
        nodes = {f"node{number}": each for number, each in enumerate(address.split(","))}
        config |= {f"dfs.namenode.rpc-address.{service}.{name}": each for name, each in nodes.items()}
        names = list(nodes)
    else:
        service = address
        names = _configured_names(service, config_dir)
    if not names:
        return [config]
    config[f"dfs.client.failover.random.order.{service}"] = "false"
    orders = [names[first:] + names[:first] for first in range(len(names))]
    return [config | {f"dfs.ha.namenodes.{service}": ",".join(order)} for order in orders]


def _configured_names(service: str, config_dir: str | None) -> list[str]:
    """Return the names of a name service's NameNodes, from the files that the client reads."""
    folder = config_dir or os.environ.get("HADOOP_CONF_DIR")
    if not folder and "HADOOP_HOME" in os.environ:
        folder = f"{os.environ['HADOOP_HOME']}/etc/hadoop"
    if not folder:
        return []
    names = ""
    for file in ("core-site.xml", "hdfs-site.xml"):
        with suppress(OSError, ElementTree.ParseError):  # The client reports a file that it cannot read.
            for setting in ElementTree.parse(Path(folder, file)).iterfind("property"):
                if setting.findtext("name", "").strip() == f"dfs.ha.namenodes.{service}":
                    names = setting.findtext("value", "")
    return names.replace(",", " ").split()
