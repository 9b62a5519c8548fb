"""A frozen version's encoders, on this release's images."""

from oculomics.runtime.artifacts import In, Out, Record, Table
from oculomics.runtime.step import Size, step
from oculomics.studies.intake.steps.scans import DecodedScans
from oculomics.studies.risk.versions import layout
from oculomics.studies.risk.versions.choice import Choice
from oculomics.studies.risk.versions.shelf import Versions


@step(image="imaging", size=Size.GPU)
def apply_encoder(
    chosen: In[Record],
    scans: In[Table],
    versions: Versions,
    cache: DecodedScans,
    embeddings: Out[Table],
    *,
    modality: str,
) -> None:
    """Encode each person's first left-eye image, fitting nothing."""
    if not (name := Choice.read(chosen).name):
        embeddings.write(scans.read()[["participant_id", "visit", "date"]].head(0))
        return

    from oculomics.imaging.autoencoder.stored import embed

    folder = versions.shelf.open(name).fetch(layout.autoencoder(modality))
    embeddings.write(embed(folder, cache.open(), scans.read()))
