"""What EKS puts into a cluster: rights for its access policies, a CNI, the pod identity webhook, and snapshot CRDs."""

import base64
import json

from sandbox.aws.world import World
from sandbox.kube.client import Client
from sandbox.server import Json

RBAC = "/apis/rbac.authorization.k8s.io/v1"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
DAEMON_SETS, CNI = "/apis/apps/v1/namespaces/kube-system/daemonsets", "sandbox-cni"
SNAPSHOT_GROUP = "snapshot.storage.k8s.io"
SNAPSHOT_KINDS = {
    "volumesnapshotclasses": ("VolumeSnapshotClass", "Cluster"),
    "volumesnapshotcontents": ("VolumeSnapshotContent", "Cluster"),
    "volumesnapshots": ("VolumeSnapshot", "Namespaced"),
}
POLICY_ROLES = {
    "AmazonEKSClusterAdminPolicy": "cluster-admin",
    "AmazonEKSAdminPolicy": "admin",
    "AmazonEKSEditPolicy": "edit",
    "AmazonEKSViewPolicy": "view",
    "AmazonEKSAdminViewPolicy": "eks:admin-view",
}


def bind_access_policies(client: Client) -> None:
    rule = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}
    client.send("POST", f"{RBAC}/clusterroles", {"metadata": {"name": "eks:admin-view"}, "rules": [rule]})
    for policy, role in POLICY_ROLES.items():
        binding = {
            "metadata": {"name": f"eks:{policy}"},
            "roleRef": {"kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "Group", "name": f"eks:{policy}"}],
        }
        client.send("POST", f"{RBAC}/clusterrolebindings", binding)


def register_identity_webhook(client: Client, address: Json) -> None:
    webhook = {
        "name": "iam-for-pods.amazonaws.com",
        "clientConfig": address,
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    }
    configuration = {"metadata": {"name": "pod-identity-webhook"}, "webhooks": [webhook]}
    client.send("POST", "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations", configuration)


def identity_variables(world: World, client: Client, namespace: str, name: str) -> dict[str, str]:
    with world.lock:
        associations = [each for cluster in world.clusters.values() for each in cluster.associations.values()]
    if any((each["namespace"], each["serviceAccount"]) == (namespace, name) for each in associations):
        return {
            "AWS_CONTAINER_CREDENTIALS_FULL_URI": "http://169.254.170.23/v1/credentials",
            "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": (
                "/var/run/secrets/pods.eks.amazonaws.com/serviceaccount/eks-pod-identity-token"
            ),
        }
    account = client.send("GET", f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}", allow=(404,))
    if account and (role := account["metadata"].get("annotations", {}).get("eks.amazonaws.com/role-arn")):
        return {
            "AWS_ROLE_ARN": role,
            "AWS_WEB_IDENTITY_TOKEN_FILE": "/var/run/secrets/eks.amazonaws.com/serviceaccount/token",
        }
    return {}


def admit_pod(world: World, client: Client, review: Json) -> Json:
    request = review["request"]
    spec = request["object"]["spec"]
    response = {"uid": request["uid"], "allowed": True}
    if variables := identity_variables(world, client, request["namespace"], spec.get("serviceAccountName", "default")):
        patch = []
        for index, container in enumerate(spec["containers"]):
            own = container.get("env", [])
            taken = {each["name"] for each in own}
            added = [{"name": name, "value": value} for name, value in variables.items() if name not in taken]
            patch.append({"op": "add", "path": f"/spec/containers/{index}/env", "value": own + added})
        response |= {"patchType": "JSONPatch", "patch": base64.b64encode(json.dumps(patch).encode()).decode()}
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}


def install_snapshot_crds(client: Client) -> None:
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    for plural, (kind, scope) in SNAPSHOT_KINDS.items():
        spec = {
            "group": SNAPSHOT_GROUP,
            "scope": scope,
            "names": {"plural": plural, "kind": kind},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        }
        meta = {
            "name": f"{plural}.{SNAPSHOT_GROUP}",
            "annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in"},
        }
        client.send("POST", CRDS, {"metadata": meta, "spec": spec}, allow=(409,))


def remove_snapshot_crds(client: Client) -> None:
    for plural in SNAPSHOT_KINDS:
        client.send("DELETE", f"{CRDS}/{plural}.{SNAPSHOT_GROUP}", allow=(404,))


def install_cni(client: Client) -> None:
    """A stand-in that selects no node, so that it adds no pods to what tests count."""
    labels = {"app": "sandbox-cni"}
    pod = {
        "nodeSelector": {"example.com/needs-cni-pod": "true"},
        "containers": [{"name": "cni", "image": "example.com/cni"}],
        "volumes": [{"name": "configuration", "hostPath": {"path": "/etc/cni/net.d"}}],
    }
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    client.send("POST", DAEMON_SETS, {"metadata": {"name": CNI}, "spec": spec})


def has_cni(client: Client) -> bool:
    return any(client.send("GET", f"{DAEMON_SETS}/{name}", allow=(404,)) for name in (CNI, "aws-node"))


def remove_cni(client: Client) -> None:
    client.send("DELETE", f"{DAEMON_SETS}/{CNI}", allow=(404,))
