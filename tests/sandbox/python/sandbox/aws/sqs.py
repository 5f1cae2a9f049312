"""Standard SQS queues: their attributes, tags and messages."""

import hashlib
import json
import re
import secrets
import time
import uuid
from itertools import islice
from typing import Any

from sandbox.aws.api import Call, check_tags, handles, require
from sandbox.aws.errors import AwsError
from sandbox.aws.iam import as_list
from sandbox.aws.models import model
from sandbox.aws.world import Message, Queue
from sandbox.server import Json

INVALID, BAD_NAME, BAD_VALUE = "InvalidParameterValueException", "InvalidAttributeName", "InvalidAttributeValue"
RECREATE_AFTER = 60
RECEIPT = re.compile(r"[0-9a-f]{64}")
RANGES = {
    "DelaySeconds": (0, 900),
    "KmsDataKeyReusePeriodSeconds": (60, 86400),
    "MaximumMessageSize": (1024, 1048576),
    "MessageRetentionPeriod": (60, 1209600),
    "ReceiveMessageWaitTimeSeconds": (0, 20),
    "VisibilityTimeout": (0, 43200),
}
TEXTS = ("KmsMasterKeyId", "Policy", "RedriveAllowPolicy", "RedrivePolicy", "SqsManagedSseEnabled")
DEFAULTS = {
    "DelaySeconds": "0",
    "MaximumMessageSize": "1048576",
    "MessageRetentionPeriod": "345600",
    "ReceiveMessageWaitTimeSeconds": "0",
    "SqsManagedSseEnabled": "true",
    "VisibilityTimeout": "30",
}


def url_of(call: Call, name: str) -> str:
    suffix = "amazonaws.com.cn" if call.partition == "aws-cn" else "amazonaws.com"
    return f"https://sqs.{call.region}.{suffix}/{call.account}/{name}"


def name_in(call: Call) -> str:
    return str(call.get("QueueName") or call.get("QueueUrl", "").rpartition("/")[2])


def queue_of(call: Call) -> Queue:
    name = name_in(call)
    is_here = "QueueUrl" not in call.params or call["QueueUrl"].endswith(f"/{call.account}/{name}")
    require(is_here and name in call.regional.queues, "QueueDoesNotExist", "The specified queue does not exist.")
    return call.regional.queues[name]


def rewrite(value: Any) -> Any:
    """Lists keep their order, but those of one text are collapsed, and booleans become text."""
    if isinstance(value, dict):
        return {key: rewrite(item) for key, item in value.items()}
    if isinstance(value, list):
        items = [rewrite(item) for item in value]
        return items[0] if len(items) == 1 and isinstance(items[0], str) else items
    return str(value).lower() if isinstance(value, bool) else value


def stored_policy(call: Call, text: str) -> str:
    message = "Invalid value for the parameter Policy."
    try:
        document = {"Version": "2008-10-17"} | json.loads(text)
        document["Statement"] = as_list(document["Statement"])
        for statement in document["Statement"]:
            require(statement["Effect"] in ("Allow", "Deny"), BAD_VALUE, message)
            actions = as_list(statement.get("Action") or statement["NotAction"])
            require(all(each == "*" or each.lower().startswith("sqs:") for each in actions), BAD_VALUE, message)
            if isinstance(principal := statement.get("Principal"), dict) and "AWS" in principal:
                root = f"arn:{call.partition}:iam::{{}}:root"
                principal["AWS"] = [root.format(it) if it.isdigit() else it for it in as_list(principal["AWS"])]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise AwsError(BAD_VALUE, message) from error
    return json.dumps(rewrite(document), separators=(",", ":"))


def given_attributes(call: Call) -> dict[str, str]:
    given: dict[str, str] = call.get("Attributes", {})
    for name, value in given.items():
        require(name in RANGES or name in TEXTS, BAD_NAME, f"Unknown Attribute {name}.")
        valid = name != "SqsManagedSseEnabled" or value in ("true", "false")
        if name in RANGES:
            valid = value.isdigit() and RANGES[name][0] <= int(value) <= RANGES[name][1]
        require(valid, BAD_VALUE, f"Invalid value for the parameter {name}.")
    both = given.get("KmsMasterKeyId") and given.get("SqsManagedSseEnabled") == "true"
    require(not both, BAD_NAME, "You can use one type of server-side encryption (SSE) at one time.")
    return given | ({"Policy": stored_policy(call, given["Policy"])} if given.get("Policy") else {})


def merged(held: dict[str, str], given: dict[str, str]) -> dict[str, str]:
    """An empty value removes its attribute, and either kind of encryption ends the other."""
    if given.get("KmsMasterKeyId"):
        held = {"KmsDataKeyReusePeriodSeconds": "300"} | held | {"SqsManagedSseEnabled": "false"}
    elif given.get("SqsManagedSseEnabled") == "true":
        held = {name: value for name, value in held.items() if not name.startswith("Kms")}
    return {name: value for name, value in (held | given).items() if value}


@handles("sqs")
def create_queue(call: Call) -> Json:
    name, tags = call["QueueName"], call.get("tags", {})
    message = "Can only include alphanumeric characters, hyphens, or underscores. 1 to 80 in length"
    require(re.fullmatch(r"[\w-]{1,80}", name, re.ASCII), INVALID, message)
    check_tags(tags, INVALID)
    given = given_attributes(call)
    if queue := call.regional.queues.get(name):
        differing = [f"attribute {key}" for key, value in given.items() if queue.attributes.get(key, "") != value]
        for what in differing + (["tags"] if tags and tags != queue.tags else []):
            raise AwsError("QueueNameExists", f"A queue already exists with the same name and a different {what}")
    else:
        rested = time.time() - call.regional.deleted_queues.get(name, 0) >= RECREATE_AFTER
        message = "You must wait 60 seconds after deleting a queue before you can create another with the same name."
        require(rested, "QueueDeletedRecently", message)
        own = dict.fromkeys(("CreatedTimestamp", "LastModifiedTimestamp"), str(int(time.time())))
        call.regional.queues[name] = Queue(merged(DEFAULTS, given) | own | {"QueueArn": call.arn("sqs", name)}, tags)
    return {"QueueUrl": url_of(call, name)}


@handles("sqs")
def get_queue_url(call: Call) -> Json:
    queue_of(call)
    return {"QueueUrl": url_of(call, call["QueueName"])}


@handles("sqs")
def list_queues(call: Call) -> Json:
    names = sorted(name for name in call.regional.queues if name.startswith(call.get("QueueNamePrefix", "")))
    return {"QueueUrls": [url_of(call, name) for name in names]} if names else {}


@handles("sqs")
def get_queue_attributes(call: Call) -> Json:
    queue, wanted = queue_of(call), call.get("AttributeNames", [])
    for name in wanted:
        require(name in model("sqs").shape_for("QueueAttributeName").enum, BAD_NAME, f"Unknown Attribute {name}.")
    hidden = [each for each in queue.messages if each.visible_at > time.time()]
    counts = {
        "ApproximateNumberOfMessages": len(queue.messages) - len(hidden),
        "ApproximateNumberOfMessagesNotVisible": sum(bool(each.receipt) for each in hidden),
        "ApproximateNumberOfMessagesDelayed": sum(not each.receipt for each in hidden),
    }
    shown = {name: str(value) for name, value in (queue.attributes | counts).items() if {name, "All"} & {*wanted}}
    return {"Attributes": shown} if shown else {}


@handles("sqs")
def set_queue_attributes(call: Call) -> None:
    queue = queue_of(call)
    require(call.get("Attributes"), "MissingParameter", "The request must contain the parameter Attribute.Name.")
    given = given_attributes(call) | {"LastModifiedTimestamp": str(int(time.time()))}
    queue.attributes = merged(queue.attributes, given)


@handles("sqs")
def tag_queue(call: Call) -> None:
    queue = queue_of(call)
    require(call.get("Tags"), "MissingParameter", "The request must contain the parameter Tags.")
    check_tags(queue.tags | call["Tags"], INVALID)
    queue.tags |= call["Tags"]


@handles("sqs")
def untag_queue(call: Call) -> None:
    queue = queue_of(call)
    require(call.get("TagKeys"), "MissingParameter", "The request must contain the parameter TagKeys.")
    queue.tags = {key: value for key, value in queue.tags.items() if key not in call["TagKeys"]}


@handles("sqs")
def list_queue_tags(call: Call) -> Json:
    return {"Tags": tags} if (tags := queue_of(call).tags) else {}


@handles("sqs")
def delete_queue(call: Call) -> None:
    queue_of(call)
    del call.regional.queues[name_in(call)]
    call.regional.deleted_queues[name_in(call)] = time.time()


def number(call: Call, name: str, default: int | str, least: int, most: int) -> int:
    value = int(call.get(name, default))
    require(least <= value <= most, INVALID, f"Value {value} for parameter {name} is invalid.")
    return value


def enqueue(call: Call, queue: Queue, body: str, delay: float) -> Json:
    view = {"MessageId": str(uuid.uuid4()), "Body": body, "MD5OfBody": hashlib.md5(body.encode()).hexdigest()}
    queue.messages.append(Message(view, time.time() + delay))
    call.world.message_sent.notify_all()
    return view


def visible(queue: Queue, most: int) -> list[Message]:
    now = time.time()
    return list(islice((each for each in queue.messages if each.visible_at <= now), most))


@handles("sqs")
def send_message(call: Call) -> Json:
    queue, body = queue_of(call), call["MessageBody"]
    require(0 < len(body.encode()) <= int(queue.attributes["MaximumMessageSize"]), INVALID, "Invalid message size.")
    delay = number(call, "DelaySeconds", queue.attributes["DelaySeconds"], *RANGES["DelaySeconds"])
    view = enqueue(call, queue, body, delay)
    return {"MessageId": view["MessageId"], "MD5OfMessageBody": view["MD5OfBody"]}


@handles("sqs")
def receive_message(call: Call) -> Json:
    held = queue_of(call).attributes
    most = number(call, "MaxNumberOfMessages", 1, 1, 10)
    hidden_for = number(call, "VisibilityTimeout", held["VisibilityTimeout"], *RANGES["VisibilityTimeout"])
    deadline = time.time() + number(call, "WaitTimeSeconds", held["ReceiveMessageWaitTimeSeconds"], 0, 20)
    while not (found := visible(queue_of(call), most)):
        if time.time() >= deadline or call.world.ended.is_set():
            return {}
        # Waiting frees the world's lock. It is short, since a hidden message comes back unannounced.
        call.world.message_sent.wait(0.2)
    for message in found:
        message.visible_at, message.receipt = time.time() + hidden_for, secrets.token_hex(32)
    return {"Messages": [each.view | {"ReceiptHandle": each.receipt} for each in found]}


@handles("sqs")
def delete_message(call: Call) -> None:
    """A handle from before the latest receipt succeeds, and deletes nothing."""
    queue, handle = queue_of(call), call["ReceiptHandle"]
    require(RECEIPT.fullmatch(handle), "ReceiptHandleIsInvalid", "The receipt handle is not valid.", 404)
    queue.messages = [each for each in queue.messages if each.receipt != handle]


@handles("sqs")
def delete_message_batch(call: Call) -> Json:
    """An entry can fail in a reply that is itself a success."""
    queue, entries = queue_of(call), call.get("Entries", [])
    handles_by_id = {each["Id"]: each["ReceiptHandle"] for each in entries}
    require(entries, "EmptyBatchRequest", "There should be at least one entry in the request.")
    require(len(entries) <= 10, "TooManyEntriesInBatchRequest", "Maximum number of entries per request are 10.")
    require(len(handles_by_id) == len(entries), "BatchEntryIdsNotDistinct", "Two entries have the same Id.")
    well_named = all(re.fullmatch(r"[\w-]{1,80}", name, re.ASCII) for name in handles_by_id)
    require(well_named, "InvalidBatchEntryId", "An Id has 1 to 80 letters, digits, hyphens and underscores.")
    valid = set(filter(RECEIPT.fullmatch, handles_by_id.values()))
    queue.messages = [each for each in queue.messages if each.receipt not in valid]
    failure = {"SenderFault": True, "Code": "ReceiptHandleIsInvalid"}
    return {
        "Successful": [{"Id": name} for name, handle in handles_by_id.items() if handle in valid],
        "Failed": [{"Id": name} | failure for name, handle in handles_by_id.items() if handle not in valid],
    }
