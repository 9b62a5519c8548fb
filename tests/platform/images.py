"""A private Docker, and our images on a base that needs no registry."""

import os
import shutil
import ssl
from contextlib import contextmanager

from tests.platform.shell import CACHE, ROOT, run, start, until

CGROUP = "oculomics-platform"
BASE, TAG, BUNDLE = "oculomics-test/base:1", "test", "/etc/ssl/host.crt"
OURS = [f"oculomics/{name}:{TAG}" for name in ("airflow", "genetics", "imaging", "analysis")]
STAND_INS = {
    "pause": 'ENTRYPOINT ["sleep", "infinity"]',
    "idle": 'USER 50000\nENTRYPOINT ["true"]',
    "minio": "COPY minio /usr/bin/",
    "postgres": """RUN useradd --uid 999 postgres && apt-get update -qq \\
    && apt-get install -qq -y --no-install-recommends postgresql
ENV PATH=$PATH:/usr/lib/postgresql/15/bin""",
}
"""For the public images that cannot be pulled, and one that exits 0 having done nothing."""


@contextmanager
def docker(folder):
    os.environ |= {"DOCKER_HOST": f"unix://{folder}/docker.sock", "DOCKER_BUILDKIT": "0"}
    # Docker's own containerd would make a folder in /opt.
    (folder / "docker.toml").write_text(
        f"""version = 2
root = "{folder}/docker-containerd"
state = "/run/docker-containerd"
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
grpc.address = "/run/docker-containerd.sock"
"""
    )
    containerd = start(folder, "containerd", "--config", folder / "docker.toml")
    daemon = start(
        folder,
        *("dockerd", "--data-root", CACHE / "docker", "--host", os.environ["DOCKER_HOST"]),
        *(
            "--containerd=/run/docker-containerd.sock",
            f"--cgroup-parent=/{CGROUP}",
            "--bridge=none",
        ),
        *("--iptables=false", "--ip6tables=false", "--ip-forward=false", "--ip-masq=false"),
    )
    try:
        until(lambda: run("docker", "info"), "Docker", 60)
        yield
    finally:
        for server in daemon, containerd:
            server.terminate()
            server.wait()


def build(folder):
    if not run("docker", "images", "--quiet", BASE):
        print("Making the base image", flush=True)
        _import_base(folder / "base")
    print("Building the images", flush=True)
    settings = f"BASE={BASE}", f"TAG={TAG}", "BUILD_FLAGS=--network=host --force-rm"
    run("make", "images", *settings, cwd=ROOT)
    (context := folder / "context").mkdir(exist_ok=True)
    shutil.copy(shutil.which("minio"), context)
    for name, lines in STAND_INS.items():
        (context / "Dockerfile").write_text(f"FROM {BASE}\n{lines}\n")
        run("docker", "build", "--network=host", "--tag", f"oculomics-test/{name}:1", context)
    run("docker", "image", "prune", "--force")


def _import_base(root):
    packages = "--include=python3,python3-dev,python3-venv,ca-certificates"
    run("debootstrap", "--variant=minbase", packages, "bookworm", root)
    # Behind a proxy, the host's authorities are needed to reach a package index.
    shutil.copy(ssl.get_default_verify_paths().cafile, root / BUNDLE[1:])
    run("tar", "-C", root, "-cf", root.with_suffix(".tar"), ".")
    path = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    variables = f"ENV {path} SSL_CERT_FILE={BUNDLE} PIP_CERT={BUNDLE}"
    run("docker", "import", "--change", variables, root.with_suffix(".tar"), BASE)
