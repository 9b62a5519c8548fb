"""A step in a Docker container."""

import os
from typing import Any

from airflow.providers.docker.operators.docker import DockerOperator
from airflow.sdk import Context
from docker.types import DeviceRequest, Mount

from oculomics.airflow.deployment import Deployment, read_deployment
from oculomics.airflow.operator import StepOperator
from oculomics.airflow.work import Command
from oculomics.errors import BadInputError
from oculomics.runtime.step import Image, Size
from oculomics.runtime.workspace import SCAN_CACHE_VARIABLE, WORKSPACE_VARIABLE, Workspace
from oculomics.storage import Local
from oculomics.warehouse.database import URL_VARIABLE

GB, LABEL = 2**30, "oculomics.step"
OF_THE_HOST = "AWS_CA_BUNDLE", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_PROFILE"
"""These name the worker's files, so they are passed on only if `docker.variables` lists them."""


class DockerStep(StepOperator, DockerOperator):
    """Paths are the same inside and out. Variables are read at launch, and never rendered."""

    launcher = "docker"

    @classmethod
    def settings(
        cls, deployment: Deployment, name: str, image: Image, size: Size
    ) -> dict[str, Any]:
        """The daemon is the one that `DOCKER_HOST` names, or the host's."""
        machine, cards = deployment.machine(size), deployment.cards(size)
        return {
            "image": deployment.image(image),
            "cpus": machine.cpus,
            "mem_limit": int(machine.memory_gb * GB),
            "shm_size": int(deployment.gpu.shared_memory_gb * GB) if size is Size.GPU else None,
            "device_requests": [DeviceRequest(count=cards, capabilities=[["gpu"]])] * bool(cards),
            "environment": machine.variables,
            "network_mode": deployment.docker.network,
            "auto_remove": "force",
            "mount_tmp_dir": False,
        }

    def launch(self, context: Context, command: Command) -> None:
        """With a workspace that is a folder, the container runs as the worker, who owns it."""
        if not os.environ.get(URL_VARIABLE):
            raise BadInputError(f"A container cannot use the private database. Set {URL_VARIABLE}.")
        options, workspace = read_deployment().docker, Workspace.from_environment()
        names = {URL_VARIABLE, *options.variables}
        names |= {name for name in os.environ if name.startswith("AWS_")} - {*OF_THE_HOST}
        self._private_environment = {n: os.environ[n] for n in names if n in os.environ} | {
            WORKSPACE_VARIABLE: str(workspace.root),
            SCAN_CACHE_VARIABLE: str(workspace.scans),
        }
        mounts = {
            str(place): Mount(str(place), str(place), "bind", read_only=True)
            for place in command.reads
            if isinstance(place, Local) and place.exists()
        }
        for inside, outside in options.mounts.items():
            mounts[inside] = Mount(inside, outside, "bind", read_only=True)
        for place in workspace.root, workspace.scans:
            if isinstance(place, Local):
                place.path.mkdir(mode=0o700, parents=True, exist_ok=True)
                mounts[str(place)] = Mount(str(place), str(place), "bind")
                self.user = f"{os.getuid()}:{os.getgid()}"
        self.mounts, self.command = list(mounts.values()), command.arguments
        self.labels = {LABEL: f"{self.work.run_id(context)}/{self.work.node}"}
        DockerOperator.execute(self, context)

    def remove_leftovers(self, context: Context) -> None:
        """Every container of this task's earlier attempts."""
        label = f"{LABEL}={self.work.run_id(context)}/{self.work.node}"
        for left in self.cli.containers(all=True, filters={"label": label}):
            self.cli.remove_container(left, force=True)
