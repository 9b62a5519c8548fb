import pytest

from oculomics.documents import read_document, to_yaml
from oculomics.errors import BadInputError
from oculomics.studies.intake.outcomes import glaucoma
from oculomics.studies.intake.survey import Survey
from oculomics.studies.risk.propose import propose
from oculomics.studies.risk.settings import RiskStudy

BASE = "study: risk\nname: risk\noutcome: {name: x, column: Is Case}\n"


def read(tmp_path, text):
    (tmp_path / "study.yaml").write_text(text)
    return read_document(tmp_path / "study.yaml", RiskStudy)


@pytest.mark.parametrize("quick", [True, False])
def test_a_written_study_reads_back_the_same(tmp_path, quick):
    found = Survey(glaucoma(), {}, chromosomes=(1,), offered={"oct": (9, 1)})
    study = propose(found, quick=quick)
    assert read(tmp_path, to_yaml(study)) == study


def test_codes_keep_their_zeros(tmp_path):
    criteria = "criteria: [{route: r, field: 41271, prefixes: [010, 365.10, 365]}]"
    study = read(tmp_path, BASE.replace("column: Is Case", criteria))
    assert study.outcome.criteria[0].prefixes == ("010", "365.10", "365")


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("fusion: {round: 3}", "fusion.round: no such setting"),
        ("fusion: {rounds: 0}", "fusion.rounds: Input should be greater than 0"),
        ("genetics: {chromosomes: [23]}", "genetics.chromosomes.0"),
        ("covariates: {is_case: number}", "is_case: the outcome"),
        ("name: again", "name is set twice"),
        ("seed: [", "not valid YAML"),
        ("#" * 250_001, "over the limit of 250,000 bytes"),
        ("x: &x [1]\ny: [" + "*x, " * 21 + "]", "over the limit of 20 aliases"),
        ("x: " + "[" * 5000, "not valid YAML"),
    ],
    ids=lambda text: text[:20],
)
def test_a_faulty_study_file_names_the_fault(tmp_path, extra, message):
    with pytest.raises(BadInputError, match=message):
        read(tmp_path, BASE + extra)
