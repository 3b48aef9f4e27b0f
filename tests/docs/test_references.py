"""Links lead somewhere, and no key goes unexplained."""

import re

import pytest

from dawnline.core.config.keys.settings import BaselineSection, SettingsFile
from dawnline.core.config.keys.workflow import NodeSection
from dawnline.core.config.schema.file_schemas import FILES, schema_of
from dawnline.core.interfaces.connector import CONNECTORS
from tests.docs.manual import DOCS, PAGES, blocks_of, code_in, prose_of, rows_under

REFERENCE = DOCS / "project-files.md"


def anchors_in(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_in(target))


def words_in_code(*pages):
    spans = [span for page in pages for span in code_in(prose_of(page))]
    text = " ".join([*spans, *(block.text for block in blocks_of("yaml", pages=pages))])
    return {*re.findall(r"\w+", text), *re.findall(r"[\w.-]+", text)}


def keys_in(schema):
    """Without other spellings of the same key."""
    if isinstance(schema, dict):
        yield from (key for key, value in schema.get("properties", {}).items() if "doNotSuggest" not in value)
    if isinstance(schema, dict | list):
        for part in schema.values() if isinstance(schema, dict) else schema:
            yield from keys_in(part)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_and_anchor_resolves(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose_of(page))
    assert [link for link in links if not leads_somewhere(page, link)] == []


@pytest.mark.parametrize("model", [SettingsFile, NodeSection, BaselineSection])
def test_the_reference_has_a_row_for_each_key(model):
    first_cells = " ".join(re.findall(r"^\| (.*?) \|", prose_of(REFERENCE), re.M))
    assert set(model.keys()) - set(code_in(first_cells)) == set()


def test_the_reference_lists_exactly_the_connection_types_that_there_are():
    assert {name for row in rows_under(REFERENCE, "`type`") for name in code_in(row[0])} == set(
        CONNECTORS.built_in_names()
    )


@pytest.mark.parametrize("kind", FILES)
def test_every_key_at_any_depth_is_on_some_page(kind):
    assert set(keys_in(schema_of(kind))) - words_in_code(*PAGES) == set()
