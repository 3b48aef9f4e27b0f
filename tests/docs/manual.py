"""The manual's pages, and the blocks and tables in them."""

import re
from dataclasses import dataclass
from pathlib import Path

import yaml

from dawnline.core.config.keys.settings import SettingsFile
from dawnline.core.config.keys.workflow import NodeSection, WorkflowFile

CHECKOUT = Path(__file__).parents[2]
DOCS = CHECKOUT / "docs"
PAGES = [CHECKOUT / "README.md", *sorted(DOCS.glob("*.md"))]

_FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.S | re.M)


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    language: str
    text: str
    lead: str  # the prose since the block before

    def __str__(self):
        return f"{self.page.name}:{self.line}"


def blocks_in(page):
    text, end = page.read_text("utf-8"), 0
    for found in _FENCED.finditer(text):
        yield Block(page, text.count("\n", 0, found.start()) + 1, *found.groups(), text[end : found.start()])
        end = found.end()


def blocks_of(*languages, pages=PAGES):
    return [block for page in pages for block in blocks_in(page) if block.language in languages]


def prose_of(page):
    return _FENCED.sub("", page.read_text("utf-8"))


def rows_under(page, heading):
    """The cells of the table whose first column has this heading."""
    table = re.search(rf"^\| {re.escape(heading)} \|.*\n.*\n((?:\|.*\n?)+)", prose_of(page), re.M)[1]
    return [[cell.strip() for cell in row.strip("|").split(" | ")] for row in table.splitlines()]


def code_in(text):
    return re.findall(r"`([^`]+)`", text)


def tree_of(text):
    return yaml.load(text, yaml.BaseLoader)


def as_file(text):
    """Its kind and text. An example is part of dawnline.yaml, a workflow, some nodes, or keys of one node."""
    keys = tree_of(text).keys()
    indented = "".join(f"    {line}\n" for line in text.splitlines())
    if keys <= set(SettingsFile.keys()):
        return "project", text if "project" in keys else f"project: shop\n{text}"
    if keys <= set(WorkflowFile.keys()):
        return "workflow", text
    if keys <= set(NodeSection.keys()):
        return "workflow", f"nodes:\n  a:\n{indented}"
    return "workflow", f"nodes:\n{indented}"
