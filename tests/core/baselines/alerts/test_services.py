"""Services that refuse with HTTP 200, redirect, or keep incidents. All of them are stand-ins on loopback."""

import json

import pytest

from tests.commands import wait_until
from tests.core.baselines.alerts.projects import BASELINE, REPORT, fail, fix, notifying, outcomes
from tests.servers.webhook import TOKEN

KEY = "a1b2c3d4e5f6a1b2c3d4e5f6a1b2c3d4"
UUID = "a1b2c3d4-e5f6-a1b2-c3d4-e5f6a1b2c3d4"
LOGIN_PAGE = (200, {"Content-Type": "text/html"}, "<html><body>Who are you?</body></html>")


def cause_of_test(shell, url):
    reply = shell("a:", f"channels: {{c: '{url}'}}")("alerts", "--test", "--json")
    (result,) = reply.json
    assert reply.code == (0 if result["ok"] else 3)
    return result["error"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("url", "reply", "cause"),
    [
        (f"dingtalk://{KEY}", {"errcode": 0, "errmsg": "ok"}, None),
        (f"dingtalk://{KEY}", {"errcode": 310000, "errmsg": KEY}, "the service refused it (errcode 310000)"),
        (f"wecombot://{UUID}", {"errcode": 45009}, "the service is busy or limits the rate (errcode 45009)"),
        (f"feishu://{UUID}", {"code": 19024, "msg": KEY}, "the service refused it (code 19024)"),
        (f"lark://{UUID}", {"code": 19021, "msg": KEY}, "the service refused it (code 19021)"),
        (
            "slack://xoxb-1234-1234-abc/ops",
            {"ok": False, "error": "not_in_channel"},
            "the service refused it (not_in_channel)",
        ),
        ("jsons://hook.invalid/", {"code": 200, "msg": "ok"}, None),
    ],
)
def test_the_answer_in_the_body_counts(shell, hosted_service, url, reply, cause):
    hosted_service.reply = reply
    assert cause_of_test(shell, f"{url}?verify=no") == cause
    assert len(hosted_service.requests) == 1


@pytest.mark.slow
def test_a_rate_limit_with_status_200_loses_nothing(alerting, webhook):
    project = alerting(notifying("a"), webhook.url)
    webhook.answer = lambda *_: (200, {}, json.dumps({"errcode": 130101}))
    fail(project, "a", "the whole story")
    project.after(0)
    project.after(60)
    webhook.answer = lambda *_: None
    project.after(60)
    assert "the whole story" in webhook.messages[0]["message"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("status", "target", "answer", "option", "cause"),
    [
        (302, "/login?next=/hook", (200, {}, ""), "", "redirected to a login page"),
        (307, "/gate", LOGIN_PAGE, "", "redirected to a web page, perhaps to log in"),
        (301, "/moved", (200, {}, "ok"), "", "redirected (HTTP 301), which loses the message"),
        (302, "/result", (200, {}, "ok"), "?redirect=yes", None),
        (308, "/moved", None, "", None),
    ],
)
def test_a_redirect_counts_only_if_the_message_arrives(shell, webhook, status, target, answer, option, cause):
    webhook.answer = lambda path, _: (status, {"Location": target}, "") if TOKEN in path else answer
    assert cause_of_test(shell, webhook.url + option) == cause


@pytest.mark.slow
def test_an_optional_service_that_fails_is_not_delivered(shell, webhook):
    webhook.down()
    assert cause_of_test(shell, f"{webhook.url}?optional=yes") == "connection refused"


@pytest.mark.slow
def test_a_heartbeat_that_is_redirected_to_a_login_page_is_reported(shell, webhook):
    webhook.answer = lambda path, _: (302, {"Location": "/sso"}, "") if TOKEN in path else LOGIN_PAGE
    engine = shell("a:", f"heartbeat: {{url: '{webhook.url.replace('json', 'http')}', every: 1s}}").serve()
    wait_until(lambda: webhook.requests > 2)
    assert "cannot call the heartbeat URL: redirected to a login page" in engine.output.read_text()


def opsgenie(path, document):
    if path.endswith("/close?identifierType=alias"):
        return "close", path.split("/")[-2]
    return "open", document.get("alias")


def reader(key, action, closing):
    return lambda _, document: ("close" if document.get(action) == closing else "open", document.get(key))


INCIDENT_SERVICES = {
    f"opsgenie://{KEY}/": opsgenie,
    f"jira://{KEY}/": opsgenie,
    f"pagerduty://{KEY}@{KEY}/": reader("dedup_key", "event_action", "resolve"),
    f"splunk://ops@{KEY}/": reader("entity_id", "message_type", "RECOVERY"),
    f"goalerts://alerts.invalid/{UUID}": reader("dedup", "action", "close"),
    f"firehydrant://{KEY}/": reader("idempotency_key", "status", "CLOSED"),
    f"ilert://{KEY}/": reader("alertKey", "eventType", "RESOLVE"),
    f"incidentio://{KEY}/01ARZ3NDEKTSV4RRFFQ69G5FAV/": reader("deduplication_key", "status", "resolved"),
    f"opsimates://{KEY}@alerts.invalid/": reader("id", "status", "resolved"),
    f"pagertree://int_{KEY[:10]}/": reader("id", "event_type", "resolve"),
    f"signl4://{KEY}/": reader("X-S4-ExternalID", "X-S4-Status", "resolved"),
    f"squadcast://{KEY}/": reader("event_id", "status", "resolve"),
}
BEST_KNOWN = list(INCIDENT_SERVICES)[:4]


def scheme(url):
    return url.partition(":")[0]


@pytest.mark.slow
@pytest.mark.parametrize("url", BEST_KNOWN, ids=scheme)
def test_a_test_alert_opens_an_incident(shell, hosted_service, url):
    assert cause_of_test(shell, f"{url}?verify=no") is None
    (request,) = hosted_service.requests
    assert INCIDENT_SERVICES[url](*request)[0] == "open"
    assert "test alert" in str(request)


@pytest.mark.slow
def test_a_url_that_makes_no_request_is_not_called_sent(shell, hosted_service):
    assert "nothing was sent" in cause_of_test(shell, f"opsgenie://{KEY}/?verify=no&action=note")


@pytest.mark.slow
@pytest.mark.parametrize("url", INCIDENT_SERVICES, ids=scheme)
def test_a_recovery_closes_its_own_incident_and_opens_none(alerting, hosted_service, url):
    project = alerting(notifying("a", "b"), f"{url}?verify=no")
    for name in "ab":
        fail(project, name)
        project.after(0)
    fix(project, "a")
    project.after(0)
    actions, keys = zip(*(INCIDENT_SERVICES[url](*each) for each in hosted_service.requests), strict=True)
    assert actions == ("open", "open", "close")
    assert keys[0] == keys[2] != keys[1]


@pytest.mark.slow
@pytest.mark.parametrize("state_url", ["sqlite", "postgres"], indirect=True)
def test_a_reminder_joins_its_incident_and_a_slow_task_that_ends_closes_one(alerting, hosted_service):
    project = alerting(REPORT, f"opsgenie://{KEY}/?verify=no", BASELINE)
    project.after(1200)
    project.after(1800)
    project.finish("report")
    project.after(0)
    actions, keys = zip(*(opsgenie(*each) for each in hosted_service.requests), strict=True)
    assert (actions, len(set(keys))) == (("open", "open", "close"), 1)


@pytest.mark.slow
def test_a_key_in_the_url_is_closed_only_when_all_is_well(alerting, hosted_service):
    project = alerting(notifying("a", "b"), f"opsgenie://{KEY}/?verify=no&alias=etl")
    project.finish("a", "b", code=1)
    project.after(0)
    for name in "ab":
        fix(project, name)
        project.after(0)
    assert [opsgenie(*each) for each in hosted_service.requests] == [("open", "etl")] * 2 + [("close", "etl")]


@pytest.mark.slow
def test_a_recovery_is_not_sent_where_it_could_only_open_an_incident(alerting, hosted_service):
    project = alerting(notifying("a"), f"spike://{KEY}/?verify=no")
    fail(project, "a")
    project.after(0)
    fix(project, "a")
    project.after(0)
    assert len(hosted_service.requests) == 1
    assert outcomes(project) == [("delivered", None), ("dropped", "it closes no incident")]
