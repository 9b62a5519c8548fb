"""One real Kubernetes node, with Services and DNS, that can claim to have a GPU."""

import json
import os
import secrets
import subprocess

from tests.platform.images import OURS, STAND_INS
from tests.platform.shell import ADDRESS, run, until
from tests.platform.shell import start as start_server

NAME, SOCKET = "node", "/run/node-containerd.sock"
GPU_LABEL, GPU = {"oculomics-test/accelerator": "pretend"}, "nvidia.com/gpu"


def start(folder):
    print("Starting the node", flush=True)
    _network()
    _runtime(folder)
    _control_plane(folder)
    _kubelet(folder)
    load(*OURS, *(f"oculomics-test/{name}:1" for name in STAND_INS))
    run("kubectl", "wait", "--for=condition=Ready", f"node/{NAME}", "--timeout=120s")
    print("The node is ready", flush=True)


def offer_gpus(count):
    offer = json.dumps({"status": {"capacity": {GPU: str(count)}}})
    run("kubectl", "patch", "node", NAME, "--subresource=status", "--type=merge", "-p", offer)


def load(*images):
    with subprocess.Popen(["docker", "save", *images], stdout=subprocess.PIPE) as saving:
        run("ctr", "-a", SOCKET, "-n", "k8s.io", "images", "import", "-", stdin=saving.stdout)


def _network():
    for command in (
        "link set lo up",
        "link add cni0 type bridge",
        f"address add {ADDRESS}/24 dev cni0",
        "link set cni0 up",
        "route add default dev cni0",
    ):
        run("ip", *command.split())


def _runtime(folder):
    (folder / "cni").mkdir()
    addresses = {
        "type": "host-local",
        "subnet": f"{ADDRESS[:-1]}0/24",
        "routes": [{"dst": "0.0.0.0/0"}],
    }
    bridge = {"type": "bridge", "bridge": "cni0", "isGateway": True, "hairpinMode": True}
    network = {"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge | {"ipam": addresses}]}
    (folder / "cni/pods.conflist").write_text(json.dumps(network))
    (folder / "node.toml").write_text(
        f"""version = 2
root = "{folder}/containerd"
state = "/run/node-containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]
grpc.address = "{SOCKET}"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "docker.io/oculomics-test/pause:1"
restrict_oom_score_adj = true
disable_hugetlb_controller = true
disable_apparmor = true
netns_mounts_under_state_dir = true
cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "{folder}/cni" }}
"""
    )
    start_server(folder, "containerd", "--config", folder / "node.toml")


def _control_plane(folder):
    key, certificate, token = folder / "key.pem", folder / "certificate.pem", secrets.token_hex()
    run(
        *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=kubernetes"),
        *(
            "-addext",
            f"subjectAltName=IP:{ADDRESS},IP:10.96.0.1",
            "-keyout",
            key,
            "-out",
            certificate,
        ),
    )
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    cluster = {"server": f"https://{ADDRESS}:6443", "certificate-authority": str(certificate)}
    configuration = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "admin", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").write_text(json.dumps(configuration))
    os.environ |= {"KUBECONFIG": f"{folder}/kubeconfig", "KUBECACHEDIR": f"{folder}/kubectl"}
    start_server(folder, "etcd", "--data-dir", folder / "etcd", "--unsafe-no-fsync")
    start_server(
        folder,
        *("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--authorization-mode=RBAC"),
        *(f"--bind-address={ADDRESS}", f"--advertise-address={ADDRESS}"),
        *(f"--tls-cert-file={certificate}", f"--tls-private-key-file={key}"),
        *(f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"),
        *(
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--token-auth-file={folder}/tokens.csv",
        ),
        *(
            "--service-cluster-ip-range=10.96.0.0/24",
            "--kubelet-preferred-address-types=InternalIP",
        ),
    )
    until(lambda: run("kubectl", "get", "--raw", "/readyz"), "the API server", 120)
    shared = f"--kubeconfig={folder}/kubeconfig", "--leader-elect=false", "--secure-port=0"
    start_server(folder, "kube-scheduler", *shared)
    start_server(
        folder,
        *("kube-controller-manager", *shared, f"--root-ca-file={certificate}"),
        *(f"--service-account-private-key-file={key}", f"--flex-volume-plugin-dir={folder}/flex"),
    )
    start_server(
        folder,
        *("kube-proxy", shared[0], f"--hostname-override={NAME}", "--oom-score-adj=0"),
        *("--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0"),
        "--conntrack-tcp-timeout-close-wait=0",
    )
    zone = f"kubernetes cluster.local {{\nkubeconfig {folder}/kubeconfig test\n}}"
    (folder / "Corefile").write_text(f". {{\nbind {ADDRESS}\n{zone}\n}}\n")
    start_server(folder, "coredns", "-conf", folder / "Corefile")


def _kubelet(folder):
    configuration = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": f"unix://{SOCKET}",
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        "cgroupDriver": "cgroupfs",
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "oomScoreAdj": 0,
        "failSwapOn": False,
        "makeIPTablesUtilChains": False,
        "resolvConf": "",
        "clusterDNS": [ADDRESS],
        "clusterDomain": "cluster.local",
        "volumePluginDir": f"{folder}/flex",
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"memory.available": "50Mi", "nodefs.available": "200Mi"},
    }
    (folder / "kubelet.json").write_text(json.dumps(configuration))
    start_server(
        folder,
        *("kubelet", f"--config={folder}/kubelet.json", f"--kubeconfig={folder}/kubeconfig"),
        *(f"--root-dir={folder}/kubelet", f"--hostname-override={NAME}", f"--node-ip={ADDRESS}"),
        "--node-labels=" + ",".join(f"{name}={value}" for name, value in GPU_LABEL.items()),
    )
