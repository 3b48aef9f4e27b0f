"""Describes a comparison's definition in words, for the console and for commands."""

from collections.abc import Iterator

from dawnline.core.tasks.compare.definition import (
    ColumnMetric,
    CompareTask,
    Dataset,
    Leniency,
    Mode,
    RowsRule,
    SqlMetric,
    Threshold,
)


def compare_facts(task: CompareTask) -> list[tuple[str, str]]:
    """Return labels, each with one line of text. A blank label continues the line above."""
    groups = {
        "Source": [_dataset(task.source)],
        "Target": [_dataset(task.target)],
        "Shard key": [task.shard_key] if task.shard_key else [],
        "Min rows": [f"{task.min_rows:,}"] if task.min_rows else [],
        "Row count": [_within(task.row_count)] if task.row_count else [],
        "Metrics": [line for metric in task.metrics for line in _metric(metric)],
        "Rows": list(_rows(task.rows)) if task.rows else [],
    }
    facts = []
    for label, lines in groups.items():
        for position, line in enumerate(lines):
            facts.append((label if position == 0 else "", line))
    return facts


def _dataset(dataset: Dataset) -> str:
    name = dataset.file or " on ".join(filter(None, (dataset.table, dataset.connection)))
    return f"{name} where {_on_one_line(dataset.where)}" if dataset.where else name


def _metric(metric: ColumnMetric | SqlMetric) -> Iterator[str]:
    terms = [_within(metric.within), *_leniency(metric.leniency)]
    if isinstance(metric, SqlMetric):
        yield " · ".join([metric.name, *terms])
        yield f"  source: {_on_one_line(metric.source_sql)}"
        yield f"  target: {_on_one_line(metric.target_sql)}"
    else:
        what = f"{', '.join(metric.of)} of {_mapped(metric.column or 'every numeric column', metric.target)}"
        yield " · ".join([f"{metric.name}: {what}" if metric.name else what, *terms])


def _rows(rule: RowsRule) -> Iterator[str]:
    mode = ["the target may have more"] if rule.mode is Mode.CONTAINED else []
    key = f"by {', '.join(rule.key)}" if rule.key else "whole rows"
    yield " · ".join([key, *mode, _within(rule.within), *_leniency(rule.leniency)])
    for name, column in rule.columns.items():
        yield " · ".join([_mapped(name, column.target), *_leniency(column.leniency)])
    if rule.exclude:
        yield f"without {', '.join(rule.exclude)}"
    if rule.store:
        yield f"differences also go to {_dataset(rule.store)}"


def _mapped(name: str, target: str | None) -> str:
    return f"{name} → {target}" if target else name


def _within(threshold: Threshold) -> str:
    return f"within {threshold}" if threshold.amount else "exact"


def _leniency(leniency: Leniency) -> list[str]:
    terms = []
    if leniency.ignore:
        terms.append(f"ignoring {', '.join(leniency.ignore)}")
    if leniency.precision is not None:
        terms.append(f"precision {leniency.precision}")
    return terms


def _on_one_line(sql: str) -> str:
    return " ".join(line.strip() for line in sql.strip().splitlines())
