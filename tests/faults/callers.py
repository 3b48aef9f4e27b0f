"""Sends triggers while engines are killed, through the webhook and the command, and often repeats a key."""

import json
import re
import threading
from collections import Counter
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException

from tests.commands import wait_until

HOOKS = ("hook", "hook_loop")  # the node that is triggered, and its child
TOKEN = "a-token-for-the-chaos-test"
_POSTS_PER_ENGINE = 6


class Callers:
    """Each call's key is also its parameter `call`, so the journal shows which call a task ran for."""

    def __init__(self, shell, dice, environment):
        self._shell = shell
        self._dice = dice
        self._environment = environment
        self._keys = []
        self._replies = []  # (key, the JSON of the reply), for each call that was accepted
        self._commands = []  # (key, process)
        self._poster = None
        self._is_posting = False
        self._stop = threading.Event()
        self.tally = Counter()

    def start_command(self):
        key = self._next_key()
        arguments = ("trigger", HOOKS[0], "--param", f"call={key}", "--downstream", "--key", key, "--json")
        self._commands.append((key, self._shell.start(*arguments, env=self._environment)))

    def start_posting(self, engine):
        """Call the webhook of this `serve`, at the port that it has printed. Return after a few replies."""
        address = wait_until(lambda: re.search(r"webhook is on \S+, port (\d+)\n", engine.output.read_text()))
        keys = [self._next_key() for _ in range(_POSTS_PER_ENGINE)]
        self._stop.clear()
        self._poster = threading.Thread(target=self._post_all, args=(int(address[1]), keys))
        wanted = len(self._replies) + self._dice.randint(0, 3)
        self._poster.start()
        wait_until(lambda: len(self._replies) >= wanted or not self._poster.is_alive())

    def kill_during_calls(self, engine):
        """Kill the engine, and return which kinds of call were waiting for their reply."""
        self._stop.set()
        found = []
        if self._is_posting:
            found.append("during a call to the webhook")
        if any(process.poll() is None for _, process in self._commands):
            found.append("while a trigger command ran")
        engine.kill()
        if self._poster:
            self._poster.join()
        return found

    def wait(self):
        """A command takes over from a dead engine, so each one must get its reply."""
        for key, process in self._commands:
            assert process.wait(120) == 0, process.output.read_text()
            output = process.output.read_text()
            reply, _ = json.JSONDecoder().raw_decode(output, output.index("{"))
            self._accept(key, reply, "triggers accepted by the command")

    def check(self, runs):
        """`runs` gives the number of each stored run by its key. An unanswered call may have one too."""
        assert runs.keys() <= set(self._keys)
        for key, reply in self._replies:
            assert reply["run"] == runs.get(key), (
                f"the call {key} got {reply}, but its run is {runs.get(key)}"
            )
        created = Counter(key for key, reply in self._replies if reply["created"])
        assert set(created.values()) <= {1}, f"created twice: {created}"

    def _next_key(self):
        """A caller that is not sure of its last calls sends one of them again."""
        if not self._keys or self._dice.random() < 0.55:
            self._keys.append(f"k{len(self._keys)}")
            return self._keys[-1]
        return self._dice.choice(self._keys[-4:])

    def _post_all(self, port, keys):
        connection = HTTPConnection("127.0.0.1", port, timeout=60)
        with closing(connection), suppress(OSError, HTTPException):
            for key in keys:
                if not self._stop.is_set():
                    self._is_posting = True
                    self._post(connection, key)
        self._is_posting = False

    def _post(self, connection, key):
        body = json.dumps({"params": {"call": key}, "key": key, "downstream": True})
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
        connection.request("POST", f"/trigger/{HOOKS[0]}", body, headers)
        response = connection.getresponse()
        reply = response.read()
        if response.status < 300:
            self._accept(key, json.loads(reply), "triggers accepted by the webhook")
        else:
            self.tally[f"calls to the webhook answered with {response.status}"] += 1

    def _accept(self, key, reply, what):
        self._replies.append((key, reply))
        self.tally[what] += 1
        self.tally["triggers that repeated a key"] += not reply["created"]
