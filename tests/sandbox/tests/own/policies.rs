use fitout_sandbox::{Identity, Sandbox};
use serde_json::{Value, json};

use crate::{python, role_request, sandbox, with};

/// Makes IAM calls with botocore, and prints each one's error code or `ok`.
const CLIENT: &str = "
import json, sys, botocore.session
iam = botocore.session.get_session().create_client('iam', 'us-east-1')
for action, params in json.loads(sys.argv[1]):
    try:
        result = getattr(iam, action)(**params)
        print(*[each['EvalDecision'] for each in result.get('EvaluationResults', [])] or ['ok'])
    except iam.exceptions.ClientError as error:
        print(error.response['Error']['Code'])
";

fn outcomes(sandbox: &Sandbox, calls: &Value) -> String {
    let mut client = sandbox.command_as(Identity::Writer, python(sandbox));
    let output = client.args(["-c", CLIENT, &calls.to_string()]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().replace('\n', " ")
}

#[test]
fn the_writers_policy_is_enforced_by_action_resource_and_condition_until_a_reset() {
    let sandbox = sandbox();
    let tagged = json!({ "StringEquals": { "aws:RequestTag/Team": "blue" } });
    sandbox.set_writer_policy(&json!({ "Statement": [
        { "Effect": "Allow", "Action": "iam:Create*", "Resource": "arn:aws:iam::*:role/app-*", "Condition": tagged },
        { "Effect": "Allow", "Action": ["iam:SimulatePrincipalPolicy", "iam:TagRole"], "Resource": "*" },
    ] }));
    let create = |name, team| with(role_request(name), json!({ "Tags": [{ "Key": "Team", "Value": team }] }));
    let question = json!({
        "PolicySourceArn": "arn:aws:iam::123456789012:user/writer",
        "ActionNames": ["iam:ListRoles", "iam:SimulatePrincipalPolicy"],
    });
    let calls = json!([
        ["create_role", create("app-1", "blue")],
        ["create_role", create("app-2", "red")],
        ["create_role", create("other", "blue")],
        ["list_roles", {}],
        ["simulate_principal_policy", question],
    ]);
    assert_eq!(outcomes(&sandbox, &calls), "ok AccessDenied AccessDenied AccessDenied implicitDeny allowed");
    assert_eq!(sandbox.aws("iam", "ListRoles", json!({}))["Roles"].as_array().unwrap().len(), 1);
    sandbox.reset();
    assert_eq!(outcomes(&sandbox, &calls), "ok ok ok ok allowed allowed");
}
