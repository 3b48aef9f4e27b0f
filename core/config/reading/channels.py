"""Reads `channels`, and the `notify` keys that name them. No message quotes a URL, because it is secret."""

import re
from collections.abc import Mapping, Sequence

from dawnline.core.common.mistakes import Mistakes
from dawnline.core.common.yaml_tree import YamlMapping
from dawnline.core.config.environments import Environment
from dawnline.core.config.inline_secrets import conceal
from dawnline.core.config.keys.settings import ChannelSection, SettingsFile
from dawnline.core.config.overlay import path_in_file
from dawnline.core.config.reading.sections import read_section
from dawnline.core.model.definitions import Channel

_URL_CHARACTER = re.compile("[/@]")


def read_channels(
    file: SettingsFile, written: YamlMapping, environment: Environment | None, report: Mistakes
) -> dict[str, Channel]:
    """Return the channels by name. One that is set to `none` has an empty URL."""
    quiet_hours = file.alerts.quiet_hours
    found = (_channel(name, written["channels"], quiet_hours, environment, report) for name in file.channels)
    return {channel.name: channel for channel in found if channel}


def read_notify(
    words: Sequence[str],
    written: YamlMapping,
    channels: Mapping[str, Channel],
    report: Mistakes,
    key: str = "notify",
) -> tuple[str, ...]:
    """Return the declared spelling of each channel that the key names, unless it is set to `none`."""
    names = []
    for position, word in enumerate(words):
        place = written.place(key, position)
        if _URL_CHARACTER.search(word):
            report.add(
                place, f"{key}: expected a channel's name; its URL goes under 'channels' in dawnline.yaml"
            )
        elif name := report.look_up(place, "channel", word, channels):
            names.append(name)
    return tuple(name for name in dict.fromkeys(names) if channels[name].url)


def _channel(
    name: str,
    channels: YamlMapping,
    quiet_hours: tuple[int, int] | None,
    environment: Environment | None,
    report: Mistakes,
) -> Channel | None:
    written = channels[name]
    place = channels.place(name)
    is_only_url = not isinstance(written, YamlMapping)
    # A URL in the place of a name or a key must be refused here, or a later message would quote it.
    name_and_keys = [name] if is_only_url else [name, *written]
    if not name.strip() or any(map(_URL_CHARACTER.search, name_and_keys)):
        report.add(place, "channels: write a name without / or @, then the URL, like oncall: URL")
        report.skip(name)
        return None
    if is_only_url:  # `oncall: URL` is short for `oncall: {url: URL}`.
        keys = YamlMapping(place.file, place.line)
        keys["url"] = written
        keys.sources["url"] = channels.sources[name]
    else:
        keys = written.editable_copy()  # Work on a copy, because invalid keys are removed from it.
    # If the URL is invalid, a stand-in takes its place, so that the other keys are still checked.
    section = read_section(ChannelSection, keys, report, url="json://")
    if section is None:
        report.skip(name)
        return None
    path = ("channels", name) if is_only_url else ("channels", name, "url")
    url = conceal(section.url, path_in_file(environment, path))
    if "quiet_hours" in section.model_fields_set:
        quiet_hours = section.quiet_hours
    return Channel(name, url, quiet_hours)
