"""Serves admission webhooks: EKS's own for pod identity, and those that tests add to deny, hang or mutate."""

import base64
import hashlib
import itertools
import json
import ssl
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from sandbox.kube import certs
from sandbox.kube.control_plane import ControlPlane
from sandbox.server import HttpReply, HttpRequest, Json, Server, json_reply

ADMISSION = "/apis/admissionregistration.k8s.io/v1"
PROBE_LABEL = "sandbox/webhook-probe"
PROBE_ANSWER = 418
SERIALS = itertools.count(1)


@dataclass
class Webhook:
    effect: str
    resource: str
    operations: list[str] = field(default_factory=lambda: ["CREATE", "UPDATE"])
    namespace: str | None = None
    name: str | None = None
    times: int | None = None
    status: int = 403
    message: str = ""
    patch: list[Json] | None = None
    timeout: int = 30

    @property
    def collection(self) -> str:
        kind = "mutating" if self.effect in ("patch", "pinDigests") else "validating"
        return f"{ADMISSION}/{kind}webhookconfigurations"

    def strikes(self, request: Json) -> bool:
        """Counts the request if it matches."""
        name = request.get("name") or (request.get("object") or {}).get("metadata", {}).get("generateName", "")
        if self.times == 0 or self.namespace not in (None, request.get("namespace")):
            return False
        if self.name and not (name.startswith(self.name[:-1]) if self.name.endswith("*") else name == self.name):
            return False
        if self.times:
            self.times -= 1
        return True


def pinned_images(subject: Json) -> list[Json]:
    """The patch that gives each image of a pod, or of a pod template, a digest."""
    spec = subject["spec"]
    path, spec = ("/spec/template/spec", spec["template"]["spec"]) if "template" in spec else ("/spec", spec)
    return [
        {
            "op": "replace",
            "path": f"{path}/{kind}/{index}/image",
            "value": f"{each['image']}@sha256:{hashlib.sha256(each['image'].encode()).hexdigest()}",
        }
        for kind in ("initContainers", "containers")
        for index, each in enumerate(spec.get(kind, []))
        if "@" not in each["image"]
    ]


class Webhooks:
    def __init__(self, plane: ControlPlane, admit_pod: Callable[[Json], Json]) -> None:
        self.plane, self.admit_pod = plane, admit_pod
        self.ca = base64.b64encode(certs.issue(plane.folder, "webhook")).decode()
        self.lock = threading.Lock()
        self.added: dict[str, Webhook] = {}
        self.cleared = threading.Event()
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(plane.folder / "webhook.crt", plane.folder / "webhook.key")
        self.server = Server(tls)
        self.server.serve(self.respond)

    def address(self, path: str) -> Json:
        return {"url": f"{self.server.url}/{path}", "caBundle": self.ca}

    def entry(self, path: str, resource: str, operations: list[str]) -> Json:
        return {
            "name": f"{path}.sandbox.example.com",
            "clientConfig": self.address(path),
            "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": operations, "resources": [resource]}],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        }

    def add(self, webhook: Webhook) -> None:
        """Returns once the apiserver calls it, which a second entry in its configuration is there to show."""
        name, client = f"webhook-{next(SERIALS)}", self.plane.client
        self.added[name] = webhook
        labels = {PROBE_LABEL: name}
        entries = [
            self.entry(name, webhook.resource, webhook.operations) | {"timeoutSeconds": webhook.timeout},
            self.entry("probe", "podtemplates", ["CREATE"]) | {"objectSelector": {"matchLabels": labels}},
        ]
        client.send("POST", webhook.collection, {"metadata": {"name": name}, "webhooks": entries})
        path = "/api/v1/namespaces/kube-public/podtemplates?dryRun=All"
        template = {"spec": {"containers": [{"name": "probe", "image": "probe"}]}}
        probe = {"metadata": {"name": "probe", "labels": labels}, "template": template}
        self.plane.wait_for(name, lambda: not client.send("POST", path, probe, allow=(PROBE_ANSWER,)))

    def clear(self) -> None:
        with self.lock:
            added, self.added = self.added, {}
            self.cleared.set()
            self.cleared = threading.Event()
        for name, webhook in added.items():
            self.plane.client.send("DELETE", f"{webhook.collection}/{name}", allow=(404,))

    def respond(self, request: HttpRequest) -> HttpReply:
        path, review = request.target[1:].partition("?")[0], json.loads(request.body)
        if path == "identity":
            return json_reply(self.admit_pod(review))
        response = {"uid": review["request"]["uid"]} | self.judge(path, review["request"])
        return json_reply({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})

    def judge(self, path: str, request: Json) -> Json:
        if path == "probe":
            return {"allowed": False, "status": {"code": PROBE_ANSWER}}
        with self.lock:
            webhook, cleared = self.added.get(path), self.cleared
            if not webhook or not webhook.strikes(request):
                return {"allowed": True}
        if webhook.effect == "deny":
            return {"allowed": False, "status": {"code": webhook.status, "message": webhook.message}}
        if webhook.effect == "hang":
            cleared.wait(webhook.timeout + 5)
            return {"allowed": True}
        patch = pinned_images(request["object"]) if webhook.effect == "pinDigests" else webhook.patch
        encoded = base64.b64encode(json.dumps(patch).encode()).decode()
        return {"allowed": True, "patchType": "JSONPatch", "patch": encoded}
