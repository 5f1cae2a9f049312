"""Apps that tolerate no taint, so that they run on the nodes of the stack under test."""

from sandbox.busy.apps import FOREVER, App, add_namespaces, settle
from sandbox.kube.kubelet import Kubelet
from sandbox.server import Json

RESIDENTS = [
    App("shop", "web", 4, budgets=({"minAvailable": 3},)),
    App("shop", "api", 3, budgets=({"maxUnavailable": 1},)),
    App("shop", "cart", 2),
    App("shop", "db", 3, "StatefulSet", budgets=({"maxUnavailable": 1},), has_volumes=True),
    App("shop", "queue", 2, "StatefulSet"),
    App("office", "wiki", 1),
    App("office", "never-ready", 2, crashes=True),
    App("office", "report", 1, "Job", seconds=FOREVER),
    App("office", "migration", 1, "Job"),
]
# Long enough that a drain which does not wait for a pod's replacement takes an app below its floor.
START_SECONDS = 1.0


def move_in(kubelet: Kubelet) -> None:
    add_namespaces(kubelet, RESIDENTS)
    for app in RESIDENTS:
        app.make(kubelet, {})
    settle(kubelet, RESIDENTS)
    for app in RESIDENTS:
        kubelet.start_tally(app.label)
    kubelet.start_delay = START_SECONDS


def report(kubelet: Kubelet) -> list[Json]:
    return [
        {
            "kind": app.kind,
            "name": app.name,
            "replicas": app.replicas,
            "floor": app.floor,
            "ready": app.ready(kubelet),
            "fewest_ready": kubelet.tallies[app.label].fewest,
        }
        for app in RESIDENTS
    ]
