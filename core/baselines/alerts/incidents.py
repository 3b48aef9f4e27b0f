"""Opens and closes incidents on the services that keep them, such as PagerDuty.

Apprise matches a recovery to its incident by the title, or by what it remembers in the same process. Neither
works here, so each incident gets a key of its own.
"""

import json
from importlib import import_module
from typing import Any, NamedTuple
from urllib.parse import quote

import requests


class IncidentService(NamedTuple):
    """Says how one service names and closes an incident."""

    key_attribute: str  # the plugin's attribute that holds the incident's key
    closing_action: str = "resolve"


# The services are listed by the name of their Apprise plugin's module.
_SERVICES = {
    "firehydrant": IncidentService("dedup"),
    "goalert": IncidentService("dedup", "close"),
    "ilert": IncidentService("dedup"),
    "incidentio": IncidentService("dedup"),
    "jira": IncidentService("alias", "close"),
    "opsgenie": IncidentService("alias", "close"),
    "opsimate": IncidentService("dedup"),
    "pagerduty": IncidentService("dedup"),
    "pagertree": IncidentService("thirdparty"),
    "signl4": IncidentService("external_id"),
    "splunk": IncidentService("entity_id"),
    "squadcast": IncidentService("dedup"),
}
# For these services, the named variable in the plugin's module maps each region to its API address.
_ADDRESS_TABLES = {"opsgenie": "OPSGENIE_API_LOOKUP", "jira": "JIRA_API_LOOKUP"}
_CANNOT_CLOSE = {"github", "spike", "vikunja"}


def _name_of(plugin: Any) -> str:
    return type(plugin).__module__.rpartition(".")[2]


def keeps_incidents(plugin: Any) -> bool:
    return _name_of(plugin) in _SERVICES


def only_opens_incidents(plugin: Any) -> bool:
    """Say whether every message opens an incident, an issue or a task that Apprise cannot close."""
    if _name_of(plugin) == "betterstack":
        return bool(plugin.mode == "incident")
    return _name_of(plugin) in _CANNOT_CLOSE


def key_in_url(plugin: Any) -> str | None:
    """Return the key that the channel's URL gives to all of its incidents, if it gives one."""
    key: str | None = getattr(plugin, _SERVICES[_name_of(plugin)].key_attribute)
    if _name_of(plugin) == "splunk" and key == f"{plugin.app_id}/{plugin.routing_key}":
        return None  # This is Apprise's default.
    return key


def set_key(plugin: Any, key: str) -> None:
    setattr(plugin, _SERVICES[_name_of(plugin)].key_attribute, key)


def close(plugin: Any, key: str, title: str, note: str) -> bool:
    """Close one incident, whatever action the URL names. Return whether the service accepted that."""
    name = _name_of(plugin)
    if name in _ADDRESS_TABLES:
        return _close_by_alias(plugin, key, note)
    set_key(plugin, key)
    plugin.action = _SERVICES[name].closing_action
    if name == "signl4":
        plugin.status = None  # A status in the URL overrides the action.
    return bool(plugin.notify(body=note, title=title, notify_type="success", body_format="text"))


def _close_by_alias(plugin: Any, alias: str, note: str) -> bool:
    """Close an Opsgenie or Jira alert directly. Apprise would need an id that this process lacks."""
    addresses = getattr(import_module(type(plugin).__module__), _ADDRESS_TABLES[_name_of(plugin)])
    return requests.post(
        f"{addresses[plugin.region_name]}/{quote(alias, safe='')}/close",
        params={"identifierType": "alias"},
        data=json.dumps({"source": "Dawnline", "note": note[: plugin.body_maxlen]}),
        headers={"Authorization": f"GenieKey {plugin.apikey}", "Content-Type": "application/json"},
        verify=plugin.verify_certificate,
        timeout=plugin.request_timeout,
    ).ok
