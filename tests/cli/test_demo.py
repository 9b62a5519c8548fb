from tests.projects import write_clinic

FULL = {"imaged": "prs+ids+idps+covariates", "not_imaged": "prs+igs+covariates"}


def test_the_demo_learns_from_every_modality_and_then_does_no_work(project):
    first = project.call("demo", env={"HF_HUB_OFFLINE": "1"}).stdout
    aucs = project.aucs()
    assert aucs["ci_low"]["imaged", "xgboost", "prs"] > 0.5
    assert aucs["ci_low"]["imaged", "xgboost", "ids"] > 0.5
    for (population, _), models in aucs["value"].groupby(["population", "learner"]):
        by_features = models.droplevel([0, 1])
        assert by_features[FULL[population]] > by_features.filter(regex=r"^\w+$").max()
    assert first.rstrip().endswith(project.call("report").stdout.strip())
    assert "\n0 steps ran" in project.call("demo").stdout


def test_the_demo_refuses_a_workspace_with_real_data(project, tmp_path):
    write_clinic(tmp_path / "clinic")
    project.init(tmp_path / "clinic")
    assert "passed validation" in project.call("validate", "release.yaml").stdout
    assert "holds real data" in project.call("demo", status=2).stdout
