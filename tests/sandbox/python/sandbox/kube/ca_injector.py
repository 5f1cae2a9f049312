"""Fills the empty `caBundle` of each webhook that names a Service, as cert-manager and its like would."""

import base64
import threading

from sandbox.kube.control_plane import ControlPlane
from sandbox.kube.webhooks import ADMISSION
from sandbox.server import Json

MANAGER = "sandbox-ca-injector"
COLLECTIONS = [f"{ADMISSION}/{kind}webhookconfigurations" for kind in ("mutating", "validating")]


class CaInjector:
    def __init__(self, plane: ControlPlane, collection: str) -> None:
        self.plane, self.collection = plane, collection
        self.bundle = base64.b64encode(plane.service_authority.certificate).decode()
        threading.Thread(target=plane.follow, args=(collection, self.take, self.note), daemon=True).start()

    def take(self, configurations: list[Json]) -> None:
        for configuration in configurations:
            self.note("ADDED", configuration)

    def note(self, change: str, configuration: Json) -> None:
        meta, webhooks = configuration["metadata"], configuration.get("webhooks", [])
        targets = [webhook["clientConfig"] for webhook in webhooks]
        empty = [target for target in targets if "service" in target and not target.get("caBundle")]
        if change == "DELETED" or not empty:
            return
        for target in empty:
            target["caBundle"] = self.bundle
        # With the version, a bundle that somebody has set since is not overwritten.
        patch = {"metadata": {"resourceVersion": meta["resourceVersion"]}, "webhooks": webhooks}
        self.plane.client.send("PATCH", f"{self.collection}/{meta['name']}?fieldManager={MANAGER}", patch, (404, 409))

    def has_vouched_for(self, namespace: str, service: str) -> bool:
        configurations = self.plane.client.items(self.collection)
        targets = (webhook["clientConfig"] for each in configurations for webhook in each.get("webhooks", []))
        return any(
            (target["service"]["namespace"], target["service"]["name"]) == (namespace, service)
            for target in targets
            if "service" in target and target.get("caBundle", self.bundle) == self.bundle
        )
