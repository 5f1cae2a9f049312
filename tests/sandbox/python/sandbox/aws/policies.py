"""Evaluates a caller's IAM policy: statements that allow, with the condition operators in OPERATORS."""

import re
from collections.abc import Callable

from sandbox.aws import errors, rights
from sandbox.aws.api import Call
from sandbox.aws.iam import as_list
from sandbox.server import Json

OF_THE_RESOURCE = ("aws:ResourceTag/", "iam:PermissionsBoundary")


def like(pattern: str, text: str) -> bool:
    return bool(re.fullmatch(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", "."), text))


OPERATORS: dict[str, Callable[[str, str], bool]] = {"StringLike": like, "StringEquals": str.__eq__}


def check(policy: Json) -> None:
    """Refuses what `allows` would misjudge."""
    for statement in as_list(policy["Statement"]):
        operators = {name.removesuffix("IfExists") for name in statement.get("Condition", {})}
        plain = statement["Effect"] == "Allow" and {"Action", "Resource"} <= statement.keys()
        if not plain or operators - {"Null", *OPERATORS}:
            raise ValueError(f"the sandbox cannot evaluate {statement}")


def holds(operator: str, wanted: list[str], value: str | None) -> bool:
    if operator == "Null":
        return ("true" if value is None else "false") in wanted
    if value is None:
        return operator.endswith("IfExists")
    return any(OPERATORS[operator.removesuffix("IfExists")](each, value) for each in wanted)


def allows(policy: Json, action: str, resource: str, context: dict[str, str], exists: bool = True) -> bool:
    """What is gone has no tags, and a role that is gone no path, so these are not held against a call."""
    pathless = not exists and ":role/" in resource
    return any(
        any(like(each.lower(), action.lower()) for each in as_list(statement["Action"]))
        and (pathless or any(like(each, resource) for each in as_list(statement["Resource"])))
        and all(
            holds(operator, as_list(wanted), context.get(key))
            for operator, keys in statement.get("Condition", {}).items()
            for key, wanted in keys.items()
            if exists or not key.startswith(OF_THE_RESOURCE)
        )
        for statement in as_list(policy["Statement"])
    )


def enforce(call: Call) -> None:
    if not call.caller.policy or call.action == "GetCallerIdentity":
        return
    assuming = {"action": "sts:AssumeRole", "resource": call.get("RoleArn"), "context": {}}
    for question in [assuming] if call.service == "sts" else rights.needed(call):
        if not allows(call.caller.policy, **question):
            what = f"{question['action']} on resource: {question['resource']}"
            raise errors.not_authorized(call.service, what, call.caller.arn(call.partition))
