"""Reads the apiserver's audit log as a list of calls."""

import json
from datetime import datetime
from pathlib import Path

from sandbox.server import Json

WRITE_VERBS = {"create", "update", "patch", "delete", "deletecollection"}


def to_call(event: Json) -> Json:
    target = event.get("objectRef", {})
    resource = "/".join(target[part] for part in ("resource", "subresource") if part in target)
    dry_run = "dryRun=" in event["requestURI"]
    return {
        "verb": event["verb"],
        "group": target.get("apiGroup", ""),
        "resource": resource,
        "namespace": target.get("namespace", ""),
        "name": target.get("name", ""),
        "uri": event["requestURI"],
        "write": event["verb"] in WRITE_VERBS and not dry_run and not resource.startswith("selfsubject"),
        "status": event.get("responseStatus", {}).get("code", 0),
        "user": event["user"].get("username", ""),
        "start": datetime.fromisoformat(event["requestReceivedTimestamp"]).timestamp(),
        "end": datetime.fromisoformat(event["stageTimestamp"]).timestamp(),
    }


class AuditLog:
    def __init__(self, path: Path) -> None:
        self.path, self.offset = path, 0

    def lines(self) -> list[bytes]:
        with self.path.open("rb") as log:
            log.seek(self.offset)
            return [line for line in log if line.endswith(b"\n")]

    def calls(self) -> list[Json]:
        return sorted((to_call(json.loads(line)) for line in self.lines()), key=lambda call: call["start"])

    def clear(self) -> None:
        self.offset += sum(map(len, self.lines()))
