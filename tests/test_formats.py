"""What an earlier version stored still opens.

The sample is a study of `write_clinic`'s 300 made-up people: its workspace in format 1, from before
model versions, and a dump of its database after migration 0004.
"""

import shutil
from contextlib import closing
from pathlib import Path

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
