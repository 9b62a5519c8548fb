"""Great Expectations suites, derived from the table definitions."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from oculomics.release.problems import Problem, describe_rows
from oculomics.release.tables import Column, Definition, Reading

os.environ["GX_ANALYTICS_ENABLED"] = "false"

import great_expectations as gx
from great_expectations import expectations as gxe
from great_expectations.data_context.types.base import ProgressBarsConfig


@dataclass(frozen=True)
class Check:
    """One expectation that was tested, for the record."""

    table: str
    column: str
    expectation: str
    rows: int


def suite_for(table: str, definition: Definition) -> Any:
    """The suite for one table."""
    rules = [rule for name, column in definition.items() for rule in _rules(name, column)]
    return gx.ExpectationSuite(name=table, expectations=rules)


def _rules(name: str, column: Column) -> Iterator[Any]:
    def words(fault: str, remedy: str) -> dict[str, Any]:
        return {"column": name, "meta": {"fault": fault, "remedy": remedy}}

    if column.required:
        yield gxe.ExpectColumnValuesToNotBeNull(**words("blank", "Fill it in or remove the row."))
    if column.unique:
        yield gxe.ExpectColumnValuesToBeUnique(**words("duplicate ids", "Keep one row per person."))
    if column.between:
        low, high = column.between
        fault = f"an impossible {name} (outside {low:g} to {high:g})"
        yield gxe.ExpectColumnValuesToBeBetween(
            min_value=low, max_value=high, **words(fault, "Correct it, or leave it blank.")
        )
    if column.among:
        remedy = f"Use {' or '.join(map(str, column.among))}, or leave it blank."
        yield gxe.ExpectColumnValuesToBeInSet(
            value_set=list(column.among), **words("an unknown value", remedy)
        )


def run_suites(
    reading: Reading, definitions: Mapping[str, Definition], problems: list[Problem]
) -> list[Check]:
    """Test every table that has rows, adding each failed expectation to `problems`."""
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    source = context.data_sources.add_pandas("release")
    checks = []
    for table, frame in reading.tables.items():
        if frame.empty:
            continue
        whole = source.add_dataframe_asset(table).add_batch_definition_whole_dataframe("whole")
        batch = whole.get_batch({"dataframe": frame})
        for result in batch.validate(suite_for(table, definitions[table])).results:
            rule: Any = result.expectation_config
            column = rule.kwargs["column"]
            checks.append(Check(table, column, rule.type, len(frame)))
            if not result.success:
                listed = batch.validate(rule.to_domain_obj(), result_format="COMPLETE")
                bad: pd.DataFrame = frame.loc[listed.result["unexpected_index_list"]]
                place = reading.places.get((table, column), f"{table}, column {column}")
                rows = describe_rows(bad["participant_id"], bad[column])
                problems.append(Problem(place, rule.meta["fault"], rule.meta["remedy"], rows))
    return sorted(checks, key=str)
