"""Nodes and instances, with only what a test is about spelt out."""

from datetime import date

from dawnline.core.model.definitions import Node, Schedule
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import instance_key
from dawnline.core.tasks.shell.definition import ShellTask

DAY = date(1970, 1, 1)


def node(**keys):
    return Node("load", "sales", Schedule("hourly", "0 * * * *"), **{"task": ShellTask("true"), **keys})


def instance(number=0, scheduled=0, **keys):
    return Instance(
        instance_key(number, scheduled), number, scheduled, **{"day": DAY, "due": scheduled, **keys}
    )
