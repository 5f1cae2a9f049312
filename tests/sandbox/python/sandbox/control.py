"""Ties the sandbox together, and carries out the commands that the Rust crate posts to /_control/NAME."""

import importlib
import json
import socket
import time
import traceback
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from botocore.validate import validate_parameters

from sandbox.aws import (
    backend,
    cluster_updates,
    cluster_upgrades,
    cluster_versions,
    delivery,
    insights,
    instances,
    machines,
    makers,
    nodegroups,
    paging,
    policies,
    rights,
    scenery,
    trail,
)
from sandbox.aws.api import Call
from sandbox.aws.errors import AwsError
from sandbox.aws.front import Fault, Front
from sandbox.aws.models import SERVICES, model, paginators
from sandbox.aws.nodegroup_rules import check_scaling
from sandbox.aws.world import ACCOUNT, REGION, Caller, Cluster, NodeGroup, World
from sandbox.busy import account, census, neighbours, owners, residents
from sandbox.controllers import leftovers
from sandbox.controllers.loop import Loop
from sandbox.helm import Helm
from sandbox.kube import eks_objects, others, tokens, volumes
from sandbox.kube.audit import AuditLog
from sandbox.kube.baseline import Baseline
from sandbox.kube.control_plane import GUEST, OWN_USER, ControlPlane, reserve_port
from sandbox.kube.kubelet import Kubelet
from sandbox.kube.pod_network import PodNetwork
from sandbox.kube.webhooks import Webhook, Webhooks
from sandbox.registry import Registry
from sandbox.server import HttpReply, HttpRequest, Json, Server, json_reply

HANDLER_MODULES = (
    "access",
    "addon_versions",
    "addons",
    "cluster_config",
    "cluster_upgrades",
    "cluster_versions",
    "compute",
    "ec2",
    "efs",
    "eks",
    "events",
    "iam",
    "insights",
    "instances",
    "kms",
    "nodegroups",
    "simulate",
    "sqs",
    "ssm",
    "sts",
    "subnets",
    "tagging",
    "templates",
)
POLICY_FIELDS = ("AssumeRolePolicyDocument", "PolicyDocument", "Document")


def decode_policies(value: Any) -> Any:
    """IAM's percent-encoded documents as JSON, the way boto3 returns them."""
    if isinstance(value, dict):
        return {
            key: json.loads(unquote(item)) if key in POLICY_FIELDS else decode_policies(item)
            for key, item in value.items()
        }
    return [decode_policies(item) for item in value] if isinstance(value, list) else value


class Control:
    def __init__(self, plane: ControlPlane, server: Server) -> None:
        self.plane, self.url = plane, server.url
        for module in HANDLER_MODULES:
            importlib.import_module(f"sandbox.aws.{module}")
        for service in SERVICES:
            model(service)
            paginators(service)
        backend.aws_policies()
        self.kubelet = Kubelet(plane)
        self.network = PodNetwork(plane)
        self.helm, self.registry = Helm(plane.programs, plane.folder), Registry()
        self.new_world()
        self.refusing, self.silent = reserve_port(), socket.create_server(("127.0.0.1", 0))
        self.audit = AuditLog(plane.audit_log)
        server.serve(self.respond)
        plane.start_controllers()
        eks_objects.bind_access_policies(plane.client)
        eks_objects.install_cni(plane.client)
        self.webhooks = Webhooks(plane, lambda review: eks_objects.admit_pod(self.world, plane.client, review))
        eks_objects.register_identity_webhook(plane.client, self.webhooks.address("identity"))
        plane.wait_for("the controllers", self.controllers_have_run)
        self.baseline = Baseline(plane.etcd_port)
        self.built_in_groups = self.api_groups()
        self.loop = Loop(self.kubelet, self.baseline, lambda: self.world)

    def api_groups(self) -> set[str]:
        return {group["name"] for group in (self.plane.client.send("GET", "/apis") or {})["groups"]}

    def controllers_have_run(self) -> bool:
        client = self.plane.client
        wanted = len(client.items("/api/v1/namespaces"))
        paths = ("/api/v1/serviceaccounts", "/api/v1/configmaps?fieldSelector=metadata.name=kube-root-ca.crt")
        admin = client.send("GET", f"{eks_objects.RBAC}/clusterroles/admin") or {}
        return all(len(client.items(path)) >= wanted for path in paths) and bool(admin.get("rules"))

    def new_world(self) -> None:
        world = World(self.kubelet)
        scenery.add_cluster(Call(world, Caller(ACCOUNT, "root", ""), REGION), "demo", "1.34", "API_AND_CONFIG_MAP")
        self.world, self.front = world, Front(world)
        self.census: census.Census | None = None

    def addresses(self) -> Json:
        folder = self.plane.folder
        return {
            "aws": self.url,
            "kubernetes": self.plane.url,
            "folder": str(folder),
            "kubectl": str(self.plane.programs / "kubectl"),
            "helm": str(self.helm.program),
            "helm_home": str(self.helm.home),
            "cache": str(self.helm.cache),
            "own_kubeconfig": str(folder / f"{OWN_USER}.kubeconfig"),
            "guest_kubeconfig": str(folder / f"{GUEST}.kubeconfig"),
        }

    def respond(self, request: HttpRequest) -> HttpReply | None:
        if request.target.startswith("/_authenticate"):
            return json_reply(tokens.review(self.world, json.loads(request.body), self.url))
        if not request.target.startswith("/_control/"):
            return self.front.respond(request)
        try:
            command = getattr(self, f"do_{request.target.removeprefix('/_control/')}")
            return json_reply({"Ok": command(**json.loads(request.body))})
        except Exception:
            return json_reply({"Err": traceback.format_exc(limit=-2)})

    def root_call(self, at: Json) -> Call:
        return Call(self.world, Caller(at["account"], "root", ""), at["region"])

    def cluster(self, at: Json) -> Cluster:
        return self.world.clusters[at["account"], at["region"], at["name"]]

    def group(self, name: str) -> NodeGroup:
        found = [cluster.groups[name] for cluster in self.world.clusters.values() if name in cluster.groups]
        if len(found) != 1:
            raise LookupError(f"{len(found)} node groups are named {name}")
        return found[0]

    def do_reset(self) -> None:
        self.world.end()
        self.front.clear_faults()
        self.webhooks.clear()
        self.loop.finish_pass()
        self.kubelet.forget()
        self.baseline.restore()
        self.plane.wait_for("the kubelet to see its pods go", lambda: not self.kubelet.pods)
        self.plane.wait_for("added APIs to go", lambda: self.api_groups() <= self.built_in_groups)
        self.registry.clear()
        self.helm.clear()
        backend.reset()
        self.new_world()
        self.audit.clear()

    def do_aws(self, at: Json, service: str, action: str, params: Json, who: str | None = None) -> Json:
        shape = model(service).operation_model(action).input_shape
        if shape:
            required = (name for name in shape.required_members if shape.members[name].metadata.get("idempotencyToken"))
            params = {name: str(time.time_ns()) for name in required} | params
            validate_parameters(params, shape)
        call = replace(self.root_call(at), service=service, action=action, params=params)
        if who:
            call.caller = trail.session_of(call.account, who)
        try:
            with call.world.lock, trail.recording_refusal(call, trail.CLI_AGENT):
                result = paging.whole(call)
                trail.record(call, trail.CLI_AGENT, result)
        except AwsError as error:
            return {"Err": {"code": error.code, "message": error.message, "status": error.status}}
        return {"Ok": decode_policies(result) if service == "iam" else result}

    def do_settle(self) -> None:
        self.world.settle()

    def do_calls(self) -> list[Json]:
        return list(self.front.log)

    def do_take_permissions(self) -> list[Json]:
        with self.world.lock:
            return rights.take()

    def do_kube_calls(self) -> list[Json]:
        return self.audit.calls()

    def do_clear_calls(self) -> None:
        self.front.log = []
        self.audit.clear()

    def do_set(self, **settings: Any) -> None:
        with self.world.lock:
            self.world.settings = replace(self.world.settings, **settings)

    def do_set_transition(self, kinds: list[str], seconds: float) -> None:
        self.world.settings.transitions |= dict.fromkeys(kinds, seconds)

    def do_inject(self, **fault: Any) -> None:
        self.front.faults.append(Fault(**fault))

    def do_clear_faults(self) -> None:
        self.front.clear_faults()

    def do_held(self, seconds: float) -> Json | None:
        self.front.holding.wait(seconds)
        return self.front.held

    def do_age_tokens(self, seconds: float) -> None:
        now = time.time()
        self.world.token_agings.append((now, seconds))
        # A token's date counts whole seconds, so only from the next one on can a new token be told from an old one.
        time.sleep(1 - now % 1)
        tokens.wait_until_forgotten(self.world)

    def do_shift_token_clock(self, seconds: float) -> None:
        self.do_set(token_clock_shift=seconds)
        tokens.wait_until_forgotten(self.world)

    def do_expire_credentials(self, expired: bool) -> None:
        with self.world.lock:
            for key, caller in self.world.callers.items():
                caller.expired = expired or key == "SANDBOXEXPIRED"

    def do_publish_release(self) -> None:
        self.world.releases_published += 1

    def do_end_cooldowns(self) -> None:
        with self.world.lock:
            for regional in self.world.regions.values():
                for file_system in regional.file_systems.values():
                    file_system.throughput_changed = 0
                regional.deleted_queues.clear()
                held = regional.instances.items()
                regional.instances = {name: each for name, each in held if each["State"] == instances.RUNNING}

    def do_emit_event(self, at: Json, source: str, detail_type: str, detail: Json) -> int:
        with self.world.lock:
            return delivery.emit(self.root_call(at), source, detail_type, detail)

    def do_flood_events(self, at: Json, count: int) -> int:
        return trail.flood(self.root_call(at), count)

    def do_add_cluster(self, at: Json) -> None:
        with self.world.lock:
            scenery.add_cluster(self.root_call(at), at["name"], at["version"], at["authentication_mode"])

    def do_set_scenery(self, at: Json, scenery: str) -> None:
        makers.SCENERIES[scenery](self.root_call(at), self.cluster(at))

    def do_delete_cluster(self, at: Json) -> None:
        self.world.settle()
        with self.world.lock:
            cluster = self.world.clusters.pop((at["account"], at["region"], at["name"]))
            for group in cluster.groups.values():
                del self.root_call(at).regional.interfaces[group.interface]
        for group in cluster.groups.values():
            machines.resize(self.world, group, 0)
        if not self.world.clusters:
            self.baseline.restore()

    def do_upgrade_cluster(self, at: Json, version: str) -> None:
        with self.world.lock:
            cluster_upgrades.move(self.cluster(at), version)

    def do_fail_next_cluster_update(self, at: Json, code: str) -> None:
        self.cluster(at).next_update_fails = code

    def do_hold_cluster_updates(self, at: Json, held: bool) -> None:
        cluster_updates.hold(self.world, self.cluster(at), held)

    def do_set_standard_support(self, version: str, days: int) -> None:
        if version not in cluster_versions.OFFERED:
            raise LookupError(f"EKS offers no version {version}")
        self.world.support_days[version] = days

    def do_set_free_addresses(self, at: Json, count: int) -> None:
        subnets = self.cluster(at).view["resourcesVpcConfig"]["subnetIds"]
        each, rest = divmod(count, len(subnets))
        self.root_call(at).regional.free_addresses |= dict.fromkeys(subnets, each) | {subnets[0]: each + rest}

    def do_add_insight(self, at: Json, insight: Json) -> str:
        with self.world.lock:
            made = insights.make(self.cluster(at), **insight)
            self.cluster(at).insights[made["id"]] = made
        return str(made["id"])

    def do_clear_insights(self, at: Json) -> None:
        with self.world.lock:
            self.cluster(at).insights.clear()

    def do_set_others_follow(self, at: Json, follow: bool) -> None:
        with self.world.lock:
            self.do_set(others_follow=follow)
            self.cluster(at).on_new_version()

    def do_set_endpoint(self, at: Json, state: str) -> None:
        port = {"refusing": self.refusing, "silent": self.silent}.get(state)
        cluster = self.cluster(at)
        cluster.endpoint = f"https://127.0.0.1:{port.getsockname()[1]}" if port else None
        cluster.view["resourcesVpcConfig"]["endpointPublicAccess"] = state != "silent"

    def do_network(self, at: Json) -> Json:
        group = self.cluster(at).view["resourcesVpcConfig"]["clusterSecurityGroupId"]
        return (self.root_call(at).regional.network or {}) | {"cluster_security_group": group}

    def do_add_admin_role(self, at: Json, name: str) -> str:
        with self.world.lock:
            return scenery.add_admin_role(self.root_call(at), self.cluster(at), name)

    def do_restart_apiserver(self, new_ca: bool) -> None:
        self.plane.restart(new_ca)

    def do_stall_apiserver(self, seconds: float) -> None:
        self.plane.stall(seconds)

    def do_admit_writer(self, at: Json) -> None:
        with self.world.lock:
            scenery.admit_writer(self.root_call(at), self.cluster(at))

    def do_set_writer_policy(self, policy: Json) -> None:
        policies.check(policy)
        self.world.callers["SANDBOXWRITER"].policy = policy

    def do_populate(self, at: Json) -> None:
        call = self.root_call(at)
        account.populate(call, self.cluster(at))
        nodes = [name for group in self.cluster(at).groups.values() for name in group.nodes]
        neighbours.move_in(self.kubelet, self.baseline, self.webhooks, nodes)
        self.census = census.Census(call, self.cluster(at))
        owners.watch(self.world, self.cluster(at), self.census)

    def do_changes_to_others(self) -> list[str]:
        if not self.census:
            raise LookupError("this sandbox is not a busy one")
        return self.census.changes()

    def do_add_residents(self) -> None:
        residents.move_in(self.kubelet)

    def do_residents(self) -> list[Json]:
        return residents.report(self.kubelet)

    def do_add_webhook(self, **webhook: Any) -> None:
        self.webhooks.add(Webhook(**webhook))

    def do_clear_webhooks(self) -> None:
        self.webhooks.clear()

    def do_publish_chart(self, source: str, version: str | None = None) -> Json:
        return self.registry.publish(self.helm.package(Path(source), version))

    def do_controller_leftovers(self) -> list[str]:
        return leftovers.find(self.world)

    def do_scalings(self) -> list[Json]:
        return list(self.world.scalings)

    def do_set_registry_up(self, up: bool) -> None:
        self.registry.up = up

    def do_require_registry_login(self, user: str, password: str) -> None:
        self.registry.require_login(user, password)

    def do_registry_requests(self) -> int:
        return self.registry.requests

    def do_add_volume(self, namespace: str, claim: str, zone: str) -> None:
        volumes.add(self.plane, namespace, claim, zone)

    def do_add_unready_node(self, name: str) -> None:
        others.add_unready_node(self.kubelet, name)

    def do_add_others_pods(self, count: int) -> None:
        others.add_pods(self.kubelet, self.baseline, count)

    def do_remove_node(self, name: str) -> None:
        groups = [group for cluster in self.world.clusters.values() for group in cluster.groups.values()]
        if group := next((group for group in groups if name in group.nodes), None):
            machines.scale_in(self.world, group, name)
        elif name in self.kubelet.nodes:
            self.kubelet.remove(name)
        else:
            raise LookupError(f"no node is named {name}")

    def do_degrade(self, group: str, code: str | None) -> None:
        issue = {"code": code, "message": f"The node group reports {code}"} if code else None
        with self.world.lock:
            nodegroups.set_health(self.group(group), "DEGRADED" if code else "ACTIVE", issue)

    def do_set_group_status(self, group: str, status: str) -> None:
        with self.world.lock:
            self.group(group).view["status"] = status

    def do_autoscale(self, group: str, size: int) -> None:
        with self.world.lock:
            found = self.group(group)
            scaling = found.view["scalingConfig"] | {"desiredSize": size}
            check_scaling(scaling)
            found.view["scalingConfig"] = scaling
        machines.resize(self.world, found, size)

    def do_set_nodes_ready(self, group: str, ready: bool) -> None:
        found = self.group(group)
        with found.resizing:
            found.nodes_ready = ready
            for name in found.nodes:
                self.kubelet.set_ready(name, ready)

    def do_stall_pods(self, name_part: str, reason: str | None) -> None:
        stuck = self.kubelet.stuck | {name_part: reason}
        self.kubelet.stuck = {part: why for part, why in stuck.items() if why}
        self.kubelet.tend_all()

    def do_hold_new_pods(self, held: bool) -> None:
        self.kubelet.holding = held
        self.kubelet.tend_all()

    def do_set_pod_start(self, seconds: float) -> None:
        self.kubelet.start_delay = seconds

    def do_ready_pods(self, label: str) -> int:
        key, _, value = label.partition("=")
        return len(self.kubelet.ready_with(key, value))

    def do_track_ready(self, label: str) -> None:
        self.kubelet.start_tally(label)

    def do_fewest_ready(self, label: str) -> int:
        return self.kubelet.tallies[label].fewest

    def do_kube_get(self, path: str) -> Json | None:
        return self.plane.client.send("GET", path, allow=(404,))
