"""Nodes and pods that belong to someone else."""

import itertools
import secrets
import uuid

from sandbox.aws.world import REGION, new_id
from sandbox.kube.baseline import Baseline
from sandbox.kube.kubelet import Kubelet, pod_status, timestamp
from sandbox.server import Json

# Keeps a test's own pods off these nodes.
TAINT = {"key": "example.com/others", "value": "true", "effect": "NoSchedule"}
PODS_PER_NODE = 100
PODS_PER_NAMESPACE = 250
PADDING = 7000
SERIALS = itertools.count(1)


def add_node(kubelet: Kubelet, name: str, ready: bool) -> None:
    zone = f"{REGION}a"
    labels = {
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
        "kubernetes.io/hostname": name,
        "node.kubernetes.io/instance-type": "c6i.4xlarge",
        "topology.kubernetes.io/region": REGION,
        "topology.kubernetes.io/zone": zone,
    }
    kubelet.register(name, f"aws:///{zone}/{new_id('i')}", labels, [TAINT], "1.34", ready)


def add_unready_node(kubelet: Kubelet, name: str) -> None:
    kubelet.dead.add(name)
    add_node(kubelet, name, ready=False)


def stored(version: str, kind: str, meta: Json, **fields: Json) -> Json:
    """An object with what the apiserver would have added, for `Baseline.plant`."""
    meta = meta | {"uid": str(uuid.uuid4()), "creationTimestamp": timestamp(), "generation": 1}
    return {"apiVersion": version, "kind": kind, "metadata": meta} | fields


def running_pod(meta: Json, spec: Json, node: str) -> Json:
    pod = stored("v1", "Pod", meta, spec=spec | {"nodeName": node}, status={})
    return pod | {"status": pod_status(pod, None)}


def plant(kubelet: Kubelet, baseline: Baseline, objects: list[Json]) -> None:
    """Stores objects of namespaced kinds, and waits until their pods can be seen."""
    baseline.plant(
        {f"{it['kind'].lower()}s/{it['metadata']['namespace']}/{it['metadata']['name']}": it for it in objects}
    )
    pods = {each["metadata"]["uid"] for each in objects if each["kind"] == "Pod"}
    kubelet.plane.wait_for("the pods of others", lambda: pods <= kubelet.pods.keys())


def container(name: str) -> Json:
    """One that brings its pod to 8 KB."""
    return {"name": name, "image": name, "env": [{"name": "SETTINGS", "value": secrets.token_hex(PADDING // 2)}]}


def add_pods(kubelet: Kubelet, baseline: Baseline, count: int) -> None:
    pods, node, namespace = [], "", ""
    for index in range(count):
        if index % PODS_PER_NODE == 0:
            node = f"others-node-{next(SERIALS)}"
            add_node(kubelet, node, ready=True)
        if index % PODS_PER_NAMESPACE == 0:
            namespace = f"others-{next(SERIALS)}"
            kubelet.plane.client.send("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
        spec = {"containers": [container("app")], "tolerations": [TAINT]}
        meta = {"name": f"pod-{index}", "namespace": namespace, "labels": {"app": "others"}}
        pods.append(running_pod(meta, spec, node))
    plant(kubelet, baseline, pods)
