"""What an earlier version stored still opens.

The samples are of `write_clinic`'s 300 made-up people. One is a workspace in format 1, from before
model versions, with a dump of its database after migration 0004. The other is a model version in
format 1, with the scores that it gave.
"""

import shutil
from contextlib import closing
from pathlib import Path

import pandas as pd
import psycopg2

from oculomics.warehouse.server import private_server
from tests.projects import Project

PEOPLE = "SELECT participant_id, split, fold FROM restricted.cohort ORDER BY 1"
OLD_SCORES = (
    "SELECT * FROM restricted.risk_scores_history WHERE release_id ~ '^clinic' ORDER BY 3, 5, 6"
)


def test_a_stored_workspace_and_database_keep_their_split_and_their_results(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("samples") / "format-1.tar.xz", tmp_path)
    project = Project(tmp_path / "project")
    with private_server(project.workspace / "postgres") as url:
        with closing(psycopg2.connect(url)) as connection, connection:
            roles = "CREATE ROLE oculomics_reporting; CREATE ROLE oculomics_restricted;"
            connection.cursor().execute(roles + (tmp_path / "database.sql").read_text())
        people, scores = project.query(PEOPLE), project.query(OLD_SCORES)
        with project.editing("study.yaml") as study, project.editing("release.yaml") as release:
            study["seed"], release["release_id"] = 2, "next"

        project.call("tidy")
        project.run()

        assert project.query("TABLE reporting.releases")["is_current"].tolist() == [False, True]
        assert project.query(PEOPLE).equals(people)
        assert project.query(OLD_SCORES).equals(scores)
        assert len(scores) > len(people) == 300


def test_a_stored_model_version_gives_the_scores_that_it_gave(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("samples") / "version-1.tar.xz", tmp_path)
    Project(tmp_path / "project").call("predict", tmp_path / "clinic", "--out", "now.tsv")
    then, now = (pd.read_table(tmp_path / f"project/{name}.tsv") for name in ("stored", "now"))
    assert then["score"].nunique() > 20
    pd.testing.assert_frame_equal(now[then.columns], then, atol=1e-5)
