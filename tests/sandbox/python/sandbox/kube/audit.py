"""Reads the apiserver's audit log as a list of calls."""

import json
import threading
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from sandbox.server import Json

WRITE_VERBS = {"create", "update", "patch", "delete", "deletecollection"}


def to_call(event: Json) -> Json:
    target = event.get("objectRef", {})
    resource = "/".join(target[part] for part in ("resource", "subresource") if part in target)
    dry_run = "dryRun=" in event["requestURI"]
    reply = event.get("responseObject", {})
    return {
        "verb": event["verb"],
        "group": target.get("apiGroup", ""),
        "resource": resource,
        "namespace": target.get("namespace", ""),
        "name": target.get("name", ""),
        "uri": event["requestURI"],
        "write": event["verb"] in WRITE_VERBS and not dry_run and not resource.startswith("selfsubject"),
        "status": event.get("responseStatus", {}).get("code", 0),
        "pods": len(reply.get("items") or reply.get("rows") or []),
        "bytes": len(json.dumps(reply, separators=(",", ":"))) if reply else 0,
        "user": event["user"].get("username", ""),
        "start": datetime.fromisoformat(event["requestReceivedTimestamp"]).timestamp(),
        "end": datetime.fromisoformat(event["stageTimestamp"]).timestamp(),
    }


class AuditLog:
    """Parses each line once, since a list of pods is logged with its whole reply."""

    def __init__(self, path: Path) -> None:
        self.path, self.offset = path, 0
        self.parsed: list[Json] = []
        self.lock = threading.Lock()

    def new_lines(self) -> Iterator[bytes]:
        with self.path.open("rb") as log:
            log.seek(self.offset)
            for line in log:
                if not line.endswith(b"\n"):
                    return
                self.offset += len(line)
                yield line

    def calls(self) -> list[Json]:
        with self.lock:
            self.parsed += (to_call(json.loads(line)) for line in self.new_lines())
            return sorted(self.parsed, key=lambda call: call["start"])

    def clear(self) -> None:
        with self.lock:
            for _ in self.new_lines():
                pass
            self.parsed = []
