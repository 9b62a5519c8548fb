"""Write reference.md from the settings models and the table definitions."""

import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from oculomics.airflow.deployment import Deployment
from oculomics.documents import Document
from oculomics.release.manifest import Release
from oculomics.release.request import Request
from oculomics.release.tables import Column, definitions
from oculomics.studies.embeddings.settings import EmbeddingsStudy
from oculomics.studies.risk.settings import RiskStudy

PAGE = Path(__file__).with_name("reference.md")
INTRODUCTION = """\
# Reference

`python docs/write_reference.py` writes this page from the code. Defaults are the full-size ones;
`init` spells out every value that it chooses."""


def settings(model: type[Document]) -> Iterator[str]:
    """A table row for each key, however deeply it is nested."""
    schema = model.model_json_schema()

    shown_at: dict[str, str] = {}

    def section_of(field: dict[str, Any]) -> dict[str, Any] | None:
        options = [field, field.get("items", {}), *field.get("anyOf", ())]
        refs = [option["$ref"].rpartition("/")[2] for option in options if "$ref" in option]
        return schema["$defs"][refs[0]] if refs else None

    def walk(section: dict[str, Any], prefix: str, defaults: dict[str, Any]) -> Iterator[str]:
        for name, field in section["properties"].items():
            inner = section_of(field)
            default = defaults.get(name, field.get("default", ""))
            meaning = (field.get("description") or (inner or {}).get("description", "")).split()
            shown = "" if inner or default == "" else f"`{json.dumps(default)}`"
            shown = "required" if name in section.get("required", ()) else shown
            # A section that recurs with the same defaults is spelt out once.
            first = inner and shown_at.setdefault(f"{inner['title']} {default}", prefix + name)
            if is_repeat := first not in (None, prefix + name):
                meaning = [f"As `{first}`."]
            yield f"| `{prefix}{name}` | {shown} | {' '.join(meaning)} |"
            if inner and not is_repeat:
                path = f"{prefix}{name}{'[]' * ('items' in field)}."
                yield from walk(inner, path, default if isinstance(default, dict) else {})

    yield "| Key | Default | Meaning |\n|---|---|---|"
    yield from walk(schema, "", {})


def rules(column: Column) -> str:
    """What validation demands of a column."""
    found = [name for name in ("required", "unique") if dataclasses.asdict(column)[name]]
    found += ["{:g} to {:g}".format(*column.between)] if column.between else []
    found += [" or ".join(map(str, column.among))] if column.among else []
    return ", ".join(found)


def page() -> str:
    """The whole page."""
    lines = [INTRODUCTION, "\n## study.yaml, for `risk`\n", *settings(RiskStudy)]
    lines += ["\n## study.yaml, for `embeddings`\n", *settings(EmbeddingsStudy)]
    lines += ["\n## release.yaml\n", *settings(Release)]
    lines += ["\n## The deployment file\n", *settings(Deployment)]
    lines += [
        "\n## Canonical tables\n\nThe Great Expectations suites are derived from these rules."
    ]
    for table, definition in definitions(
        Request(covariates={"bmi": "number"}, has_phenome=True)
    ).items():
        lines.append(f"\n### {table}\n\n| Column | Rules | Meaning |\n|---|---|---|")
        lines += [f"| `{name}` | {rules(c)} | {c.meaning} |" for name, c in definition.items()]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
