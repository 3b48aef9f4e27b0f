"""Reading `channels`, and the `notify` keys that name them. No mistake quotes a URL: all of it is secret."""

import re
from collections.abc import Mapping, Sequence

from dawnline.core.project.definitions import Channel
from dawnline.core.project.keys.settings import ChannelSection, SettingsFile
from dawnline.core.project.reading.sections import read_section
from dawnline.core.project.report import Report
from dawnline.core.project.secrets import conceal
from dawnline.core.project.yaml_tree import Keys

_IN_URLS = re.compile("[/@]")


def read_channels(file: SettingsFile, written: Keys, report: Report) -> dict[str, Channel]:
    found = (_channel(name, written["channels"], file.alerts.quiet_hours, report) for name in file.channels)
    return {channel.name: channel for channel in found if channel}


def read_notify(
    words: Sequence[str], written: Keys, channels: Mapping[str, Channel], report: Report
) -> tuple[str, ...]:
    """The channels' names as declared."""
    names = []
    for position, word in enumerate(words):
        place = written.place("notify", position)
        if _IN_URLS.search(word):
            report.add(
                place, "notify: expected a channel's name; its URL goes under 'channels' in dawnline.yaml"
            )
        elif name := report.look_up(place, "channel", word, channels):
            names.append(name)
    return tuple(dict.fromkeys(names))


def _channel(
    name: str, channels: Keys, quiet_hours: tuple[int, int] | None, report: Report
) -> Channel | None:
    written, place = channels[name], channels.place(name)
    is_short = not isinstance(written, Keys)
    if not name.strip() or any(map(_IN_URLS.search, [name] if is_short else [name, *written])):
        report.add(place, "channels: write a name without / or @, then the URL, like oncall: URL")
        report.skip(name)
        return None
    if is_short:
        keys = Keys(place.file, place.line)
        keys["url"], keys.sources["url"] = written, channels.sources[name]
    else:
        keys = written.over()
    section = read_section(ChannelSection, keys, report, url="json://")
    if section is None:
        report.skip(name)
        return None
    url = conceal(section.url, ("channels", name) if is_short else ("channels", name, "url"))
    return Channel(
        name, url, section.quiet_hours if "quiet_hours" in section.model_fields_set else quiet_hours
    )
