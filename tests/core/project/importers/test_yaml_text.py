import random

from dawnline.core.project.importers.existing import read_existing
from dawnline.core.project.importers.marks import Mark
from dawnline.core.project.importers.proposal import NewNode, Proposal
from dawnline.core.project.importers.yaml_text import workflow_text
from dawnline.core.project.report import Report
from dawnline.core.project.yaml_tree import read_yaml

PIECES = [*" \t\n\n\"'\\#:,[]{}!&*|>%@`~-?$./=a7数“”\x85\u2028\x1b\xa0😀", ": ", " #", "null", "---", "<<"]


def test_any_text_reads_back_as_it_was(tmp_path):
    chance = random.Random(1)
    texts = ["".join(chance.choices(PIECES, k=chance.randint(1, 5))) for _ in range(3000)]
    workflow = Proposal(read_existing(tmp_path), "UTC").add_workflow("w", "source")
    nodes = {
        f"n{n}": {"shell": text, "params": {"a": text}, "outputs": [text]} for n, text in enumerate(texts)
    }
    workflow.nodes.extend(NewNode(name, Mark("0"), keys) for name, keys in nodes.items())
    (tmp_path / "w.yaml").write_text(workflow_text(workflow, "UTC"))
    report = Report()
    read = read_yaml(tmp_path, "w.yaml", report)
    assert report.mistakes == []
    assert read["nodes"] == nodes
