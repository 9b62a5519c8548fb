"""The participant tables, as the Research Analysis Platform exports them with raw codes."""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from oculomics.release.ukb import fields
from oculomics.simulation.biology import LAYERS_UM, cup_to_disc, thickness_um
from oculomics.simulation.phenome import REPEAT_DAYS, draw_phenome

ROWS_PER_CHUNK = 20_000
ETHNIC_CODES = {"white": [1001, 1001, 1001, 1002], "asian": [3001, 3002], "black": [4001, 4002]}
ZONES = {"central": 1.25, "inner": 1.1, "outer": 0.95, "average": 1.0}
ROUTES = {"icd10": 0.45, "icd9": 0.03, "touchscreen": 0.15, "interview": 0.15, "drug": 0.1}
ROUTES |= {"surgery": 0.03, "laser": 0.03, "operation": 0.02, "opcs": 0.04}
"""Every case has one of these for certain, and may have others."""

Columns = dict[str, Any]


def write_tables(
    folder: Path, people: pd.DataFrame, rng: np.random.Generator, phenome_rng: np.random.Generator
) -> None:
    """Write both tables in chunks. `people` has the population's columns and the biology's."""
    listed = people[people["trouble"] != "withdrew_before_export"]
    with (
        (folder / "ukb_participant.csv").open("wb") as file,
        (folder / "ukb_phenome.csv").open("wb") as phenome_file,
    ):
        for start in range(0, len(listed), ROWS_PER_CHUNK):
            chunk = listed.iloc[start : start + ROWS_PER_CHUNK].reset_index(drop=True)
            visit = pd.Timestamp("2007-04-01") + _days(rng.integers(1200, size=len(chunk)))
            columns = _visits(chunk, visit, rng) | _genetics(chunk, rng)
            columns |= _diagnoses(chunk, visit, rng) | _measures(chunk, rng)
            imaging_visit, phenome = draw_phenome(
                chunk, visit.to_numpy("datetime64[D]"), phenome_rng
            )
            _append(file, columns | imaging_visit)
            _append(phenome_file, {"eid": chunk["participant_id"]} | phenome)


def _append(file: BinaryIO, columns: Columns) -> None:
    if not file.tell():
        file.write(",".join(columns).encode() + b"\n")
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    table = pa.table({name: pa.array(each, from_pandas=True) for name, each in columns.items()})
    pyarrow.csv.write_csv(table, file, options)


def _days(counts: np.ndarray) -> pd.Series:
    return pd.Series(pd.to_timedelta(counts, unit="D"))


def _iso(dates: pd.Series) -> pd.Series:
    return dates.astype("str")


def _visits(people: pd.DataFrame, visit: pd.Series, rng: np.random.Generator) -> Columns:
    def answer(values: Any, declined: int = -3) -> np.ndarray:
        return np.where(rng.random(len(people)) < 0.01, declined, values)

    def any_of(*codes: Any) -> np.ndarray:
        return np.take(codes, rng.integers(len(codes), size=len(people)))

    came_back = people["is_scanned"] & (people["scan_visit"] == 1)
    ethnicity = np.select(
        [people["ancestry"] == name for name in ETHNIC_CODES],
        [any_of(*codes) for codes in ETHNIC_CODES.values()],
    )
    return {
        "eid": people["participant_id"],
        "p31": people["is_male"].astype(int),
        "p21003_i0": people["age"],
        "p21003_i1": (people["age"] + 4).where(came_back),
        "p53_i0": _iso(visit),
        "p53_i1": _iso(visit + pd.Timedelta(days=REPEAT_DAYS)).where(came_back),
        "p54_i0": any_of(11010, 11014, 11016, 11018, 11020, 11021),
        "p21000_i0": answer(ethnicity),
        "p6138_i0": any_of("1|2|3", "2|3", "3|5", "4", "6", "-7", "1", "-3"),
        "p20116_i0": answer(people["smoking"]),
        "p1558_i0": answer(any_of(1, 2, 3, 4, 5, 6)),
        "p22032_i0": any_of(0, 1, 1, 2, 2, np.nan),
        "p2178_i0": answer(any_of(1, 2, 2, 3) + people["has_illness"], -1),
        "p2188_i0": answer(people["has_illness"].astype(int), -1),
        "p21001_i0": rng.lognormal(3.3, 0.16, len(people)).round(2),
    }


def _genetics(people: pd.DataFrame, rng: np.random.Generator) -> Columns:
    trouble = people["trouble"]
    external = 0.6 * people["genetic_disease"] + 0.8 * rng.standard_normal(len(people))
    related = (people["relation"] != "") | (people["relation"].shift(-1, fill_value="") != "")
    columns = {
        "p22000": pd.Series(rng.choice([-2, -1, 1, 2, 3], len(people))),
        "p22001": (people["is_male"] ^ (trouble == "sex_mismatch")).astype(int),
        "p22019": (trouble == "aneuploidy").map({True: 1.0}),
        "p22021": related.astype(int),
        "p22027": (trouble == "genetic_outlier").map({True: 1.0}),
        "p26265": external.round(4),
    }
    return {name: values.where(trouble != "not_genotyped") for name, values in columns.items()}


def _diagnoses(people: pd.DataFrame, visit: pd.Series, rng: np.random.Generator) -> Columns:
    count, is_case = len(people), people["is_case"].to_numpy()
    certain = rng.choice(list(ROUTES), count, p=list(ROUTES.values()))
    # Only hospital records can show a diagnosis made after the visit.
    incident = np.isin(certain, ["icd10", "opcs"]) & (rng.random(count) < 0.7)
    onset = visit + _days(rng.integers(30, 3600, count) * np.where(incident, 1, -1))

    def coded(route: str, case: str, lookalike: str = "", otherwise: str = "") -> pd.Series:
        also = (rng.random(count) < ROUTES[route]) & ~incident
        code = np.where(rng.random(count) < 0.03, lookalike or otherwise, otherwise)
        codes = pd.Series(np.where(is_case & ((certain == route) | also), case, code))
        return codes.mask(codes == "")

    def hospital(field: int, usual: str, found: pd.Series) -> Columns:
        has_usual = pd.Series(rng.random(count) < 0.4)
        usual_date = _iso(visit + _days(rng.integers(-3000, 3000, count)))
        found_date = _iso(onset).where(found.notna())
        return {
            f"p{field}": found.mask(has_usual, (f"{usual}|" + found).fillna(usual)),
            f"p{fields.DATED_BY[field]}_a0": found_date.mask(has_usual, usual_date),
            f"p{fields.DATED_BY[field]}_a1": found_date.where(has_usual),
        }

    illness = coded("interview", "1277", "1278")
    year = (onset.dt.year + onset.dt.day_of_year / 366).round(1).where(illness == "1277", -1)
    return {
        **hospital(41270, "I10", coded("icd10", "H401", "H400")),
        **hospital(41271, "4019", coded("icd9", "3651", "3650")),
        **hospital(41272, "C751", coded("opcs", "C601", "C623")),
        "p6148_i0": coded("touchscreen", "2|4", "4", "-7"),
        "p20002_i0_a0": illness,
        "p20008_i0_a0": year.where(illness.notna()),
        "p20003_i0_a0": pd.Series(np.where(rng.random(count) < 0.2, 99999, np.nan)),
        "p20003_i0_a1": coded("drug", "1141146188", "1140860340"),
        "p20004_i0_a0": (operation := coded("operation", "1436")),
        "p20010_i0_a0": onset.dt.year.where(operation.notna()),
        "p5326_i0": coded("surgery", "4", "5"),
        "p5327_i0": coded("laser", "2", "0"),
    }


def _measures(people: pd.DataFrame, rng: np.random.Generator) -> Columns:
    def read(trait: str, error: float) -> np.ndarray:
        values: np.ndarray = people[trait].to_numpy() + rng.normal(0, error, len(people))
        return values

    values = {}
    for eye in fields.EYES:
        layers = {layer: thickness_um(layer, read(layer, 0.5)) for layer in LAYERS_UM}
        layers["inl_rpe"] = layers["inl_elm"] + layers["elm_isos"] + layers["isos_rpe"]
        layers["macula"] = layers["rnfl"] + layers["gcipl"] + layers["inl"] + layers["inl_rpe"]
        for layer, thickness in layers.items():
            values[f"{layer}_{eye}"] = thickness
            for zone, factor in ZONES.items():
                values[f"{layer}_{zone}_{eye}"] = thickness * rng.normal(factor, 0.02, len(people))
    # As in UK Biobank, fewer people have the disc measures.
    absent = np.where(rng.random(len(people)) < 0.15, np.nan, 0)
    disc, cup = read("disc", 0.4) + absent, read("cup", 0.4) + absent
    values["disc_diameter_normalised_left"], values["disc_diameter_left"] = disc, 125 + 10 * disc
    values["cup_to_disc_normalised_left"], values["cup_to_disc_left"] = cup, cup_to_disc(cup)
    by_field = {number: values[name] for name, number in fields.IDPS.items()}
    by_field |= {
        number: people[f"quality_{eye}"].to_numpy() for eye, number in fields.QUALITY.items()
    }
    scanned_at = people["scan_visit"].where(people["is_scanned"]).to_numpy()
    return {
        f"p{number}_i{visit}": np.where(scanned_at == visit, column.round(3), np.nan)
        for number, column in by_field.items()
        for visit in (0, 1)
    }
