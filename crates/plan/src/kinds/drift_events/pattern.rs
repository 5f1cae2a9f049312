//! Which events the rules collect. They go by CloudTrail's own fields, as the envelope's differ from service to service.

use serde_json::{Value, json};

const API_CALL: &str = "AWS API Call via CloudTrail";

/// The services of the rules and queues themselves. Calls to SQS include the daemon's probes.
const CARRIERS: [&str; 2] = ["events", "sqs"];

/// Controllers call EC2 all day, so it is narrowed to what can change a security group or a launch template.
const EC2_CALLS: &str = "AuthorizeSecurityGroupEgress AuthorizeSecurityGroupIngress CreateLaunchTemplateVersion \
    DeleteLaunchTemplate DeleteLaunchTemplateVersions DeleteSecurityGroup ModifyLaunchTemplate \
    ModifySecurityGroupRules RevokeSecurityGroupEgress RevokeSecurityGroupIngress";

/// The calls to these services and the carriers that were not refused.
fn calls_to(services: &[&str]) -> Value {
    let sources: Vec<_> = services.iter().chain(&CARRIERS).map(|service| format!("{service}.amazonaws.com")).collect();
    json!({ "eventSource": sources, "errorCode": [{ "exists": false }] })
}

fn ec2_calls(names: &str) -> Value {
    let names: Vec<_> = names.split_whitespace().collect();
    json!({ "eventSource": ["ec2.amazonaws.com"], "eventName": names, "errorCode": [{ "exists": false }] })
}

/// It covers IAM too, for a cluster that is in IAM's region.
pub fn at_home() -> Value {
    let mut tagging = ec2_calls("CreateTags DeleteTags");
    tagging["requestParameters"] =
        json!({ "resourcesSet": { "items": { "resourceId": [{ "prefix": "lt-" }, { "prefix": "sg-" }] } } });
    let calls = [calls_to(&["eks", "elasticfilesystem", "iam"]), ec2_calls(EC2_CALLS), tagging];
    let calls = calls.map(|detail| json!({ "detail-type": [API_CALL], "detail": detail }));
    // EKS itself tells when an update ends, and when an add-on's health changes.
    let of_eks = json!({ "source": ["aws.eks"], "detail-type": [{ "prefix": "EKS " }] });
    json!({ "$or": calls.into_iter().chain([of_eks]).collect::<Vec<_>>() })
}

pub fn for_iam() -> Value {
    json!({ "detail-type": [API_CALL], "detail": calls_to(&["iam"]) })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_patterns_fit_event_bridges_default_quota() {
        for pattern in [super::at_home(), super::for_iam()] {
            assert!(pattern.to_string().len() <= 2048, "{pattern}");
        }
    }
}
