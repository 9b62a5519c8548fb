"""Installing the chart, and talking to the Airflow in it as its users do."""

import base64
import json
import os
import secrets
import subprocess
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from threading import Thread
from urllib.parse import quote

from tests.inbox import ALERTS
from tests.platform.images import TAG
from tests.platform.node import GPU_LABEL
from tests.platform.shell import ADDRESS, ROOT, run, start, until

CHART, UI, MINIO = ROOT / "helm/oculomics", "http://localhost:8080", f"http://{ADDRESS}:9000"
PASSWORD = secrets.token_hex(12)
MACHINE = {"cpus": 0.5, "memory_gb": 3, "disk_gb": 1}
VALUES = {
    "images": {"repository": "oculomics", "tag": TAG, "pull_policy": "Never"},
    "secret": "oculomics",
    "airflow": {"resources": {"requests": {"cpu": "190m"}}, "parallelism": 3, "gpu_steps": 1},
    "sizes": dict.fromkeys(("small", "large", "gpu"), MACHINE),
    "gpu": {"node_selector": GPU_LABEL, "shared_memory_gb": 1},
    "first_retry_seconds": 5,
    "alerts": ALERTS,
}


@dataclass
class Installation:
    namespace: str
    folder: Path
    values: dict
    pods: dict = field(default_factory=dict)
    """Every step's pod that there has been, as last seen."""
    forwarding: subprocess.Popen | None = None
    token: str = ""

    def kubectl(self, *arguments, **options):
        return run("kubectl", "-n", self.namespace, *arguments, **options)

    def helm(self, command, *options):
        (file := self.folder / "values.json").write_text(json.dumps(self.values))
        waiting = "--wait", "--wait-for-jobs", "--timeout=10m"
        run("helm", command, "biobank", CHART, "-n", self.namespace, "-f", file, *waiting, *options)
        self.stop_forwarding()
        until(lambda: self.kubectl("get", "pods").count("api-server") == 1, "one API server")
        forward = "port-forward", "service/biobank-api-server", "8080"
        self.forwarding = start(self.folder, "kubectl", "-n", self.namespace, *forward)
        login = {"username": "admin", "password": PASSWORD}
        self.token = until(lambda: self._ask("/auth/token", login), "the API")["access_token"]

    def stop_forwarding(self):
        if self.forwarding:
            self.forwarding.terminate()
            self.forwarding.wait()

    def api(self, path, body=None, method=None):
        return self._ask(f"/api/v2/{path}", body, method)

    def runs(self, dag):
        return self.api(f"dags/{dag}/dagRuns?order_by=id")["dag_runs"]

    def ended(self, dag, count, seconds=1800):
        """A DAG's runs, once there are this many and none is going."""

        def check():
            runs = self.runs(dag)
            return (
                len(runs) >= count
                and all(r["state"] in ("success", "failed") for r in runs)
                and runs
            )

        return until(check, f"{count} runs of {dag}", seconds, every=3)

    def trigger(self, dag, **form):
        count = len(self.runs(dag))
        self.api(f"dags/{dag}/dagRuns", {"logical_date": None, "conf": form})
        return self.ended(dag, count + 1)[-1]

    def tasks(self, run):
        found = self.api(f"{_path(run)}/taskInstances?limit=100")
        assert found["total_entries"] <= 100
        return {task["task_id"]: task for task in found["task_instances"]}

    def log(self, run, task, attempt):
        return json.dumps(self.api(f"{_path(run)}/taskInstances/{task}/logs/{attempt}")["content"])

    def _ask(self, path, body, method=None):
        headers = {"Content-Type": "application/json", "Accept": "application/json"}
        headers |= {"Authorization": f"Bearer {self.token}"} if path.startswith("/api") else {}
        request = urllib.request.Request(
            UI + path, body and json.dumps(body).encode(), headers, method=method
        )
        with urllib.request.urlopen(request, timeout=60) as answer:
            return json.load(answer)


@contextmanager
def installed(folder, values, keys, inbox):
    site = Installation(f"test-{secrets.token_hex(3)}", folder, VALUES | values)
    run("kubectl", "create", "namespace", site.namespace)
    keys = keys | {
        "admin-password": PASSWORD,
        "aws-access-key-id": os.environ["AWS_ACCESS_KEY_ID"],
        "aws-secret-access-key": PASSWORD,
        "fernet-key": base64.urlsafe_b64encode(os.urandom(32)).decode(),
        "jwt-secret": secrets.token_hex(32),
        "api-secret-key": secrets.token_hex(32),
        "smtp-connection": inbox.smtp,
        "webhook-url": inbox.webhook,
    }
    literals = (f"--from-literal={key}={value}" for key, value in keys.items())
    site.kubectl("create", "secret", "generic", "oculomics", *literals)
    _offer_volumes(site)
    watch = (
        f"/api/v1/namespaces/{site.namespace}/pods?watch=1&labelSelector=kubernetes_pod_operator"
    )
    with subprocess.Popen(["kubectl", "get", "--raw", watch], stdout=subprocess.PIPE) as watching:
        Thread(target=_remember_pods, args=(site, watching.stdout), daemon=True).start()
        try:
            site.helm("install")
            yield site
        finally:
            watching.terminate()
            site.stop_forwarding()
            run("kubectl", "delete", "namespace", site.namespace)


def _offer_volumes(site):
    for claim in "logs-biobank-scheduler-0", "data-biobank-postgres-0", "data-biobank-minio-0":
        (path := site.folder / claim).mkdir()
        path.chmod(0o777)
        spec = {
            "capacity": {"storage": "100Gi"},
            "accessModes": ["ReadWriteOnce"],
            "hostPath": {"path": str(path)},
            "claimRef": {"namespace": site.namespace, "name": claim},
        }
        volume = {"apiVersion": "v1", "kind": "PersistentVolume", "spec": spec}
        site.kubectl(
            "create", "-f-", input=json.dumps(volume | {"metadata": {"generateName": "v"}})
        )


def _remember_pods(site, events):
    for line in events:
        pod = json.loads(line)["object"]
        site.pods[pod["metadata"]["name"]] = pod


def _path(run):
    return f"dags/{run['dag_id']}/dagRuns/{quote(run['dag_run_id'], safe='')}"
