"""Random projects, and random edits to them."""

import json

from tests.projects import write_project
from tests.simulation.pauses import WINDOWS

SCHEDULES = [
    "daily 01:00",
    "daily 02:30",
    "daily 05:00",
    "daily 23:00",
    "0 */8 * * *",
    "0 3,15 * * *",
    "manual",
]
COMMITTED = ["06:00", "23:30", "47:00"]
ZONES = ["UTC", "UTC", "UTC", "America/New_York", "Asia/Shanghai"]
RUN_IFS = ["all_succeeded", "all_ran", "none_failed", "all_done", "any_failed"]
_NAME_LISTS = ("after", "previous", "reads")  # `reads` holds the node that stands for SOURCE in expressions


class Graph:
    """A node's parents have lower numbers, so it has no cycle. A rename keeps the number: n3 becomes n3_1."""

    def __init__(self, chance, *, has_baseline, has_flow, has_pauses):
        """With `has_flow`, the nodes also have results, conditions and loops."""
        self.has_baseline = has_baseline
        self.has_flow = has_flow
        self.has_pauses = has_pauses
        self._chance, self.nodes = chance, {}
        self.settings = {"timezone": chance.choice(ZONES), "pools": self._pools()}
        self._draw_windows()
        for number in range(chance.randint(3, 8)):
            self._draw(number)
        self._renames = 0
        self._promised = chance.sample(list(self.nodes), chance.randint(1, 2))
        cleanups = [name for name, node in self.nodes.items() if node.get("run_if") == "all_done"]
        if cleanups:  # Such a promise can finish while a failure stands above it.
            self._promised = cleanups[:1]
        self._committed = chance.choice(COMMITTED)

    def rename(self):
        """Rename a node, with or without `renamed_from`. Returns the old and the new name."""
        old = self._chance.choice(list(self.nodes))
        self._renames += 1
        new = f"n{old[1]}_{self._renames}"
        self.nodes[new] = self.nodes.pop(old)
        self.nodes[new].pop("renamed_from", None)
        if self._chance.random() < 0.3:
            self.nodes[new]["renamed_from"] = old
        for names in (
            self._promised,
            *(node[key] for node in self.nodes.values() for key in _NAME_LISTS),
        ):
            names[:] = [new if name == old else name for name in names]
        return old, new

    def edit(self):
        """Change a setting, remove a node, or draw a node again. That node may be a new one."""
        chance, number = self._chance, self._chance.randrange(9)
        removed = self._name(number)
        if chance.random() < 0.2:
            self.settings["pools"] = self._pools()
            self._draw_windows()
            self._committed = chance.choice(COMMITTED)
        elif chance.random() < 0.25 and len(self.nodes) > 2:
            self.nodes.pop(removed, None)
            self._promised = [name for name in self._promised if name != removed] or list(self.nodes)[:1]
            for node in self.nodes.values():
                for key in _NAME_LISTS:
                    node[key] = [name for name in node[key] if name != removed]
        else:
            self._draw(number)

    def write(self, root):
        if self.has_baseline:
            self.settings["baselines"] = {"morning": {"nodes": self._promised, "committed": self._committed}}
        settings = "\n".join(f"{key}: {json.dumps(value)}" for key, value in self.settings.items())
        nodes = {name: _as_written(node, self.nodes) for name, node in self.nodes.items()}
        return write_project(root, json.dumps(nodes), settings)

    def _name(self, number):
        return next((name for name in self.nodes if int(name[1]) == number), f"n{number}")

    def _pools(self):
        return {"default": self._chance.randint(1, 3), "few": self._chance.randint(1, 2)}

    def _draw_windows(self):
        if self.has_pauses:
            windows = self._chance.sample(list(WINDOWS), self._chance.randrange(3))
            self.settings["connections"] = {"db": {"type": "sqlite", "path": "a.db", "maintenance": windows}}

    def _draw(self, number):
        chance = self._chance
        earlier = [name for name in self.nodes if int(name[1]) < number]
        node = {
            "schedule": chance.choices(SCHEDULES, [4, 4, 4, 2, 2, 2, 1])[0],
            "after": chance.sample(earlier, min(len(earlier), chance.randint(0, 2))),
            "previous": chance.choice([[], [], [], ["self"], earlier[:1]]),
            "reads": [],
            "catchup": chance.choice(["all", "all", "latest", "none"]),
        }
        options = {
            "pool": "few",
            "retries": 2,
            "retry_delay": "10m",
            "timeout": "1h",
            "max_parallel": 1,
            "priority": 5,
        }
        options |= {"rerun": chance.choice(["never", "after_failure"])}
        if chance.random() < 0.85:
            node |= {"shell": "x", **{key: value for key, value in options.items() if chance.random() < 0.25}}
        if self.has_pauses and "shell" in node and chance.random() < 0.5:
            node["uses"] = ["db"]
        if number % 2 and "retries" in node:
            node |= {"retry_on": ["failure", "timeout"], "retry_backoff": 2}
        if self.has_flow:
            self._draw_flow(node, earlier)
        name = self._name(number)
        self.nodes[name] = node
        for other in self.nodes.values():  # the name may have been in use before
            if other.get("renamed_from") == name:
                del other["renamed_from"]

    def _draw_flow(self, node, earlier):
        chance = self._chance
        # Most nodes are daily and most sources have a task, or too many children would lack a result.
        if chance.random() < 0.6:
            node["schedule"] = "daily 01:00"
        with_task = [name for name in earlier if "shell" in self.nodes[name]]
        node["reads"] = chance.sample(with_task, min(len(with_task), 1))
        if node["after"]:
            node["run_if"] = chance.choices(RUN_IFS, [3, 1, 1, 2, 1])[0]
        node["params"] = {"who": "nobody"}  # A trigger may set it.
        if chance.random() < 0.3:
            value = chance.choice(["${result:SOURCE:mode}", "${result:SOURCE:mode:-quick}", "${who}"])
            texts = chance.choice(["full", "quick", ["full", "nobody"]])
            node["when"] = {"value": value, chance.choice(["is", "is_not"]): texts}
        if "shell" not in node:
            return
        if chance.random() < 0.4:
            node["params"]["got"] = chance.choice(["${result:SOURCE:stamp}", "${result:SOURCE:stamp:-none}"])
        if node["previous"] == ["self"]:
            node["params"]["last"] = "${result:self:stamp:-none}"
        if chance.random() < 0.5:
            written = chance.sample("abcd", chance.randint(1, 4))
            node["for_each"] = chance.choice(
                [written, written, "${result:SOURCE:part}", "${result:SOURCE:part:-}"]
            )


def _as_written(node, nodes):
    """Put the source's name into the expressions. A node with no source loses the keys that need one."""
    node = dict(node)
    sources = [name for name in node.pop("reads") if "shell" in nodes[name]]  # It may have become virtual.
    if not node["after"]:
        node.pop("run_if", None)
    if sources:
        return json.loads(json.dumps(node).replace("SOURCE", sources[0]))
    if "params" in node:
        node["params"] = {name: text for name, text in node["params"].items() if "SOURCE" not in text}
    return {key: value for key, value in node.items() if "SOURCE" not in json.dumps(value)}
