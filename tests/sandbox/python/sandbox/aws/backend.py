"""Calls moto's IAM and EC2 in this process, with parameters and results as plain data."""

import json
from functools import cache
from urllib.parse import urlencode

from botocore.parsers import create_parser
from botocore.serialize import create_serializer
from moto.core.model_instances import reset_model_data
from moto.core.request import Request
from moto.ec2.models import ec2_backends
from moto.ec2.responses import EC2Response
from moto.iam.aws_managed_policies import aws_managed_policies_data
from moto.iam.models import AWSManagedPolicy, iam_backends
from moto.iam.responses import IamResponse

from sandbox.aws.errors import AwsError
from sandbox.aws.models import model
from sandbox.aws.world import partition_of
from sandbox.server import Json

RESPONDERS = {"ec2": ("ec2", EC2Response), "iam": ("query", IamResponse)}


def reset() -> None:
    for backends in (ec2_backends, iam_backends):
        for account in backends.values():
            account.reset()
    reset_model_data()


@cache
def aws_policies() -> Json:
    return dict(json.loads(aws_managed_policies_data))


def load_aws_policy(account: str, region: str, arn: str) -> None:
    """Loads one AWS managed policy when it is named: loading them all would cost seconds after each reset."""
    name = arn.rpartition("/")[2]
    if ":iam::aws:policy/" in arn and name in aws_policies():
        policy = AWSManagedPolicy.from_data(name, account, region, aws_policies()[name])
        iam_backends[account][partition_of(region)].managed_policies.setdefault(policy.arn, policy)


def client_ids(account: str, region: str, provider_arn: str) -> list[str]:
    """The list that moto holds, for the calls that it lacks."""
    ids: list[str] = iam_backends[account][partition_of(region)].open_id_providers[provider_arn].client_id_list
    return ids


def call(account: str, region: str, service: str, action: str, params: Json) -> Json:
    protocol, responder = RESPONDERS[service]
    operation = model(service).operation_model(action)
    load_aws_policy(account, region, params.get("PolicyArn") or params.get("PermissionsBoundary") or "")
    form = create_serializer(protocol, include_validation=False).serialize_to_request(params, operation)["body"]
    headers = {"Content-Type": "application/x-www-form-urlencoded", "x-moto-account-id": account}
    # moto reads the region from this URL, which nothing connects to.
    request = Request.from_primitives("POST", f"https://{service}.{region}.amazonaws.com/", headers, urlencode(form))
    try:
        status, _, body = responder.dispatch(request)
    except NotImplementedError as gap:
        raise AwsError("InvalidAction", f"The sandbox lacks this use of {service}:{action}: {gap}") from gap
    reply = {"status_code": status, "headers": {}, "body": body.encode() if isinstance(body, str) else body}
    result: Json = create_parser(protocol).parse(reply, operation.output_shape)
    if status >= 300:
        raise AwsError(result["Error"]["Code"], result["Error"].get("Message") or "", status)
    result.pop("ResponseMetadata", None)
    return result


def role_names(account: str, region: str) -> list[str]:
    return [role.name for role in iam_backends[account][partition_of(region)].roles.values()]
