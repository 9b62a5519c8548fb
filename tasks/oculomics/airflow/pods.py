"""A step in a Kubernetes pod."""

import copy
import time
from typing import Any

from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
from airflow.sdk import Context

from oculomics.airflow.deployment import Deployment
from oculomics.airflow.operator import StepOperator
from oculomics.airflow.work import Command
from oculomics.runtime.step import Image, Size

GPU = "nvidia.com/gpu"
DEFER_AFTER_SECONDS, POLL_SECONDS = 30, 20
ENDED = "Succeeded", "Failed"


class PodStep(StepOperator, KubernetesPodOperator):
    """A task whose pod takes long is deferred, and holds no worker."""

    launcher = "kubernetes"
    _is_launching = False

    @classmethod
    def settings(
        cls, deployment: Deployment, name: str, image: Image, size: Size
    ) -> dict[str, Any]:
        """There is no XCom sidecar, which can hang (https://github.com/apache/airflow/issues/37298)."""
        waits = deployment.gpu if deployment.cards(size) else deployment.kubernetes
        return {
            "image": deployment.image(image),
            "name": name.replace("_", "-"),
            "pod_template_dict": _pod(deployment, size),
            "kubernetes_conn_id": deployment.kubernetes.connection,
            "startup_timeout_seconds": int(60 * waits.startup_minutes),
            "schedule_timeout_seconds": int(3600 * deployment.kubernetes.queue_hours),
            "poll_interval": POLL_SECONDS,
            "deferrable": True,
            "logging_interval": 300,
            # A retry could reattach to an evicted pod: https://github.com/apache/airflow/issues/53015
            "durable": False,
            "log_pod_spec_on_failure": False,
            "log_events_on_failure": True,
        }

    def remove_leftovers(self, context: Context) -> None:
        """Every pod of this task's earlier attempts."""
        pod: Any = self.build_pod_request_obj(context)
        selector = self._build_find_pod_label_selector(context, exclude_checked=False)
        found = self.client.list_namespaced_pod(pod.metadata.namespace, label_selector=selector)
        for left in found.items:
            self.pod_manager.delete_pod(left)

    def launch(self, context: Context, command: Command) -> None:
        """Kubernetes would put a secret in place of any `$(NAME)` in a release's path."""
        self.arguments = [argument.replace("$", "$$") for argument in command.arguments]
        self._is_launching = True
        KubernetesPodOperator.execute(self, context)

    def invoke_defer_method(
        self, last_log_time: Any = None, context: Context | None = None
    ) -> None:
        """Wait out a short step here.

        That saves starting the task twice, and Airflow may fail a task that resumes within seconds
        of deferring: https://github.com/apache/airflow/issues/72716
        """
        pod: Any = self.pod
        until = time.monotonic() + DEFER_AFTER_SECONDS * self._is_launching
        while time.monotonic() < until and not (pod.status and pod.status.phase in ENDED):
            time.sleep(0.5)
            pod = self.pod = self.hook.get_pod(pod.metadata.name, pod.metadata.namespace)
        super().invoke_defer_method(last_log_time, context)

    def trigger_reentry(self, context: Context, event: dict[str, Any]) -> None:
        """The pod has ended."""
        if self._is_launching:  # It ended before deferring, and `execute` is judging.
            KubernetesPodOperator.trigger_reentry(self, context, event)
            return
        with self.judging(context):
            self.await_launch(
                lambda: KubernetesPodOperator.trigger_reentry(self, context, event), context
            )


def _pod(deployment: Deployment, size: Size) -> dict[str, Any]:
    pod: dict[str, Any] = {"apiVersion": "v1", "kind": "Pod", "metadata": {}}
    pod |= copy.deepcopy(deployment.kubernetes.pod)
    spec = pod.setdefault("spec", {})
    container = spec.setdefault("containers", [{"name": "base"}])[0]

    def mount(name: str, path: str, options: dict[str, str]) -> None:
        spec.setdefault("volumes", []).append({"name": name, "emptyDir": options})
        container.setdefault("volumeMounts", []).append({"name": name, "mountPath": path})

    machine, gpu = deployment.machine(size), deployment.gpu
    limits = {"memory": _quantity(machine.memory_gb)}
    mount("scratch", "/tmp", {})
    if cards := deployment.cards(size):
        limits[GPU] = str(cards)
        spec["nodeSelector"] = spec.get("nodeSelector", {}) | gpu.node_selector
        spec["tolerations"] = [*spec.get("tolerations", ()), *gpu.tolerations]
        shared = {"medium": "Memory", "sizeLimit": _quantity(gpu.shared_memory_gb)}
        mount("shared-memory", "/dev/shm", shared)
    requests = {
        "cpu": f"{machine.cpus * 1000:.0f}m",
        "ephemeral-storage": _quantity(machine.disk_gb),
    }
    container["resources"] = {"requests": requests | limits, "limits": limits}
    container.setdefault("env", []).extend(
        {"name": n, "value": v} for n, v in machine.variables.items()
    )
    return pod


def _quantity(gb: float) -> str:
    return f"{gb * 1024:.0f}Mi"
