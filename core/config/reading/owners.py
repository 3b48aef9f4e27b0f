"""Reads `owners`, which says who is told about each owner's nodes, and compares it with the nodes."""

from collections.abc import Iterable, Mapping

from dawnline.core.common.mistakes import Mistakes, Place
from dawnline.core.common.names import closest_name, fold
from dawnline.core.common.yaml_tree import YamlMapping
from dawnline.core.config.keys.settings import SettingsFile
from dawnline.core.config.reading.channels import read_notify
from dawnline.core.model.definitions import Channel, EscalationRule, Owner

_NEAR_MISS = 0.8  # how alike two names must be for one to look like a typo of the other


def read_owners(
    file: SettingsFile, written: YamlMapping, channels: Mapping[str, Channel], report: Mistakes
) -> dict[str, Owner]:
    owners = {}
    for typed_name, keys in written["owners"].items() if file.owners else ():
        name = typed_name.strip()
        section = file.owners[name]
        rule = None
        if section.escalate:
            to = read_notify(section.escalate.to, keys["escalate"], channels, report, key="to")
            rule = EscalationRule(section.escalate.after, to)
        notify = read_notify(section.notify, keys, channels, report)
        owners[name] = Owner(name, notify, rule)
    return owners


def warn_about_owners(
    owners: Mapping[str, Place], used: Iterable[tuple[str, Place]], report: Mistakes
) -> None:
    """Warn about names that probably should match. `owners` has the entries, and `used` the nodes' owners."""
    first_uses: dict[str, tuple[str, Place]] = {}
    for name, place in used:
        first_uses.setdefault(fold(name), (name, place))
    listed = set(map(fold, owners))
    for key, (name, place) in first_uses.items():
        if key not in listed and (meant := closest_name(name, owners, _NEAR_MISS)):
            report.warn(place, f"owner {name!r} has no entry in `owners`; did you mean {meant!r}?")
    for name, place in owners.items():
        if fold(name) not in first_uses:
            report.warn(place, f"owners: no node has the owner {name!r}")
