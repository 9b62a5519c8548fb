"""Great Expectations suites derived from the table definitions, and their Data Docs."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from oculomics.release.problems import Problem, Verdict, describe_rows
from oculomics.release.tables import Column, Definition, Reading

os.environ["GX_ANALYTICS_ENABLED"] = "false"

import great_expectations as gx
from great_expectations import expectations as gxe
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.render.renderer import ValidationResultsColumnSectionRenderer
from great_expectations.render.view import DefaultJinjaSectionView

NO_EXCEPTION = {"raised_exception": False, "exception_message": None, "exception_traceback": None}


def rules_for(definition: Definition) -> list[Any]:
    """One table's expectations."""
    return [rule for name, column in definition.items() for rule in _rules(name, column)]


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
) -> list[Verdict]:
    """Test every table that has rows, adding each failed expectation to `problems`."""
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    source = context.data_sources.add_pandas("release")
    verdicts = []
    for table, frame in reading.tables.items():
        if frame.empty:
            continue
        rules = rules_for(definitions[table])
        # Great Expectations hashes all that it is given, and most traits have no rule to meet.
        ruled = frame[list(dict.fromkeys(rule.column for rule in rules))]
        whole = source.add_dataframe_asset(table).add_batch_definition_whole_dataframe("whole")
        batch = whole.get_batch({"dataframe": ruled})
        suite = gx.ExpectationSuite(name=table, expectations=rules)
        for result in batch.validate(suite, result_format="BOOLEAN_ONLY").results:
            rule: Any = result.expectation_config
            column, failed, message = rule.kwargs["column"], 0, ""
            if not result.success:
                listed = batch.validate(rule.to_domain_obj(), result_format="COMPLETE")
                bad: pd.DataFrame = frame.loc[listed.result["unexpected_index_list"]]
                place = reading.places.get((table, column), f"{table}, column {column}")
                rows = describe_rows(bad["participant_id"], bad[column])
                problems.append(Problem(place, rule.meta["fault"], rule.meta["remedy"], rows))
                failed, message = len(bad), str(problems[-1])
            subject = f"{table}.{column}"
            verdicts.append(
                Verdict("expectation", subject, rule.type, not failed, failed, message, len(frame))
            )
    return sorted(verdicts, key=lambda verdict: (verdict.subject, verdict.rule))


def data_docs(
    verdicts: Sequence[Verdict], definitions: Mapping[str, Definition]
) -> dict[str, list[str]]:
    """Each table's Data Docs, as a section of HTML for each column.

    They are rendered from the verdicts' counts, so the renderer is never given anyone's value.
    """
    by_rule = {(verdict.subject, verdict.rule): verdict for verdict in verdicts}
    sections: dict[str, list[str]] = {}
    for table, definition in definitions.items():
        for name, column in definition.items():
            results = [
                _result(rule, verdict)
                for rule in _rules(name, column)
                if (verdict := by_rule.get((f"{table}.{name}", rule.expectation_type)))
            ]
            if results:
                section = ValidationResultsColumnSectionRenderer().render(results).to_json_dict()
                document = {"section": section, "section_loop": {"index": f"{table}-{name}"}}
                sections.setdefault(table, []).append(DefaultJinjaSectionView().render(document))
    return sections


def _result(rule: Any, verdict: Verdict) -> Any:
    failed, rows = verdict.n_failed or 0, verdict.n or 1
    counts = {"element_count": rows, "unexpected_count": failed}
    return gx.core.ExpectationValidationResult(
        success=verdict.passed,
        expectation_config=rule.configuration,
        result=counts | {"unexpected_percent": 100 * failed / rows},
        exception_info=NO_EXCEPTION,
    )
