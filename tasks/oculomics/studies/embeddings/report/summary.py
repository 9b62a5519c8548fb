"""The report as a whole: what was found, what to be wary of, and the sections."""

from collections.abc import Iterator

import pandas as pd

from oculomics.report.disclosure import Tables, apply_rules
from oculomics.report.page import NOTICE, Page
from oculomics.report.text import about, interval, number, p_value
from oculomics.studies.embeddings.disclosure import RULES
from oculomics.studies.embeddings.report import diseases, meanings, metabolites, models
from oculomics.studies.embeddings.report.names import MODALITIES, with_intervals

LISTED = 4
TESTED = {"cox": "Later diseases", "welch": "Diseases at the scan", "pearson": "Traits"}
CAUTIONS = [
    "Nothing here has been replicated, and an association is not a cause. An embedding may also "
    "encode the camera, its operator or the clarity of the eye.",
    "Welch's tests are not adjusted, so age or sex alone can make a hit. The other tests are "
    "adjusted for both, where the release has them.",
    "Retraining gives every embedding a new meaning, so compare none across releases or studies.",
]


def compose(exact: Tables) -> Page:
    """A reader goes from a disease to its embeddings, and on to what each encodes."""
    tables = apply_rules(exact, RULES)
    tests = with_intervals(tables["associations"]).sort_values("strength", ascending=False)
    featured = meanings.choose(tests, tables["canonical_loadings"], tables["canonical_modes"])
    sections = [
        *diseases.sections(tests, featured),
        *meanings.traits(tests, tables["trait_groups"], featured),
        *metabolites.sections(tables, featured),
        *meanings.sections(tables, tests, featured),
        models.participants(tables),
        *(models.autoencoder(tables, m) for m in tables["embedding_checks"]["modality"].unique()),
    ]
    warnings = [*tables["warnings"]["message"], *CAUTIONS]
    return Page("Retinal embeddings", list(_findings(tables, tests)), warnings, sections, NOTICE)


def _findings(tables: Tables, tests: pd.DataFrame) -> Iterator[str]:
    metrics = tables["reconstruction_metrics"].query("split == 'test' and metric == 'ssim'")
    ssim = metrics.set_index(["modality", "model"])["value"]
    for modality, checks in tables["embedding_checks"].groupby("modality", sort=False):
        ours, pca = (number(ssim.get((modality, model))) for model in ("autoencoder", "pca"))
        yield (
            f"{MODALITIES[str(modality)]}: {len(checks)} embeddings of {about(checks['n'].max())} "
            f"people. Test images are rebuilt with an SSIM of {ours}, and of {pca} by PCA."
        )
    for test, what in TESTED.items():
        if (own := tests[(tests["test"] == test) & (tests["status"] == "ok")]).empty:
            continue
        best = own[own["is_hit"]].drop_duplicates("outcome")
        text = f"{what}: {len(best):,} of the {own['outcome'].nunique():,} tested had a hit"
        text += f", led by {'; '.join(best['title'][:LISTED])}." if len(best) else "."
        if test == "cox" and len(best):
            top = best.iloc[0]
            text += (
                f" The first has a hazard ratio of {interval(top)} per SD of {top['embedding']}."
            )
        yield text
    for first in (
        tables["canonical_modes"].query("method == 'cca' and mode == 1").to_dict("records")
    ):
        yield (
            f"{MODALITIES[first['modality']]} and metabolites: the first canonical correlation is "
            f"{first['correlation']:.2f}, against {first['null_correlation']:.2f} by chance "
            f"(permutation p {p_value(first['p_value'])})."
        )
