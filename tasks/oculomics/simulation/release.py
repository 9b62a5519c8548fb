"""Writing a whole made-up release, with its truth beside it."""

import json
import logging
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from oculomics.errors import BadInputError
from oculomics.release.discover import SIMULATION
from oculomics.simulation.biology import HERITABLE, draw_biology
from oculomics.simulation.export import write_tables
from oculomics.simulation.genome import write_genotypes
from oculomics.simulation.links import planted_links
from oculomics.simulation.options import Simulation
from oculomics.simulation.pictures import write_pictures
from oculomics.simulation.population import draw_population

PROGRESS_EVERY = 500

log = logging.getLogger(__name__)


def simulate(folder: Path, options: Simulation) -> None:
    """Fill an empty folder. Memory grows with people alone, by about a kilobyte each."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInputError(f"{folder} is not an empty folder. Name a new one.")
    truth = folder / "truth"
    truth.mkdir(parents=True)
    # First, so that even a half-written release can never pass for a real one.
    (folder / SIMULATION).write_text(json.dumps(asdict(options)))
    rng = np.random.default_rng(options.seed)
    people = draw_population(options.participants, options.scans, rng)
    if options.variants:
        log.info("writing genotypes")
        genetic, causal = write_genotypes(
            folder, people, options.variants, options.chromosomes, HERITABLE, rng
        )
        causal.to_parquet(truth / "causal_variants.parquet", index=False)
    else:
        genetic = pd.DataFrame(
            rng.standard_normal((len(people), len(HERITABLE))), columns=HERITABLE
        )
    people = people.join(draw_biology(people, genetic, options.case_share, rng))
    # The phenome has a generator of its own, so that changing it changes nothing else.
    phenome_rng = np.random.default_rng([options.seed, 1])
    people["calibre"] = phenome_rng.standard_normal(len(people))
    planted_links().to_parquet(truth / "links.parquet", index=False)
    people.to_parquet(truth / "people.parquet", index=False)
    scanned = people[people["is_scanned"]]
    for done, (_, person) in enumerate(scanned.iterrows()):
        if done % PROGRESS_EVERY == 0:
            log.info("drawing images: %d of %d people", done, len(scanned))
        write_pictures(folder, person.to_dict(), options, rng)
    withdrawn = people["participant_id"][people["trouble"].str.startswith("withdrew")]
    withdrawn.to_csv(folder / "w00000_20260101.csv", header=False, index=False)
    log.info("writing the participant tables")
    write_tables(folder, people, rng, phenome_rng)
