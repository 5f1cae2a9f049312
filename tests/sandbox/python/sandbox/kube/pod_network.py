"""Takes the apiserver's connections to pods, which its egress selector sends here, and answers in their place.

The apiserver itself picks a Ready endpoint of the Service, or fails, and checks the certificate.
"""

import base64
import socketserver
import ssl
import tempfile
import threading
from contextlib import suppress
from functools import lru_cache
from typing import cast

from sandbox.kube import certs, service_answers
from sandbox.kube.ca_injector import COLLECTIONS, CaInjector
from sandbox.kube.client import KubeError, Unreachable
from sandbox.kube.control_plane import ControlPlane
from sandbox.server import read_request, reply_bytes

# The names under which Secrets hold a certificate and its key.
PAIRS = (("tls.crt", "tls.key"), ("cert", "key"), ("cert.pem", "key.pem"))


@lru_cache(maxsize=64)
def presenting(pair: certs.KeyPair) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(pair.certificate + b"\n" + pair.key)
        context.load_cert_chain(file.name)
    return context


class Tunnel(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        with suppress(OSError):
            if not read_request(self.rfile):
                return
            self.connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            tls = cast(PodNetwork, self.server).tls
            with tls.wrap_socket(self.connection, server_side=True) as secured, secured.makefile("rb") as stream:
                if request := read_request(stream):
                    reply = service_answers.answer(request)
                    # The apiserver looks for a Ready endpoint only when it connects.
                    reply.headers["Connection"] = "close"
                    secured.sendall(reply_bytes(request, reply))


class PodNetwork(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, plane: ControlPlane) -> None:
        super().__init__(f"\0{plane.egress_socket}", Tunnel)
        self.plane = plane
        self.injectors = [CaInjector(plane, collection) for collection in COLLECTIONS]
        self.issued = lru_cache(maxsize=64)(plane.service_authority.issue)
        self.tls = presenting(self.issued())
        self.tls.sni_callback = self.choose_certificate
        threading.Thread(target=self.serve_forever, args=(3600,), daemon=True).start()

    def choose_certificate(self, connection: ssl.SSLSocket | ssl.SSLObject, host: str | None, _: object) -> int | None:
        try:
            if host:
                connection.context = presenting(self.own_pair(host) or self.issued(host))
        except (Unreachable, KubeError, ssl.SSLError):
            return ssl.ALERT_DESCRIPTION_INTERNAL_ERROR
        return None

    def own_pair(self, host: str) -> certs.KeyPair | None:
        """The certificate for SERVICE.NAMESPACE.svc in a Secret there, unless its webhooks trust the sandbox's CA."""
        service, namespace, *_ = [*host.split("."), "default"]
        path = f"/api/v1/namespaces/{namespace}/secrets?fieldSelector=type!=helm.sh/release.v1"
        for data in (secret.get("data", {}) for secret in self.plane.client.items(path)):
            for names in PAIRS:
                certificate, key = (base64.b64decode(data.get(name) or "") for name in names)
                if key and certs.is_for(certificate, host):
                    vouched = any(injector.has_vouched_for(namespace, service) for injector in self.injectors)
                    return None if vouched else certs.KeyPair(certificate, key)
        return None
