"""An AWS call, its errors, and the table of handlers that stand in front of moto."""

import copy
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from sandbox.aws import backend
from sandbox.aws.errors import AwsError
from sandbox.aws.world import Caller, Regional, World, partition_of
from sandbox.server import Json


@dataclass
class Call:
    world: World
    caller: Caller
    region: str
    service: str = ""
    action: str = ""
    params: Any = None

    def __getitem__(self, name: str) -> Any:
        return self.params[name]

    def get(self, name: str, default: Any = None) -> Any:
        return self.params.get(name, default)

    def pick(self, *names: str) -> Json:
        return {name: self.params[name] for name in names if name in self.params}

    @property
    def account(self) -> str:
        return self.caller.account

    @property
    def partition(self) -> str:
        return partition_of(self.region)

    @property
    def regional(self) -> Regional:
        return self.world.regions[self.account, self.region]

    def arn(self, service: str, resource: str) -> str:
        return f"arn:{self.partition}:{service}:{self.region}:{self.account}:{resource}"

    def forward(self, **changed: Any) -> Json:
        """Hands this call to moto."""
        return self.moto(self.service, self.action, **(self.params | changed))

    def moto(self, service: str, action: str, /, **params: Any) -> Json:
        return backend.call(self.account, self.region, service, action, params)

    def make(self, service: str, action: str, /, **params: Any) -> Json:
        """Makes another call as the same caller, through the handlers."""
        return dispatch(replace(self, service=service, action=action, params=params))


Handler = Callable[[Call], Json | None]
HANDLERS: dict[tuple[str, str], Handler] = {}
FORWARDED = ("iam", "ec2")


def handles(service: str, *actions: str) -> Callable[[Handler], Handler]:
    """Registers a handler for these actions, or for the one that it is named after."""

    def register(handler: Handler) -> Handler:
        for action in actions or (handler.__name__.replace("_", ""),):
            HANDLERS[service, action.lower()] = handler
        return handler

    return register


def dispatch(call: Call) -> Json:
    handler = HANDLERS.get((call.service, call.action.lower()), Call.forward if call.service in FORWARDED else None)
    if not handler:
        raise AwsError("InvalidAction", f"The sandbox lacks {call.service}:{call.action}")
    token = call.get("clientRequestToken") or (call.service == "ec2" and call.get("ClientToken"))
    with call.world.lock:
        if token and (earlier := call.world.replays.get((call.action, token))):
            return earlier
        # Copied both ways, so that neither the log nor a reply changes with the state.
        result = copy.deepcopy(handler(replace(call, params=copy.deepcopy(call.params))) or {})
        if token:
            call.world.replays[call.action, token] = result
        return result


def is_write(action: str) -> bool:
    return not action.startswith(("Describe", "Get", "List", "Receive", "Simulate", "AssumeRole"))


def require(condition: object, code: str, message: str, status: int = 400) -> None:
    if not condition:
        raise AwsError(code, message, status)


def tag_map(tags: list[Json]) -> dict[str, str]:
    return {tag["Key"]: tag.get("Value", "") for tag in tags}


def tag_list(tags: dict[str, str]) -> list[Json]:
    return [{"Key": key, "Value": value} for key, value in tags.items()]


def check_tags(tags: dict[str, str], code: str, any_character: bool = False) -> None:
    require(len(tags) <= 50, code, "A resource can have at most 50 tags")
    for key, value in tags.items():
        require(not key.lower().startswith("aws:"), code, "Tag keys beginning with aws: are reserved")
        require(0 < len(key) <= 128 and len(value) <= 256, code, f"Tag {key} has a key or value of invalid length")
        require(
            any_character or re.fullmatch(r"[\w .:/=+\-@]*", key + value), code, f"Tag {key} has invalid characters"
        )
