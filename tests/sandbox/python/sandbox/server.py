"""A small keep-alive HTTP server on loopback, with a thread for each connection."""

import json
import socketserver
import ssl
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from http import HTTPStatus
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


class Connection(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self) -> None:
        try:
            while (request := self.read()) and (reply := cast(Server, self.server).respond(request)):
                self.write(reply)
        except (ConnectionError, ssl.SSLError):
            pass  # Tests kill their clients on purpose.

    def read(self) -> HttpRequest | None:
        words = self.rfile.readline().decode("latin-1").split()
        if len(words) != 3:
            return None
        headers = {}
        while line := self.rfile.readline().decode("latin-1").strip():
            name, _, value = line.partition(":")
            headers[name.lower()] = value.strip()
        length = int(headers.get("content-length", 0))
        body = self.rfile.read(length)
        return HttpRequest(words[0], words[1], headers, body) if len(body) == length else None

    def write(self, reply: HttpReply) -> None:
        headers = reply.headers | {"Content-Length": str(len(reply.body))}
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        status = f"HTTP/1.1 {reply.status} {HTTPStatus(reply.status).phrase}"
        self.connection.sendall(f"{status}\r\n{head}\r\n".encode() + reply.body)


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
