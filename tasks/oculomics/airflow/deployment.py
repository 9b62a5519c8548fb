"""The deployment file: where steps run, what is watched and who is told. It holds no secret."""

import math
import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from oculomics.documents import Document, read_document
from oculomics.programs import MEMORY_VARIABLE
from oculomics.runtime.step import Image, Size

DEPLOYMENT_VARIABLE = "OCULOMICS_DEPLOYMENT"
STUDIES_VARIABLE = "OCULOMICS_STUDIES"
RELEASE_VARIABLE = "OCULOMICS_RELEASE"
WEBHOOK_VARIABLE = "OCULOMICS_WEBHOOK_URL"

Amount = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Machine(Document):
    """What a step of one size asks for."""

    cpus: Amount
    """Cores, which also set its number of threads."""
    memory_gb: Amount
    """It is killed if it takes more."""
    disk_gb: Amount
    """On S3, a step's inputs and outputs must all fit. Docker has no such request."""

    @property
    def variables(self) -> dict[str, str]:
        """These stop libraries and programs from sizing themselves by the host."""
        names = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"
        memory = {MEMORY_VARIABLE: f"{self.memory_gb * 1024:.0f}"}
        return dict.fromkeys(names, str(math.ceil(self.cpus))) | memory


class Sizes(Document):
    """Each step declares one of these."""

    small: Machine = Machine(cpus=1, memory_gb=8, disk_gb=10)
    large: Machine = Machine(cpus=8, memory_gb=32, disk_gb=200)
    gpu: Machine = Machine(cpus=8, memory_gb=48, disk_gb=200)


class Images(Document):
    """As `make images` names them."""

    repository: str = "oculomics"
    """An image is `REPOSITORY/NAME:TAG`."""
    tag: str = ""
    """Give each build its own, since cached results are found by what a tag last held."""


class Gpu(Document):
    """What the steps that train and apply networks get besides their size."""

    count: Annotated[int, Field(ge=0)] = 1
    """Cards for each step. With 0 they run on CPUs, on any node."""
    node_selector: dict[str, str] = Field(default={})
    """Labels of the GPU nodes."""
    tolerations: list[dict[str, Any]] = Field(
        default=[{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}]
    )
    """Of those nodes' taints."""
    shared_memory_gb: Amount = 8
    """The size of `/dev/shm`, which counts towards the step's memory."""
    startup_minutes: Amount = 60
    """How long its pod may take to start, once it has a node. The image is large."""
    pool: str = "default_pool"
    """An Airflow pool with a slot for each step that can run at once, counting deferred tasks."""


class Kubernetes(Document):
    """For the `kubernetes` launcher."""

    connection: str | None = None
    """An Airflow connection. Without one, it is the cluster that Airflow runs in."""
    startup_minutes: Amount = 20
    """How long a pod without a GPU may take to start, once it has a node."""
    queue_hours: Amount = 24
    """How long any pod may wait for a node, behind other steps or while one is started."""
    pod: dict[str, Any] = Field(default={})
    """The Pod that each step's is built on. Its container, named `base`, needs the workspace's
    variables, secrets by `secretKeyRef`, and the study files at the same path as in Airflow."""


class Docker(Document):
    """For the `docker` launcher. Local study files, releases and workspaces are mounted."""

    network: str = "bridge"
    """It must reach Postgres and S3."""
    mounts: dict[str, str] = Field(default={})
    """Further read-only mounts, as `path in the container: path on the host`."""
    variables: tuple[str, ...] = ()
    """Further variables to pass on, besides the workspace's and those that begin `AWS_`."""


class Alerts(Document):
    """Without a channel, alerts are only logged."""

    email_to: tuple[str, ...] = ()
    """Addresses."""
    email_from: str | None = None
    """By default, that of the connection."""
    smtp_connection: str = "smtp_default"
    """An Airflow connection."""
    webhook: bool = False
    """Post `{"text": ...}`, as Slack expects, to the URL in `OCULOMICS_WEBHOOK_URL`."""
    deadline_hours: Amount | None = None
    """Alert if a run has not ended this long after it was queued. It needs a triggerer."""


class Watch(Document):
    """Where releases land."""

    location: str | None = None
    """A folder or `s3://bucket/prefix`. Each release is a folder one or two levels below it."""
    every_minutes: Amount = 5
    """Between looks."""


class Housekeeping(Document):
    """What is kept of the store."""

    schedule: str | None = "@weekly"
    """A cron line, or null to run it only by hand."""
    keep_releases: Annotated[int, Field(ge=1)] = 3
    """Of each study, the results of this many releases, counted from the last published."""
    keep_days: Annotated[float, Field(ge=1)] = 30
    """Anything written or used since then. Make it longer than your longest step."""


class Deployment(Document):
    """The file that `OCULOMICS_DEPLOYMENT` names. The chart writes it from its values."""

    launcher: Literal["process", "docker", "kubernetes"] = "process"
    """What runs each step."""
    retries: Annotated[int, Field(ge=0)] = 3
    """After any failure but bad input."""
    first_retry_seconds: Amount = 60
    """Each later wait is twice as long."""
    images: Images = Images()
    sizes: Sizes = Sizes()
    gpu: Gpu = Gpu()
    kubernetes: Kubernetes = Kubernetes()
    docker: Docker = Docker()
    watch: Watch = Watch()
    alerts: Alerts = Alerts()
    housekeeping: Housekeeping = Housekeeping()

    @model_validator(mode="after")
    def _containers_have_a_tag(self) -> Self:
        if self.launcher != "process" and self.images.tag in ("", "latest"):
            raise ValueError("images.tag must name one build, as `make images` does")
        return self

    def image(self, name: Image) -> str:
        """One of our containers."""
        return f"{self.images.repository}/{name}:{self.images.tag}"

    def machine(self, size: Size) -> Machine:
        """What a step of this size asks for."""
        machine: Machine = getattr(self.sizes, size)
        return machine

    def cards(self, size: Size) -> int:
        """How many GPUs it asks for."""
        return self.gpu.count if size is Size.GPU else 0


def read_deployment() -> Deployment:
    """The defaults, if no file is named."""
    file = os.environ.get(DEPLOYMENT_VARIABLE)
    return read_document(Path(file), Deployment) if file else Deployment()
