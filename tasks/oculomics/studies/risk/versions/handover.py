"""What the results are told about the version whose scores they publish."""

from collections.abc import Mapping

import pandas as pd

from oculomics.runtime import bundles
from oculomics.runtime.artifacts import Folder, Record, Table
from oculomics.studies.risk.versions import gate, layout
from oculomics.studies.risk.versions.shelf import Version


def hand_over(
    published: Version,
    details: Folder,
    *,
    is_fresh: bool,
    others: Mapping[str, Version] | None = None,
    checks: pd.DataFrame | None = None,
) -> list[str]:
    """Write the version's aggregates, and return its warnings.

    It `is_fresh` if this run trained it. `others` are the versions that it beat, by their status.
    """
    tables: dict[str, Table | pd.DataFrame] = {**bundles.read(published.fetch(layout.DETAILS))}
    versions = {"published": published} | dict(others or {})
    tables["model_versions"] = pd.DataFrame(
        [(each.name, each.manifest.release_id, status) for status, each in versions.items()],
        columns=["version", "training_release", "status"],
    )
    tables["model_gate"] = pd.DataFrame(columns=gate.COLUMNS) if checks is None else checks
    warnings: list[str] = Record(published.fetch(layout.NOTES)).read()
    if not is_fresh:
        # Its figures are of other people than this release's, and the losers are not kept.
        tables["architecture_metrics"] = bundles.frame(tables["architecture_metrics"]).iloc[:0]
        warnings.insert(
            0,
            f"The scores come from the frozen model version {published.name}. Any GWAS, "
            "heritability and learning curves are from its training on the release "
            f"{published.manifest.release_id}.",
        )
    bundles.write(details.path, tables)
    return warnings
