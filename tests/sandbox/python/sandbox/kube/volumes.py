"""Volumes that tie a pod to a zone."""

from sandbox.kube.control_plane import ControlPlane


def add(plane: ControlPlane, namespace: str, claim: str, zone: str) -> None:
    name, claims = f"{namespace}-{claim}", f"/api/v1/namespaces/{namespace}/persistentvolumeclaims"
    shared = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    in_zone = {"key": "topology.kubernetes.io/zone", "operator": "In", "values": [zone]}
    volume = shared | {
        "capacity": {"storage": "1Gi"},
        "csi": {"driver": "disk.example.com", "volumeHandle": name},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [in_zone]}]}},
    }
    request = shared | {"volumeName": name, "resources": {"requests": {"storage": "1Gi"}}}
    path = f"/api/v1/persistentvolumes/{name}"

    def phase(of: str) -> object:
        return (plane.client.send("GET", of) or {})["status"].get("phase")

    plane.client.send("POST", "/api/v1/persistentvolumes", {"metadata": {"name": name}, "spec": volume})
    # A claim that the binder sees before its volume waits for the next resync.
    plane.wait_for(f"the volume {name}", lambda: phase(path) == "Available")
    plane.client.send("POST", claims, {"metadata": {"name": claim}, "spec": request})
    plane.wait_for(f"the claim {claim}", lambda: phase(f"{claims}/{claim}") == "Bound")
