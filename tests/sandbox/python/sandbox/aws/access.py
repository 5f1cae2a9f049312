"""Access entries with their policies, and pod identity associations."""

import re
import secrets
import time
import uuid
from contextlib import suppress

from sandbox.aws import iam
from sandbox.aws.api import Call, handles, require
from sandbox.aws.eks import IN_USE, INVALID, NOT_FOUND, cluster_of, new_view
from sandbox.aws.errors import AwsError
from sandbox.aws.world import AccessEntry, Caller, Cluster, partition_of
from sandbox.server import Json

ACCESS_POLICIES = [f"AmazonEKS{name}Policy" for name in ("Admin", "AdminView", "ClusterAdmin", "Edit", "View")]


def kubernetes_user(cluster: Cluster, caller: Caller) -> Json | None:
    """Who the caller is to the apiserver. A policy scoped to namespaces grants nothing here."""
    partition = partition_of(cluster.region)
    entry = cluster.entries.get(caller.principal_arn(partition))
    if not entry or entry.unique_id != caller.unique_id:
        return None
    wide = [arn for arn, policy in entry.policies.items() if policy["accessScope"]["type"] == "cluster"]
    return {
        "username": entry.view["username"].replace("{{SessionName}}", caller.session or ""),
        "groups": entry.view["kubernetesGroups"] + [f"eks:{arn.rpartition('/')[2]}" for arn in wide],
    }


def add_entry(call: Call, cluster: Cluster, arn: str, unique_id: str, fields: Json) -> AccessEntry:
    account, kind, name = arn.split(":")[4], arn.split(":")[5].partition("/")[0], arn.rpartition("/")[2]
    session = f"arn:{call.partition}:sts::{account}:assumed-role/{name}/{{{{SessionName}}}}"
    view = {
        "clusterName": cluster.name,
        "principalArn": arn,
        "accessEntryArn": call.arn("eks", f"access-entry/{cluster.name}/{kind}/{account}/{name}/{uuid.uuid4()}"),
        "type": "STANDARD",
        "username": session if kind == "role" else arn,
        "kubernetesGroups": [],
        "tags": {},
        "createdAt": time.time(),
        "modifiedAt": time.time(),
    } | fields
    if view["type"] != "STANDARD":
        view |= {"username": "system:node:{{EC2PrivateDNSName}}", "kubernetesGroups": ["system:nodes"]}
    entry = cluster.entries[arn] = AccessEntry(view, unique_id)
    return entry


def grant(entry: AccessEntry, policy_arn: str, scope: Json) -> Json:
    now = time.time()
    policy = {
        "policyArn": policy_arn,
        "accessScope": {"namespaces": []} | scope,
        "associatedAt": now,
        "modifiedAt": now,
    }
    entry.policies[policy_arn] = policy
    return policy


def admit_node_role(call: Call, cluster: Cluster, role: Json) -> bool:
    """Makes the role's entry if there is none. One left by an earlier role of that name locks the nodes out."""
    if cluster.view["accessConfig"]["authenticationMode"] == "CONFIG_MAP":
        return True
    entry = cluster.entries.get(role["Arn"]) or add_entry(
        call, cluster, role["Arn"], role["RoleId"], {"type": "EC2_LINUX"}
    )
    return bool(entry.unique_id == role["RoleId"] and entry.view["type"] != "STANDARD")


def cluster_with_entries(call: Call) -> Cluster:
    cluster = cluster_of(call)
    message = (
        "The cluster's authentication mode must be set to one of [API, API_AND_CONFIG_MAP] to perform this operation."
    )
    require(cluster.view["accessConfig"]["authenticationMode"] != "CONFIG_MAP", "InvalidRequestException", message)
    return cluster


def entry_of(call: Call) -> AccessEntry:
    entries = cluster_with_entries(call).entries
    require(call["principalArn"] in entries, NOT_FOUND, "The specified principalArn could not be found.", 404)
    return entries[call["principalArn"]]


def unique_id_of(call: Call, arn: str) -> str:
    if named := re.fullmatch(rf"arn:{call.partition}:iam::(\d{{12}}):(user|role)/.+", arn):
        owner = Call(call.world, Caller(named[1], "root", ""), call.region)
        if named[2] == "user":
            with suppress(AwsError):
                user = owner.make("iam", "GetUser", UserName=arn.rpartition("/")[2])["User"]
                if user["Arn"] == arn:
                    return str(user["UserId"])
        elif role := iam.find_role(owner, arn):
            return str(role["RoleId"])
    raise AwsError(INVALID, f"The specified principalArn is invalid: invalid principalArn {arn}")


def check_identity(call: Call, kind: str) -> Json:
    fields = call.pick("kubernetesGroups", "username")
    require(
        kind == "STANDARD" or not any(fields.values()), INVALID, f"An entry of type {kind} takes no groups or username"
    )
    for name in [*fields.get("kubernetesGroups", []), fields.get("username", "")]:
        reserved = name.startswith(("system:", "eks:", "aws:", "amazon:", "iam:"))
        require(not reserved, INVALID, f"The name {name} starts with a reserved prefix")
    before, session, _ = fields.get("username", "").partition("{{SessionName")
    require(not session or ":" in before, INVALID, "The username must have a colon before the session name")
    return fields


@handles("eks")
def create_access_entry(call: Call) -> Json:
    cluster, arn = cluster_with_entries(call), call["principalArn"]
    require(
        arn not in cluster.entries,
        IN_USE,
        "The specified access entry resource is already in use on this cluster.",
        409,
    )
    fields = new_view(call) | call.pick("type") | check_identity(call, call.get("type", "STANDARD"))
    return {"accessEntry": add_entry(call, cluster, arn, unique_id_of(call, arn), fields).view}


@handles("eks")
def describe_access_entry(call: Call) -> Json:
    return {"accessEntry": entry_of(call).view}


@handles("eks")
def list_access_entries(call: Call) -> Json:
    entries, policy = cluster_with_entries(call).entries, call.get("associatedPolicyArn")
    return {"accessEntries": sorted(arn for arn, entry in entries.items() if not policy or policy in entry.policies)}


@handles("eks")
def update_access_entry(call: Call) -> Json:
    view = entry_of(call).view
    view |= check_identity(call, view["type"]) | {"modifiedAt": time.time()}
    return {"accessEntry": view}


@handles("eks")
def delete_access_entry(call: Call) -> None:
    del cluster_of(call).entries[entry_of(call).view["principalArn"]]


def policy_arn(call: Call, name: str) -> str:
    return f"arn:{call.partition}:eks::aws:cluster-access-policy/{name}"


@handles("eks")
def list_access_policies(call: Call) -> Json:
    return {"accessPolicies": [{"name": name, "arn": policy_arn(call, name)} for name in ACCESS_POLICIES]}


@handles("eks")
def associate_access_policy(call: Call) -> Json:
    entry, scope = entry_of(call), call["accessScope"]
    require(entry.view["type"] == "STANDARD", INVALID, "Policies go with entries of type STANDARD alone")
    known = any(policy_arn(call, name) == call["policyArn"] for name in ACCESS_POLICIES)
    require(known, NOT_FOUND, "The specified policyArn could not be found.", 404)
    require(
        (scope.get("type") == "namespace") == bool(scope.get("namespaces")),
        INVALID,
        "Namespaces go with that scope alone",
    )
    return call.pick("clusterName", "principalArn") | {"associatedAccessPolicy": grant(entry, call["policyArn"], scope)}


@handles("eks")
def disassociate_access_policy(call: Call) -> None:
    require(entry_of(call).policies.pop(call["policyArn"], None), NOT_FOUND, "The policy is not associated.", 404)


@handles("eks")
def list_associated_access_policies(call: Call) -> Json:
    return call.pick("clusterName", "principalArn") | {
        "associatedAccessPolicies": list(entry_of(call).policies.values())
    }


def check_pod_role(call: Call, arn: str) -> None:
    require(f":iam::{call.account}:" in arn, "AccessDeniedException", "Cross-account pass role is not allowed.", 403)
    role = iam.find_role(call, arn)
    if not role:
        raise AwsError(INVALID, "Role provided in the request does not exist.")
    trusted = {"sts:AssumeRole", "sts:TagSession"} <= iam.trusted_actions(role, "pods.eks.amazonaws.com")
    require(trusted, INVALID, "Trust policy of the role provided is invalid.")


def association_of(call: Call) -> Json:
    associations = cluster_of(call).associations
    require(call["associationId"] in associations, NOT_FOUND, "The association could not be found.", 404)
    return associations[call["associationId"]]


def matching_associations(call: Call) -> list[Json]:
    wanted = call.pick("namespace", "serviceAccount")
    return [each for each in cluster_of(call).associations.values() if wanted.items() <= each.items()]


@handles("eks")
def create_pod_identity_association(call: Call) -> Json:
    cluster, name = cluster_of(call), f"a-{secrets.token_hex(9)[:17]}"
    require(not matching_associations(call), IN_USE, "Association already exists", 409)
    check_pod_role(call, call["roleArn"])
    view = new_view(call) | {"associationId": name, "disableSessionTags": False}
    view["associationArn"] = call.arn("eks", f"podidentityassociation/{cluster.name}/{name}")
    view |= call.pick("namespace", "serviceAccount", "roleArn", "targetRoleArn", "disableSessionTags", "policy")
    cluster.associations[name] = view
    return {"association": view}


@handles("eks")
def describe_pod_identity_association(call: Call) -> Json:
    return {"association": association_of(call)}


@handles("eks")
def list_pod_identity_associations(call: Call) -> Json:
    shown = ("clusterName", "namespace", "serviceAccount", "associationArn", "associationId", "ownerArn")
    return {"associations": [{key: each[key] for key in shown if key in each} for each in matching_associations(call)]}


@handles("eks")
def update_pod_identity_association(call: Call) -> Json:
    view, change = association_of(call), call.pick("roleArn", "targetRoleArn", "disableSessionTags", "policy")
    require(not change.items() <= view.items(), INVALID, "The update must change at least one property")
    check_pod_role(call, (view | change)["roleArn"])
    view |= change | {"modifiedAt": time.time()}
    return {"association": view}


@handles("eks")
def delete_pod_identity_association(call: Call) -> Json:
    return {"association": cluster_of(call).associations.pop(association_of(call)["associationId"])}
