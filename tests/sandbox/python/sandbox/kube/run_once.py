"""How a pod that runs once ends, and what it leaves behind."""

import secrets

from sandbox.kube.client import Client
from sandbox.server import Json


def runs_once(pod: Json) -> bool:
    """A Job's pod or a bare one. What another controller's pods do is not known, so they stay up."""
    owners = [owner["kind"] for owner in pod["metadata"].get("ownerReferences", [])]
    return pod["spec"].get("restartPolicy") in ("Never", "OnFailure") and (not owners or "Job" in owners)


def has_image(pod: Json, part: str) -> bool:
    return any(part in container["image"] for container in pod["spec"]["containers"])


def command_line(pod: Json) -> list[str]:
    container = pod["spec"]["containers"][0]
    return [*container.get("command", []), *container.get("args", [])]


def running_time(pod: Json) -> float:
    """N seconds if its command is `sleep N`, and no time otherwise."""
    match command_line(pod):
        case ["sleep", seconds] if seconds.isdigit():
            return float(seconds)
    return 0


def secret_made_by(pod: Json) -> tuple[str, list[str]] | None:
    """The name and keys of the Secret that a well-known command makes, for which a chart's other pods wait."""
    match command_line(pod):
        case ["kubectl", "create", "secret", "generic", name, *_]:
            return name, ["value"]
        case ["argocd", "admin", "redis-initial-password", *_]:
            return "argocd-redis", ["auth"]
        case ["create", *flags] if has_image(pod, "certgen"):
            for flag, _, name in (each.partition("=") for each in flags):
                if flag == "--secret-name":
                    return name, ["ca", "cert", "key"]
    return None


def make_secret(client: Client, namespace: str, name: str, keys: list[str]) -> None:
    """Fills it with random text. One that exists is left alone."""
    secret = {"metadata": {"name": name}, "stringData": {key: secrets.token_hex(8) for key in keys}}
    client.send("POST", f"/api/v1/namespaces/{namespace}/secrets", secret, allow=(403, 404, 409, 422))


def finish_work(client: Client, pod: Json) -> int:
    """Returns its exit code."""
    if has_image(pod, "fail"):
        return 1
    if secret := secret_made_by(pod):
        make_secret(client, pod["metadata"]["namespace"], *secret)
    return 0
