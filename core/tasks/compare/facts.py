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
        "Source": [_dataset_text(task.source)],
        "Target": [_dataset_text(task.target)],
        "Shard key": [task.shard_key] if task.shard_key else [],
        "Min rows": [f"{task.min_rows:,}"] if task.min_rows else [],
        "Row count": [_threshold_text(task.row_count)] if task.row_count else [],
        "Metrics": [line for metric in task.metrics for line in _metric_lines(metric)],
        "Rows": list(_rows_lines(task.rows)) if task.rows else [],
    }
    facts = []
    for label, lines in groups.items():
        for position, line in enumerate(lines):
            facts.append((label if position == 0 else "", line))
    return facts


def _dataset_text(dataset: Dataset) -> str:
    name = dataset.file or " on ".join(filter(None, (dataset.table, dataset.connection)))
    return f"{name} where {_on_one_line(dataset.where)}" if dataset.where else name


def _metric_lines(metric: ColumnMetric | SqlMetric) -> Iterator[str]:
    terms = [_threshold_text(metric.within), *_leniency_terms(metric.leniency)]
    if isinstance(metric, SqlMetric):
        yield " · ".join([metric.name, *terms])
        yield f"  source: {_on_one_line(metric.source_sql)}"
        yield f"  target: {_on_one_line(metric.target_sql)}"
    else:
        column = _mapping_text(metric.column or "every numeric column", metric.target)
        what = f"{', '.join(metric.of)} of {column}"
        yield " · ".join([f"{metric.name}: {what}" if metric.name else what, *terms])


def _rows_lines(rule: RowsRule) -> Iterator[str]:
    mode = ["the target may have more"] if rule.mode is Mode.CONTAINED else []
    key = f"by {', '.join(rule.key)}" if rule.key else "whole rows"
    yield " · ".join([key, *mode, _threshold_text(rule.within), *_leniency_terms(rule.leniency)])
    for name, column in rule.columns.items():
        yield " · ".join([_mapping_text(name, column.target), *_leniency_terms(column.leniency)])
    if rule.exclude:
        yield f"without {', '.join(rule.exclude)}"
    if rule.store:
        yield f"differences also go to {_dataset_text(rule.store)}"


def _mapping_text(name: str, target: str | None) -> str:
    return f"{name} → {target}" if target else name


def _threshold_text(threshold: Threshold) -> str:
    return f"within {threshold}" if threshold.amount else "exact"


def _leniency_terms(leniency: Leniency) -> list[str]:
    terms = []
    if leniency.ignore:
        terms.append(f"ignoring {', '.join(leniency.ignore)}")
    if leniency.precision is not None:
        terms.append(f"precision {leniency.precision}")
    return terms


def _on_one_line(sql: str) -> str:
    return " ".join(line.strip() for line in sql.strip().splitlines())
