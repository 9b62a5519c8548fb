import pandas as pd
import pytest

from oculomics.errors import BadInputError
from oculomics.studies.risk.polygenic import gather


def test_a_batch_that_coincides_with_the_disease_is_refused():
    ids = pd.DataFrame({"participant_id": list("abcdef")})
    cohort = ids.assign(fold=0, is_case=[True, False] * 3)
    people = ids.assign(age=50, sex="male", batch=list("xyxyxy"))
    with pytest.raises(BadInputError, match="different batches"):
        gather(cohort, ids, people, ids)
    assert len(gather(cohort, ids, people.assign(batch=list("xxyyxy")), ids)) == 6
