"""What others run in the cluster, on their own nodes."""

import itertools
from collections.abc import Iterator

from sandbox.busy.apps import FOREVER, App, add_namespaces, settle
from sandbox.kube import others
from sandbox.kube.baseline import Baseline
from sandbox.kube.kubelet import Kubelet
from sandbox.kube.webhooks import Webhook, Webhooks
from sandbox.server import Json

ON_THEIR_NODES: Json = {
    "tolerations": [others.TAINT],
    "nodeSelector": {"node.kubernetes.io/instance-type": "c6i.4xlarge"},
}
CROWD = [
    App(f"team-{team:02}", name, replicas, budgets=budgets)
    for team in range(40)
    for name, replicas, budgets in (("site", 30, ({"maxUnavailable": 3},)), ("worker", 20, ()))
]
ODD_ONES = [
    App("legacy", "rigid", 4, budgets=({"minAvailable": 4},)),
    App("legacy", "twice-budgeted", 3, budgets=({"minAvailable": 1}, {"maxUnavailable": 1})),
    App("legacy", "crash-loop", 3, budgets=({"minAvailable": 1},), crashes=True),
    App("legacy", "scaled-down", 0, budgets=({"minAvailable": 1},)),
    App("data", "primary", 1, "StatefulSet", budgets=({"maxUnavailable": 0},), has_volumes=True),
    App("data", "broker", 3, "StatefulSet", budgets=({"maxUnavailable": 1},), has_volumes=True),
    App("batch", "done", 1, "Job"),
    App("batch", "export", 1, "Job", seconds=30),
    App("batch", "training", 1, "Job", seconds=FOREVER),
]
WEBHOOKS = [
    Webhook("pinDigests", "pods", ["CREATE"]),
    Webhook("pinDigests", "deployments"),
    Webhook("pinDigests", "daemonsets"),
    Webhook("deny", "pods/eviction", namespace="data", status=429, message="the operator moves these pods itself"),
    Webhook("deny", "persistentvolumeclaims", ["DELETE"], message="claims are kept for audits"),
    Webhook("deny", "namespaces", ["DELETE"], name="team-*", message="a team's namespace stays"),
]


def child_of(owner: Json, name: str, labels: Json) -> Json:
    meta = owner["metadata"]
    reference = {"apiVersion": "apps/v1", "kind": owner["kind"], "name": meta["name"], "uid": meta["uid"]}
    owners = [reference | {"controller": True, "blockOwnerDeletion": True}]
    return {"name": name, "namespace": meta["namespace"], "labels": labels, "ownerReferences": owners}


def already_running(app: App, nodes: Iterator[str]) -> list[Json]:
    """A Deployment, its ReplicaSet and its pods, as the controllers would have left them."""
    pod = ON_THEIR_NODES | {"containers": [others.container(app.name)]}
    spec, labels = app.spec(pod), app.labels | {"pod-template-hash": "5d8f7c9b6"}
    deployment = others.stored("apps/v1", "Deployment", {"name": app.name, "namespace": app.namespace}, spec=spec)
    name = f"{app.name}-{labels['pod-template-hash']}"
    spec = spec | {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    replica_set = others.stored("apps/v1", "ReplicaSet", child_of(deployment, name, labels), spec=spec)
    metas = (child_of(replica_set, f"{name}-{index:05}", labels) for index in range(app.replicas))
    return [deployment, replica_set, *(others.running_pod(meta, pod, next(nodes)) for meta in metas)]


def move_in(kubelet: Kubelet, baseline: Baseline, webhooks: Webhooks, nodes: list[str]) -> None:
    plane, places = kubelet.plane, itertools.cycle(nodes)
    agent = App("monitoring", "log-agent", len(nodes), "DaemonSet")
    # A controller that saw a ReplicaSet before its pods would make more.
    plane.stop_controllers()
    add_namespaces(kubelet, [*CROWD, *ODD_ONES, agent])
    others.add_unready_node(kubelet, "others-unready")
    others.plant(kubelet, baseline, [each for app in CROWD for each in already_running(app, places)])
    for app in CROWD:
        app.make_budgets(kubelet)
    plane.start_controllers()
    agent.make(kubelet, {"tolerations": [{"operator": "Exists"}]})
    for app in ODD_ONES:
        app.make(kubelet, ON_THEIR_NODES)
    settle(kubelet, [agent, *ODD_ONES])

    def all_counted() -> bool:
        statuses = (each["status"] for each in plane.client.items("/apis/apps/v1/deployments"))
        wanted = sum(app.replicas for app in CROWD + ODD_ONES if app.kind == "Deployment" and not app.crashes)
        return bool(sum(status.get("readyReplicas", 0) for status in statuses) == wanted)

    plane.wait_for("the Deployments to count their pods", all_counted)
    for webhook in WEBHOOKS:
        webhooks.add(webhook)
