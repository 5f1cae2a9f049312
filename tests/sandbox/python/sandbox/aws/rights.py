"""What IAM would be asked about each call: its action, its resources and their condition keys.

The resource types and dependent actions are those of AWS's Service Authorization Reference.
"""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from moto.iam.models import iam_backends

from sandbox.aws import events, iam, kms, sqs
from sandbox.aws.api import Call, tag_map
from sandbox.aws.eks import tagged
from sandbox.aws.errors import IAM_PREFIXES, AwsError
from sandbox.server import Json

# An ARN, and its tags: None if it does not exist, so that nothing can be said of them.
Subject = tuple[str, dict[str, str] | None]
ANYTHING: Subject = ("*", {})
PASSED_TO = {
    "nodeRole": "eks.amazonaws.com",
    "serviceAccountRoleArn": "eks.amazonaws.com",
    "roleArn": "pods.eks.amazonaws.com",
}

# A set in order of arrival. It outlives the call log and resets.
asked: dict[str, None] = {}


def note(call: Call, user_agent: str) -> None:
    """Call it before the call is carried out, which may change the tags."""
    if call.service == "sts":
        return
    program = re.search(r"\bapp/(\S+)", user_agent)
    common = {"command": program[1] if program else "", "account": call.account, "region": call.region}
    for question in needed(call):
        asked[json.dumps(common | question, sort_keys=True)] = None


def needed(call: Call) -> Iterator[Json]:
    for action, (arn, tags), context in questions(call):
        context = context | {f"aws:ResourceTag/{key}": value for key, value in (tags or {}).items()}
        yield {"action": action, "resource": arn, "exists": tags is not None, "context": context}


def take() -> list[Json]:
    taken = [json.loads(each) for each in asked]
    asked.clear()
    return taken


def sent_tags(call: Call) -> dict[str, str]:
    specified = [tag for each in call.get("TagSpecifications", []) for tag in each.get("Tags", [])]
    tags = call.get("tags") or call.get("Tags") or specified
    return tags if isinstance(tags, dict) else tag_map(tags)


def questions(call: Call) -> Iterator[tuple[str, Subject, dict[str, str]]]:
    service, sent = IAM_PREFIXES.get(call.service, call.service), sent_tags(call)
    context = {f"aws:RequestTag/{key}": value for key, value in sent.items()}
    subject = FINDERS[call.service](call, context)
    # A batch needs the right to its single call.
    yield f"{service}:{call.action.removesuffix('Batch')}", subject, context
    if sent and call.action.startswith(("Create", "PutRule")) and call.action != "CreateTags":
        yield tagging_at_creation(call, service, subject, context)
    if call.action in ("UpdateAddon", "DeleteAddon"):
        yield from about_associations(call)
    if call.action == "CreateSecurityGroup":
        yield "ec2:CreateSecurityGroup", (call.arn("ec2", f"vpc/{call.get('VpcId')}"), {}), {}
    for holder in [call.params, *call.get("podIdentityAssociations", [])]:
        for name in PASSED_TO.keys() & holder.keys():
            yield "iam:PassRole", (holder[name], {}), {"iam:PassedToService": PASSED_TO[name]}


def about_associations(call: Call) -> Iterator[tuple[str, Subject, dict[str, str]]]:
    """An add-on's associations are further resources of a call about it, and go with the caller's rights."""
    cluster = call.world.clusters.get((call.account, call.region, call["clusterName"]))
    addon = cluster.addons.get(call["addonName"]) if cluster else None
    for arn in addon.view.get("podIdentityAssociations", []) if addon else []:
        yield f"eks:{call.action}", (arn, {}), {}
        yield "eks:DeletePodIdentityAssociation", (arn, {}), {}


def tagging_at_creation(
    call: Call, service: str, subject: Subject, context: dict[str, str]
) -> tuple[str, Subject, dict[str, str]]:
    if service == "ec2":
        return "ec2:CreateTags", subject, context | {"ec2:CreateAction": call.action}
    if call.action == "CreateAccessPoint":
        subject = (call.arn(service, "access-point/*"), {})
    action = call.action.replace("Create", "Tag") if service in ("iam", "sqs") else "TagResource"
    return f"{service}:{action}", subject, context


def in_kms(call: Call, _: dict[str, str]) -> Subject:
    if not (name := call.get("KeyId")):
        return ANYTHING
    key = kms.find(call, name)
    return key.view["Arn"] if key else call.arn("kms", "key/missing"), {}


def in_ssm(call: Call, _: dict[str, str]) -> Subject:
    return f"arn:{call.partition}:ssm:{call.region}::parameter{call.get('Name')}", {}


def in_sqs(call: Call, _: dict[str, str]) -> Subject:
    if not (name := sqs.name_in(call)):
        return ANYTHING
    queue = call.regional.queues.get(name)
    return call.arn("sqs", name), queue.tags if queue else {} if call.action == "CreateQueue" else None


def in_events(call: Call, _: dict[str, str]) -> Subject:
    if not (name := events.name_in(call)):
        return ANYTHING
    rule = call.regional.rules.get(name)
    return call.arn("events", f"rule/{name}"), rule.tags if rule else {} if call.action == "PutRule" else None


def iam_tags(held: Any) -> dict[str, str]:
    """moto holds them in a list or by key."""
    return tag_map(list(held.values()) if isinstance(held, dict) else held)


def in_iam(call: Call, context: dict[str, str]) -> Subject:
    store, prefix = iam_backends[call.account][call.partition], f"arn:{call.partition}:iam::{call.account}:"
    if principal := call.get("PolicySourceArn"):
        return principal, {}
    if call.action == "GetPolicy":
        return call["PolicyArn"], {}
    if call.action == "GetUser":
        return f"{prefix}user/{call['UserName']}", {}
    if profile := call.get("InstanceProfileName"):
        held = store.instance_profiles.get(profile)
        return (held.arn, iam_tags(held.tags)) if held else (f"{prefix}instance-profile/{profile}", {})
    if linked := call.get("AWSServiceName"):
        context["iam:AWSServiceName"] = linked
        return f"{prefix}role{iam.LINKED_PATH}{linked}/{iam.LINKED_ROLES.get(linked)}", {}
    if url := call.get("Url"):
        return f"{prefix}oidc-provider/{url.removeprefix('https://')}", {}
    if arn := call.get("OpenIDConnectProviderArn"):
        provider = store.open_id_providers.get(arn)
        return arn, iam_tags(provider.tags) if provider else None
    if not (name := call.get("RoleName")):
        return ANYTHING
    role = next((each for each in store.roles.values() if each.name == name), None)
    if boundary := call.get("PermissionsBoundary") or (role and role.permissions_boundary_arn):
        context["iam:PermissionsBoundary"] = boundary
    if role and call.action != "CreateRole":
        return role.arn, iam_tags(role.tags)
    return f"{prefix}role{call.get('Path', '/')}{name}", {} if call.action == "CreateRole" else None


def in_ec2(call: Call, _: dict[str, str]) -> Subject:
    if call.action.startswith(("Describe", "Get")):
        return ANYTHING
    name = call.get("GroupId") or call.get("LaunchTemplateId") or next(iter(call.get("Resources", [])), "*")
    if name.startswith("lt-") or "LaunchTemplate" in call.action:
        template = call.regional.templates.get(name)
        tags = tag_map(template.view["Tags"]) if template else None
        return call.arn("ec2", f"launch-template/{name}"), {} if name == "*" else tags
    arn = call.arn("ec2", f"security-group/{name}")
    if name == "*":
        return arn, {}
    with suppress(AwsError):
        group = call.moto("ec2", "DescribeSecurityGroups", GroupIds=[name])["SecurityGroups"][0]
        return arn, tag_map(group.get("Tags", []))
    return arn, None


def in_efs(call: Call, _: dict[str, str]) -> Subject:
    name = call.get("AccessPointId") or call.get("ResourceId") or call.get("FileSystemId") or "*"
    if target := call.get("MountTargetId"):
        name = call.regional.mount_targets.get(target, {}).get("FileSystemId", "gone")
    if name.startswith("fsap-"):
        kind, view = "access-point", call.regional.access_points.get(name)
    else:
        found = call.regional.file_systems.get(name)
        kind, view = "file-system", found.view if found else None
    tags = tag_map(view["Tags"]) if view else None
    return call.arn("elasticfilesystem", f"{kind}/{name}"), {} if name == "*" else tags


def in_eks(call: Call, context: dict[str, str]) -> Subject:
    if arn := call.get("resourceArn"):
        with suppress(AwsError):
            return arn, tagged(call)["tags"]
        return arn, None
    if not (name := call.get("clusterName") or call.get("name")):
        return ANYTHING
    if call.action == "CreateAccessEntry":
        context["eks:accessEntryType"] = call.get("type", "STANDARD")
    cluster = call.world.clusters.get((call.account, call.region, name))
    if not cluster or call.action.startswith("Create"):
        return call.arn("eks", f"cluster/{name}"), {}
    if key := call.get("nodegroupName"):
        group = cluster.groups.get(key)
        view, path = group.view if group else None, f"nodegroup/{name}/{key}/id"
    elif key := call.get("addonName"):
        addon = cluster.addons.get(key)
        view, path = addon.view if addon else None, f"addon/{name}/{key}/id"
    elif key := call.get("principalArn"):
        entry, (*_, account, principal) = cluster.entries.get(key), key.split(":")
        kind, short = principal.partition("/")[0], principal.rpartition("/")[2]
        view, path = entry.view if entry else None, f"access-entry/{name}/{kind}/{account}/{short}/id"
    elif key := call.get("associationId"):
        view, path = cluster.associations.get(key), f"podidentityassociation/{name}/{key}"
    else:
        return call.arn("eks", f"cluster/{name}"), {}
    return call.arn("eks", path), view["tags"] if view else None


FINDERS: dict[str, Callable[[Call, dict[str, str]], Subject]] = {
    "ec2": in_ec2,
    "efs": in_efs,
    "eks": in_eks,
    "events": in_events,
    "iam": in_iam,
    "kms": in_kms,
    "sqs": in_sqs,
    "ssm": in_ssm,
    "tagging": lambda *_: ANYTHING,
}
