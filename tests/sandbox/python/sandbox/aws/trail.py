"""CloudTrail: which calls become events, and on which region's bus."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from sandbox.aws import delivery, trail_records
from sandbox.aws.api import Call, is_write
from sandbox.aws.errors import AwsError
from sandbox.aws.world import Caller, new_id
from sandbox.server import Json

IAM_REGIONS = {"aws": "us-east-1", "aws-cn": "cn-north-1", "aws-us-gov": "us-gov-west-1"}
CLI_AGENT = "aws-cli/2.31.0 md/awscrt#0.27.6 ua/2.1 os/linux#6.8.0 md/arch#x86_64 lang/python#3.13.7 md/prompt#off"


def record(call: Call, user_agent: str, outcome: Json | AwsError) -> int:
    """Returns how many messages the call became. The caller holds the world's lock."""
    # Messages are data, which a trail of management events leaves out.
    if not is_write(call.action) or (call.service == "sqs" and "Message" in call.action):
        return 0
    region, settings = IAM_REGIONS[call.partition] if call.service == "iam" else call.region, call.world.settings
    held = call.world.regions.get((call.account, region))
    if not held or not held.rules or not settings.trail_logs or settings.trail_region not in (None, region):
        return 0
    call = replace(call, region=region)
    detail = trail_records.record_of(call, user_agent, outcome)
    return delivery.emit(call, f"aws.{trail_records.service_name(call)}", "AWS API Call via CloudTrail", detail)


@contextmanager
def recording_refusal(call: Call, user_agent: str) -> Iterator[None]:
    try:
        yield
    except AwsError as error:
        record(call, user_agent, error)
        raise


def session_of(account: str, who: str) -> Caller:
    """`who` is ROLE/SESSION. The role need not exist."""
    role, session = who.split("/")
    return Caller(account, f"role/{role}", f"AROA{role.upper()}", session=session)


def flood(at: Call, count: int) -> int:
    """Records, in turn, writes that others make all day. Nothing that they name exists."""
    sent, caller = 0, session_of(at.account, "Controller/others")
    for number in range(count):
        calls: list[tuple[str, str, Json]] = [
            ("ec2", "CreateTags", {"Resources": [new_id("i")], "Tags": [{"Key": "Team", "Value": "others"}]}),
            ("ec2", "AuthorizeSecurityGroupIngress", {"GroupId": new_id("sg")}),
            ("iam", "PutRolePolicy", {"RoleName": f"others-{secrets.token_hex(4)}", "PolicyName": "others"}),
            ("eks", "UpdateNodegroupConfig", {"clusterName": "others", "nodegroupName": f"others-{number}"}),
        ]
        service, action, params = calls[number % len(calls)]
        with at.world.lock:
            sent += record(Call(at.world, caller, at.region, service, action, params), "aws-sdk-go-v2/1.39.0", {})
    return sent
