use fitout_spec::{Addon, AmiFamily, NodeGroup, Window};

use crate::stack;

#[test]
fn the_ami_type_follows_from_the_instance_type() {
    for (instance_type, family, expected) in [
        ("m6i.large", None, "AL2023_x86_64_STANDARD"),
        ("c7i-flex.large", None, "AL2023_x86_64_STANDARD"),
        ("u-6tb1.metal", None, "AL2023_x86_64_STANDARD"),
        ("g4ad.xlarge", None, "AL2023_x86_64_STANDARD"),
        ("a1.large", None, "AL2023_ARM_64_STANDARD"),
        ("im4gn.large", None, "AL2023_ARM_64_STANDARD"),
        ("hpc7g.4xlarge", None, "AL2023_ARM_64_STANDARD"),
        ("g4dn.xlarge", None, "AL2023_x86_64_NVIDIA"),
        ("p6-b200.48xlarge", None, "AL2023_x86_64_NVIDIA"),
        ("p6e-gb200.36xlarge", None, "AL2023_ARM_64_NVIDIA"),
        ("g5g.xlarge", None, "AL2023_ARM_64_NVIDIA"),
        ("trn1n.32xlarge", None, "AL2023_x86_64_NEURON"),
        ("t4g.small", Some(AmiFamily::Bottlerocket), "BOTTLEROCKET_ARM_64"),
        ("g6e.xlarge", Some(AmiFamily::Bottlerocket), "BOTTLEROCKET_x86_64_NVIDIA"),
    ] {
        let mut group = NodeGroup { instance_types: vec![instance_type.into()], ..Default::default() };
        group.ami.family = family;
        assert_eq!(group.ami_type().as_deref(), Some(expected), "{instance_type}");
        group.ami.id = Some("ami-01234567".into());
        assert_eq!(group.ami_type(), None);
    }
}

fn window(text: &str) -> Window {
    stack(&format!("unattended: {{window: {text}}}")).unattended.window.unwrap()
}

#[test]
fn a_window_past_midnight_belongs_to_the_day_on_which_it_opens() {
    let window = window("{days: [friday], hours: 22:00-04:00, timeZone: Europe/Berlin}");
    // 2 January and 3 July 2026 are Fridays, one in winter time and one in summer time.
    for (moment, open) in [
        ("2026-01-02T02:00:00Z", false),
        ("2026-01-02T20:59:59Z", false),
        ("2026-01-02T21:00:00Z", true),
        ("2026-01-03T02:59:59Z", true),
        ("2026-01-03T03:00:00Z", false),
        ("2026-01-03T21:00:00Z", false),
        ("2026-07-03T20:00:00Z", true),
    ] {
        assert_eq!(window.contains(moment.parse().unwrap()), open, "{moment}");
    }
}

#[test]
fn a_window_without_hours_lasts_the_whole_day_in_utc() {
    let open = ["2026-01-03T23:59:59Z", "2026-01-04T00:00:00Z", "2026-01-04T23:59:59Z", "2026-01-05T00:00:00Z"]
        .map(|moment| window("{days: [sun]}").contains(moment.parse().unwrap()));
    assert_eq!(open, [false, true, true, false]);
}

#[test]
fn an_add_on_uses_its_usual_service_account_unless_it_names_one() {
    assert_eq!(Addon::default().service_account("vpc-cni"), Some(("kube-system".into(), "aws-node".into())));
    assert_eq!(Addon::default().service_account("coredns"), None);
    let own = Addon { service_account: Some("a/b".into()), ..Default::default() };
    assert_eq!(own.service_account("vpc-cni"), Some(("a".into(), "b".into())));
}
