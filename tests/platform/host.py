"""Runs a command beside Docker and one Kubernetes node, and then removes both. It needs root.

    python -m tests.platform.host COMMAND...

Everything runs in mount, process and network namespaces of its own, and so ends with the command.
Only the image builds share the host's network. Downloads and image layers stay in the cache folder.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.platform import images, node
from tests.platform.shell import CACHE, FOLDER_VARIABLE, run

DEBIAN = {
    "dockerd": "docker.io",
    "debootstrap": "debootstrap",
    "/usr/lib/cni/bridge": "containernetworking-plugins",
    "ip": "iproute2",
    "iptables": "iptables",
    "chromium": "chromium",
    "openssl": "openssl",
}
CONDA = {
    "minio": "minio-server",
    "helm": "kubernetes-helm",
    "kube-apiserver": "kubernetes-server=1.34",
    "kubelet": "kubernetes-node=1.34",
    "kubectl": "kubernetes-client=1.34",
    "etcd": "etcd",
    "coredns": "coredns",
}
REWRITTEN = [
    Path("/proc/sys", name)
    for name in (
        *("vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops"),
        *("kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes"),
    )
]
"""Settings of the whole host that kubelet or dockerd would change."""


def install():
    if packages := [package for program, package in DEBIAN.items() if not shutil.which(program)]:
        run("apt-get", "update", "-qq")
        run("apt-get", "install", "-qq", "-y", "--no-install-recommends", *packages)
    if not all(map(shutil.which, CONDA)):
        if not shutil.which("micromamba"):
            sys.exit(f"Install micromamba, or put these on PATH: {', '.join(CONDA)}.")
        run(
            "micromamba",
            "create",
            "-qy",
            "-p",
            CACHE / "tools",
            "-c",
            "conda-forge",
            *CONDA.values(),
        )


def hide_host(folder):
    for place in "/run", "/var/lib", "/var/log", "/etc/docker":
        if Path(place).is_dir():
            run("mount", "-t", "tmpfs", "tmpfs", place)
    for setting in filter(Path.exists, REWRITTEN):
        (private := folder / setting.name).write_text(setting.read_text())
        run("mount", "--bind", private, setting)


def inside(stage, folder, command):
    hide_host(folder)
    with images.docker(folder):
        if stage == "build":
            return images.build(folder)
        node.start(folder)
        return subprocess.run(command).returncode


def control_groups():
    tops = (
        top
        for name in (images.CGROUP, "k8s.io")
        for top in Path("/sys/fs/cgroup").glob(f"**/{name}")
    )
    return {Path(group) for top in tops for group, _, _ in os.walk(top)}


def main(command):
    if os.geteuid():
        sys.exit("This starts Docker and a kubelet, so it needs root.")
    os.environ["PATH"] = f"{CACHE}/tools/bin:{os.environ['PATH']}:/usr/sbin"
    CACHE.mkdir(parents=True, exist_ok=True)
    install()
    groups, settings = control_groups(), [path.read_text() for path in REWRITTEN if path.exists()]
    unshare = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    itself = [sys.executable, "-m", "tests.platform.host", "--inside"]
    try:
        with tempfile.TemporaryDirectory(prefix="platform-") as folder:
            os.environ[FOLDER_VARIABLE] = folder
            status = subprocess.run([*unshare, *itself, "build"]).returncode
            status = (
                status or subprocess.run([*unshare, "--net", *itself, "run", *command]).returncode
            )
    finally:
        for group in sorted(control_groups() - groups, reverse=True):
            group.rmdir()
    if settings != [path.read_text() for path in REWRITTEN if path.exists()]:
        sys.exit("A kernel setting of the host has changed.")
    return status


if __name__ == "__main__":
    if sys.argv[1] == "--inside":
        sys.exit(inside(sys.argv[2], Path(os.environ[FOLDER_VARIABLE]), sys.argv[3:]))
    sys.exit(main(sys.argv[1:]))
