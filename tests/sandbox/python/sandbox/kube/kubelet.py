"""Does the kubelet's part for every simulated node: registers it, starts its pods and ends them."""

import threading
import time
from dataclasses import dataclass
from datetime import UTC, datetime

from sandbox.kube.client import KubeError, Unreachable
from sandbox.kube.control_plane import ControlPlane
from sandbox.server import Json

NOT_READY = {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}
GONE_OR_CHANGED = (404, 409)


def timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def pod_path(pod: Json) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


def is_ready(pod: Json) -> bool:
    conditions = pod["status"].get("conditions", [])
    ready = any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)
    return ready and "deletionTimestamp" not in pod["metadata"]


def node_conditions(ready: bool) -> list[Json]:
    reason, message = ("KubeletReady", "kubelet is ready") if ready else ("KubeletNotReady", "network is not ready")
    times = {"lastHeartbeatTime": timestamp(), "lastTransitionTime": timestamp()}
    return [{"type": "Ready", "status": str(ready), "reason": reason, "message": message} | times]


def pod_status(pod: Json, waiting_reason: str | None) -> Json:
    now, ready = timestamp(), waiting_reason is None
    state = {"running": {"startedAt": now}} if ready else {"waiting": {"reason": waiting_reason}}
    conditions = {"PodScheduled": True, "Initialized": True, "ContainersReady": ready, "Ready": ready}
    common = {"ready": ready, "started": ready, "restartCount": 0, "imageID": "", "state": state}
    return {
        "phase": "Running" if ready or pod["status"].get("phase") == "Running" else "Pending",
        "startTime": now,
        "conditions": [
            {"type": kind, "status": str(holds), "lastTransitionTime": now}
            | ({} if holds else {"reason": "ContainersNotReady"})
            for kind, holds in conditions.items()
        ],
        "containerStatuses": [
            {"name": each["name"], "image": each["image"]} | common for each in pod["spec"]["containers"]
        ],
    }


@dataclass
class Tally:
    """The fewest Ready pods seen with a label."""

    key: str
    value: str
    fewest: int


class Kubelet:
    def __init__(self, plane: ControlPlane) -> None:
        self.plane = plane
        self.lock = threading.RLock()
        self.pods: dict[str, Json] = {}
        self.nodes: dict[str, bool] = {}
        self.removed: set[str] = set()
        self.stuck: dict[str, str] = {}
        self.tallies: dict[str, Tally] = {}
        self.start_delay = 0.0
        self.holding = False
        threading.Thread(target=self.follow_pods, daemon=True).start()

    def forget(self) -> None:
        with self.lock:
            self.removed, self.holding = set(), False
            self.nodes, self.stuck, self.tallies, self.start_delay = {}, {}, {}, 0.0

    def follow_pods(self) -> None:
        while True:
            try:
                listing = self.plane.client.send("GET", "/api/v1/pods") or {}
                with self.lock:
                    self.pods = {pod["metadata"]["uid"]: pod for pod in listing["items"]}
                self.tend_all()
                for event in self.plane.client.watch("/api/v1/pods", listing["metadata"]["resourceVersion"]):
                    self.note(event["type"], event["object"])
            except (Unreachable, KubeError):
                time.sleep(0.2)  # The apiserver is restarting.

    def note(self, change: str, pod: Json) -> None:
        with self.lock:
            if change == "DELETED":
                self.pods.pop(pod["metadata"]["uid"], None)
            else:
                self.pods[pod["metadata"]["uid"]] = pod
            for tally in self.tallies.values():
                tally.fewest = min(tally.fewest, self.count_ready(tally.key, tally.value))
        if change != "DELETED":
            self.tend(pod)

    def count_ready(self, key: str, value: str) -> int:
        return sum(is_ready(pod) and pod["metadata"].get("labels", {}).get(key) == value for pod in self.pods.values())

    def start_tally(self, label: str) -> None:
        key, _, value = label.partition("=")
        with self.lock:
            self.tallies[label] = Tally(key, value, self.count_ready(key, value))

    def tend_all(self) -> None:
        with self.lock:
            pods = list(self.pods.values())
        for pod in pods:
            self.tend(pod)

    def tend(self, pod: Json) -> None:
        node, meta = pod["spec"].get("nodeName"), pod["metadata"]
        if not node:
            return
        if "deletionTimestamp" in meta or node in self.removed:
            if meta.get("deletionGracePeriodSeconds") != 0:
                options = {"gracePeriodSeconds": 0, "preconditions": {"uid": meta["uid"]}}
                self.plane.client.send("DELETE", pod_path(pod), options, allow=GONE_OR_CHANGED)
            return
        if not self.nodes.get(node) or pod["status"].get("phase") in ("Succeeded", "Failed"):
            return
        reason = next((reason for part, reason in self.stuck.items() if part in meta["name"]), None)
        shown = [each["state"].get("waiting", {}).get("reason") for each in pod["status"].get("containerStatuses", [])]
        if shown[:1] == [reason] or (self.holding and not shown):
            return
        if self.start_delay and not shown:
            timer = threading.Timer(self.start_delay, self.report, (pod, reason))
            timer.daemon = True
            timer.start()
        else:
            self.report(pod, reason)

    def report(self, pod: Json, reason: str | None) -> None:
        # With the uid, a namesake that has replaced the pod refuses the patch.
        patch = {"metadata": {"uid": pod["metadata"]["uid"]}, "status": pod_status(pod, reason)}
        self.plane.client.send("PATCH", f"{pod_path(pod)}/status", patch, allow=(*GONE_OR_CHANGED, 422))

    def register(
        self, name: str, provider_id: str, labels: Json, taints: list[Json], version: str, ready: bool
    ) -> None:
        self.nodes[name] = ready
        room = {"cpu": "8", "memory": "32Gi", "pods": "110", "ephemeral-storage": "100Gi"}
        info = {
            "kubeletVersion": f"v{version}.3-eks",
            "operatingSystem": "linux",
            "architecture": labels["kubernetes.io/arch"],
        }
        node = {
            "metadata": {"name": name, "labels": labels},
            "spec": {"providerID": provider_id, "taints": taints + ([] if ready else [NOT_READY])},
            "status": {"capacity": room, "allocatable": room, "conditions": node_conditions(ready), "nodeInfo": info},
        }
        self.plane.client.send("POST", "/api/v1/nodes", node)

    def remove(self, name: str) -> None:
        self.plane.client.send("DELETE", f"/api/v1/nodes/{name}", allow=(404,))
        self.nodes.pop(name, None)
        self.removed.add(name)
        for pod in self.pods_on(name):
            self.tend(pod)

    def edit(self, name: str, labels: Json, add_taints: list[Json], drop_taints: list[Json]) -> None:
        """A label set to None is removed. Others' labels and taints stay."""
        path = f"/api/v1/nodes/{name}"
        replaced = {(taint["key"], taint["effect"]) for taint in add_taints + drop_taints}
        while node := self.plane.client.send("GET", path, allow=(404,)):
            kept = [
                taint for taint in node["spec"].get("taints", []) if (taint["key"], taint["effect"]) not in replaced
            ]
            meta = {"labels": labels, "resourceVersion": node["metadata"]["resourceVersion"]}
            if self.plane.client.send(
                "PATCH", path, {"metadata": meta, "spec": {"taints": kept + add_taints}}, GONE_OR_CHANGED
            ):
                return

    def set_ready(self, name: str, ready: bool) -> None:
        self.nodes[name] = ready
        status = {"status": {"conditions": node_conditions(ready)}}
        self.plane.client.send("PATCH", f"/api/v1/nodes/{name}/status", status, allow=(404,))
        self.edit(name, {}, [] if ready else [NOT_READY], [NOT_READY])
        self.tend_all()

    def cordon(self, name: str, cordoned: bool) -> None:
        self.plane.client.send("PATCH", f"/api/v1/nodes/{name}", {"spec": {"unschedulable": cordoned}}, allow=(404,))

    def pods_on(self, name: str) -> list[Json]:
        with self.lock:
            return [pod for pod in self.pods.values() if pod["spec"].get("nodeName") == name]

    def evict_from(self, name: str) -> bool:
        """Asks once for each pod to leave, and says whether the node was already empty."""
        pods = [
            pod
            for pod in self.pods_on(name)
            if not any(owner["kind"] == "DaemonSet" for owner in pod["metadata"].get("ownerReferences", []))
        ]
        for pod in pods:
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod["metadata"]["name"]}}
            self.plane.client.send("POST", f"{pod_path(pod)}/eviction", eviction, allow=(*GONE_OR_CHANGED, 429, 500))
        return not pods
