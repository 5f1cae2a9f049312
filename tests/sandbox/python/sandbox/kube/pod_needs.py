"""The Secrets and ConfigMaps without which a pod does not start."""

from collections.abc import Iterator

from sandbox.kube.client import Client
from sandbox.kube.run_once import make_secret
from sandbox.server import Json

MOUNTED = {"secret": "secrets", "configMap": "configmaps"}
VARIABLES = {
    "secretRef": "secrets",
    "secretKeyRef": "secrets",
    "configMapRef": "configmaps",
    "configMapKeyRef": "configmaps",
}
# Every pod mounts it and every namespace has it, so asking would only cost time.
ROOT_CA = ("configmaps", "kube-root-ca.crt")


def required(sources: list[Json], fields: dict[str, str]) -> Iterator[tuple[str, str]]:
    for source in sources:
        for field, resource in fields.items():
            reference = source.get(field, {})
            name = reference.get("name") or reference.get("secretName")
            if name and not reference.get("optional") and (resource, name) != ROOT_CA:
                yield resource, name


def needs(spec: Json) -> dict[tuple[str, str], str]:
    """Each resource and name, with the reason that a kubelet shows while it is missing."""
    containers = spec.get("initContainers", []) + spec["containers"]
    mounted = {mount["name"] for each in containers for mount in each.get("volumeMounts", [])}
    volumes = [volume for volume in spec.get("volumes", []) if volume["name"] in mounted]
    volumes += [source for volume in volumes for source in volume.get("projected", {}).get("sources") or []]
    variables = [source for each in containers for source in each.get("envFrom", [])]
    variables += [variable.get("valueFrom", {}) for each in containers for variable in each.get("env", [])]
    for_volumes = dict.fromkeys(required(volumes, MOUNTED), "ContainerCreating")
    return for_volumes | dict.fromkeys(
        set(required(variables, VARIABLES)) - {*for_volumes}, "CreateContainerConfigError"
    )


def issue_if_requested(client: Client, namespace: str, secret: str) -> None:
    """Does cert-manager's part for a Certificate that names the Secret."""
    path = f"/apis/cert-manager.io/v1/namespaces/{namespace}/certificates"
    certificates = (client.send("GET", path, allow=(404,)) or {}).get("items", [])
    if any(each.get("spec", {}).get("secretName") == secret for each in certificates):
        make_secret(client, namespace, secret, ["ca.crt", "tls.crt", "tls.key"])


def reason_to_wait(client: Client, pod: Json) -> str | None:
    namespace = pod["metadata"]["namespace"]
    for (resource, name), reason in needs(pod["spec"]).items():
        if not client.send("GET", f"/api/v1/namespaces/{namespace}/{resource}/{name}", allow=(400, 404)):
            if resource == "secrets":
                issue_if_requested(client, namespace, name)
            return reason
    return None
