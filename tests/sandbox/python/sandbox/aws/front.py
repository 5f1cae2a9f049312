"""The AWS endpoint: who is calling, added latency, injected faults and the call log."""

import os
import re
import threading
import time
import traceback
from dataclasses import dataclass

from sandbox.aws import errors, paging, policies, rights, trail, wire
from sandbox.aws.api import Call, is_write
from sandbox.aws.errors import AwsError
from sandbox.aws.models import SERVICES
from sandbox.aws.world import World
from sandbox.server import HttpReply, HttpRequest, Json, to_json

SCOPE = re.compile(r"Credential=([^/]+)/\d+/([^/]+)/([^/]+)/")
# The first of these that a call has names its resource.
RESOURCE_PARAMS = [
    "nodegroupName",
    "addonName",
    "principalArn",
    "associationId",
    "serviceAccount",
    "resourceArn",
    "RoleName",
    "RoleArn",
    "OpenIDConnectProviderArn",
    "Url",
    "PolicyArn",
    "MountTargetId",
    "AccessPointId",
    "FileSystemId",
    "CreationToken",
    "ResourceId",
    "GroupId",
    "GroupName",
    "LaunchTemplateId",
    "LaunchTemplateName",
    "Resources",
    "QueueName",
    "QueueUrl",
    "Rule",
    "ResourceARN",
    "TargetArn",
    "AWSServiceName",
    "InstanceProfileName",
    "clusterName",
    "name",
    "Name",
]


@dataclass
class Fault:
    effect: str
    service: str | None
    action: str | None
    resource: str | None
    write: bool | None
    skip: int
    times: int | None
    status: int
    code: str
    message: str

    def strikes(self, entry: Json) -> bool:
        """Counts the call if it matches."""
        wanted = {"service": self.service, "action": self.action, "write": self.write}
        if self.times == 0 or any(value not in (None, entry[key]) for key, value in wanted.items()):
            return False
        if self.resource and self.resource not in entry["resource"]:
            return False
        if self.skip:
            self.skip -= 1
            return False
        if self.times:
            self.times -= 1
        return True

    def error(self, call: Call) -> AwsError | None:
        return {
            "throttle": errors.throttled(call.service),
            "serverError": errors.server_error(call.service),
            "deny": errors.denied(call.service, call.action, call.caller.arn(call.partition)),
            "error": AwsError(self.code, self.message, self.status),
        }.get(self.effect)


def resource_of(params: Json) -> str:
    value = next((params[name] for name in RESOURCE_PARAMS if name in params), "")
    return ",".join(value) if isinstance(value, list) else str(value)


class Front:
    def __init__(self, world: World) -> None:
        self.world = world
        self.log: list[Json] = []
        self.faults: list[Fault] = []
        self.held: Json | None = None
        self.holding = threading.Event()
        self.past_holds: list[threading.Event] = []
        self.released = threading.Event()

    def clear_faults(self) -> None:
        with self.world.lock:
            self.released.set()
            self.holding.clear()
            self.faults, self.held, self.released = [], None, threading.Event()

    def respond(self, request: HttpRequest) -> HttpReply | None:
        scope = SCOPE.search(request.headers.get("authorization", ""))
        if not scope:
            return wire.failure("sts", AwsError("MissingAuthenticationToken", "The request is not signed", 403))
        key, region, service = scope[1], scope[2], scope[3].replace("elasticfilesystem", "efs")
        start, released = time.time(), self.released
        try:
            if service not in SERVICES:
                raise AwsError("InvalidAction", f"The sandbox lacks the service {service}")
            action, params = wire.parse(service, request)
        except AwsError as error:
            return wire.failure(service, error)
        caller = self.world.callers.get(key)
        entry = {
            "service": service,
            "action": action,
            "write": is_write(action),
            "resource": resource_of(params),
            "params": params,
            "access_key": key,
            "account": caller.account if caller else "",
            "region": region,
            "start": start,
            "end": start,
            "status": 0,
            "error": None,
        }
        self.log.append(entry)
        if caller:
            with self.world.lock:
                call = Call(self.world, caller, region, service, action, params)
                rights.note(call, request.headers.get("x-amz-user-agent", ""))
        time.sleep(max(0.0, start + self.world.settings.latency - time.time()))
        admitted = time.time()
        reply, stalls = self.answer(entry, request.headers.get("user-agent", ""), released)
        # A long poll's wait is neither the emulator's work nor a link in a chain of calls.
        entry["end"] = admitted if action == "ReceiveMessage" else time.time()
        if path := os.environ.get("FITOUT_SANDBOX_CALL_LOG"):
            # One unbuffered append, since several sandboxes may share the file.
            with open(path, "ab", buffering=0) as shared_log:
                shared_log.write(f"{to_json(entry)}\n".encode())
        if stalls:
            released.wait()
        return wire.as_cbor(reply) if reply and wire.speaks_cbor(request) else reply

    def answer(self, entry: Json, user_agent: str, released: threading.Event) -> tuple[HttpReply | None, bool]:
        """The reply, if there is to be one, and whether the connection first stalls until faults are cleared."""
        service, effect = entry["service"], None
        with self.world.lock:
            # Nothing gets past a held write, not even a call that was still on its way when the hold ended.
            if self.world.ended.is_set() or self.held or released in self.past_holds:
                return None, bool(self.held)
            try:
                call = self.authenticate(entry)
                with trail.recording_refusal(call, user_agent):
                    self.authorize(call)
                    if fault := next((fault for fault in self.faults if fault.strikes(entry)), None):
                        effect = fault.effect
                        if error := fault.error(call):
                            raise error
                    if effect == "hang":
                        return None, True
                    result = paging.page(call)
                trail.record(call, user_agent, result)
                reply = wire.success(service, call.action, result)
            except AwsError as error:
                entry["error"], reply = error.code, wire.failure(service, error)
            except Exception as bug:
                traceback.print_exc()
                entry["error"], reply = "SandboxBug", wire.failure(service, AwsError("SandboxBug", repr(bug)))
            entry["status"] = reply.status
            if effect == "hold":
                self.held = entry
                self.past_holds.append(self.released)
                self.holding.set()
        return None if effect in ("hold", "dropReply") else reply, effect == "hold"

    def authenticate(self, entry: Json) -> Call:
        service, caller = entry["service"], self.world.callers.get(entry["access_key"])
        if not caller:
            raise errors.unknown_credentials(service)
        if caller.expired:
            raise errors.expired_credentials(service)
        return Call(self.world, caller, entry["region"], service, entry["action"], entry["params"])

    @staticmethod
    def authorize(call: Call) -> None:
        if call.caller.read_only and is_write(call.action):
            raise errors.denied(call.service, call.action, call.caller.arn(call.partition))
        policies.enforce(call)
