import random

import pytest

from dawnline.core.common.mistakes import Mistakes
from dawnline.core.common.yaml_tree import read_yaml
from dawnline.core.importers.existing_project import read_existing
from dawnline.core.importers.import_marks import ImportMark, mark_in
from dawnline.core.importers.proposal import NewNode, Proposal
from dawnline.core.importers.yaml_text import workflow_text

PIECES = [*" \t\n\n\"'\\#:,[]{}!&*|>%@`~-?$./=a7数“”\x85\u2028\x1b\xa0😀", ": ", " #", "null", "---", "<<"]


@pytest.mark.slow
def test_any_text_reads_back_as_it_was(tmp_path):
    chance = random.Random(1)
    texts = ["".join(chance.choices(PIECES, k=chance.randint(1, 5))) for _ in range(3000)]
    workflow = Proposal(read_existing(tmp_path), "UTC").add_workflow("w", "source")
    nodes = {
        f"n{n}": {"shell": text, "params": {"a": text}, "outputs": [text]} for n, text in enumerate(texts)
    }
    workflow.nodes.extend(NewNode(name, ImportMark("0"), keys) for name, keys in nodes.items())
    (tmp_path / "w.yaml").write_text(workflow_text(workflow, "UTC"))
    report = Mistakes()
    read = read_yaml(tmp_path, "w.yaml", report)
    assert report.mistakes == []
    assert read["nodes"] == nodes


def test_each_mark_is_on_the_line_of_its_nodes_name(tmp_path):
    workflow = Proposal(read_existing(tmp_path), "UTC").add_workflow("w", "source")
    nodes = [
        NewNode("script", ImportMark("a1"), {"shell": "a\nb\n"}, ["First note.", "Second\nnote."]),
        NewNode("no", ImportMark("b2"), {}, ["It has no keys."]),
        NewNode("数" * 130, ImportMark("c3", ("d4",)), {"outputs": ["t"]}),
        NewNode("last", ImportMark("e5"), {}),
    ]
    workflow.nodes.extend(nodes)
    text = workflow_text(workflow, "UTC")
    (tmp_path / "w.yaml").write_text(text)
    read = read_yaml(tmp_path, "w.yaml", Mistakes())["nodes"]
    lines = text.split("\n")
    assert [mark_in(lines[read.place(node.name).line - 1]) for node in nodes] == [node.mark for node in nodes]
    assert [read[node.name] or {} for node in nodes] == [node.keys for node in nodes]
    assert "\n    # First note.\n    # Second note.\n    shell: |\n" in text
