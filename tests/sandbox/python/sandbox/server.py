"""A small keep-alive HTTP server on loopback, with a thread for each connection."""

import json
import socketserver
import ssl
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from http import HTTPStatus
from io import BufferedIOBase
from typing import Any, cast

Json = dict[str, Any]


@dataclass
class HttpRequest:
    method: str
    target: str
    headers: dict[str, str]
    body: bytes


@dataclass
class HttpReply:
    status: int
    body: bytes
    headers: dict[str, str] = field(default_factory=dict)


# Returning None closes the connection with no reply.
Responder = Callable[[HttpRequest], HttpReply | None]


def to_json(value: object) -> str:
    return json.dumps(value, default=datetime.timestamp)


def json_reply(value: object, status: int = 200) -> HttpReply:
    return HttpReply(status, to_json(value).encode(), {"Content-Type": "application/json"})


def read_request(stream: BufferedIOBase) -> HttpRequest | None:
    words = stream.readline().decode("latin-1").split()
    if len(words) != 3:
        return None
    headers = {}
    while line := stream.readline().decode("latin-1").strip():
        name, _, value = line.partition(":")
        headers[name.lower()] = value.strip()
    length = int(headers.get("content-length", 0))
    body = stream.read(length)
    return HttpRequest(words[0], words[1], headers, body) if len(body) == length else None


def reply_bytes(request: HttpRequest, reply: HttpReply) -> bytes:
    headers = reply.headers | {"Content-Length": str(len(reply.body))}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    status = f"HTTP/1.1 {reply.status} {HTTPStatus(reply.status).phrase}"
    return f"{status}\r\n{head}\r\n".encode() + (b"" if request.method == "HEAD" else reply.body)


class Connection(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self) -> None:
        try:
            while (request := read_request(self.rfile)) and (reply := cast(Server, self.server).respond(request)):
                self.connection.sendall(reply_bytes(request, reply))
        except (ConnectionError, ssl.SSLError):
            pass  # Tests kill their clients on purpose.


class Server(socketserver.ThreadingTCPServer):
    """Listens from the start, and answers once `serve` is called."""

    daemon_threads = True
    request_queue_size = 1024
    respond: Responder

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(("127.0.0.1", 0), Connection)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_address[1]}"

    def serve(self, respond: Responder) -> None:
        self.respond = respond
        threading.Thread(target=self.serve_forever, args=(3600,), daemon=True).start()
