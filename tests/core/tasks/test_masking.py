import pytest

from dawnline.core.common.masking import Mask


@pytest.mark.parametrize(
    ("secret", "text", "masked"),
    [
        ("o'k.*", "near 'o''k.*' or O'K.*", "near '${env:S}' or ${env:S}"),
        ("postgres://shop:tr0ub4dor@db", "bad password tr0ub4dor", "bad password ${env:S}"),
        ("eu", "queue in eu_orders", "queue in ${env:S}_orders"),
        ("mysql://shop:p%61ssw0rd@db", "not passw0rd", "not ${env:S}"),
        ("k3yk3yk3yk3yk3yk3y", "near 'k3yk3yk3...'", "near '${env:S}...'"),
        ("", "nothing to hide", "nothing to hide"),
    ],
)
def test_a_secret_is_masked_in_the_forms_that_a_database_gives_it_back(secret, text, masked):
    assert Mask({"${env:S}": secret})(text) == masked


def test_a_secret_that_begins_another_leaves_none_of_the_longer_showing():
    assert Mask({"${env:A}": "open", "${env:B}": "open-up"})("open-up, open") == "${env:B}, ${env:A}"


@pytest.mark.parametrize(
    "interruption",
    [
        *(
            "\x1b[31m",
            "\x1b[01;31m\x1b[K",
            "\x1b[2J",
            "\x1b(B",
            "\x1b]8;;http://x\x1b\\",
            "\x9b0m",
            "\\x1b[0m",
        ),
        *("\x1b", "\x00", "\x07", "\r", "\n", "\r\n", "\n    ", "\t", "X\b", "\u200b", "\u202e", "\udcff"),
    ],
    ids=ascii,
)
@pytest.mark.parametrize("secret", ["hunter2hunter2", "horse-battery", "1234567890"])
def test_a_secret_is_masked_wherever_it_is_interrupted(secret, interruption):
    mask = Mask({"${env:S}": secret})
    for place in range(1, len(secret)):
        assert mask(f"with {secret[:place]}{interruption}{secret[place:]} now") == "with ${env:S} now"


@pytest.mark.parametrize(
    ("secret", "text", "masked"),
    [
        ("horse-battery-staple", "cmd --key horse-battery-st\nnext", "cmd --key ${env:S}\nnext"),
        ("horse-battery-staple", "LINE 1: ...tery-staple' from", "LINE 1: ...${env:S}' from"),
        ("horse battery staple", 'syntax error near "battery"', 'syntax error near "${env:S}"'),
        ("AKxq81LmZp03QrT7vB", "| q81LmZp03Q |", "| ${env:S} |"),
        ("BEGIN KEY\nabcdefghijkl\nmnopqrstuvwx", "> mnopqrstuvwx <", "> ${env:S} <"),
        ("pa ss/wörd", 'sent pa%20ss%2Fw%C3%B6rd "pa ss/w\\u00f6rd"', 'sent ${env:S} "${env:S}"'),
        ("host=db port=5432 password='swordfish'", "db 5432 swordfish", "db 5432 ${env:S}"),
        ('{"user": "shop", "password": "swordfish"}', "shop swordfish", "shop ${env:S}"),
        ("https://chat.example/hooks/x9Yq2LmT0a", "404 for /hooks/x9Yq2LmT0a", "404 for /hooks/${env:S}"),
        ("postgres://shop:a/b?c#d@db/x", "bad a/b?c#d", "bad ${env:S}"),
        ("prod", "\x1b[1mprod\x1b[0m", "\x1b[1m${env:S}\x1b[0m"),
    ],
)
def test_a_telling_part_of_a_secret_is_masked(secret, text, masked):
    assert Mask({"${env:S}": secret})(text) == masked


@pytest.mark.parametrize(
    ("secret", "text"),
    [
        (
            "postgresql://shop:tr0ub4dor@localhost:5432/orders?sslmode=require",
            'PostgreSQL at "localhost", port 5432: "shop" cannot read "orders"; 15432 rows require it',
        ),
        ("redis://cache.example:6379/0", "redis listens on 6379"),
        ("productionwarehouse1", "no such table: products"),
        ("horse-battery-2026", "battery low since 2026-03-10, or '2026'"),
        ("prod", "the product was reproduced"),
        ("5432", "154321 rows"),
        ("/data/exports/orders", 'relation "orders" does not exist'),
    ],
)
def test_masking_invents_nothing(secret, text):
    assert Mask({"${env:S}": secret})(text) == text
