"""Writes the chart's values.schema.json, from the deployment's own settings where it has them."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints

from oculomics.airflow.deployment import Alerts, Amount, Gpu, Housekeeping, Sizes, Watch
from oculomics.documents import Document

SCHEMA = Path(__file__).parent / "oculomics/values.schema.json"

Text = Annotated[str, Field(min_length=1)]
Place = Annotated[str, Field(pattern=r"^(s3://[^/]|/)")]
Manifest = dict[str, Any]


class Images(Document):
    """As `make images` named them."""

    repository: Text
    tag: Annotated[Text, Field(json_schema_extra={"not": {"const": "latest"}})]
    pull_policy: Literal["Always", "IfNotPresent", "Never"]
    pull_secrets: list[Text]


class S3(Document):
    """For any S3 but Amazon's."""

    endpoint: str
    region: str


class Steps(Document):
    """The pods that Airflow launches."""

    service_account_annotations: dict[str, str]
    node_selector: dict[str, str]
    tolerations: list[Manifest]
    env: list[Manifest]
    startup_minutes: Amount
    queue_hours: Amount


class Airflow(Document):
    """Ours, or an existing one."""

    enabled: bool
    service_account: str
    service_account_annotations: dict[str, str]
    url: Text
    parallelism: Annotated[int, Field(ge=1)]
    gpu_steps: Annotated[int, Field(ge=1)]
    logs_size: str
    resources: Manifest
    env: list[Manifest]


class NetworkPolicy(Document):
    """Who may reach what."""

    enabled: bool
    ui_from: list[Manifest]
    steps_egress: list[Manifest]


class Trial(Document):
    """A small Postgres and MinIO in the cluster."""

    enabled: bool
    postgres_image: Text
    minio_image: Text
    size: Text


class Values(Document):
    """See values.yaml."""

    images: Images
    secret: Text
    workspace: Place | Literal[""]
    s3: S3
    studies: Annotated[
        dict[Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9._-]+$")], Text],
        Field(min_length=1, json_schema_extra={"additionalProperties": False}),
    ]
    volumes: list[Manifest]
    volume_mounts: list[Manifest]
    steps: Steps
    airflow: Airflow
    network_policy: NetworkPolicy
    trial: Trial
    retries: Annotated[int, Field(ge=0)] = 0
    first_retry_seconds: Amount = 1
    sizes: Sizes = Sizes()
    gpu: Gpu = Gpu()
    watch: Watch = Watch()
    alerts: Alerts = Alerts()
    housekeeping: Housekeeping = Housekeeping()
    of_a_parent_chart: Manifest = Field(default={}, alias="global")


def schema() -> str:
    """Without descriptions or defaults, which values.yaml and the reference page give."""

    def bare(part: Any) -> Any:
        if not isinstance(part, dict):
            return part
        return {k: bare(v) for k, v in part.items() if k not in ("title", "description", "default")}

    return json.dumps(bare(Values.model_json_schema()), indent=1) + "\n"


if __name__ == "__main__":
    SCHEMA.write_text(schema())
