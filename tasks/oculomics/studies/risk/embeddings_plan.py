"""The parts of the `risk` study's graphs that lead from prepared images to embeddings."""

from oculomics.runtime.plan import Plan, Ref
from oculomics.studies.intake.plan import Intake
from oculomics.studies.retina.autoencoders import add_autoencoder
from oculomics.studies.risk.features import EMBEDDINGS
from oculomics.studies.risk.settings import RiskStudy
from oculomics.studies.risk.steps.embeddings import join_embeddings
from oculomics.studies.risk.steps.frozen_embeddings import apply_encoder
from oculomics.studies.risk.versions import layout
from oculomics.studies.risk.versions.shelf import Versions


def fit_embeddings(plan: Plan, study: RiskStudy, intake: Intake) -> tuple[Ref, dict[str, Ref]]:
    """The predictor, and the autoencoders by their place in a version.

    These are the `embeddings` study's nodes, so that either study finds the other's results.
    """
    tables, parts, dealt = {}, {}, intake.split["dealt"]
    for name, arm in study.embedded.items():
        scans, cache = intake.retina[name].node["scans"], intake.retina[name].cache
        own = add_autoencoder(
            plan, name, arm, scans=scans, cache=cache, dealt=dealt, seed=study.seed
        )
        tables[str(name)], parts[layout.autoencoder(name)] = own.embeddings, own.weights
    return _join(plan, intake, tables), parts


def apply_embeddings(plan: Plan, study: RiskStudy, intake: Intake, chosen: Ref) -> Ref:
    """The predictor, from the chosen version's encoders."""
    tables = {
        name: plan.add(
            apply_encoder,
            at=name,
            chosen=chosen,
            scans=images.node["scans"],
            versions=Versions(study.name),
            cache=images.cache,
            modality=name,
        )["embeddings"]
        for name, images in intake.retina.items()
    }
    return _join(plan, intake, tables)


def _join(plan: Plan, intake: Intake, tables: dict[str, Ref]) -> Ref:
    node = plan.add(join_embeddings, cohort=intake.split["cohort"], tables=tables)
    # Who lacks an image is a fact about the release, which the gate's encoders need not repeat.
    intake.notes.setdefault(EMBEDDINGS, node["notes"])
    return node["joined"]
