"""KMS keys, as far as EBS and EFS care: whether one exists, is enabled, and admits Auto Scaling."""

import json
import uuid

from sandbox.aws.api import Call, handles
from sandbox.aws.errors import AwsError
from sandbox.aws.world import Key
from sandbox.server import Json


def find(call: Call, name: str) -> Key | None:
    """By id, ARN, alias or alias ARN."""
    short = name.split(":", 5)[-1].removeprefix("key/")
    return next((key for key_id, key in call.regional.keys.items() if short in (key_id, *key.aliases)), None)


def key_of(call: Call, name: str) -> Key:
    if key := find(call, name):
        return key
    raise AwsError("NotFoundException", f"Key '{name}' does not exist")


def is_usable(call: Call, name: str) -> bool:
    key = find(call, name)
    return "alias/aws/" in name or bool(key and key.view["KeyState"] == "Enabled")


def admits_auto_scaling(call: Call, name: str) -> bool:
    if not is_usable(call, name) or not (key := find(call, name)):
        return is_usable(call, name)
    return "/AWSServiceRoleForAutoScaling" in key.policy + json.dumps(key.grants)


@handles("kms")
def create_key(call: Call) -> Json:
    key_id, root = str(uuid.uuid4()), f"arn:{call.partition}:iam::{call.account}:root"
    default = {"Statement": [{"Effect": "Allow", "Principal": {"AWS": root}, "Action": "kms:*", "Resource": "*"}]}
    view = {"KeyId": key_id, "Arn": call.arn("kms", f"key/{key_id}"), "KeyState": "Enabled", "KeyManager": "CUSTOMER"}
    call.regional.keys[key_id] = Key(view | {"KeySpec": "SYMMETRIC_DEFAULT"}, call.get("Policy", json.dumps(default)))
    return {"KeyMetadata": view}


@handles("kms")
def create_alias(call: Call) -> None:
    key_of(call, call["TargetKeyId"]).aliases.add(call["AliasName"])


@handles("kms")
def disable_key(call: Call) -> None:
    key_of(call, call["KeyId"]).view["KeyState"] = "Disabled"


@handles("kms")
def create_grant(call: Call) -> None:
    key_of(call, call["KeyId"]).grants.append(call.pick("GranteePrincipal", "Operations"))


@handles("kms")
def describe_key(call: Call) -> Json:
    return {"KeyMetadata": key_of(call, call["KeyId"]).view}


@handles("kms")
def get_key_policy(call: Call) -> Json:
    return {"Policy": key_of(call, call["KeyId"]).policy}


@handles("kms")
def list_grants(call: Call) -> Json:
    return {"Grants": key_of(call, call["KeyId"]).grants, "Truncated": False}
