use serde_json::{Value, json};

use super::{imported, paths, written};

/// The file's one add-on, and the paths that are listed.
fn addon(top: &str, settings: &str) -> (Value, Vec<String>) {
    let result = imported(&format!("{top}\naddons: [{{{settings}}}]"));
    (written(&result.stack.addons.values().next()), paths(&result).into_iter().map(String::from).collect())
}

const OIDC: &str = "iam: {withOIDC: true}";

#[test]
fn an_add_on_gets_only_the_policies_that_eksctl_gives_it() {
    let ebs = json!({"policyArns": ["service-role/AmazonEBSCSIDriverPolicy"], "defaultPolicies": false});
    for (top, settings, expected) in [
        ("", "", json!({})),
        (OIDC, "", json!({"role": ebs})),
        (OIDC, "wellKnownPolicies: {ebsCSIController: false}, attachPolicy: {}", json!({"role": ebs})),
        (OIDC, "attachPolicyARNs: [Mine]", json!({"role": {"policyArns": ["Mine"], "defaultPolicies": false}})),
        ("", "useDefaultPodIdentityAssociations: true", json!({"identity": "podIdentity", "role": ebs})),
        ("addonsConfig: {autoApplyPodIdentityAssociations: true}", "", json!({"identity": "podIdentity", "role": ebs})),
    ] {
        assert_eq!(addon(top, &format!("name: aws-ebs-csi-driver, {settings}")), (expected, vec![]), "{settings}");
    }
}

#[test]
fn of_two_kinds_of_policy_the_second_is_listed() {
    let (written, listed) = addon(OIDC, "name: vpc-cni, attachPolicyARNs: [A], wellKnownPolicies: {autoScaler: true}");
    assert_eq!(written["role"], json!({"policyArns": ["A"], "defaultPolicies": false}));
    assert_eq!(listed, ["addons[0].wellKnownPolicies"]);
}

#[test]
fn the_cni_of_an_ipv6_cluster_does_not_get_the_policy_for_ipv4() {
    let (written, _) = addon(&format!("{OIDC}\nkubernetesNetworkConfig: {{ipFamily: IPv6}}"), "name: vpc-cni");
    assert_eq!(written["role"]["policyArns"], Value::Null);
    assert!(written["role"]["inlinePolicies"]["cni-ipv6"].to_string().contains("ec2:AssignIpv6Addresses"));
}

#[test]
fn a_role_that_only_eks_knows_is_listed() {
    let top = "addonsConfig: {autoApplyPodIdentityAssociations: true}";
    assert_eq!(addon(top, "name: adot").1, ["addons[0]"]);
    assert_eq!(addon(top, "name: coredns"), (json!({}), vec![]));
}

#[test]
fn a_version_keeps_its_pin() {
    let pinned = addon("", "name: vpc-cni, version: 1.19.6-eksbuild.2");
    assert_eq!(pinned, (json!({"version": "v1.19.6-eksbuild.2"}), vec![]));
    let without_build = addon("", "name: vpc-cni, version: 1.19.6");
    assert_eq!(without_build, (json!({"version": "v1.19.6"}), vec![]));
}

#[test]
fn a_variable_in_free_text_stays_and_is_pointed_out() {
    let (written, listed) = addon("", "name: adot, configurationValues: 'host: ${HOST}'");
    assert_eq!(written["configurationValues"], json!({"host": "${HOST}"}));
    assert_eq!(listed, ["addons[0].configurationValues"]);
}
