"""IAM's policy simulator, which goes by the caller's policy and by whether it may write."""

from sandbox.aws import errors, policies
from sandbox.aws.api import Call, handles, is_write
from sandbox.server import Json


def missing_for_organisation(action: str, context: dict[str, str]) -> list[str]:
    """The organisation limits regional services to the region, and writes to IAM to some addresses."""
    service, _, name = action.partition(":")
    keys = ["aws:RequestedRegion"] if service != "iam" else ["aws:SourceIp"] if is_write(name) else []
    return [key for key in keys if key not in context]


@handles("iam")
def simulate_principal_policy(call: Call) -> Json:
    """Only the caller's own user or role can be asked about."""
    if call["PolicySourceArn"] != call.caller.principal_arn(call.partition):
        raise errors.AwsError("NoSuchEntity", f"{call['PolicySourceArn']} cannot be found.", 404)

    if len({action.partition(":")[0] for action in call["ActionNames"]}) > 1 and call.get("ContextEntries"):
        raise errors.AwsError("InvalidInput", "Invalid Input Actions: they require different authorization information")

    context = {each["ContextKeyName"]: each["ContextKeyValues"][0] for each in call.get("ContextEntries", [])}

    def decide(action: str) -> Json:
        allowed = not call.caller.read_only or not is_write(action.partition(":")[2])
        if policy := call.caller.policy:
            resources = call.get("ResourceArns", ["*"])
            allowed = allowed and all(policies.allows(policy, action, arn, context) for arn in resources)
        if call.world.settings.has_organisation_policy and (missing := missing_for_organisation(action, context)):
            denial = {"EvalDecision": "explicitDeny", "OrganizationsDecisionDetail": {"AllowedByOrganizations": False}}
            return {"EvalActionName": action, "MissingContextValues": missing} | denial
        return {"EvalActionName": action, "EvalDecision": "allowed" if allowed else "implicitDeny"}

    return {"EvaluationResults": [decide(action) for action in call["ActionNames"]], "IsTruncated": False}
