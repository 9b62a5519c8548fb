import json

import pytest
import yaml

from tests.platform.cluster import CHART, VALUES
from tests.platform.shell import run

SOUND = VALUES | {"workspace": "s3://a/b", "studies": {"risk": "codes: [010]"}}


def render(*options, values=SOUND, **keywords):
    return run(
        "helm", "template", "x", CHART, "-f-", *options, input=json.dumps(values), **keywords
    )


def test_an_existing_airflow_gets_only_what_it_needs():
    text = render("--set=airflow.enabled=false,airflow.service_account=theirs")
    run("kubectl", "apply", "--dry-run=server", "-f-", input=text)
    parts = {part["kind"]: part for part in yaml.safe_load_all(text)}
    assert set(parts) == {"ConfigMap", "ServiceAccount", "Role", "RoleBinding", "NetworkPolicy"}
    assert parts["RoleBinding"]["subjects"][0]["name"] == "theirs"
    assert parts["ConfigMap"]["data"]["study-risk.yaml"] == "codes: [010]"


def test_a_workspace_on_a_volume_is_mounted_in_the_scheduler_and_in_steps():
    volume = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    mounts = {"volumes": [volume], "volume_mounts": [{"name": "data", "mountPath": "/data"}]}
    text = render(values=SOUND | mounts | {"workspace": "/data/workspace"})
    run("kubectl", "apply", "--dry-run=server", "-f-", input=text)
    parts = {part["kind"]: part for part in yaml.safe_load_all(text)}
    step = yaml.safe_load(parts["ConfigMap"]["data"]["deployment.yaml"])["kubernetes"]["pod"]
    for pod in step, parts["StatefulSet"]["spec"]["template"]:
        assert volume in pod["spec"]["volumes"]
        assert mounts["volume_mounts"][0] in pod["spec"]["containers"][0]["volumeMounts"]


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("secret=", "/secret"),
        ("images.tag=latest", "/images/tag"),
        ("workspace=", "Set `workspace`"),
        ("gpu.cuont=2", "cuont"),
        ("airflow.enabled=false", "airflow.service_account"),
    ],
)
def test_faulty_values_are_refused(setting, named):
    assert named in render("--set", setting, status=1)
