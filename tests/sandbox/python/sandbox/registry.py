"""Serves published charts over plain HTTP, both as a chart repository and as an OCI registry."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass
from urllib.parse import unquote

from sandbox.server import HttpReply, HttpRequest, Json, Server, json_reply

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
CONFIG = "application/vnd.cncf.helm.config.v1+json"
CONTENT = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
OCI_PATH = re.compile(r"/v2/charts/([^/]+)/(manifests|blobs|tags)/([^/]+)")


def digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def descriptor(kind: str, content: bytes) -> Json:
    return {"mediaType": kind, "digest": digest(content), "size": len(content)}


def stored(kind: str, content: bytes) -> HttpReply:
    return HttpReply(200, content, {"Content-Type": kind, "Docker-Content-Digest": digest(content)})


def refusal(status: int, code: str, message: str) -> HttpReply:
    return json_reply({"errors": [{"code": code, "message": message}]}, status)


@dataclass
class Chart:
    metadata: Json
    archive: bytes

    @property
    def file(self) -> str:
        return f"{self.metadata['name']}-{self.metadata['version']}.tgz"

    @property
    def tag(self) -> str:
        return str(self.metadata["version"]).replace("+", "_")

    @property
    def config(self) -> bytes:
        return json.dumps(self.metadata).encode()

    @property
    def manifest(self) -> bytes:
        parts = {"config": descriptor(CONFIG, self.config), "layers": [descriptor(CONTENT, self.archive)]}
        return json.dumps({"schemaVersion": 2, "mediaType": MANIFEST} | parts).encode()


def repository_reply(charts: list[Chart], path: str) -> HttpReply | None:
    if path != "/charts/index.yaml":
        return next((stored("application/gzip", it.archive) for it in charts if path == f"/charts/{it.file}"), None)
    entries: dict[str, list[Json]] = {}
    for chart in charts:
        place = {"urls": [chart.file], "digest": digest(chart.archive).removeprefix("sha256:")}
        entries.setdefault(chart.metadata["name"], []).append(chart.metadata | place)
    return json_reply({"apiVersion": "v1", "entries": entries})


def oci_reply(charts: list[Chart], name: str, section: str, reference: str) -> HttpReply | None:
    versions = [chart for chart in charts if chart.metadata["name"] == name]
    if section == "tags" and versions:
        return json_reply({"name": f"charts/{name}", "tags": sorted(chart.tag for chart in versions)})
    for chart in versions:
        if section == "manifests" and reference in (chart.tag, digest(chart.manifest)):
            return stored(MANIFEST, chart.manifest)
        for blob in (chart.config, chart.archive):
            if section == "blobs" and reference == digest(blob):
                return stored("application/octet-stream", blob)
    return None


class Registry:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.clear()
        self.server = Server()
        self.server.serve(self.respond)

    def clear(self) -> None:
        with self.lock:
            self.charts: dict[str, Chart] = {}
            self.authorization: str | None = None
            self.up, self.requests = True, 0

    def publish(self, chart: Chart) -> Json:
        with self.lock:
            self.charts[chart.file] = chart
        return {
            "name": chart.metadata["name"],
            "version": chart.metadata["version"],
            "repository": f"{self.server.url}/charts",
            "oci": f"oci://{self.server.url.removeprefix('http://')}/charts/{chart.metadata['name']}",
            "digest": digest(chart.archive),
        }

    def require_login(self, user: str, password: str) -> None:
        self.authorization = f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}"

    def respond(self, request: HttpRequest) -> HttpReply | None:
        with self.lock:
            self.requests += 1
            charts = list(self.charts.values())
        if not self.up:
            return None
        if self.authorization not in (None, request.headers.get("authorization")):
            challenge = refusal(401, "UNAUTHORIZED", "authentication required")
            challenge.headers["WWW-Authenticate"] = 'Basic realm="sandbox"'
            return challenge
        if request.method not in ("GET", "HEAD"):
            return refusal(405, "UNSUPPORTED", "this registry is read-only")
        path = unquote(request.target.partition("?")[0])
        if path == "/v2/":
            return json_reply({})
        oci = OCI_PATH.fullmatch(path)
        found = oci_reply(charts, *oci.groups()) if oci else repository_reply(charts, path)
        return found or refusal(404, "NAME_UNKNOWN", "not found")
