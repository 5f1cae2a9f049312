use fitout_sandbox::{ACCOUNT, Cluster, Identity, Sandbox, Trail};
use serde_json::{Value, json};

use crate::{python, role_request, sandbox, with};

/// Sends all of a region's events to the queue `inbox`, and returns its `QueueUrl`.
fn listen(sandbox: &Sandbox, at: &Cluster) -> Value {
    let arn = format!("arn:aws:sqs:{}:{ACCOUNT}:inbox", at.region);
    let allow = json!({
        "Effect": "Allow", "Principal": { "Service": "events.amazonaws.com" }, "Action": "sqs:*", "Resource": arn,
    });
    let policy = json!({ "Policy": json!({ "Statement": [allow] }).to_string() });
    let queue = sandbox.aws_in(at, "sqs", "CreateQueue", json!({ "QueueName": "inbox", "Attributes": policy }));
    let pattern = json!({ "source": [{ "anything-but": "aws.events" }] }).to_string();
    sandbox.aws_in(at, "events", "PutRule", json!({ "Name": "all", "EventPattern": pattern }));
    sandbox.aws_in(at, "events", "PutTargets", json!({ "Rule": "all", "Targets": [{ "Id": "0", "Arn": arn }] }));
    queue
}

/// Receives and deletes up to ten records.
fn take(sandbox: &Sandbox, at: &Cluster, queue: &Value) -> Vec<Value> {
    let reply = sandbox.aws_in(at, "sqs", "ReceiveMessage", with(queue.clone(), json!({ "MaxNumberOfMessages": 10 })));
    let Some(messages) = reply["Messages"].as_array() else { return Vec::new() };
    let entries: Value =
        messages.iter().map(|it| json!({ "Id": it["MessageId"], "ReceiptHandle": it["ReceiptHandle"] })).collect();
    let deleted = sandbox.aws_in(at, "sqs", "DeleteMessageBatch", with(queue.clone(), json!({ "Entries": entries })));
    assert_eq!(deleted["Successful"].as_array().unwrap().len(), messages.len());
    messages
        .iter()
        .map(|it| serde_json::from_str::<Value>(it["Body"].as_str().unwrap()).unwrap()["detail"].clone())
        .collect()
}

#[test]
fn writes_become_events_in_their_region_while_the_trail_logs() {
    const REFUSED: &str = "
import botocore.session
botocore.session.get_session().create_client('iam', 'us-east-1').delete_role(RoleName='app')
";
    let sandbox = sandbox();
    let (east, west) = (Cluster::demo(), Cluster::named("west").region("eu-west-1"));
    sandbox.add_cluster(&west);
    let (east_queue, west_queue) = (listen(&sandbox, &east), listen(&sandbox, &west));

    let role = sandbox.aws_by("Admin/alice", &west, "iam", "CreateRole", role_request("app"))["Role"]["Arn"].clone();
    sandbox.command_as(Identity::ReadOnly, python(&sandbox)).args(["-c", REFUSED]).output().unwrap();
    let [made, refused] = <[Value; 2]>::try_from(take(&sandbox, &east, &east_queue)).unwrap();
    assert_eq!(made["userIdentity"]["arn"], format!("arn:aws:sts::{ACCOUNT}:assumed-role/Admin/alice"));
    assert_eq!(made["requestParameters"]["roleName"], "app");
    assert_eq!(made["responseElements"]["role"]["arn"], role);
    assert_eq!((&refused["errorCode"], &refused["requestParameters"]), (&json!("AccessDenied"), &Value::Null));
    assert!(refused["userAgent"].as_str().unwrap().starts_with("Botocore/"), "{refused}");

    let entry = json!({ "clusterName": "west", "principalArn": role });
    for action in ["CreateAccessEntry", "DescribeAccessEntry", "DeleteAccessEntry"] {
        sandbox.aws_in(&west, "eks", action, entry.clone());
    }
    let [_, deleted] = <[Value; 2]>::try_from(take(&sandbox, &west, &west_queue)).unwrap();
    let encoded = format!("arn%3Aaws%3Aiam%3A%3A{ACCOUNT}%3Arole%2Fapp");
    assert_eq!(deleted["requestParameters"], json!({ "name": "west", "principalArn": encoded }));

    sandbox.set_trail(Trail::OnlyIn("eu-west-1"));
    assert_eq!(sandbox.flood_events(&west, 4), 3, "one of the four is IAM's");
    assert_eq!(take(&sandbox, &west, &west_queue).len(), 3);
    sandbox.set_event_copies(2);
    sandbox.aws_in(&west, "sqs", "UntagQueue", with(west_queue.clone(), json!({ "TagKeys": ["absent"] })));
    let [first, second] = <[Value; 2]>::try_from(take(&sandbox, &west, &west_queue)).unwrap();
    assert_eq!(first["requestParameters"], json!({ "queueUrl": west_queue["QueueUrl"], "tagKeys": ["absent"] }));
    assert_eq!(first, second);
    sandbox.set_trail(Trail::Off);
    assert_eq!(sandbox.flood_events(&west, 4), 0);
}
