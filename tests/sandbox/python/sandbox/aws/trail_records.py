"""A call as CloudTrail writes it down, which differs from the API's own names in each service's own way."""

import uuid
from datetime import datetime
from typing import Any
from urllib.parse import quote

from sandbox.aws.api import Call
from sandbox.aws.errors import IAM_PREFIXES, AwsError
from sandbox.aws.models import model
from sandbox.kube.kubelet import timestamp
from sandbox.server import Json

# EC2's newer calls are recorded inside `<Call>Request` and `<Call>Response`.
WRAPPED = ("LaunchTemplate", "SecurityGroupRule")
EC2_NAMES = {"Resources": "resourcesSet", "Tags": "tagSet", "TagSpecifications": "tagSpecificationSet"}


def camel(name: str) -> str:
    return name[0].lower() + name[1:]


def recased(shape: Any, value: Any, in_items: bool = False) -> Any:
    """The keys of maps, such as tags, are the user's and stay as they are."""
    if shape.type_name == "structure":
        names = EC2_NAMES if in_items else {}
        return {
            names.get(name, camel(name)): recased(shape.members[name], item, in_items)
            for name, item in value.items()
            if name in shape.members and item is not None
        }
    if shape.type_name == "list":
        items = [recased(shape.member, item, in_items) for item in value]
        return {"items": items} if in_items else items
    return value.isoformat() if isinstance(value, datetime) else value


def parameters(call: Call) -> Json | None:
    shape = model(call.service).operation_model(call.action).input_shape
    if not shape:
        return None
    if call.service == "ec2" and any(part in call.action for part in WRAPPED):
        return {f"{call.action}Request": call.params}
    record: Json = recased(shape, call.params, call.service == "ec2")
    if "resourcesSet" in record:
        record["resourcesSet"] = {"items": [{"resourceId": each} for each in call["Resources"]]}
    for name, member in shape.members.items():
        # What was in the URL has the URL's label, such as `name` for a cluster, and is still encoded.
        if member.serialization.get("location") == "uri" and name in call.params:
            record[camel(member.serialization["name"])] = quote(record.pop(camel(name)), safe="")
    return record


def response(call: Call, result: Json) -> Json | None:
    shape = model(call.service).operation_model(call.action).output_shape
    record: Json = recased(shape, result, call.service == "ec2") if shape else {}
    if call.service != "ec2":
        return record or None
    record["requestId"] = str(uuid.uuid4())
    if any(part in call.action for part in WRAPPED):
        return {f"{call.action}Response": record}
    return record | {"_return": record.pop("return", True)}


def identity(call: Call) -> Json:
    caller = call.caller
    who = {"principalId": caller.unique_id, "arn": caller.arn(call.partition), "accountId": call.account}
    name = caller.principal.rpartition("/")[2]
    if caller.principal == "root":
        return who | {"type": "Root", "principalId": call.account}
    if not caller.session:
        return who | {"type": "IAMUser", "userName": name}
    issuer = who | {"type": "Role", "arn": caller.principal_arn(call.partition), "userName": name}
    session = {"sessionIssuer": issuer, "attributes": {"creationDate": timestamp(), "mfaAuthenticated": "false"}}
    return who | {
        "type": "AssumedRole",
        "principalId": f"{caller.unique_id}:{caller.session}",
        "sessionContext": session,
    }


def error_code(service: str, error: AwsError) -> str:
    if service == "ec2":
        return f"{'Client' if error.status < 500 else 'Server'}.{error.code}"
    if error.code.startswith("AccessDenied"):
        return "AccessDenied"
    return f"{error.code.removesuffix('Exception')}Exception" if service == "iam" else error.code


def service_name(call: Call) -> str:
    return call.service if call.service == "tagging" else IAM_PREFIXES.get(call.service, call.service)


def record_of(call: Call, user_agent: str, outcome: Json | AwsError) -> Json:
    refused = isinstance(outcome, AwsError)
    record = {
        "eventVersion": "1.10",
        "userIdentity": identity(call),
        "eventTime": timestamp(),
        "eventSource": f"{service_name(call)}.amazonaws.com",
        "eventName": call.action,
        "awsRegion": call.region,
        "sourceIPAddress": "192.0.2.10",
        "userAgent": user_agent,
        "requestParameters": None if refused and call.service == "iam" else parameters(call),
        "responseElements": None if isinstance(outcome, AwsError) else response(call, outcome),
        "requestID": str(uuid.uuid4()),
        "eventID": str(uuid.uuid4()),
        "readOnly": False,
        "eventType": "AwsApiCall",
        "managementEvent": True,
        "recipientAccountId": call.account,
        "eventCategory": "Management",
    }
    if isinstance(outcome, AwsError):
        record |= {"errorCode": error_code(call.service, outcome), "errorMessage": outcome.message}
    return record
