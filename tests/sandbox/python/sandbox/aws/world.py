"""Everything that a reset throws away: settings, identities, and the AWS state that moto does not hold."""

import secrets
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from sandbox.kube.kubelet import Kubelet
from sandbox.server import Json

ACCOUNT, REGION = "123456789012", "us-east-1"


def partition_of(region: str) -> str:
    return "aws-cn" if region.startswith("cn-") else "aws-us-gov" if region.startswith("us-gov-") else "aws"


def new_id(prefix: str) -> str:
    return f"{prefix}-0{secrets.token_hex(8)}"


@dataclass
class Settings:
    """What tests may set. Times are in seconds."""

    latency: float = 0
    transitions: dict[str, float] = field(default_factory=dict)
    drain_timeout: float = 5
    page_size: int | None = None
    iam_lag: float = 0
    token_clock_shift: float = 0
    next_group_fails: str | None = None
    next_update_fails: str | None = None
    next_targets_fail: str | None = None
    new_nodes_ready: bool = True
    addons_keep_roles: bool = False
    metadata_tags_by_default: bool = False
    has_organisation_policy: bool = False
    autoscaler_scale_down: float | None = None
    upgrade_outage: float | None = None
    others_follow: bool = True
    trail_logs: bool = True
    trail_region: str | None = None  # With none, it logs in every region.
    event_copies: int = 1
    event_delay: float = 0


@dataclass
class Caller:
    account: str
    principal: str  # `user/NAME`, or `role/PATH/NAME`
    unique_id: str
    secret: str = "sandbox"
    session: str | None = None
    session_token: str | None = None
    read_only: bool = False
    expired: bool = False
    policy: Json | None = None  # With none, IAM allows everything.

    def principal_arn(self, partition: str) -> str:
        return f"arn:{partition}:iam::{self.account}:{self.principal}"

    def arn(self, partition: str) -> str:
        if self.session:
            return (
                f"arn:{partition}:sts::{self.account}:assumed-role/{self.principal.rpartition('/')[2]}/{self.session}"
            )
        return self.principal_arn(partition)


def standing_callers() -> dict[str, Caller]:
    return {
        "SANDBOXADMIN": Caller(ACCOUNT, "user/admin", "AIDAADMIN"),
        "SANDBOXREADONLY": Caller(ACCOUNT, "user/read-only", "AIDAREADONLY", read_only=True),
        "SANDBOXUNKNOWN": Caller(ACCOUNT, "user/unknown", "AIDAUNKNOWN"),
        "SANDBOXWRITER": Caller(ACCOUNT, "user/writer", "AIDAWRITER"),
        "SANDBOXEXPIRED": Caller(ACCOUNT, "user/admin", "AIDAADMIN", expired=True),
    }


@dataclass
class NodeGroup:
    view: Json
    cluster_view: Json
    zones: list[str]
    instance_type: str
    nodes_ready: bool
    nodes: list[str] = field(default_factory=list)
    node_zones: dict[str, str] = field(default_factory=dict)
    updates: dict[str, Json] = field(default_factory=dict)
    interface: str = ""
    # Held while nodes come or go, which happens outside the world's lock.
    resizing: threading.RLock = field(default_factory=threading.RLock)


@dataclass
class AccessEntry:
    view: Json
    unique_id: str
    policies: dict[str, Json] = field(default_factory=dict)


@dataclass
class Addon:
    view: Json
    updates: dict[str, Json] = field(default_factory=dict)


@dataclass
class Cluster:
    name: str
    account: str
    region: str
    view: Json
    endpoint: str | None = None
    groups: dict[str, NodeGroup] = field(default_factory=dict)
    addons: dict[str, Addon] = field(default_factory=dict)
    entries: dict[str, AccessEntry] = field(default_factory=dict)
    associations: dict[str, Json] = field(default_factory=dict)
    updates: dict[str, Json] = field(default_factory=dict)
    insights: dict[str, Json] = field(default_factory=dict)
    upgraded_from: str | None = None
    on_new_version: Callable[[], None] = lambda: None
    next_update_fails: str | None = None
    holds_updates: bool = False
    # Ends the update that is being held.
    held_finish: Callable[[], None] | None = None


@dataclass
class FileSystem:
    view: Json
    backup: str | None
    lifecycle: list[Json] = field(default_factory=list)
    policy: str | None = None
    throughput_changed: float = 0


@dataclass
class Template:
    view: Json
    versions: dict[int, Json] = field(default_factory=dict)


@dataclass
class Key:
    view: Json
    policy: str
    aliases: set[str] = field(default_factory=set)
    grants: list[Json] = field(default_factory=list)


@dataclass
class Message:
    view: Json
    visible_at: float
    receipt: str = ""


@dataclass
class Queue:
    attributes: dict[str, str]
    tags: dict[str, str]
    messages: list[Message] = field(default_factory=list)


@dataclass
class Rule:
    view: Json
    tags: dict[str, str]
    targets: dict[str, Json] = field(default_factory=dict)


@dataclass
class Regional:
    """One account's resources in one region."""

    network: Json | None = None
    free_addresses: dict[str, int] = field(default_factory=dict)
    interfaces: dict[str, Json] = field(default_factory=dict)
    images: dict[str, Json] = field(default_factory=dict)
    placement_groups: dict[str, Json] = field(default_factory=dict)
    reservations: dict[str, Json] = field(default_factory=dict)
    keys: dict[str, Key] = field(default_factory=dict)
    default_volume_key: str = "alias/aws/ebs"
    templates: dict[str, Template] = field(default_factory=dict)
    file_systems: dict[str, FileSystem] = field(default_factory=dict)
    mount_targets: dict[str, Json] = field(default_factory=dict)
    access_points: dict[str, Json] = field(default_factory=dict)
    queues: dict[str, Queue] = field(default_factory=dict)
    deleted_queues: dict[str, float] = field(default_factory=dict)
    rules: dict[str, Rule] = field(default_factory=dict)
    instances: dict[str, Json] = field(default_factory=dict)
    # The tags of load balancers and target groups, by ARN.
    load_balancing: dict[str, dict[str, str]] = field(default_factory=dict)


class Ended(Exception):
    """The world was reset under a transition."""


class World:
    def __init__(self, kubelet: Kubelet) -> None:
        self.kubelet = kubelet
        self.lock = threading.RLock()
        self.message_sent = threading.Condition(self.lock)
        self.settings = Settings()
        self.callers = standing_callers()
        self.clusters: dict[tuple[str, str, str], Cluster] = {}
        self.regions: defaultdict[tuple[str, str], Regional] = defaultdict(Regional)
        self.iam_changes: dict[tuple[str, str, str], float] = {}
        self.replays: dict[tuple[str, str], Json] = {}
        self.pages: dict[str, list[object]] = {}
        self.doomed_updates: dict[str, str] = {}
        self.token_agings: list[tuple[float, float]] = []
        self.made_by_controllers: set[str] = set()
        self.scalings: list[Json] = []
        self.empty_since: dict[str, float] = {}
        self.releases_published = 0
        self.began = time.time()
        self.support_days: dict[str, int] = {}
        self.token_accepted_at = 0.0
        self.ended = threading.Event()
        self.transitions: list[threading.Thread] = []

    def pause(self, seconds: float) -> None:
        if self.ended.wait(seconds):
            raise Ended

    def later(self, kind: str, finish: Callable[[], object], locked: bool = True) -> None:
        """Runs `finish` when a transitional state of this kind is over."""
        seconds = self.settings.transitions.get(kind, 0.2)

        def run() -> None:
            with suppress(Ended):
                self.pause(seconds)
                if locked:
                    with self.lock:
                        finish()
                else:
                    finish()

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        self.transitions = [*filter(threading.Thread.is_alive, self.transitions), thread]

    def settle(self) -> None:
        """Waits until nothing is in a transitional state."""
        while running := [thread for thread in self.transitions if thread.is_alive()]:
            running[0].join()

    def end(self) -> None:
        with self.lock:
            self.ended.set()
        self.settle()
