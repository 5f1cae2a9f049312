"""STS: who a caller is, and sessions of roles in any account."""

import secrets
import time
from dataclasses import replace

from sandbox.aws import errors, iam
from sandbox.aws.api import Call, handles
from sandbox.aws.world import Caller
from sandbox.server import Json


@handles("sts")
def get_caller_identity(call: Call) -> Json:
    return {"Account": call.account, "Arn": call.caller.arn(call.partition), "UserId": call.caller.unique_id}


@handles("sts")
def assume_role(call: Call) -> Json:
    """The role must exist. Its trust policy is not evaluated."""
    _, _, _, _, account, principal = f"{call['RoleArn']}:::::".split(":")[:6]
    role = iam.find_role(replace(call, caller=Caller(account, "root", "")), call["RoleArn"])
    if not role:
        raise errors.denied("sts", f"AssumeRole on resource: {call['RoleArn']}", call.caller.arn(call.partition))
    key, secret, token = f"SANDBOX{secrets.token_hex(6).upper()}", secrets.token_hex(20), secrets.token_hex(32)
    session = Caller(account, principal, role["RoleId"], secret, call["RoleSessionName"], token, call.caller.read_only)
    call.world.callers[key] = session
    expiry = time.time() + call.get("DurationSeconds", 3600)
    return {
        "Credentials": {"AccessKeyId": key, "SecretAccessKey": secret, "SessionToken": token, "Expiration": expiry},
        "AssumedRoleUser": {"Arn": session.arn(call.partition), "AssumedRoleId": f"{role['RoleId']}:{session.session}"},
    }
