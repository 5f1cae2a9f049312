"""Describes a workload and its budgets in a line, and makes them."""

from dataclasses import dataclass
from functools import partial

from sandbox.aws.world import REGION
from sandbox.kube import volumes
from sandbox.kube.kubelet import Kubelet
from sandbox.server import Json

FOREVER = 86400


@dataclass
class App:
    namespace: str
    name: str
    replicas: int
    kind: str = "Deployment"
    budgets: tuple[Json, ...] = ()
    # Gives each pod of a StatefulSet a volume, zone by zone.
    has_volumes: bool = False
    crashes: bool = False
    # How long a Job runs.
    seconds: int = 0

    @property
    def labels(self) -> Json:
        return {"app": f"{self.namespace}-{self.name}"}

    @property
    def label(self) -> str:
        return f"app={self.labels['app']}"

    @property
    def floor(self) -> int:
        """Its budget's minimum, or one Ready replica if it wants several."""
        minimums = [
            int(each.get("minAvailable", self.replicas - each.get("maxUnavailable", 0))) for each in self.budgets
        ]
        return 0 if self.crashes else max(minimums, default=int(self.replicas > 1))

    def ready(self, kubelet: Kubelet) -> int:
        return len(kubelet.ready_with("app", self.labels["app"]))

    def spec(self, pod: Json) -> Json:
        container: Json = {"name": self.name, "image": f"registry.example.com/{self.name}:1"}
        if self.kind == "Job":
            container |= {"command": ["sleep", str(self.seconds)]}
            pod = pod | {"restartPolicy": "Never"}
        spec: Json = {"template": {"metadata": {"labels": self.labels}, "spec": {"containers": [container]} | pod}}
        if self.kind != "Job":
            spec["selector"] = {"matchLabels": self.labels}
        if self.kind in ("Deployment", "StatefulSet"):
            spec["replicas"] = self.replicas
        if self.has_volumes:
            claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
            spec["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim}]
        return spec

    def make_budgets(self, kubelet: Kubelet) -> None:
        for index, budget in enumerate(self.budgets):
            meta = {"name": f"{self.name}-{index + 1}" if index else self.name}
            body = {"metadata": meta, "spec": budget | {"selector": {"matchLabels": self.labels}}}
            kubelet.plane.client.send("POST", f"/apis/policy/v1/namespaces/{self.namespace}/poddisruptionbudgets", body)

    def make(self, kubelet: Kubelet, pod: Json) -> None:
        """`pod` is added to its pods' spec."""
        if self.crashes:
            kubelet.stuck = kubelet.stuck | {f"{self.name}-": "CrashLoopBackOff"}
        for index in range(self.replicas if self.has_volumes else 0):
            volumes.add(kubelet.plane, self.namespace, f"data-{self.name}-{index}", REGION + "abc"[index % 3])
        group = "batch" if self.kind == "Job" else "apps"
        path = f"/apis/{group}/v1/namespaces/{self.namespace}/{self.kind.lower()}s"
        kubelet.plane.client.send("POST", path, {"metadata": {"name": self.name}, "spec": self.spec(pod)})
        self.make_budgets(kubelet)

    def has_settled(self, kubelet: Kubelet) -> bool:
        with kubelet.lock:
            pods = [
                pod for pod in kubelet.pods.values() if self.labels.items() <= pod["metadata"].get("labels", {}).items()
            ]
        if self.kind == "Job" and not self.seconds:
            return any(pod["status"]["phase"] == "Succeeded" for pod in pods)
        return sum("containerStatuses" in pod["status"] for pod in pods) == self.replicas


def add_namespaces(kubelet: Kubelet, apps: list[App]) -> None:
    for name in sorted({app.namespace for app in apps}):
        kubelet.plane.client.send("POST", "/api/v1/namespaces", {"metadata": {"name": name}})


def settle(kubelet: Kubelet, apps: list[App]) -> None:
    for app in apps:
        kubelet.plane.wait_for(f"the pods of {app.namespace}/{app.name}", partial(app.has_settled, kubelet))
