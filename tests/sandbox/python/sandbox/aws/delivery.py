"""Takes an event through the rules that match it to the queues that let EventBridge in."""

import json
import uuid

from sandbox.aws import event_patterns, kms, sqs
from sandbox.aws.api import Call
from sandbox.aws.iam import as_list
from sandbox.aws.policies import like
from sandbox.aws.world import Queue
from sandbox.kube.kubelet import timestamp
from sandbox.server import Json, to_json

SENDER = "events.amazonaws.com"


def holds(operator: str, wanted: list[str], value: str | None) -> bool:
    if value is None:
        return "Not" in operator or operator.endswith("IfExists")
    exact = operator.startswith("String") and "Equals" in operator
    return any(each == value if exact else like(each, value) for each in wanted) != ("Not" in operator)


def applies(statement: Json, queue_arn: str, context: dict[str, str]) -> bool:
    principal = statement.get("Principal", {})
    named = principal == "*" or principal.get("AWS") == "*" or SENDER in as_list(principal.get("Service", []))
    return (
        named
        and any(like(each.lower(), "sqs:sendmessage") for each in as_list(statement.get("Action", [])))
        and any(like(each, queue_arn) for each in as_list(statement.get("Resource", [])))
        and all(
            holds(operator, as_list(wanted), context.get(key.lower()))
            for operator, keys in statement.get("Condition", {}).items()
            for key, wanted in keys.items()
        )
    )


def admits(call: Call, queue: Queue, rule_arn: str) -> bool:
    if name := queue.attributes.get("KmsMasterKeyId"):
        key = kms.find(call, name)
        if not key or SENDER not in key.policy or not kms.is_usable(call, name):
            return False
    context = {"aws:sourcearn": rule_arn, "aws:sourceaccount": call.account, "aws:securetransport": "true"}
    statements = json.loads(queue.attributes.get("Policy", "{}")).get("Statement", [])
    return {each["Effect"] for each in statements if applies(each, queue.attributes["QueueArn"], context)} == {"Allow"}


def emit(call: Call, source: str, detail_type: str, detail: Json) -> int:
    """Returns how many messages it became."""
    event = {"version": "0", "id": str(uuid.uuid4()), "detail-type": detail_type, "source": source}
    whole: Json = event | {"account": call.account, "time": timestamp(), "region": call.region}
    whole |= {"resources": [], "detail": detail}
    reached = [
        (queue, target)
        for rule in call.regional.rules.values()
        if rule.view["State"] != "DISABLED" and rule.view.get("EventPattern")
        if event_patterns.matches(json.loads(rule.view["EventPattern"]), whole)
        for target in rule.targets.values()
        for queue in call.regional.queues.values()
        if target["Arn"] == queue.attributes["QueueArn"] and admits(call, queue, rule.view["Arn"])
    ]
    reached *= call.world.settings.event_copies
    for queue, target in reached:
        delay = call.world.settings.event_delay + int(queue.attributes["DelaySeconds"])
        sqs.enqueue(call, queue, target.get("Input") or to_json(whole), delay)
    return len(reached)
