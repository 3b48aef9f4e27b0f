from contextlib import ExitStack, closing

import psutil
import pytest

from dawnline.core.baselines.alerts import sender
from dawnline.core.baselines.alerts.delivery_service import DeliveryService
from dawnline.core.store import lease, outbox
from dawnline.core.store.outbox import Alert, Tone
from tests.commands import wait_until
from tests.servers.webhook import TOKEN

UNSET = "${env:DAWNLINE_TEST_UNSET}"  # fails without the cost of a process


class Post:
    def __init__(self, night, resources):
        self.night, self.clock, self.state = night, night.clock, night.workspace.state
        self._resources = resources

    def courier(self):
        with self.state.snapshot() as look:
            return self._resources.enter_context(closing(DeliveryService(self.state, look.lease.epoch)))

    def add(self, channel, title="late", body="by an hour", wait=0):
        now = self.clock.now()
        with self.state.database.write() as connection:
            outbox.add(connection, [Alert(channel, (), Tone.FAILURE, title, body, now, now + wait)])

    def take_over(self):
        with self.state.database.write() as connection:
            lease.set_fields(connection, epoch=lease.read(connection).epoch + 1)

    @property
    def alerts(self):
        with self.state.snapshot() as look:
            return outbox.latest(look.connection, 100)[::-1]

    @property
    def outcomes(self):
        return [(alert.state, alert.tries, alert.error) for alert in self.alerts]


@pytest.fixture
def post(night):
    with ExitStack() as resources:
        yield lambda **urls: Post(night("a:", f"channels: {urls}", engine=False), resources)


def senders():
    children = psutil.Process().children()
    return [each for each in children if "apprise_process" in " ".join(each.cmdline())]


@pytest.mark.slow
def test_alerts_outlast_a_dead_webhook_and_a_restart_and_arrive_in_order(post, webhook):
    post = post(hook=webhook.url)
    webhook.down()
    post.add("hook", "first")
    post.add("hook", "second")
    with closing(post.courier()) as courier:
        courier.finish(60)
    assert post.outcomes == [("pending", 1, "connection refused"), ("pending", 0, None)]
    webhook.up()
    post.add("hook", "in the morning", wait=3600)
    post.courier().finish(60)
    assert webhook.titles == ["first", "second"]
    assert post.outcomes == [("delivered", 2, None), ("delivered", 1, None), ("pending", 0, None)]
    post.clock.at += 3600
    post.courier().finish(60)
    assert webhook.titles == ["first", "second", "in the morning"]
    assert post.alerts[2].delivered == post.clock.at


def test_retries_slow_down_to_one_a_minute_of_real_time(post):
    post = post(hook=UNSET)
    post.clock.speed = 10
    post.add("hook")
    courier, pauses = post.courier(), []
    for _ in range(7):
        courier.finish(60)
        pauses.append(post.alerts[0].due - post.clock.at)
        post.clock.at = post.alerts[0].due
    assert pauses == [20, 40, 80, 160, 320, 600, 600]
    assert post.outcomes == [("pending", 7, "the environment variable DAWNLINE_TEST_UNSET is not set")]


def test_an_alert_that_quiet_hours_defer_holds_back_no_other(post):
    post = post(hook=UNSET)
    post.add("hook", wait=3600)
    post.add("hook")
    post.courier().finish(60)
    assert [alert.tries for alert in post.alerts] == [0, 1]


@pytest.mark.slow
def test_a_channel_that_hangs_delays_no_other_and_closing_ends_its_process(post, webhook, smtp):
    post = post(hook=webhook.url, mail=smtp.url)
    webhook.hang()
    post.add("hook")
    courier = post.courier()
    courier.finish(0.01)
    wait_until(lambda: webhook.requests)
    [process] = senders()
    assert TOKEN not in " ".join(process.cmdline())
    post.add("mail")
    courier.send_due()
    wait_until(lambda: post.alerts[1].delivered)
    courier.close()
    assert (senders(), webhook.requests) == ([], 1)
    assert post.outcomes == [("pending", 0, None), ("delivered", 1, None)]


def test_a_send_has_a_time_limit(post, webhook, monkeypatch):
    monkeypatch.setattr(sender, "LIMIT_SECONDS", 0.3)
    post = post(hook=webhook.url)
    webhook.hang()
    post.add("hook", body="more than a pipe holds " * 10_000)
    post.courier().finish(60)
    assert (post.outcomes, senders()) == ([("pending", 1, "no answer within 0.3s")], [])


@pytest.mark.slow
def test_errors_name_the_cause_and_nothing_of_the_url(post, webhook, smtp):
    webhook.status, smtp.reply = 500, "554 no mail for oncall@example.com"
    urls = {
        "hook": webhook.url,
        "mail": smtp.url,
        "odd": f"pigeon://{TOKEN}",
        "tls": webhook.url.replace("json:", "jsons:"),
    }
    post = post(**urls)
    for name in urls:
        post.add(name)
    post.courier().finish(60)
    *plain, tls = [alert.error for alert in post.alerts]
    assert plain == ["HTTP 500", "SMTP 554", "not a URL that Apprise knows"]
    assert tls in ("no TLS connection could be made", "connection reset by peer", "timed out")


def test_the_alerts_of_a_removed_channel_are_dropped(post):
    post = post(old=UNSET, kept=UNSET)
    post.add("old")
    post.add("old", wait=3600)
    post.add("kept")
    post.night.deploy("a:", f"channels: {{Kept: '{UNSET}'}}")
    post.courier().finish(60)
    assert [alert.state for alert in post.alerts] == ["dropped", "dropped", "pending"]


@pytest.mark.slow
def test_after_a_takeover_nothing_is_recorded_or_sent(post, webhook):
    post = post(hook=webhook.url)
    webhook.hang()
    post.add("hook")
    post.add("hook")
    courier = post.courier()
    courier.send_due()
    wait_until(lambda: webhook.requests)
    post.take_over()
    post.add("removed")
    webhook.up()
    courier._threads["hook"].join()
    courier.finish(60)
    assert (post.outcomes, webhook.requests) == ([("pending", 0, None)] * 3, 1)


@pytest.mark.slow
def test_text_stays_text_in_one_message(post, webhook, smtp):
    post = post(hook=f"{webhook.url}?emojis=yes&overflow=split", mail=smtp.url)
    title, body = (
        "<b>日报</b> :smile:\r\nBcc: x@example.com",
        "<a href='x'>&amp;</a> :smile: C:\\new *a*\n.\n晚",
    )
    post.add("hook", title, body + "\n" + "long " * 20_000)
    post.add("mail", title, f"\x1b[31m{body}")
    post.courier().finish(60)
    [posted], [mail] = webhook.messages, smtp.messages
    assert posted["title"] == mail["Subject"] == "<b>日报</b> :smile: Bcc: x@example.com"
    assert (posted["type"], posted["message"][: len(body)]) == ("failure", body)
    assert (mail.get_content_type(), mail.get_content().splitlines()) == ("text/plain", body.splitlines())
    assert (mail["Bcc"], smtp.recipients) == (None, ["oncall@example.com"])
