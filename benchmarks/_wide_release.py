"""A UK Biobank export of full size: 2,000 columns, of which the study uses about 400."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from oculomics.release.ukb.fields import IDPS, QUALITY
from oculomics.simulation.options import FIRST_ID, Simulation
from oculomics.simulation.release import simulate

COLUMNS = 2_000
DISTINCT_ROWS = 20_000
MEAN_DIAGNOSES = 15
DIAGNOSIS_SLOTS, DRUG_SLOTS = 259, 16
IMAGED_SHARE = 0.15


def write_wide_release(folder: Path, people: int) -> None:
    """Write 20,000 distinct rows over and over, under new ids. Half the unused cells are filled."""
    rng = np.random.default_rng(0)
    simulate(folder, Simulation(DISTINCT_ROWS + 100, 0, scans=0, seed=0, case_share=0.03))
    path = folder / "ukb_participant.csv"
    base = pd.read_csv(path, dtype=str).head(DISTINCT_ROWS)
    columns = dict(base.items())

    def sparse(values: np.ndarray, filled: np.ndarray) -> pa.Array:
        return pa.array(values, mask=~filled)

    counts = np.minimum(rng.geometric(1 / MEAN_DIAGNOSES, len(base)), DIAGNOSIS_SLOTS)
    codes = np.array([f"{letter}{n:03d}" for letter in "ABCDEFGIJKLM" for n in range(1_000)])
    columns["p41270"] = ["|".join(rng.choice(codes, count)) for count in counts]
    for slot in range(DIAGNOSIS_SLOTS):
        days = np.datetime64("1997-01-01") + rng.integers(9_000, size=len(base))
        columns[f"p41280_a{slot}"] = sparse(days, counts > slot)
    for slot in range(2, DRUG_SLOTS):
        drugs = 1_140_900_000 + 2 * rng.integers(3_000, size=len(base))
        columns[f"p20003_i0_a{slot}"] = sparse(drugs, rng.random(len(base)) < 0.7**slot)
    imaged = rng.random(len(base)) < IMAGED_SHARE
    for field in (*IDPS.values(), *QUALITY.values()):
        columns[f"p{field}_i0"] = sparse(rng.normal(70, 9, len(base)).round(4), imaged)
    for number in range(COLUMNS - len(columns)):
        values = (
            rng.normal(50, 9, len(base)).round(3) if number % 2 else rng.integers(5, size=len(base))
        )
        columns[f"p{200_000 + number}_i0"] = sparse(values, rng.random(len(base)) < 0.5)
    table = pa.table(columns)
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    with path.open("wb") as file:
        file.write(",".join(columns).encode() + b"\n")
        for start in range(0, people, DISTINCT_ROWS):
            ids = pa.array(FIRST_ID + start + np.arange(DISTINCT_ROWS))
            pyarrow.csv.write_csv(table.set_column(0, "eid", ids)[: people - start], file, options)
