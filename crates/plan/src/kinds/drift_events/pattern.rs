//! Which events the rules collect. They go by CloudTrail's own fields, as the envelope's differ from service to service.

use serde_json::{Value, json};

const API_CALL: &str = "AWS API Call via CloudTrail";

/// What can stop events from flowing: calls to a trail, a rule or a queue. `UntagQueue` is also the daemon's probe. They
/// go by name, as a trail may record every message of every queue too.
const CARRIERS: [&str; 3] = ["cloudtrail", "events", "sqs"];
const CARRIER_CALLS: &str = "AddPermission CreateTrail DeleteQueue DeleteRule DeleteTrail DisableRule EnableRule \
    PutEventSelectors PutRule PutTargets RemovePermission RemoveTargets SetQueueAttributes StartLogging StopLogging \
    TagQueue TagResource UntagQueue UntagResource UpdateTrail";

/// Controllers call EC2 all day, so it is narrowed to what can change a security group or a launch template.
const EC2_CALLS: &str = "AuthorizeSecurityGroupEgress AuthorizeSecurityGroupIngress CreateLaunchTemplateVersion \
    DeleteLaunchTemplate DeleteLaunchTemplateVersions DeleteSecurityGroup ModifyLaunchTemplate \
    ModifySecurityGroupRules RevokeSecurityGroupEgress RevokeSecurityGroupIngress";

/// The calls to these services that were not refused.
fn calls_to(services: &[&str]) -> Value {
    let sources: Vec<_> = services.iter().map(|service| format!("{service}.amazonaws.com")).collect();
    json!({ "eventSource": sources, "errorCode": [{ "exists": false }] })
}

fn named_calls_to(services: &[&str], names: &str) -> Value {
    let mut calls = calls_to(services);
    calls["eventName"] = names.split_whitespace().collect();
    calls
}

/// These calls, and those to the carriers.
fn any_of(calls: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let calls = calls.into_iter().chain([named_calls_to(&CARRIERS, CARRIER_CALLS)]);
    calls.map(|detail| json!({ "detail-type": [API_CALL], "detail": detail })).collect()
}

/// It covers IAM too, for a cluster that is in IAM's region.
pub fn at_home() -> Value {
    let mut tagging = named_calls_to(&["ec2"], "CreateTags DeleteTags");
    tagging["requestParameters"] =
        json!({ "resourcesSet": { "items": { "resourceId": [{ "prefix": "lt-" }, { "prefix": "sg-" }] } } });
    let mut events =
        any_of([calls_to(&["eks", "elasticfilesystem", "iam"]), named_calls_to(&["ec2"], EC2_CALLS), tagging]);
    // EKS itself tells when an update ends, and when an add-on's health changes.
    events.push(json!({ "source": ["aws.eks"], "detail-type": [{ "prefix": "EKS " }] }));
    json!({ "$or": events })
}

pub fn for_iam() -> Value {
    json!({ "$or": any_of([calls_to(&["iam"])]) })
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_pattern_collects_the_messages_of_queues_and_buses() {
        for pattern in [super::at_home(), super::for_iam()] {
            let calls = pattern["$or"].as_array().unwrap().iter().map(|it| &it["detail"]);
            let to_carriers: Vec<_> = calls.filter(|it| it["eventSource"].to_string().contains("sqs")).collect();
            assert_eq!(to_carriers.len(), 1);
            let names: Vec<String> = serde_json::from_value(to_carriers[0]["eventName"].clone()).unwrap();
            assert!(names.iter().all(|name| !name.contains("Message") && name != "PutEvents"), "{names:?}");
        }
    }

    #[test]
    fn the_patterns_fit_event_bridges_default_quota() {
        for pattern in [super::at_home(), super::for_iam()] {
            assert!(pattern.to_string().len() <= 2048, "{pattern}");
        }
    }
}
