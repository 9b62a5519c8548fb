"""Decoding each scan once, into a cache that every release and study shares."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from oculomics.errors import BadInputError
from oculomics.imaging.options import Recipe
from oculomics.release.manifest import read_release
from oculomics.runtime.artifacts import AggregateOut, In, Out, Record, Table
from oculomics.runtime.claims import write_claim
from oculomics.runtime.digests import digest_value
from oculomics.runtime.step import Size, Source, step
from oculomics.storage import Location

if TYPE_CHECKING:
    import pandas as pd

    from oculomics.imaging.cache import ScanCache

CACHE_VERSION = 1
"""Raise it whenever a scan would decode to other bytes. Every scan is then decoded again."""
SCANS_FROM = "scans from this source"
RESTORE = "Restore the files, correct `recipe.slices`"
LISTED = 4
FIRST_LATE_VISIT = 2


class ReleaseFolder(Source):
    """Where the scans' files are."""

    def root(self) -> Location:
        """The release's folder."""
        return read_release(self.run.release_file).root

    def fingerprint(self) -> object:
        """Nothing, because the validated table of scans holds each file's digest."""
        return None


@dataclass
class DecodedScans(Source):
    """The workspace's cache for one recipe."""

    recipe: Recipe

    def fingerprint(self) -> object:
        """Which cache this is. The table of scans says what is read from it."""
        return digest_value([asdict(self.recipe), CACHE_VERSION, *self.recipe.processing])[:16]

    def storage(self) -> Location:
        """A new recipe or version gets a new folder."""
        return self.run.workspace.scans / str(DecodedScans.fingerprint(self))

    def open(self) -> "ScanCache":
        """The cache itself."""
        from oculomics.imaging.cache import ScanCache

        return ScanCache(self.storage(), self.recipe)


class GrowingCache(DecodedScans):
    """The same cache, as the step that fills it sees it."""

    updated_by_step = True

    def fingerprint(self) -> object:
        """Its size too, so that scans deleted from it are decoded again."""
        return [super().fingerprint(), len(self.storage().names())]

    def forget_withdrawn(self) -> None:
        """A purge cannot remove a scan that had yet to be decoded."""
        from oculomics.studies.intake.owners import purge_scans
        from oculomics.studies.intake.withdrawn import withdrawn_people

        purge_scans(self.run.workspace, withdrawn_people(self.run.workspace))


@step(image="imaging", size=Size.LARGE)
def decode_scans(
    listed: In[Table],
    folder: ReleaseFolder,
    cache: GrowingCache,
    scans: Out[Table],
    set_aside: Out[Table],
    thumbnails: Out[Table],
    claim: Out[Record],
    notes: AggregateOut[Record],
    *,
    modality: str,
    quality_above: float | None,
    max_set_aside: float,
) -> None:
    """Decode each person's good scans from one visit, setting aside those that cannot be used."""
    from oculomics.cohort.exclusions import select_scans
    from oculomics.imaging.ingest import ingest
    from oculomics.studies.intake.owners import note_owners

    chosen = select_scans(listed.read().query("modality == @modality"), quality_above)
    if chosen.empty:
        raise BadInputError(
            f"No {modality} scan has a quality above `quality_above`. Lower it, or set it to null."
        )
    note_owners(cache.run.workspace, chosen)
    decoded, small = ingest(chosen, folder.root(), cache.open())
    faulty = decoded.dropna(subset="fault")
    warnings = check_set_aside(decoded, modality, max_set_aside, RESTORE)
    scans.write(decoded.drop(index=faulty.index, columns=["file", "fault", "quality"]))
    set_aside.write(faulty[["participant_id", "file", "fault"]])
    thumbnails.write(small)
    write_claim(claim, cache.storage(), decoded["digest"])
    notes.write({"warnings": [*warnings, *check_visits(decoded)]})


def tally(reasons: "pd.Series") -> str:
    """How many scans have each reason, commonest first."""
    return ", ".join(f"{n:,} {reason}" for reason, n in reasons.value_counts().items())


def check_set_aside(
    decoded: "pd.DataFrame", modality: str, max_set_aside: float, remedy: str
) -> list[str]:
    """Warn of the scans that have a `fault`, or stop if there are too many."""
    faulty = decoded.dropna(subset="fault")
    causes = tally(faulty["fault"])
    summary = f"{len(faulty):,} of {len(decoded):,} {modality} scans could not be used ({causes})."
    if len(faulty) > max_set_aside * len(decoded) or len(faulty) == len(decoded):
        raise BadInputError(
            f"{summary} {remedy}, or raise `max_set_aside`.",
            details=faulty[["file", "fault"]].to_csv(index=False),
        )
    return [summary] if len(faulty) else []


def check_visits(scans: "pd.DataFrame") -> list[str]:
    """Warn if early and late visits are pooled."""
    late = int((scans["visit"] >= FIRST_LATE_VISIT).sum())
    warning = (
        f"{late:,} of {len(scans):,} scans are from a third or later visit, and are pooled "
        "with earlier ones. The scanner may differ: UK Biobank changed its own in late 2022."
    )
    return [warning] if 0 < late < len(scans) else []


@step(image="analysis")
def compare_scanners(
    scans: dict[str, In[Table]],
    tables_profile: In[Table],
    previous: In[Table],
    profile: AggregateOut[Table],
    notes: AggregateOut[Record],
) -> None:
    """Report a mix of devices, formats or image sizes, and any that the previous release lacked."""
    import pandas as pd

    earlier = set(previous.read().query("statistic == @SCANS_FROM")["subject"])
    parts, warnings = [tables_profile.read()], []
    for table in scans.values():
        counts = table.read()["source"].value_counts().sort_index()
        rows = {"subject": counts.index, "statistic": SCANS_FROM, "value": counts.to_numpy(float)}
        parts.append(pd.DataFrame(rows).assign(n=counts.sum()))
        if len(counts) > 1:
            listed = "; ".join(f"{n:,} from {name}" for name, n in counts.nlargest(LISTED).items())
            warnings.append(
                f"The scans come from {len(counts):,} devices, formats or image sizes ({listed}). "
                "A network can tell these apart, which misleads if they differ in their share of "
                "cases."
            )
        if earlier and (new := sorted({*counts.index} - earlier)):
            listed = "; ".join(new[:LISTED])
            warnings.append(f"New since the previous release: scans from {listed}.")
    profile.write(pd.concat(parts))
    notes.write({"warnings": warnings})
