import json

import pytest

from dawnline.core.common.errors import UsageError
from dawnline.core.config.inline_secrets import Secrets, conceal
from tests.core.config.projects import load, mistakes

ENVIRONMENT = {"WHO": "shop", "BASE": "postgres://shop@db/crm", "KEY": "from-env"}


def stored(root, name="crm", **settings):
    connections = json.dumps({name: {"type": "postgres", **settings}})
    project = load(root, settings=f"project: shop\nconnections: {connections}\n")
    return project.settings.connections[name].settings


@pytest.mark.parametrize(
    "url",
    [
        "postgres://shop:s3cret@db/crm",
        "postgres://shop@corp:x@s3cret/s3cret?s3cret#s3cret@db:5432/crm?application_name=a@b",
        "postgres://:s3cret@[::1]:5432,db/crm",
        "postgres://db:5432/crm?user=a@b&password=s3cret&sslpassword=s3cret2",
        "postgres://db/crm?password=s3cret&password=s3cret2",
        "postgres://${env:WHO}:s3cret${env:KEY}@db/crm",
        "${env:BASE}?password=s3cret",
    ],
)
def test_a_password_in_a_url_is_left_in_the_file(tmp_path, url):
    kept = stored(tmp_path, "a.b}#", url=url)["url"]
    assert "s3cret" not in kept
    for name, value in ENVIRONMENT.items():
        url = url.replace(f"${{env:{name}}}", value)
    assert Secrets(tmp_path, ENVIRONMENT).reveal(kept) == url


@pytest.mark.parametrize("url", ["${env:BASE}", "postgres://shop:${env:KEY}@db/crm", "postgres:///crm"])
def test_what_holds_no_secret_is_stored_as_written(tmp_path, url):
    assert stored(tmp_path, url=url, password="${env:KEY}") == {"url": url, "password": "${env:KEY}"}


def test_a_new_password_counts_at_once_but_a_new_host_waits_for_a_deploy(tmp_path):
    kept = stored(tmp_path, url="postgres://shop:old@db/crm")["url"]
    stored(tmp_path, url="postgres://shop:new@elsewhere/crm")
    assert Secrets(tmp_path, {}).reveal(kept) == "postgres://shop:new@db/crm"


def test_any_place_in_the_file_can_hold_a_secret(tmp_path):
    (tmp_path / "dawnline.yaml").write_text("channels: {oncall: [a, ' 007 $${x}']}")
    kept = conceal(" 007 $${x}", ("channels", "oncall", 1))
    assert Secrets(tmp_path, {}).values_by_reference([kept]) == {
        "${dawnline.yaml:channels.oncall.1}": " 007 ${x}"
    }


@pytest.mark.parametrize(("text", "cause"), [("project: shop", "no longer has"), ("a: 's3cret", "validate")])
def test_a_secret_that_has_left_the_file_is_a_clear_error(tmp_path, text, cause):
    kept = stored(tmp_path, host="db", password="s3cret")["password"]
    (tmp_path / "dawnline.yaml").write_text(text)
    with pytest.raises(UsageError, match=cause):
        Secrets(tmp_path, {}).reveal(kept)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("user: shop", "needs a 'url' or a 'host'"),
        ("url: db", "url: expected a URL like mysql://"),
        ("host: 'db:3306'", "give the port in 'port'"),
    ],
)
def test_a_bad_address_is_one_mistake(tmp_path, keys, cause):
    [mistake] = mistakes(tmp_path, settings=f"project: shop\nconnections:\n  crm: {{type: mysql, {keys}}}")
    assert mistake.startswith("dawnline.yaml:3: ")
    assert cause in mistake
