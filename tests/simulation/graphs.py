"""Random projects, and random edits to them."""

import json

from tests.projects import write_project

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


class Graph:
    """A node's parents have lower numbers, so it has no cycle. A rename keeps the number: n3 becomes n3_1."""

    def __init__(self, chance, *, has_baseline):
        self.has_baseline = has_baseline
        self._chance, self.nodes = chance, {}
        self.settings = {"timezone": chance.choice(ZONES), "pools": self._pools()}
        for number in range(chance.randint(3, 8)):
            self._draw(number)
        self._renames = 0
        self._promised = chance.sample(list(self.nodes), chance.randint(1, 2))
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
            *(node[key] for node in self.nodes.values() for key in ("after", "previous")),
        ):
            names[:] = [new if name == old else name for name in names]
        return old, new

    def edit(self):
        """Change a setting, remove a node, or draw a node again. That node may be a new one."""
        chance, number = self._chance, self._chance.randrange(9)
        removed = self._name(number)
        if chance.random() < 0.2:
            self.settings["pools"] = self._pools()
            self._committed = chance.choice(COMMITTED)
        elif chance.random() < 0.25 and len(self.nodes) > 2:
            self.nodes.pop(removed, None)
            self._promised = [name for name in self._promised if name != removed] or list(self.nodes)[:1]
            for node in self.nodes.values():
                for key in ("after", "previous"):
                    node[key] = [name for name in node[key] if name != removed]
        else:
            self._draw(number)

    def write(self, root):
        if self.has_baseline:
            self.settings["baselines"] = {"morning": {"nodes": self._promised, "committed": self._committed}}
        settings = "\n".join(f"{key}: {json.dumps(value)}" for key, value in self.settings.items())
        return write_project(root, json.dumps(self.nodes), settings)

    def _name(self, number):
        return next((name for name in self.nodes if int(name[1]) == number), f"n{number}")

    def _pools(self):
        return {"default": self._chance.randint(1, 3), "few": self._chance.randint(1, 2)}

    def _draw(self, number):
        chance = self._chance
        earlier = [name for name in self.nodes if int(name[1]) < number]
        node = {
            "schedule": chance.choices(SCHEDULES, [4, 4, 4, 2, 2, 2, 1])[0],
            "after": chance.sample(earlier, min(len(earlier), chance.randint(0, 2))),
            "previous": chance.choice([[], [], [], ["self"], earlier[:1]]),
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
        name = self._name(number)
        self.nodes[name] = node
        for other in self.nodes.values():  # the name may have been in use before
            if other.get("renamed_from") == name:
                del other["renamed_from"]
