//! Names, selectors and image keys are stored in clusters. Changing one orphans or recreates live objects.

use std::fmt::Write;

use crate::*;

const STACK: &str = "
addons: {snapshot-controller: {}}
serviceAccounts: {shop/web: {role: {policyArns: [AmazonS3ReadOnlyAccess]}}}
fileSystems:
  shared: {storageClass: {}, accessPoints: {media: {path: /media, uid: 1000, gid: 1000, volume: {}}}}
workloads:
  ebsCsi: {storageClasses: {gp3: {default: true}}}
  efsCsi:
  nodeTerminationHandler: {namespace: nodes, createNamespace: true}";

#[test]
fn names_and_selectors_never_change() {
    let mut text = String::new();
    for manifest in render(STACK).0 {
        writeln!(text, "{}", manifest.address()).unwrap();
        for field in ["/spec/selector", "/roleRef/name", "/parameters"] {
            if let Some(value) = manifest.object.pointer(field) {
                writeln!(text, "  {field} {value}").unwrap();
            }
        }
    }
    insta::assert_snapshot!(text);
}

#[test]
fn image_keys_never_change() {
    let keys: Vec<_> = fitout_workloads::default_images().into_keys().collect();
    insta::assert_snapshot!(keys.join("\n"));
}

/// A new release may not restart pods by itself, least of all the EFS node pods.
#[test]
fn pod_templates_change_only_on_purpose() {
    let pinned = fitout_workloads::default_images().into_keys().map(|key| (key, "pinned".to_owned())).collect();
    let mut text = String::new();
    for manifest in try_render("us-east-1", None, &pinned, STACK).unwrap().0 {
        let Some(mut template) = manifest.object.pointer("/spec/template").cloned() else { continue };
        let containers = template["spec"].as_object_mut().unwrap().remove("containers").unwrap();
        writeln!(text, "{}\n  {template}", manifest.address()).unwrap();
        list(&containers).iter().for_each(|container| writeln!(text, "  {container}").unwrap());
    }
    insta::assert_snapshot!(text);
}

#[test]
fn objects_follow_what_they_need_and_bindings_have_a_parent() {
    let objects = render(STACK);
    for (position, manifest) in objects.0.iter().enumerate() {
        for needed in &manifest.after {
            assert!(objects.0[..position].iter().any(|earlier| earlier.address() == *needed), "{needed}");
        }
        for binding in &manifest.bindings {
            let (parent, _) = binding.pointer.as_str().rsplit_once('/').unwrap();
            assert!(manifest.object.pointer(parent).is_some_and(Value::is_object), "{parent}");
            assert_eq!(manifest.object.pointer(binding.pointer.as_str()), None);
        }
    }
}

#[test]
fn objects_hold_nothing_that_the_apiserver_would_drop_or_fill_in() {
    fn check(pointer: String, value: &Value, bound: &[String]) {
        match value {
            Value::Null => panic!("{pointer} is null"),
            Value::String(text) => assert!(!text.is_empty() || pointer.ends_with("/apiGroups/0"), "{pointer}"),
            Value::Array(items) => {
                assert!(!items.is_empty(), "{pointer}");
                items.iter().enumerate().for_each(|(index, item)| check(format!("{pointer}/{index}"), item, bound));
            }
            Value::Object(map) => {
                let meant = pointer.ends_with("/emptyDir") || pointer.ends_with("/podSelector");
                assert!(!map.is_empty() || meant || bound.iter().any(|it| it.starts_with(&pointer)), "{pointer}");
                assert!(!map.contains_key("fieldPath") || map["apiVersion"] == "v1", "{pointer}");
                assert!(!map.contains_key("containerPort") || map["protocol"] == "TCP", "{pointer}");
                map.iter().for_each(|(key, child)| check(format!("{pointer}/{key}"), child, bound));
            }
            _ => assert!(*value != 0 || pointer.contains("securityContext"), "{pointer}"),
        }
    }
    for manifest in render(STACK).0 {
        let bound: Vec<_> = manifest.bindings.iter().map(|binding| binding.pointer.to_string()).collect();
        check(String::new(), &manifest.object, &bound);
    }
}

#[test]
fn renaming_or_tagging_a_stack_changes_no_object() {
    assert_eq!(render(&format!("name: other\ntags: {{Team: storage}}{STACK}")), render(STACK));
}
