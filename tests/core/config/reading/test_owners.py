"""The key `owners`."""

import pytest

from dawnline.core.model.definitions import EscalationRule, Owner
from tests.core.config.projects import load, mistakes, nodes

SETTINGS = "project: shop\nchannels: {chat: 'json://127.0.0.1:9', pager: 'json://127.0.0.1:9'}\nowners:\n"
NODES = nodes("a: {owner: Ingest}")


def test_names_match_in_any_case(tmp_path):
    project = load(
        tmp_path, NODES, SETTINGS + "  ' ingest': {notify: CHAT, escalate: {after: 20m, to: Pager}}"
    )
    assert project.settings.owners == {"ingest": Owner("ingest", ("chat",), EscalationRule(1200, ("pager",)))}
    assert project.warnings == ()


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("ingest: {notify: [chta]}", "unknown channel 'chta'; did you mean 'chat'?"),
        ("ingest: {escalate: {after: 1m, to: [pagr]}}", "unknown channel 'pagr'; did you mean 'pager'?"),
        ("ingest: {escalate: {after: 1m, to: 'json://x/secret'}}", "to: expected a channel's name"),
        ("ingest: {escalate: {after: 1m, to: []}}", "to: needs at least one channel"),
        ("ingest: {escalate: {after: 1m}}", "the key 'to' is missing"),
        ("ingest: {escalate: {to: pager}}", "the key 'after' is missing"),
        ("ingest: {escalate: {after: soon, to: pager}}", "owners.ingest.escalate.after: "),
        ("ingest: {escalate: {after: 0s, to: pager}}", "owners.ingest.escalate.after: "),
        ("ingest: {escalat: {after: 1m, to: pager}}", "did you mean 'escalate'?"),
        ("ingest: [chat]", "expected keys with values"),
        ("{ingest: {}, INGEST: {}}", "differ only in case"),
    ],
)
def test_a_mistake_names_its_place(tmp_path, entry, cause):
    (mistake,) = mistakes(tmp_path, NODES, f"{SETTINGS}  {entry}")
    assert mistake.startswith("dawnline.yaml:4: ")
    assert cause in mistake
    assert "secret" not in mistake


def test_a_near_miss_and_an_unused_entry_are_warnings(tmp_path):
    workflow = nodes("a: {owner: ingset}", "b: {owner: ingset}", "c: {owner: finance}")
    assert load(tmp_path, workflow, SETTINGS + "  ingest: {notify: chat}").warnings == (
        "workflows/sales.yaml:2: owner 'ingset' has no entry in `owners`; did you mean 'ingest'?",
        "dawnline.yaml:4: owners: no node has the owner 'ingest'",
    )
