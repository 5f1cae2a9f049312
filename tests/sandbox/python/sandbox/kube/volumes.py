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
    client = plane.client
    client.send("POST", "/api/v1/persistentvolumes", {"metadata": {"name": name}, "spec": volume})
    client.send("POST", claims, {"metadata": {"name": claim}, "spec": request})
    path = f"{claims}/{claim}"
    plane.wait_for(f"the claim {claim}", lambda: (client.send("GET", path) or {})["status"]["phase"] == "Bound")
